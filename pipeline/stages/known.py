"""Look up the stored facts that a message could repeat, replace or end."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.words import terms
from memstream.pipeline.stages.selection import (
    CURRENT,
    FORGOTTEN,
    PLAIN_KINDS,
    Selection,
    about,
    tag,
)
from memstream.schemas.entries import Fact
from memstream.schemas.fields import microseconds

# Enough for any real topic. It bounds what one message costs in a large scope.
_MAX_CANDIDATES = 40


@dataclass(frozen=True)
class Known:
    facts: list[Fact]  # those true now or when the message was said, oldest first
    recent: set[str]  # those stated in the last few turns
    aliases: dict[str, set[str]]

    def is_about(self, fact: Fact, owner: str) -> bool:
        return fact.shape.owner.casefold() in self.aliases.get(owner, {owner.casefold()})


def aliases_of(find: Callable[[Selection], Iterable[Fact]], subject: str) -> list[str]:
    """The subject's other names. "My sister" stands for a name only while there is one sister."""

    def pairs(name: str) -> list[list[str]]:
        selection = Selection(all_of=("fact", CURRENT, tag("alias", name.casefold())))
        return [fact.shape.aliases for fact in find(selection)]

    found = []
    for name, relation in pairs(subject):
        if len({other.casefold() for other, _ in pairs(relation)}) == 1:
            found.append(name if relation.casefold() == subject.casefold() else relation)
    return found


def look_up(
    draft: Draft, statements: Sequence[Statement], speaker: str, recent: Iterable[str], at: datetime
) -> tuple[list[Statement], Known]:
    """Also return the statements with each relation replaced by its name, where that is known."""
    aliases: dict[str, set[str]] = {}
    named: dict[str, str] = {}
    for statement in statements:
        owner = statement.shape.owner
        if owner and owner != speaker and owner not in aliases:
            others = aliases_of(lambda selection: draft.find(Fact, selection), owner)
            named[owner] = others[0] if others and not statement.about.named else owner
            aliases[owner] = aliases[named[owner]] = {n.casefold() for n in (owner, *others)}
    statements = [_renamed(s, named.get(s.shape.owner, s.shape.owner)) for s in statements]

    changing = any(s.ended is not None or s.cues & {"replacing", "renewing"} for s in statements)
    exact: set[str] = set()
    loose: set[str] = set()
    for s in statements:
        names = {s.shape.attribute, *s.shape.kinds, *(s.hints if changing else ())} - PLAIN_KINDS
        exact.update(tag("attribute", name) for name in names)
        exact.update(tag("term", term) for term in s.shape.values)
        if s.firm:
            exact.add(tag("key", s.subject.casefold(), s.key))
        if changing:
            loose.update(tag("term", term) for term in terms(s.clause.words))
            loose.update(map(about, aliases.get(s.shape.owner, ())))
    found = {f.id: f for f in draft.each(Fact, recent) if f.state == "current"}
    lately = set(found)
    for tags in filter(None, (exact, loose - exact)):
        selection = Selection(all_of=("fact", CURRENT), any_of=tuple(sorted(tags)))
        found.update((f.id, f) for f in draft.find(Fact, selection, newest=_MAX_CANDIDATES))
    # A message that arrives late is weighed against what was true when it was said.
    if later := tuple(tag("slot", fact.slot) for fact in found.values() if fact.valid_from > at):
        moment = microseconds(at)
        then = Selection(("fact",), later, (FORGOTTEN,), starts_by=moment, ends_after=moment)
        found.update((fact.id, fact) for fact in draft.find(Fact, then))
    return statements, Known(sorted(found.values(), key=lambda f: f.order), lately, aliases)


def _renamed(statement: Statement, owner: str) -> Statement:
    if owner == statement.shape.owner:
        return statement
    return replace(
        statement, subject=owner, shape=statement.shape.model_copy(update={"owner": owner})
    )
