"""For `mentions.py` and `graph.py`: find proper names, and what speakers call each other."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from memstream.pipeline.tables import table
from memstream.pipeline.text.words import Word, render, word
from memstream.schemas.entries import Episode

_LONGEST = 5  # words
_TIMES_ADDRESSED = 2
_ADJECTIVE = re.compile(r"-[a-z]+(?:ed|ing|ive|que|like|style)$")  # "Greek-style"
_ADDRESSED = re.compile(
    r"(?:\b(?i:hey|hi|hello|thanks|thank you|morning|night|bye|wow|congrats),? |\b[a-z]+, )"
    r"([A-Z][a-z]+)(?=[,.!?]|$)"
)


@cache
def listed(name: str) -> frozenset[str]:
    cell = table("entities/entities")[name]
    return frozenset(cell.split() if isinstance(cell, str) else cell)


def _may_name(token: Word) -> bool:
    if not token.capital or token.number or token.low in listed("not_names"):
        return False
    return not _ADJECTIVE.search(token.text)


def is_common(token: Word) -> bool:
    """Whether a sentence's first word shows by its form that it is no name."""
    inflected = token.low.endswith(("ing", "ly")) and len(token.low) > 5
    return inflected or token.past or token.irregular or token.among("vague")


def _joins(before: Word, token: Word) -> bool:
    """As the small words do in "Lord of the Rings"."""
    return token.low in listed("inside_names") or (before.low, token.low) == ("of", "the")


def name_at(run: Sequence[Word], start: int) -> tuple[str, int]:
    """The name that begins at this place, if one does, and the place after it."""
    end = place = start + (0 < start < len(run) and run[start].text == "The")
    while place < len(run) and _may_name(run[place]):
        end = place = place + 1
        while place < len(run) and _joins(run[place - 1], run[place]):
            place += 1
    words = run[start:end] if end > start and _may_name(run[end - 1]) else ()
    only_adjectives = all(
        w.low in listed("nationalities") or w.low.endswith(".") or len(w.low) == 1 for w in words
    )
    # A long run of capitals is a heading.
    return ("" if only_adjectives or len(words) > _LONGEST else render(words)), end


def nicknames(turns: Iterable[Episode]) -> dict[str, str]:
    """Where just two people speak: the names by which one addresses the other, and who that is."""
    spoken = [turn for turn in turns if turn.subject and turn.role == "user"]
    speakers = {turn.subject for turn in spoken if turn.subject}
    if len(speakers) != 2:
        return {}
    said = Counter(
        (name, turn.subject) for turn in spoken for name in {*_ADDRESSED.findall(turn.text)}
    )
    found = {}
    for (name, speaker), times in said.items():
        (other,) = speakers - {speaker}
        # Both of them use the name of a third person, or of a place.
        if times >= max(_TIMES_ADDRESSED, 4 * said[name, other]) and _may_name(word(name)):
            found[name] = other
    return found
