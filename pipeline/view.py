"""A scope as a read sees it: now, or at an earlier time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from memstream.pipeline.stages import artifacts
from memstream.pipeline.stages.known import aliases_of
from memstream.pipeline.stages.selection import (
    CURRENT,
    FILE_ACTION,
    FORGOTTEN,
    MEMORY,
    Selection,
    about,
    tags_of,
)
from memstream.pipeline.store import Store
from memstream.schemas.entries import AnyMemory, Artifact, Episode, Fact
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Kind, Memory


@dataclass(frozen=True)
class View:
    store: Store
    now: datetime
    kinds: Sequence[Kind] | None = None
    as_of: datetime | None = None

    def selection(self, now: datetime | None = None) -> Selection:
        kinds = None if self.kinds is None else tuple(self.kinds)
        if self.as_of is None:
            return Selection((MEMORY, CURRENT), kinds, ends_after=microseconds(now or self.now))
        moment = microseconds(self.as_of)
        return Selection((MEMORY,), kinds, (FORGOTTEN,), starts_by=moment, ends_after=moment)

    def show(self, memory: AnyMemory, score: float | None = None) -> Memory:
        if self.as_of and isinstance(memory, Artifact):
            memory = self._artifacts_then.get(memory.id, memory)
        return memory.public(self.now, score)

    @cached_property
    def _artifacts_then(self) -> dict[str, Artifact]:
        assert self.as_of is not None
        actions = self.store.find(Selection((FILE_ACTION,), starts_by=microseconds(self.as_of)))
        return {a.id: a for a in artifacts.fold(e for e in actions if isinstance(e, Episode))}

    def listing(self, subject: str | None, known_at: datetime | None) -> Iterator[Memory]:
        wanted = self.selection(known_at)
        names = [subject, *aliases_of(self._facts, subject)] if subject else []
        # What has been forgotten since is not shown as it was before, either.
        scanned = wanted if known_at is None else Selection((MEMORY,), wanted.any_of, (FORGOTTEN,))
        if names:
            scanned = replace(scanned, any_of=tuple(map(about, names)))
        for entry in self.store.find(scanned):
            if known_at and entry.recorded_at and entry.recorded_at > known_at:
                versions = self.store.past_versions(entry.id)
                earlier = [v for v in versions if v.recorded_at and v.recorded_at <= known_at]
                if not earlier:
                    continue
                entry = earlier[-1]
            if isinstance(entry, AnyMemory) and wanted.admits(entry, tags_of(entry)):
                yield entry.public(known_at) if known_at else self.show(entry)

    def _facts(self, selection: Selection) -> Iterator[Fact]:
        return (entry for entry in self.store.find(selection) if isinstance(entry, Fact))
