"""A scope as it will be once the batch is written: what is stored, under what was just decided."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Protocol, TypeVar

from memstream.pipeline.stages.selection import Selection, tags_of
from memstream.schemas.entries import PLACES, Entry, StoredMemory
from memstream.schemas.oplog import OperationRecord
from memstream.schemas.scope import Scope

E = TypeVar("E", bound=Entry)

_BOOKKEEPING = ("version", "order", "revised", "recorded_at", "embedded")


class Stored(Protocol):
    """What a decision may read. It keeps the stages apart from the store and its index."""

    @property
    def scope(self) -> Scope: ...
    def last_seq(self) -> int: ...
    def operation(self, event_id: str) -> OperationRecord | None: ...
    def operation_at(self, seq: int) -> OperationRecord | None: ...
    def past_versions(self, entry_id: str) -> list[Entry]: ...
    def entries(self, ids: Sequence[str]) -> list[Entry]: ...
    def find(
        self, selection: Selection, *, newest_first: bool = False, page: int = ...
    ) -> Iterator[Entry]: ...


class Draft:
    """`put` stages an entry for the event at hand; `keep` or `discard` ends that event."""

    def __init__(self, stored: Stored) -> None:
        self.scope = stored.scope
        self.seq = stored.last_seq() + 1  # of the event at hand
        self._stored = stored
        self._event_ids: set[str] = set()
        self._overlay: dict[str, tuple[Entry, set[str]]] = {}
        self._tagged: dict[str, set[str]] = {}  # overlay ids by tag; may list too many
        self._before: dict[str, tuple[int, Entry | None]] = {}

    def has_decided(self, event_id: str) -> bool:
        return event_id in self._event_ids or self._stored.operation(event_id) is not None

    def get(self, entry_id: str) -> Entry | None:
        if entry_id in self._overlay:
            return self._overlay[entry_id][0]
        return next(iter(self._stored.entries([entry_id])), None)

    def each(self, kind: type[E], ids: Iterable[str]) -> list[E]:
        return [entry for entry in map(self.get, dict.fromkeys(ids)) if isinstance(entry, kind)]

    def find(self, kind: type[E], selection: Selection, *, newest: int | None = None) -> list[E]:
        """All matching entries, or the newest few; oldest first either way."""
        stored = self._stored.find(selection, newest_first=True, page=newest or 512)
        found = list(islice((entry for entry in stored if entry.id not in self._overlay), newest))
        near = (self._overlay[id_] for id_ in self._near(selection) if id_ in self._overlay)
        found += [entry for entry, tags in near if selection.admits(entry, tags)]
        matching: list[E] = sorted((e for e in found if isinstance(e, kind)), key=lambda e: e.order)
        return matching[-newest:] if newest else matching

    def _near(self, selection: Selection) -> Iterable[str]:
        if selection.any_of is not None:
            return {id_ for tag in selection.any_of for id_ in self._tagged.get(tag, ())}
        return min(
            (self._tagged.get(t, ()) for t in selection.all_of), key=len, default=self._overlay
        )

    def put(self, entry: E) -> E:
        """Stage the entry as a new version, unless it says what is stored already."""
        if entry.id in self._before:
            place, before = self._before[entry.id]
        else:
            place, before = len(self._before), self.get(entry.id)
            if isinstance(before, type(entry)) and _same(before, entry):
                return before
            self._before[entry.id] = place, before
        revised = self.seq * PLACES + place
        version = before.version + 1 if before else 1
        stamp = {
            "version": version,
            "order": before.order if before else revised,
            "revised": revised,
        }
        if isinstance(entry, StoredMemory):
            stamp["embedded"] = version if entry.gist else 0
            if isinstance(before, StoredMemory) and before.gist == entry.gist:
                stamp["embedded"] = before.embedded
        staged: E = entry.model_copy(update=stamp)  # type: ignore[assignment]
        self._lay(staged)
        return staged

    def _lay(self, entry: Entry) -> None:
        tags = tags_of(entry)
        self._overlay[entry.id] = entry, tags
        for tag in tags:
            self._tagged.setdefault(tag, set()).add(entry.id)

    def keep(self, event_id: str, now: datetime) -> list[tuple[Entry | None, Entry]]:
        """End the event, and return each entry that it changed, before and after."""
        changed = []
        for entry_id, (_, before) in self._before.items():
            entry, tags = self._overlay[entry_id]
            entry = entry.model_copy(update={"recorded_at": now})
            self._overlay[entry_id] = entry, tags
            changed.append((before, entry))
        self._before = {}
        self._event_ids.add(event_id)
        self.seq += 1
        return changed

    def discard(self) -> None:
        for entry_id, (_, before) in self._before.items():
            if before is None:
                del self._overlay[entry_id]
            else:
                self._lay(before)
        self._before = {}


def _same(one: Entry, other: Entry) -> bool:
    theirs = vars(other)
    return all(
        theirs[name] == value for name, value in vars(one).items() if name not in _BOOKKEEPING
    )
