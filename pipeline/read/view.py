"""A scope under a read's filters and time: the selection to ask for, and how to show a memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

from memstream.pipeline.read.where import Where
from memstream.pipeline.retention.policy import Policy
from memstream.pipeline.store.kinds import numbers_of, terms_of
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import ANY, Selection, select
from memstream.schemas.entries import AnyMemory, Artifact, Claim, Episode, Fact
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Kind, Memory


class Folds(NamedTuple):
    """The write path's two pure folds. A read of the past needs them, and is handed them."""

    artifacts: Callable[[Iterable[Episode]], list[Artifact]]
    endings: Callable[[Iterable[Claim]], dict[str, str | None]]


@dataclass(frozen=True)
class View:
    """What one read may see of a store. `as_of` is when it was true, not when it was known."""

    store: Store
    now: datetime
    policy: Policy
    folds: Folds
    kinds: Sequence[Kind] | None = None
    as_of: datetime | None = None
    since: datetime | None = None
    until: datetime | None = None
    where: Where = field(default_factory=Where)

    @property
    def collections(self) -> set[bool]:
        """The values of `documents` to search with: True for those, False for the rest."""
        return {kind == "document" for kind in self._kinds}

    @property
    def _kinds(self) -> Sequence[Kind]:
        return ("episode", "fact", "artifact") if self.kinds is None else self.kinds

    def selection(self, now: datetime | None = None, *, searching: bool = False) -> Selection:
        """What counts as current, or true at `as_of`. Transient files are never searched."""
        found = ANY.without(flag="forgotten") if self.as_of else select(flag="current")
        if not searching or self.kinds is not None:
            found = found.where(kind=self._kinds)
        if not searching:
            found = found.without(flag="transient")
        if self.since:
            found = found.above("start", microseconds(self.since) - 1)
        for last in filter(None, (self.as_of, self.until)):
            found = found.up_to("start", microseconds(last))
        found = found.above("end", microseconds(self.as_of or now or self.now))
        return self.where.narrow(found)

    def show(self, memory: AnyMemory, **given: Any) -> Memory:
        """A stored memory as a caller gets it."""
        if self.as_of and isinstance(memory, Artifact) and memory.id in self._artifacts_then:
            kept = {name: getattr(memory, name) for name in ("pinned", "usage")}
            memory = self._artifacts_then[memory.id].model_copy(update=kept)
        return memory.public(self.now, importance=self.importance(memory), **given)

    def importance(self, memory: AnyMemory) -> float:
        return self.policy.importance(memory, self.now)

    @cached_property
    def _artifacts_then(self) -> dict[str, Artifact]:
        assert self.as_of is not None
        actions = self.store.find(
            select(flag="file action").up_to("start", microseconds(self.as_of))
        )
        return {a.id: a for a in self.folds.artifacts(e for e in actions if isinstance(e, Episode))}

    def listing(
        self,
        subject: str | None,
        known_at: datetime | None,
        place: int | None,
        *,
        newest_first: bool = False,
    ) -> Iterator[tuple[int, Memory]]:
        """Each memory that it shows, with its `order`, from beyond `place`."""
        wanted = self.selection(known_at)
        names = [subject, *self._aliases(subject)] if subject else []
        # What has been forgotten since is not shown as it was before, either.
        scanned = ANY.where(kind=self._kinds).without(flag="forgotten") if known_at else wanted
        if names:
            scanned = scanned.where(about=[name.casefold() for name in names])
        scanned = scanned.between("order", *((None, place) if newest_first else (place, None)))
        showing = replace(self, now=known_at, as_of=None) if known_at else self
        for entry in self.store.find(scanned, newest_first=newest_first):
            if known_at and entry.recorded_at and entry.recorded_at > known_at:
                versions = self.store.past_versions(entry.id)
                earlier = [v for v in versions if v.recorded_at and v.recorded_at <= known_at]
                if not earlier:
                    continue
                entry = earlier[-1]
            if not isinstance(entry, AnyMemory) or not self.where.admits(entry.metadata):
                continue
            if known_at is None or wanted.admits(terms_of(entry), partial(numbers_of, entry)):
                yield entry.order, showing.show(entry)

    def _aliases(self, subject: str) -> Iterator[str]:
        """A subject's other names. "My sister" is one only while there is one sister."""

        def pairs(name: str) -> list[list[str]]:
            found = self.store.find(select("fact", flag="current", alias=name.casefold()))
            return [fact.shape.aliases for fact in found if isinstance(fact, Fact)]

        for name, relation in pairs(subject):
            if len({other.casefold() for other, _ in pairs(relation)}) == 1:
                yield name if relation.casefold() == subject.casefold() else relation
