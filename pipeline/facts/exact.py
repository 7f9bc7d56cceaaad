"""For the judge: compare ids, numbers and names in code, as a model finds 4417 and 4471 alike."""

import re
from itertools import takewhile

from memstream.pipeline.text.words import Word, tokenise

_COPULAS = ("is", "are", "=")


def plain(text: str) -> str:
    """The text without differences of case, spacing or final mark."""
    return " ".join(text.casefold().replace("’", "'").split()).rstrip(".!")


def _is_identifier(token: Word) -> bool:
    """A number, an id, or a word with a sign, such as "O-" or "C++"."""
    return token.number or bool(re.search(r"\d|\w[-+#]$", token.low))


def details(text: str) -> list[str]:
    """Its numbers, ids and names."""
    found = (w for w in tokenise(text) if _is_identifier(w) or w.name)
    return list(dict.fromkeys(w.term for w in found))


def lacking(text: str, other: str) -> set[str]:
    """The details of `text` that `other` does not have, in any letter case."""
    return {*details(text)} - {token.term for token in tokenise(other)}


def _split_at_difference(one: str, other: str) -> tuple[list[Word], list[Word], list[Word]]:
    """The words with which both texts begin, and what is left of each."""
    first, second = ([w for w in tokenise(text) if w.low not in ".!"] for text in (one, other))
    pairs = takewhile(lambda pair: pair[0].term == pair[1].term, zip(first, second, strict=False))
    shared = [token for token, _ in pairs]
    return shared, first[len(shared) :], second[len(shared) :]


def name_other_things(one: str, other: str) -> bool:
    """Whether their subjects differ in an id: "Ticket T-1001 is…" and "Ticket T-1044 is…"."""
    shared, first, second = _split_at_difference(one, other)
    if not (first and second and _is_identifier(first[0]) and _is_identifier(second[0])):
        return False
    nouns = [w for w in shared if w.low not in ("the", "my", "our")]
    plain_nouns = len(nouns) <= 2 and all(w.content and not (w.past or w.irregular) for w in nouns)
    if len(first) == 1 or len(second) == 1:  # "Room 3" and "Room 4" are two names
        return bool(nouns) and plain_nouns and len(first) == len(second)
    if not nouns:  # "My 2014 Civic" and "My 2020 Mazda" may well be one thing
        return not first[0].number
    # "Order 7731 ships…" has a verb after its id, where "Rent 1450 a month" has a unit.
    verb_follows = first[1].among("auxiliaries") or first[1].past or first[1].low.endswith("s")
    return plain_nouns and verb_follows


def give_other_identifiers(one: str, other: str) -> bool:
    """Whether they are "X is A" and "X is B", with a number or id for A and B."""
    shared, first, second = _split_at_difference(one, other)
    if len(shared) < 2 or shared[-1].low not in _COPULAS or not any(w.content for w in shared):
        return False
    return len(first) == len(second) == 1 and _is_identifier(first[0]) and _is_identifier(second[0])
