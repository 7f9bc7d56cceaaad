"""A scope under a read's filters and time: the selection to ask for, and how to show a memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from memstream.pipeline.read.where import Where
from memstream.pipeline.retention.policy import Policy
from memstream.pipeline.store.kinds import identity_of, numbers_of, overrides_of, terms_of
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import ANY, Number, Selection, select
from memstream.schemas.entries import AnyMemory, Artifact, Claim, Entry, Episode, Fact
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Kind, Memory

M = TypeVar("M", bound=AnyMemory)

_DEFAULT_KINDS: Sequence[Kind] = ("episode", "fact", "artifact", "plan", "record")
_BATCH = 128


class Folds(NamedTuple):
    """The write path's two pure folds. A read of the past needs them, and is handed them."""

    artifacts: Callable[[Iterable[Episode]], list[Artifact]]
    endings: Callable[[Iterable[Claim]], dict[str, str | None]]


def written_by(selection: Selection, agent: str | None, conversation: str | None) -> Selection:
    """Only what this agent wrote, in this conversation. None is any."""
    selection = selection.where(agent=agent) if agent else selection
    return selection.where(conversation=conversation) if conversation else selection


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
    agent: str | None = None
    conversation: str | None = None

    @property
    def collections(self) -> set[bool]:
        """The values of `documents` to search with: True for those, False for the rest."""
        return {kind == "document" for kind in self._kinds}

    @property
    def shows_speech(self) -> bool:
        return "fact" in self._kinds or "episode" in self._kinds

    @property
    def _kinds(self) -> Sequence[Kind]:
        return _DEFAULT_KINDS if self.kinds is None else self.kinds

    def selection(self, now: datetime | None = None, *, searching: bool = False) -> Selection:
        """What counts as current, or true at `as_of`.

        Transient files are never searched, and records only if `kinds` names them.
        """
        found = self._holding(now)
        if searching and self.kinds is None:
            found = found.without(kind="record")
        else:
            found = found.where(kind=self._kinds)
        if not searching:
            found = found.without(flag="transient")
        if self.since:
            found = found.above("start", microseconds(self.since) - 1)
        if self.until:
            found = found.up_to("start", microseconds(self.until))
        return self.where.narrow(written_by(found, self.agent, self.conversation))

    def _holding(self, now: datetime | None = None) -> Selection:
        """What holds at the view's time, before any filter."""
        if self.as_of is None:
            return select(flag="current").above("end", microseconds(now or self.now))
        then = microseconds(self.as_of)
        return ANY.without(flag="forgotten").up_to("start", then).above("end", then)

    def admitted(self, memories: Iterable[M], known_at: datetime | None = None) -> list[M]:
        """Those that pass what an index cannot test: all of `where`, and a project's overrides."""
        kept = [memory for memory in memories if self.where.admits(memory.metadata)]
        shared = [memory for memory in kept if self.store.project and memory.project is None]
        if not (identities := {name for memory in shared for name in identity_of(memory)}):
            return kept
        then = replace(self, as_of=self.as_of or known_at)
        own = self.store.find(then._holding().where(overrides=identities))
        hidden = {name for entry in own for name in overrides_of(entry)}
        return [m for m in kept if m.project or hidden.isdisjoint(identity_of(m))]

    def highest(self, selection: Selection, limit: int, by: Number = "order") -> list[AnyMemory]:
        return self.admitted(self.store.highest(selection, limit, by))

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
        by_project: dict[str | None, list[Episode]] = {}
        for action in actions:
            if isinstance(action, Episode):
                by_project.setdefault(action.project, []).append(action)
        return {a.id: a for own in by_project.values() for a in self.folds.artifacts(own)}

    def listing(
        self,
        subject: str | None,
        known_at: datetime | None,
        place: int | None,
        *,
        newest_first: bool = False,
        among: Selection = ANY,
    ) -> Iterator[tuple[int, Memory]]:
        """Each memory that it shows, with its `order`, from beyond `place`."""
        wanted = self.selection(known_at).both(among)
        names = [subject, *self._aliases(subject)] if subject else []
        # What has been forgotten since is not shown as it was before, either.
        scanned = ANY.where(kind=self._kinds).without(flag="forgotten") if known_at else wanted
        if names:
            scanned = scanned.where(about=[name.casefold() for name in names])
        scanned = scanned.between("order", *((None, place) if newest_first else (place, None)))
        showing = replace(self, now=known_at, as_of=None) if known_at else self
        found = self.store.find(scanned, newest_first=newest_first)
        found = self._as_known(found, wanted, known_at) if known_at else found
        memories = (entry for entry in found if isinstance(entry, AnyMemory))
        while batch := list(islice(memories, _BATCH)):
            yield from ((m.order, showing.show(m)) for m in self.admitted(batch, known_at))

    def _as_known(
        self, entries: Iterable[Entry], wanted: Selection, known_at: datetime
    ) -> Iterator[Entry]:
        """Each entry's version of that time, if it was one that is wanted."""
        for entry in entries:
            if entry.recorded_at and entry.recorded_at > known_at:
                versions = self.store.past_versions(entry.id)
                earlier = [v for v in versions if v.recorded_at and v.recorded_at <= known_at]
                if not earlier:
                    continue
                entry = earlier[-1]
            if wanted.admits(terms_of(entry), partial(numbers_of, entry)):
                yield entry

    def _aliases(self, subject: str) -> Iterator[str]:
        """A subject's other names. "My sister" is one only while there is one sister."""

        def pairs(name: str) -> list[list[str]]:
            found = self.store.find(select("fact", flag="current", alias=name.casefold()))
            return [fact.shape.aliases for fact in found if isinstance(fact, Fact)]

        for name, relation in pairs(subject):
            if len({other.casefold() for other, _ in pairs(relation)}) == 1:
                yield name if relation.casefold() == subject.casefold() else relation
