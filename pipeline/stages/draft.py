"""A scope as it will be once the batch is written: what is stored, under what was just decided."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Protocol, TypeVar, cast

from memstream.pipeline.stages.policy import Policy
from memstream.pipeline.stages.selection import Selection, tags_of
from memstream.schemas.entries import PLACES, AnyMemory, Entry, StoredMemory, Usage
from memstream.schemas.oplog import OperationRecord
from memstream.schemas.scope import Scope

E = TypeVar("E", bound=Entry)

_BOOKKEEPING = ("version", "order", "revised", "recorded_at", "embedded", "usage")


class Stored(Protocol):
    """What a decision may read. It keeps the stages apart from the store and its index."""

    @property
    def scope(self) -> Scope: ...
    def last_seq(self) -> int: ...
    def operations(self) -> Iterator[OperationRecord]: ...
    def operation(self, operation_id: str) -> OperationRecord | None: ...
    def operation_at(self, seq: int) -> OperationRecord | None: ...
    def past_versions(self, entry_id: str) -> list[Entry]: ...
    def count(self, selection: Selection) -> int: ...
    def least_used(self, selection: Selection, limit: int) -> list[AnyMemory]: ...
    def entries(self, ids: Sequence[str]) -> list[Entry]: ...
    def search(self, selection: Selection, query: bytes | str, limit: int) -> dict[str, float]: ...
    def find(
        self, selection: Selection, *, newest_first: bool = False, page: int = ...
    ) -> Iterator[Entry]: ...


class Draft:
    """`put` stages an entry for the event at hand; `keep` or `discard` ends that event."""

    def __init__(self, stored: Stored, policy: Policy) -> None:
        self.policy = policy
        self.scope = stored.scope
        self.seq = stored.last_seq() + 1  # of the event at hand
        self._stored = stored
        self._first_order = self.seq * PLACES  # above that of every stored entry
        self._fruitless: set[Selection] = set()
        self.scrubbed: set[str] = set()
        self._operations: dict[str, OperationRecord] = {}
        self._overlay: dict[str, tuple[Entry, set[str]]] = {}
        self._tagged: dict[str, set[str]] = {}  # overlay ids by tag; may list too many
        self._before: dict[str, tuple[int, Entry | None]] = {}

    def operation(self, operation_id: str) -> OperationRecord | None:
        return self._operations.get(operation_id) or self._stored.operation(operation_id)

    def operation_at(self, seq: int) -> OperationRecord | None:
        own = (record for record in reversed(self._operations.values()) if record.seq == seq)
        return next(own, None) or self._stored.operation_at(seq)

    def operations(self) -> Iterator[OperationRecord]:
        """Newest first."""
        return chain(reversed(self._operations.values()), self._stored.operations())

    def past_versions(self, entry_id: str) -> list[Entry]:
        """Those that are stored; so an erasure is always the first event of its batch."""
        return self._stored.past_versions(entry_id)

    def get(self, entry_id: str) -> Entry | None:
        if entry_id in self._overlay:
            return self._overlay[entry_id][0]
        return next(iter(self._stored.entries([entry_id])), None)

    def each(self, kind: type[E], ids: Iterable[str]) -> list[E]:
        wanted = list(dict.fromkeys(ids))
        unseen = [id_ for id_ in wanted if id_ not in self._overlay]
        found = {entry.id: entry for entry in self._stored.entries(unseen)} if unseen else {}
        found |= {id_: self._overlay[id_][0] for id_ in wanted if id_ in self._overlay}
        return [entry for entry in map(found.get, wanted) if isinstance(entry, kind)]

    def search_stored(
        self, selection: Selection, query: bytes | str, most: int
    ) -> dict[str, float]:
        """Scores by id, for a vector or some words. It does not see what `staged` gives."""
        return self._stored.search(selection, query, most)

    def staged(self, selection: Selection) -> list[Entry]:
        """The matching entries that this batch has added or changed."""
        near = (self._overlay[id_] for id_ in self._near(selection) if id_ in self._overlay)
        return [entry for entry, tags in near if selection.admits(entry, tags)]

    def find(self, kind: type[E], selection: Selection, *, newest: int | None = None) -> list[E]:
        return [entry for entry in self.select(selection, newest=newest) if isinstance(entry, kind)]

    def select(self, selection: Selection, *, newest: int | None = None) -> list[Entry]:
        """All matching entries, or the newest few; oldest first either way."""
        found = self.staged(selection)
        if not newest or sum(entry.order >= self._first_order for entry in found) < newest:
            stored = self._find_stored(selection, newest)
            found += islice((entry for entry in stored if entry.id not in self._overlay), newest)
        found.sort(key=lambda entry: entry.order)
        return found[-newest:] if newest else found

    def _find_stored(self, selection: Selection, newest: int | None) -> Iterator[Entry]:
        """The store stands still during a batch, so what found nothing need not be asked again."""
        if selection not in self._fruitless:
            found = self._stored.find(selection, newest_first=True, page=newest or 512)
            if (first := next(found, None)) is None:
                self._fruitless.add(selection)
            else:
                yield first
                yield from found

    def _near(self, selection: Selection) -> Iterable[str]:
        if selection.any_of is not None:
            return {id_ for tag in selection.any_of for id_ in self._tagged.get(tag, ())}
        return min(
            (self._tagged.get(t, ()) for t in selection.all_of), key=len, default=self._overlay
        )

    def put(self, entry: E, *, scrub: bool = False) -> E:
        """Stage the entry as a new version, unless it says what is stored already.

        With `scrub`, its earlier versions and their vectors are to be written over as well.
        """
        self.scrubbed.update([entry.id] * scrub)
        last = self.get(entry.id)
        entry = self.settled(entry, last)
        if entry.id not in self._before:
            if isinstance(last, type(entry)) and not scrub and same(last, entry):
                return last
            self._before[entry.id] = len(self._before), last
        place, before = self._before[entry.id]
        revised = self.seq * PLACES + place
        version = before.version + 1 if before else 1
        stamp: dict[str, object] = {
            "version": version,
            "order": before.order if before else revised,
            "revised": revised,
        }
        if isinstance(entry, StoredMemory):
            stamp["embedded"] = version if entry.gist else 0
            stamp["usage"] = _usage_after(before, entry)
            if (
                isinstance(before, StoredMemory)
                and before.gist == entry.gist
                and entry.id not in self.scrubbed
            ):
                stamp["embedded"] = before.embedded
        staged: E = entry.model_copy(update=stamp)  # type: ignore[assignment]
        self._lay(staged)
        return staged

    def settled(self, entry: E, last: Entry | None) -> E:
        if not isinstance(entry, StoredMemory):
            return entry
        return cast(E, self.policy.settle(entry, last if isinstance(last, StoredMemory) else None))

    def use(self, memory: AnyMemory, **change: object) -> Usage:
        """Change a memory's bookkeeping, which makes no version of it."""
        usage = _revised(memory.usage, **change)
        self._lay(memory.model_copy(update={"usage": usage}))
        return usage

    def count_stored(self, selection: Selection) -> int:
        """Without what this batch has changed; so a sweep is the first event of its batch."""
        return self._stored.count(selection)

    def least_used(self, selection: Selection, limit: int) -> list[AnyMemory]:
        found = self._stored.least_used(selection, limit)
        return [memory for memory in found if memory.id not in self._overlay]

    def _lay(self, entry: Entry) -> None:
        tags = tags_of(entry)
        self._overlay[entry.id] = entry, tags
        for tag in tags:
            self._tagged.setdefault(tag, set()).add(entry.id)

    def changed(self, now: datetime) -> list[tuple[Entry | None, Entry]]:
        """Each entry that the event has changed, before and after."""
        changed = []
        for entry_id, (_, before) in self._before.items():
            entry, tags = self._overlay[entry_id]
            entry = entry.model_copy(update={"recorded_at": now})
            self._overlay[entry_id] = entry, tags
            changed.append((before, entry))
        return changed

    def keep(self, record: OperationRecord) -> None:
        self._before, self.scrubbed = {}, set()
        self._operations[record.operation.id] = record
        self.seq += 1

    def discard(self) -> None:
        for entry_id, (_, before) in self._before.items():
            if before is None:
                del self._overlay[entry_id]
            else:
                self._lay(before)
        self._before, self.scrubbed = {}, set()


def _revised(usage: Usage | None, **change: object) -> Usage:
    usage = usage or Usage()
    return usage.model_copy(update={**change, "revision": usage.revision + 1})


def _usage_after(before: Entry | None, memory: StoredMemory) -> Usage | None:
    """To state a cold memory again, or to pin it, brings it back."""
    if not isinstance(before, StoredMemory):
        return None
    wanted = memory.state == "current" and (memory.pinned or memory.stated_at > before.stated_at)
    return _revised(before.usage, tier="hot") if before.cold and wanted else before.usage


def same(one: Entry, other: Entry) -> bool:
    theirs = vars(other)
    return all(
        theirs[name] == value for name, value in vars(one).items() if name not in _BOOKKEEPING
    )
