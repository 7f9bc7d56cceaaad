"""A scope as a read sees it: now, or at an earlier time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from memstream.pipeline.stages import artifacts
from memstream.pipeline.stages.policy import Policy
from memstream.pipeline.stages.selection import (
    CURRENT,
    FILE_ACTION,
    FORGOTTEN,
    TRANSIENT,
    Selection,
    about,
    tag,
    tags_of,
)
from memstream.pipeline.stages.where import Where
from memstream.pipeline.store import Store
from memstream.schemas.entries import AnyMemory, Artifact, Episode, Fact
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Kind, Memory


@dataclass(frozen=True)
class View:
    store: Store
    now: datetime
    policy: Policy
    kinds: Sequence[Kind] | None = None
    as_of: datetime | None = None
    since: datetime | None = None
    until: datetime | None = None
    where: Where = field(default_factory=Where)

    @property
    def collections(self) -> set[bool]:
        """Whether to search among documents, among memories, or both."""
        return {kind == "document" for kind in self._kinds}

    @property
    def _kinds(self) -> Sequence[Kind]:
        return ("episode", "fact", "artifact") if self.kinds is None else self.kinds

    def selection(self, now: datetime | None = None, *, searching: bool = False) -> Selection:
        """A search needs fewer conditions: it never finds documents unasked, or transient work."""
        ends = [microseconds(moment) for moment in (self.as_of, self.until) if moment]
        selection = Selection(
            all_of=() if self.as_of else (CURRENT,),
            any_of=None if searching and self.kinds is None else tuple(self._kinds),
            none_of=(TRANSIENT,) * (not searching) + (FORGOTTEN,) * bool(self.as_of),
            starts_after=microseconds(self.since) - 1 if self.since else None,
            starts_by=min(ends, default=None),
            ends_after=microseconds(self.as_of or now or self.now),
        )
        return self.where.narrow(selection)

    def show(self, memory: AnyMemory, **given: Any) -> Memory:
        if self.as_of and isinstance(memory, Artifact) and memory.id in self._artifacts_then:
            kept = {name: getattr(memory, name) for name in ("pinned", "usage")}
            memory = self._artifacts_then[memory.id].model_copy(update=kept)
        return memory.public(self.now, importance=self.importance(memory), **given)

    def importance(self, memory: AnyMemory) -> float:
        return self.policy.importance(memory, self.now)

    @cached_property
    def _artifacts_then(self) -> dict[str, Artifact]:
        assert self.as_of is not None
        actions = self.store.find(Selection((FILE_ACTION,), starts_by=microseconds(self.as_of)))
        return {a.id: a for a in artifacts.fold(e for e in actions if isinstance(e, Episode))}

    def listing(
        self,
        subject: str | None,
        known_at: datetime | None,
        place: int | None,
        *,
        newest_first: bool = False,
    ) -> Iterator[tuple[int, Memory]]:
        """Each with its place in the order, from beyond `place`."""
        wanted = self.selection(known_at)
        names = [subject, *self._aliases(subject)] if subject else []
        # What has been forgotten since is not shown as it was before, either.
        scanned = wanted if known_at is None else Selection((), wanted.any_of, (FORGOTTEN,))
        if names:
            scanned = scanned.also(*map(about, names))
        scanned = replace(scanned, below=place) if newest_first else replace(scanned, above=place)
        for entry in self.store.find(scanned, newest_first=newest_first):
            if known_at and entry.recorded_at and entry.recorded_at > known_at:
                versions = self.store.past_versions(entry.id)
                earlier = [v for v in versions if v.recorded_at and v.recorded_at <= known_at]
                if not earlier:
                    continue
                entry = earlier[-1]
            if not isinstance(entry, AnyMemory) or not self.where.admits(entry.metadata):
                continue
            if known_at is None or wanted.admits(entry, tags_of(entry)):
                yield (
                    entry.order,
                    (replace(self, now=known_at, as_of=None) if known_at else self).show(entry),
                )

    def _aliases(self, subject: str) -> Iterator[str]:
        """Its other names. "My sister" stands for a name only while there is one sister."""

        def pairs(name: str) -> list[list[str]]:
            found = self.store.find(Selection(("fact", CURRENT, tag("alias", name.casefold()))))
            return [fact.shape.aliases for fact in found if isinstance(fact, Fact)]

        for name, relation in pairs(subject):
            if len({other.casefold() for other, _ in pairs(relation)}) == 1:
                yield name if relation.casefold() == subject.casefold() else relation
