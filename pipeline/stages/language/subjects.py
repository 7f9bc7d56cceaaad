"""Whom or what a clause is about, with pronouns resolved against what was said before."""

from dataclasses import dataclass, field, replace
from itertools import takewhile

from memstream.pipeline.stages.language.attributes import Attribute, Attributes
from memstream.pipeline.stages.language.clauses import Clause, Run
from memstream.pipeline.stages.language.words import Word, render, word

USER = "user"
_GENDER = {"he": "male", "his": "male", "she": "female", "her": "female"}
_FAMILY = ("mother", "father", "parents", "grandmother", "grandfather", "partner")
_ABSTRACT = ("ing", "ion", "ment", "ness", "ity", "ance", "ence", "ure", "ship", "s")


@dataclass(frozen=True)
class Subject:
    """`owner` is a person. `thing` is what of theirs the clause is about, if not themselves."""

    owner: str | None
    thing: Run = ()
    words: Run = ()  # as the fact should say it
    anchored: bool = True  # known to be part of the speaker's world
    relation: Attribute | None = None
    named: bool = False
    referring: bool = False  # "it" or "that", which may stand for an earlier fact
    holder: "Subject | None" = None  # "my dog" in "my dog's name"


@dataclass
class Mentions:
    """The people and the thing that a pronoun could stand for, latest last."""

    people: list[tuple[Subject, str | None]] = field(default_factory=list)
    thing: Run = ()

    def person(self, pronoun: str) -> Subject | None:
        wanted = _GENDER.get(pronoun)
        for subject, gender in reversed(self.people):
            plural = subject.words[-1].low.endswith("s") and not subject.named
            if plural == (wanted is None) and gender in (None, wanted):
                return subject
        return None


def relative(speaker: str, relation: str) -> str:
    return f"my {relation}" if speaker == USER else f"{speaker}'s {relation}"


def noun_phrase(run: Run) -> Run:
    """The words up to the first preposition or other break."""
    for place, token in enumerate(run):
        opening = not any(w.content for w in run[:place])
        if (
            not token.content
            and token.low != "'s"
            and not (opening and not token.among("prepositions"))
        ):
            return run[:place]
    return run


def head_attribute(phrase: Run, attributes: Attributes) -> tuple[Attribute, Run] | None:
    """The attribute that the phrase's last noun names, and the words that narrow it."""
    for start in range(len(phrase)):
        match = attributes.nouns.at(phrase, start)
        if match and match.end == len(phrase):
            return match.meaning, phrase[:start]
    return None


class Resolver:
    def __init__(self, speaker: str, attributes: Attributes) -> None:
        self.speaker = speaker
        self.mentions = Mentions()
        self._attributes = attributes

    def subject(self, clause: Clause) -> Subject:
        run = clause.subject
        if not run or run[-1].low in ("i", "we"):
            return Subject(self.speaker, words=run)
        first = run[0].low
        if first in ("he", "she", "they"):
            return self.mentions.person(first) or Subject(None, words=run, referring=True)
        if len(run) == 1 and first in ("it", "that", "this"):
            thing = self.mentions.thing if first == "it" else ()
            return Subject(self.speaker, thing, thing or run, anchored=False, referring=True)
        if first in ("you", "your", "there", "here"):
            return Subject(None, words=run)
        if first in ("his", "her", "their"):
            holder = self.mentions.person(first)
            if holder is None or holder.owner is None:
                return Subject(None, words=run, referring=True)
            return self._owned(holder.owner, run[1:], (*holder.words, word("'s"), *run[1:]))
        found = self._noun(run)
        verb = (*clause.helpers, *clause.predicate)[:1]
        plural = bool(verb) and (verb[0].low in ("are", "were", "have") or verb[0].form == "base")
        if found.named and not found.anchored and plural and not run[0].name:
            return Subject(self.speaker, run, run, anchored=False)  # "Secrets are in Vault"
        return found

    def _noun(self, run: Run) -> Subject:
        marks = [place for place, token in enumerate(run) if token.low == "'s" and place]
        if marks and (holder := self._noun(run[: marks[0]])).owner and not holder.thing:
            owned = self._owned(holder.owner or "", run[marks[0] + 1 :], run)
            return replace(
                owned,
                anchored=holder.anchored,
                holder=replace(holder, words=run) if holder.relation else None,
            )
        mine = any(token.low in ("my", "our", "me", "us", "here") for token in run)
        kin = head_attribute(run, self._attributes)
        bare_kin = kin and kin[0].name in _FAMILY and run[0].content and not kin[1]
        if run[0].low in ("my", "our") or bare_kin:
            return self._owned(self.speaker, run[1:] if not run[0].content else run, run)
        if all(self._is_name(token) for token in run):
            return Subject(
                render(run),
                words=run,
                anchored=False,
                named=True,
            )
        return Subject(self.speaker, run, run, anchored=mine)

    def _is_name(self, token: Word) -> bool:
        known = self._attributes.nouns.at([token]) or self._attributes.hints.at([token])
        if token.text.isupper() or token.calendar or known:
            return False
        common = token.verb or token.among("vague") or token.among("time_units") or token.number
        return token.name or (
            token.capital and not common and not token.low.endswith(_ABSTRACT[:-1])
        )

    def _owned(self, holder: str, noun: Run, told: Run) -> Subject:
        noun = tuple(token for token in noun if token.low != ",")
        cut = len(noun)
        while cut and noun[cut - 1].name:
            cut -= 1
        found = head_attribute(noun[:cut] if cut else noun, self._attributes)
        found = found or head_attribute(noun, self._attributes)
        if not found or not found[0].person:
            return Subject(holder, noun, told)
        if 0 < cut < len(noun) and head_attribute(noun[:cut], self._attributes):
            return Subject(render(noun[cut:]), words=told, named=True)
        narrowing = [w.low for w in found[1] if w.content and not w.among("neutral")]
        plural = noun[-1].low == found[0].name + "s" or noun[-1].low == "children"
        label = " ".join([*narrowing, found[0].name + "s" * plural])
        return Subject(relative(holder, label), words=told, relation=found[0])

    def hear(self, clause: Clause, subject: Subject) -> None:
        """Note what the clause mentions, for the pronouns that follow it."""
        run = clause.predicate
        if subject.thing and subject.owner != self.speaker:  # "my son's teacher" mentions the son
            self._note(self._noun(clause.subject[: -len(subject.thing) - 1] or clause.subject))
            return
        for place, token in enumerate(run):
            if token.low in ("my", "our", "the"):
                self._note(self._noun(noun_phrase(run[place:]) or run[place : place + 1]))
            elif token.name and run[place - 1].low in ("with", "is", "called", "named", "met"):
                self._note(self._noun(tuple(takewhile(lambda w: w.name, run[place:]))))
        if (
            subject.thing
            or not (subject.relation and clause.verb == "be")
            or not any(token.name for token in run)
        ):
            self._note(subject)

    def _note(self, subject: Subject) -> None:
        if subject.thing:
            if any(
                w.content and not w.among("vague") and not w.among("time_units")
                for w in subject.thing
            ):
                self.mentions.thing = subject.words
        elif subject.owner not in (None, self.speaker):
            genders = (g for g in ("female", "male") if any(w.among(g) for w in subject.words))
            self.mentions.people.append((subject, next(genders, None)))
