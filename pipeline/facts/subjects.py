"""For `statements.py`: tell whom a statement is about, by the words with which it begins."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from memstream.pipeline.text.attributes import Attributes
from memstream.pipeline.text.words import Word, render, tokenise

USER = "user"
_GENDERS = {"he": "male", "his": "male", "she": "female", "her": "female"}
_PRONOUN = re.compile(rf"({'|'.join(_GENDERS)})(?:(['’]?s)\b|\b)", re.IGNORECASE)
_FIRST_PERSON = ("i", "we", "me", "us", "my", "our")
_LINKING = (",", "is", "called", "named", "'s", "name")  # between a relation and its name
_MAX_QUALIFIERS = 2  # as in "my oldest school friend"


class Person(NamedTuple):
    """A mention of someone by how they stand to the speaker, such as "my sister Priya"."""

    start: int
    end: int  # of the relation's words
    relation: str  # "sister"
    name: str


class Subject(NamedTuple):
    shown: str  # the speaker, a relation, a name, or a thing such as "the API"
    owner: str  # the same, but the speaker for a thing
    aliases: list[str]  # a name, and the relation that it stands for


def _relative(speaker: str, relation: str) -> str:
    return f"my {relation}" if speaker == USER else f"{speaker}'s {relation}"


def _name_at(run: Sequence[Word]) -> str:
    capitals = list(takewhile(lambda w: w.capital, run))
    return render(capitals)


def _people(run: Sequence[Word], attributes: Attributes) -> Iterator[Person]:
    for noun in attributes.nouns.within(run):
        if not noun.meaning.person:
            continue
        start = noun.start
        while start and run[start - 1].content and noun.start - start < _MAX_QUALIFIERS:
            start -= 1
        if start and run[start - 1].low in ("my", "our", "a", "an"):
            qualifiers = [w.low for w in run[start : noun.start] if not w.among("neutral")]
            start -= 1
        elif noun.start == 0:  # "Mum lives in Cebu"
            qualifiers = []
        else:
            continue
        linking = list(takewhile(lambda w: w.low in _LINKING, run[noun.end :]))
        owns = [w.low for w in linking] == ["'s"]  # "my son's Xbox" does not name him
        name = "" if owns else _name_at(run[noun.end + len(linking) :])
        yield Person(start, noun.end, " ".join([*qualifiers, noun.meaning.name]), name)


def subject_of(text: str, speaker: str, attributes: Attributes) -> Subject:
    """Whom a statement is about: its speaker, a relation, a named person or a thing."""
    run = tokenise(text)
    person = next(_people(run, attributes), None)
    leading = _name_at(run)
    aliases: list[str] = []
    if person:
        before = [w.low for w in run[len(leading.split()) : person.start + 1]]
        name = person.name or (leading if before in (["is", "my"], ["is", "our"]) else "")
        aliases = [name, _relative(speaker, person.relation)] if name else []
    if person and person.start == 0:
        named_here = person.name and run[person.end].low in _LINKING[1:]
        owner = speaker if named_here else person.name or _relative(speaker, person.relation)
        return Subject(owner, owner, aliases)
    if aliases or any(w.low in _FIRST_PERSON for w in run):
        return Subject(speaker, speaker, aliases)
    if run and run[0].low == "the":
        thing = list(takewhile(lambda w: not _is_verb(w), run[2:5]))
        if len(thing) < len(run[2:5]):
            return Subject(f"the {render([run[1], *thing])}", speaker, [])
    after = run[len(leading.split()) :]
    if leading and after and _is_verb(after[0]) and not _is_common(run[0], attributes):
        return Subject(leading, leading, [])
    return Subject(speaker, speaker, [])


def _is_verb(token: Word) -> bool:
    """Guess whether the word just after a subject is its verb."""
    return token.among("auxiliaries") or token.past or (token.low.endswith("s") and not token.name)


def _is_common(token: Word, attributes: Attributes) -> bool:
    """Whether its capital may be only that of a sentence's start."""
    known = attributes.nouns.at([token]) or attributes.hints.at([token])
    return bool(known) or token.past or token.low.endswith("ing") or token.low == USER


def subject_named(name: str, attributes: Attributes) -> str:
    """One spelling for a subject as a caller gives it: "me", "my mum", "Priya", "the API"."""
    run = tokenise(name)
    if not run or name.casefold() in (USER, "the user", "me", "i", "myself"):
        return USER
    person = next(_people(run, attributes), None)
    if person and person.start == 0 and (person.name or person.end == len(run)):
        return person.name or _relative(USER, person.relation)
    return name.strip()


def needs_a_person(text: str) -> bool:
    return _PRONOUN.match(text) is not None


def with_person(text: str, before: Sequence[str], attributes: Attributes) -> str:
    """Put the last person mentioned in place of a leading "he", "she", "his" or "her"."""
    if not (pronoun := _PRONOUN.match(text)):
        return text
    other = "male" if _GENDERS[pronoun[1].lower()] == "female" else "female"
    for earlier in reversed(before):
        if said := _last_person(earlier, other, attributes):
            owning = pronoun[2] or pronoun[1].lower() in ("his", "her")
            return said + ("'s" if owning else "") + text[pronoun.end() :]
    return text


def _last_person(text: str, other_gender: str, attributes: Attributes) -> str:
    run = tokenise(text)
    for person in reversed(list(_people(run, attributes))):
        words = run[person.start : person.end]
        if not words[-1].among(other_gender):
            said = f"my {render(words[1:])}" if words[0].low in ("a", "an") else render(words)
            return person.name or said
    subject = subject_of(text, USER, attributes)
    return subject.owner if subject.owner[0].isupper() else ""
