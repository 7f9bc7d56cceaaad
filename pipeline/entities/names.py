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
_ADDRESSED = re.compile(
    r"(?:\b(?i:hey|hi|hello|thanks|thank you|morning|night|bye|wow|congrats),? |, )"
    r"([A-Z][a-z]+)(?=[,.!?]|$)"
)


@cache
def listed(name: str) -> frozenset[str]:
    cell = table("entities/entities")[name]
    return frozenset(cell.split() if isinstance(cell, str) else cell)


def _may_name(token: Word) -> bool:
    return token.capital and not token.number and token.low not in listed("not_names")


def is_common(token: Word) -> bool:
    """Whether a sentence's first word shows by its form that it is no name."""
    inflected = token.low.endswith(("ing", "ly")) and len(token.low) > 5
    return inflected or token.past or token.irregular or token.among("vague")


def name_at(run: Sequence[Word], start: int) -> tuple[str, int]:
    """The name that begins at this place, if one does, and the place after it."""
    end = start
    while end < len(run):
        joins = end > start and run[end].low in listed("inside_names") and end + 1 < len(run)
        if not _may_name(run[end + 1] if joins else run[end]):
            break
        end += 2 if joins else 1
    words = run[start:end]
    only_adjectives = all(w.low in listed("nationalities") or w.low.endswith(".") for w in words)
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
