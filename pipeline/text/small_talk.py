"""Tell greetings and thanks from words that are about something."""

import re

from memstream.pipeline.text.speech import sentences
from memstream.pipeline.text.words import Word, phrases, tokenise

_GREETING = re.compile(r"(?i)\b(?:hi|hello|hey|thanks?|cheers|bye|welcome|great|sure|wow|nice)\b")
_FORMULA = re.compile(
    r"""(?ix) \b(?: let[ ]me[ ]know | feel[ ]free | (?:do[ ]not|don['’]t)[ ]hesitate
    | anything[ ]else | (?:happy|glad|here)[ ]to[ ](?:help|assist|hear)
    | hope[ ](?:this|that|it|you) | my[ ]pleasure
    | (?:great|good|excellent)[ ](?:question|choice|idea) | of[ ]course | certainly | absolutely
    | no[ ]problem | good[ ]luck | congratulations | have[ ]a[ ](?:great|good|nice|wonderful|lovely)
    )\b"""
)
_WORDS_BESIDE_A_FORMULA = 1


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


def is_courtesy(text: str) -> bool:
    """Small talk with a greeting or thanks in it. A bare "yes" or "tomorrow" is an answer."""
    return _GREETING.search(text) is not None and is_small_talk(text)


def without_pleasantries(text: str) -> str:
    """An assistant's reply without the sentences that only greet, praise or offer more help."""
    said = [sentence.of(text) for sentence in sentences(text)]
    kept = [sentence for sentence in said if not _is_pleasantry(sentence)]
    return text if kept == said else " ".join(kept)


def _is_pleasantry(sentence: str) -> bool:
    if not _FORMULA.search(sentence):
        return is_courtesy(sentence)
    rest = _telling(_FORMULA.sub("", sentence))
    return len(rest) <= _WORDS_BESIDE_A_FORMULA and not any(w.name or w.number for w in rest)
