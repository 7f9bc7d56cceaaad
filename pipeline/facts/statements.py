"""Turn the clauses of a message into statements, in the speaker's own words.

A statement gains only who spoke, a resolved date or pronoun, a subject that it shares with the
clause before it, and the question that it answers. Nothing is generated, so nothing is invented.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from memstream.pipeline.facts import exact
from memstream.pipeline.facts.models import Tagged
from memstream.pipeline.facts.spans import Span, spans
from memstream.pipeline.facts.subjects import USER, needs_a_person, subject_of, with_person
from memstream.pipeline.text.attributes import Attributes
from memstream.pipeline.text.dates import is_only_a_date, with_dates
from memstream.pipeline.text.speech import TextRange, sentences
from memstream.pipeline.text.words import content_terms, tokenise
from memstream.schemas.entries import NOTE, Shape

# Of a message with more, the first and last half are kept. It bounds what one message costs.
MAX_STATEMENTS = 100
# How confident the tagger must be of a span. People tell an agent what they want it to use, while
# most of what they say to each other is of the moment.
_SURE, _SURE_IN_CHAT = 0.4, 0.95
_MAX_TERMS = 24
_READ_CHARS = 500
_SHORT_ANSWER_WORDS = 6
_FIRST_PERSON = ("i", "my", "we", "our")
_POINTING = ("it", "that", "this", "they", "these", "those")
_SPEAKER = re.compile(r"(?i)(i|we)(['’]?m|['’]re| am| are)?\b")
_EDGES = re.compile(r"^(?:[-*•,;:—–)\s]|\d{1,2}[.)] )+(?<![-])|(?:[,;:.!?…—–(\s]|\s-)+$")


@dataclass(frozen=True)
class Statement:
    """One thing that a message says, worded to stand alone."""

    said: str  # as the judge reads it: without the speaker's name
    subject: str
    shape: Shape
    place: TextRange
    sure: bool = True  # if not, it is stored only when it changes a fact
    explicit: bool = False

    @property
    def text(self) -> str:
        return f"{self.shape.speaker}: {self.said}" if self.shape.speaker else self.said

    @property
    def key(self) -> str:
        return self.shape.attribute or NOTE

    def as_explicit(self) -> "Statement":
        """The same as something that was asked to be kept: sure, and lasting."""
        shape = self.shape.model_copy(update={"lasting": True})
        return replace(self, shape=shape, sure=True, explicit=True)


@dataclass(frozen=True)
class Utterance:
    """A message's speech, with the tagger's scores and what is needed to word its statements."""

    text: str
    words: Sequence[Tagged]
    at: datetime
    attributes: Attributes
    name: str | None = None  # of its speaker, if the message gave one
    question: str = ""  # that it is a short reply to
    earlier: Sequence[str] = ()  # the last few turns, oldest first
    chatting: bool = False  # it is said to another person, not to the agent

    @property
    def _bar(self) -> float:
        return _SURE_IN_CHAT if self.chatting else _SURE

    @cached_property
    def sentences(self) -> list[TextRange]:
        return sentences(self.text)

    @cached_property
    def statements(self) -> list[Statement]:
        found = self._with_own_attributes(list(spans(self.text, self.words)))
        if len(found) > MAX_STATEMENTS:
            found = found[: MAX_STATEMENTS // 2] + found[-MAX_STATEMENTS // 2 :]
        made = (self._from_span(span, found[n - 1] if n else None) for n, span in enumerate(found))
        return [statement for statement in made if any(map(str.isalnum, statement.said))]

    def _with_own_attributes(self, found: list[Span]) -> list[Span]:
        """A row of the application's table makes a fact, though the tagger has never met it."""
        for sentence in self.sentences if self.attributes.has_own else ():
            if self.attributes.is_plainly_own(sentence.of(self.text)[:_READ_CHARS]):
                within = [span for span in found if sentence.holds(span.place.start)]
                if not any(span.confidence >= self._bar for span in within):
                    found = [span for span in found if span not in within]
                    found.append(Span(sentence, lasting=True, confidence=1.0))
        return sorted(found)

    def _from_span(self, span: Span, previous: Span | None) -> Statement:
        lead = self._shared_subject(previous.place, span.place) if previous else ""
        statement = self.statement_at(span.place, lasting=span.lasting, lead=lead)
        sure = span.confidence >= self._bar and self._stands_alone(statement)
        return replace(statement, sure=sure)

    def _stands_alone(self, statement: Statement) -> bool:
        """Whether it means something without its message. In chat it must be of the speaker."""
        said = statement.said
        if needs_a_person(said):
            return False
        if self.question and said.startswith(self.question):
            return True
        typed = statement.place.of(self.text)
        if len(typed.split()) < 2 or is_only_a_date(typed):
            return False
        if not self.chatting:
            return True
        words = [word.low for word in tokenise(said)]
        return words[0] not in _POINTING and any(word in _FIRST_PERSON for word in words)

    def _shared_subject(self, first: TextRange, second: TextRange) -> str:
        """The "I" of "I live in Graz and work at a bakery", for its second half."""
        subject = _SPEAKER.match(first.of(self.text))
        joined = self.text[first.end : second.start].strip().lower() in ("", "and", "but", "&")
        if not subject or not joined or first.of(self.text).endswith((".", "!", "?")):
            return ""
        run = tokenise(second.of(self.text))
        if run[0].irregular or run[0].past or self.attributes.verbs.at(run):
            return f"{subject[1]} "
        complement = run[0].among("prepositions") or run[0].low in ("a", "an")
        return f"{subject[0]} " if subject[2] and complement else ""

    def covers(self, statements: Sequence[Statement], place: TextRange) -> bool:
        """Whether these are several statements that leave out no word that matters there."""
        kept = {term for s in statements for term in content_terms(tokenise(s.said))}
        return len(statements) > 1 and {*content_terms(tokenise(place.of(self.text)))} <= kept

    def statement_at(self, place: TextRange, *, lasting: bool = True, lead: str = "") -> Statement:
        """The statement that this part of the text makes."""
        said = lead + _trimmed(place.of(self.text))
        if needs_a_person(said):
            just_before = self.text[max(0, place.start - _READ_CHARS) : place.start]
            said = with_person(said, [*self.earlier, just_before], self.attributes)
        run = tokenise(said)
        said = with_dates(_capitalised(said), self.at, past=any(w.past for w in run)) + "."
        speaks_for_itself = any(w.low in _FIRST_PERSON for w in run)
        if self.question and not speaks_for_itself and len(run) <= _SHORT_ANSWER_WORDS:
            said = f"{self.question} {said}"
        return describe(said, self.attributes, name=self.name, lasting=lasting, place=place)


def _trimmed(clause: str) -> str:
    """Without a list's bullet, the punctuation after it, or half of a pair of brackets."""
    clause = _EDGES.sub("", clause)
    if clause.count("(") != clause.count(")"):
        clause = clause.removeprefix("(").removesuffix(")")
    return clause


def _capitalised(clause: str) -> str:
    """The clause with a capital, unless it begins with a word such as "iPhone"."""
    plain_word = re.match(r"[a-z]+(?:['’][a-z]+)?(?:[ ,]|$)", clause)
    return clause[0].upper() + clause[1:] if plain_word else clause


def describe(
    said: str,
    attributes: Attributes,
    *,
    name: str | None = None,
    lasting: bool = True,
    place: TextRange | None = None,
) -> Statement:
    """A statement with the labels by which its fact is listed, searched and valued."""
    head = said[:_READ_CHARS]
    run = tokenise(head)
    subject = subject_of(head, name or USER, attributes)
    attribute = attributes.stated_in(run)
    details = exact.details(head)[:_MAX_TERMS]
    shape = Shape(
        owner=subject.owner,
        speaker=name or "",
        attribute=attribute.name if attribute else None,
        values=details,
        kinds=["name"] if details else [],
        terms=[term for term in content_terms(run) if term not in details][:_MAX_TERMS],
        aliases=subject.aliases,
        lasting=lasting,
    )
    return Statement(said, subject.shown, shape, place or TextRange(0, len(said)))
