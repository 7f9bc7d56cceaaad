"""Tell greetings and thanks from words that are about something."""

import re

from memstream.pipeline.text.words import Word, phrases, tokenise


def _telling(text: str) -> list[Word]:
    run = tokenise(text)
    polite = {p for m in phrases("small_talk").within(run) for p in range(m.start, m.end)}
    content = (w for place, w in enumerate(run) if w.content and place not in polite)
    return [w for w in content if not w.among("vague") and not w.among("time_units")]


def is_small_talk(text: str) -> bool:
    """Nothing but greetings, thanks and assent. Any word of another language is more than that."""
    return len(text) < 200 and not _telling(text)


def to_the_point(text: str) -> str:
    """The text from its first sentence that is about something, past any greetings."""
    for sentence in re.finditer(r"[^\s.!?].*?(?:[.!?]+(?=\s)|$)", text[:400], re.MULTILINE):
        if sum(not (w.irregular or w.past) for w in _telling(sentence[0])) >= 2:
            return text[sentence.start() :]
    return ""
