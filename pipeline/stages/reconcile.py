"""Decide whether each statement adds a fact, repeats one, replaces one or ends one.

A fact is replaced only on evidence of structure: the same key, or a cue of change with the same
subject, topic and kind of value. Meaning can link two topics, but never decides alone. When two
facts could be meant, both stay.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from memstream.pipeline.stages.endings import ended_by
from memstream.pipeline.stages.known import Known
from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.words import terms
from memstream.pipeline.stages.language.worth import is_worth_keeping
from memstream.pipeline.stages.likeness import repeats, same_class
from memstream.pipeline.stages.reading import Rules
from memstream.pipeline.stages.replacement import can_succeed, replaced_by
from memstream.schemas.entries import Fact


@dataclass(frozen=True)
class Verdict:
    effect: Literal["add", "repeat", "replace", "retract"]
    statement: Statement
    fact: Fact | None = None


def reconcile(
    message: Sequence[Statement], known: Known, at: datetime, rules: Rules
) -> Iterator[Verdict]:
    earlier = replace(known, facts=[fact for fact in known.facts if fact.valid_from <= at])
    ended = {
        f.id: (f, s)
        for s in message
        for f in ended_by(s, message, earlier, rules)
        if _may_retire(s, f)
    }
    open_ = [s for s in message if s.shape.values and (s.ended is None or s.former)]
    settled: set[int] = {id(statement) for _, statement in ended.values() if statement.ended}
    taken = set(ended)

    for fact, ending in ended.values():
        heirs = [s for s in open_ if id(s) not in settled and can_succeed(s, fact, known)]
        heirs.sort(key=lambda s: (not same_class(s.shape, fact.shape), not s.shape.kinds))
        if heirs:
            settled.add(id(heirs[0]))
            yield Verdict("replace", heirs[0], fact)
        else:
            yield Verdict("retract", ending, fact)

    keys: set[tuple[str, str]] = set()
    for statement in open_:
        if id(statement) in settled or statement.ended is not None:
            continue
        own = [f for f in known.facts if f.id not in taken and _concerns(statement, f, known)]
        worthy = statement.explicit or is_worth_keeping(statement)
        if (statement.subject, statement.key) in keys and "replacing" not in statement.cues:
            statement = replace(statement, many=True)  # "I work at Ash and Elm"
        if same := next((f for f in own if repeats(statement, f, worthy, rules)), None):
            yield Verdict("repeat", statement, same)
        elif old := replaced_by(
            statement,
            message,
            [f for f in own if f.valid_from <= at and _may_retire(statement, f)],
            known,
            rules,
        ):
            taken.add(old.id)
            yield Verdict("replace", statement, old)
        elif worthy:
            yield Verdict("add", statement)
        else:
            continue
        keys.add((statement.subject, statement.key))

    # With nothing stored to end, "I don't drink any more" and "I used to row" are still news.
    for statement in message:
        of_old = "bygone" in statement.cues and not statement.aside
        telling = statement.ended is not None and (statement.clause.negated or of_old)
        if telling and id(statement) not in settled and is_worth_keeping(statement):
            yield Verdict("add", statement)


def _may_retire(statement: Statement, fact: Fact) -> bool:
    """A passing remark often shares a word with a loosely worded fact. That does not end it."""
    if statement.to_a_person and statement.aside and statement.about.referring:
        return False
    if not statement.aside or fact.shape.attribute or fact.shape.kinds:
        return True
    clause = statement.clause
    return (
        clause.negated
        or clause.verb in ("quit", "stop", "cancel", "sell")
        or bool(statement.former)
    )


def _concerns(statement: Statement, fact: Fact, known: Known) -> bool:
    """Whether the two have one subject. A name that the fact mentions counts: "Acme", "Prod"."""
    if known.is_about(fact, statement.shape.owner):
        return True
    if statement.about.owner is None or (statement.about.referring and not statement.about.thing):
        return fact.id in known.recent and fact.shape.owner != "user"
    unplaced = not statement.about.anchored and not statement.firm
    if statement.about.named and unplaced and {*terms(statement.about.words)} & fact.shape.words:
        return True
    # A fact about "Standup" or "Rent", which a capital letter made look like a person.
    return (
        fact.shape.owner.lower() in [w.low for w in statement.clause.words if w.content]
        and not fact.shape.attribute
    )
