"""From a message to its statements."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from memstream.pipeline.stages.language.answers import spelled_out
from memstream.pipeline.stages.language.atoms import atoms
from memstream.pipeline.stages.language.attributes import Attributes
from memstream.pipeline.stages.language.clauses import Clause, Run, clauses
from memstream.pipeline.stages.language.speech import own_speech
from memstream.pipeline.stages.language.statements import Statement, interpret
from memstream.pipeline.stages.language.subjects import USER, Resolver
from memstream.pipeline.stages.language.wording import worded
from memstream.pipeline.stages.language.words import tokenise
from memstream.pipeline.stages.language.worth import is_asserted

_POLITE = r"(?:(?:please|also|and|oh|ok|just|now|(?:can|could|would|will) you) ,? ?)*"
_REMEMBER = re.compile(
    rf"{_POLITE}(?:(?:remember|do not forget|make a note|save to memory)(?: this)? "
    r"(?:that|:|,|(?=(?:i|my|we|our) )) ?)"
)
_FORGET = re.compile(
    rf"{_POLITE}forget (?:that|about|(?:what|everything) i (?:said|told you) about"
    r"|(?=(?:i|my|our|where) )) ?"
)
_REFERRING = {"he", "she", "they", "it", "his", "her", "their", "him", "them", "that"}
_MAX_CLAUSES = 60
_KEPT_CHARS = 2000
# In a message this short, each statement is its point. In a longer one, much is said in passing.
_FOCUSED_CHARS = 130


@dataclass(frozen=True)
class Parse:
    """All that can be told from the message alone."""

    text: str
    clauses: tuple[Clause, ...] = ()
    to_remember: tuple[Run, ...] = ()
    to_forget: tuple[Run, ...] = ()
    pretending: bool | None = None

    @property
    def needs_context(self) -> bool:
        short = len(self.text) < 60
        return short or any(w.low in _REFERRING for c in self.clauses for w in c.subject[:1])


def parse(text: str, attributes: Attributes) -> Parse:
    return (_parse if len(text) <= _KEPT_CHARS else _parse.__wrapped__)(text, attributes)


def clear_recent() -> None:
    _parse.cache_clear()


@lru_cache(maxsize=256)  # a turn is read again as the context of the next few
def _parse(text: str, attributes: Attributes) -> Parse:
    speech = own_speech(text)
    found: list[Clause] = []
    remembered: list[Run] = []
    forgotten: list[Run] = []
    for sentence in speech.sentences:
        spaced = " ".join(w.low for w in sentence) + " "
        for pattern, requests in ((_REMEMBER, remembered), (_FORGET, forgotten)):
            match = pattern.match(spaced)
            reminiscing = pattern is _REMEMBER and "?" in spaced and "you" not in spaced.split()[:3]
            if match and not reminiscing:
                rest = tuple(w for w in sentence[len(match[0].split()) :] if w.low not in ".!?")
                # "Don't forget my allergy" points at a fact, and states none.
                hint = (
                    pattern is _REMEMBER
                    and not re.search("that|:", match[0])
                    and not any(c.subject for c in clauses(rest))
                )
                requests += [rest] if any(w.content for w in rest) and not hint else []
                break
        else:
            found += _atomic(sentence, attributes)
    return Parse(
        text, tuple(found[:_MAX_CLAUSES]), tuple(remembered), tuple(forgotten), speech.pretending
    )


def _atomic(sentence: Run, attributes: Attributes) -> list[Clause]:
    return [atom for clause in clauses(sentence) for atom in atoms(clause, attributes)]


def statements(
    message: Parse,
    speaker: str,
    said_at: datetime,
    attributes: Attributes,
    earlier: Sequence[tuple[str, bool]] = (),
    addressee: str | None = None,
) -> list[Statement]:
    """`earlier` holds the turns before it, oldest first, each with whether it is this speaker's."""
    resolver = Resolver(speaker, attributes)
    own = [c for c in (_unaddressed(c, addressee) for c in message.clauses) if c.predicate]
    if earlier and not earlier[-1][1] and (told := spelled_out(message.text, own, earlier[-1][0])):
        own = [*parse(told, attributes).clauses, *own[1:]]
    for text, same_speaker in earlier:
        if same_speaker:
            resolver.mentions.thing = ()  # "it" reaches back one turn only
        for clause in parse(text, attributes).clauses:
            subject = resolver.subject(clause)
            if same_speaker:
                resolver.hear(clause, subject)
            elif subject.named:
                resolver.hear(replace(clause, predicate=()), subject)

    asks = any(clause.mood in ("question", "command") for clause in own)

    chatting = speaker != USER and addressee is not None

    def read(clause: Clause) -> Statement:
        subject = resolver.subject(clause)
        resolver.hear(clause, subject)
        statement = interpret(clause, subject, speaker, attributes)
        return replace(
            statement,
            text=worded(statement, speaker, said_at),
            for_a_task=asks,
            to_a_person=chatting,
            aside=chatting or len(message.text) > _FOCUSED_CHARS,
        )

    found = [statement for statement in map(read, own) if is_asserted(statement)]
    for run in () if chatting else message.to_remember:  # between people, it is a figure of speech
        parts = [read(clause) for clause in _atomic(run, attributes)]
        if parts and not all(part.clause.subject and part.shape.values for part in parts):
            parts = [replace(read(Clause(predicate=run)), many=True)]
        found += [replace(part, explicit=True) for part in parts]
    return found


def _unaddressed(clause: Clause, name: str | None) -> Clause:
    """Drop the listener's name, whole or shortened: "I did, Mel"."""
    run = clause.predicate
    if name and run and run[-1].capital and name.startswith(run[-1].text[:3]):
        if len(run) == 1 or run[-2].low == ",":
            return replace(clause, predicate=run[:-2])
        if len(run) > 2 and run[-2].content and not run[-2].name:
            return replace(clause, predicate=run[:-1])
    return clause


def subject_named(name: str, attributes: Attributes) -> str:
    """One spelling for a subject as a caller gives it: "me", "my mum", "Priya", "the API"."""
    run = tuple(tokenise(name))
    if not run or name.casefold() in (USER, "the user", "me", "i", "myself"):
        return USER
    subject = Resolver(USER, attributes).subject(Clause(subject=run))
    return name.strip() if subject.thing or subject.owner is None else subject.owner
