"""Read one scope's entries and operations from an index, as typed records.

Drafts and reads see an index only through this. It is opened for a scope and passes that to the
index itself, so no caller can leave it out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar, get_args

from memstream.pipeline.adapters.index.protocol import Index
from memstream.pipeline.store.points import COLD, DOCUMENTS, ENTRIES, HOT
from memstream.pipeline.store.projection import collection_of, parse_entry
from memstream.pipeline.store.selection import ANY, Number, Selection, select
from memstream.schemas.entries import AnyMemory, Entry
from memstream.schemas.memories import is_seen_in
from memstream.schemas.oplog import ArchiveRecord, OperationRecord, decode_record
from memstream.schemas.scope import ScopeKey

T = TypeVar("T")

EVERY_ENTRY = select(*(model.model_fields["kind"].default for model in get_args(Entry)))
EVERY_OPERATION = select("operation")
EVERY_SCOPE = select("head")
EVERY_USER = EVERY_SCOPE.without(flag="vacant")
_ID = re.compile(r"[0-9a-f]{32}")


class Standing(NamedTuple):
    """What the writer must know of a scope before it decides a batch."""

    seq: int  # of its last operation
    archive: ArchiveRecord | None  # set only while the scope is archived
    operations: dict[str, OperationRecord | None]  # those that were asked for, by id


class Store:
    """With a project, it gives only that project's entries and operations, and those of none."""

    def __init__(self, index: Index, scope: ScopeKey, project: str | None = None) -> None:
        self._index = index
        self.scope = scope
        self.project = project

    def within(self, project: str | None) -> "Store":
        return Store(self._index, self.scope, project)

    def _narrowed(self, selection: Selection) -> Selection:
        return selection.where(project=[self.project, None]) if self.project else selection

    def _get(self, ids: Iterable[str], within: Selection) -> list[str]:
        """An id comes from a caller, so it may be any text, or name a point of another kind."""
        return self._index.get(self.scope, list(filter(_ID.fullmatch, ids)), within)

    def last_seq(self) -> int:
        """The sequence number of the scope's last operation, or 0."""
        found = self._get([self.scope.id("head")], ANY)
        return int(found[0]) if found else 0

    def standing(self, operation_ids: Sequence[str]) -> Standing:
        """In one request."""
        seq, archive = 0, None
        operations: dict[str, OperationRecord | None] = dict.fromkeys(operation_ids)
        for body in self._get([*map(self.scope.id, ("head", "archive")), *operations], ANY):
            record = None if body.isdigit() else decode_record(body.encode())
            if isinstance(record, OperationRecord):
                operations[record.operation.id] = record
            elif isinstance(record, ArchiveRecord):
                archive = record if record.archived else None
            else:
                seq = int(body)
        return Standing(seq, archive, operations)

    def archive(self) -> ArchiveRecord | None:
        """The last move into or out of the archive."""
        found = self._get([self.scope.id("archive")], ANY)
        return ArchiveRecord.model_validate_json(found[0]) if found else None

    @property
    def archived(self) -> bool:
        return (record := self.archive()) is not None and record.archived

    def count(self, selection: Selection) -> int:
        return self._index.count(self.scope, self._narrowed(selection))

    def operation(self, operation_id: str) -> OperationRecord | None:
        found = self._get([operation_id], self._narrowed(EVERY_OPERATION))
        return OperationRecord.model_validate_json(found[0]) if found else None

    def operation_at(self, seq: int) -> OperationRecord | None:
        wanted = EVERY_OPERATION.between("order", seq - 1, seq + 1)
        return next(self.operations(wanted, page=1), None)

    def operations(
        self, selection: Selection = EVERY_OPERATION, *, newest_first: bool = True, page: int = 64
    ) -> Iterator[OperationRecord]:
        """An operation's `order` is its sequence number, and its `start` when it was decided."""
        parse, selection = OperationRecord.model_validate_json, self._narrowed(selection)
        return self._pages(selection, parse, lambda record: record.seq, newest_first, page)

    def operations_after(self, seq: int, page: int = 64) -> Iterator[OperationRecord]:
        """Oldest first."""
        return self.operations(EVERY_OPERATION.above("order", seq), newest_first=False, page=page)

    def entries(self, ids: Sequence[str]) -> list[Entry]:
        found = map(parse_entry, self._get(ids, EVERY_ENTRY))
        return [entry for entry in found if is_seen_in(self.project, entry.project)]

    def find(
        self, selection: Selection, *, newest_first: bool = False, page: int = 256
    ) -> Iterator[Entry]:
        """Every matching entry, in the order in which they were first stored."""
        return self._pages(
            self._narrowed(selection), parse_entry, lambda e: e.order, newest_first, page
        )

    def past_versions(self, entry_id: str) -> list[Entry]:
        """Oldest first."""
        selection = select("past", part_of=entry_id)
        return list(self._pages(selection, parse_entry, lambda e: e.revised, False, 256))

    def _pages(
        self,
        selection: Selection,
        parse: Callable[[str], T],
        order: Callable[[T], int],
        newest_first: bool,
        size: int,
    ) -> Iterator[T]:
        while True:
            found = self._index.scroll(self.scope, selection, size, ("order", newest_first))
            page = list(map(parse, found))
            yield from page
            if len(page) < size:
                return
            rest = (None, order(page[-1])) if newest_first else (order(page[-1]), None)
            selection = selection.between("order", *rest)

    def highest(self, selection: Selection, limit: int, by: Number = "order") -> list[AnyMemory]:
        """The memories with the highest values of a number. By default, the newest."""
        return _memories(
            self._index.scroll(self.scope, self._narrowed(selection), limit, (by, True))
        )

    def lowest(self, selection: Selection, limit: int, by: Number) -> list[AnyMemory]:
        return _memories(
            self._index.scroll(self.scope, self._narrowed(selection), limit, (by, False))
        )

    def memories(self, ids: Sequence[str], within: Selection) -> list[AnyMemory]:
        """Those of these ids, which a search gave, that the selection admits now."""
        return _memories(self._index.get(self.scope, ids, self._narrowed(within)))

    def vector(self, entry: Entry) -> bytes | None:
        return self._index.vectors(self.scope, collection_of(entry), [entry.id]).get(entry.id)

    def vectors(self, entries: Sequence[Entry]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for place in {*map(collection_of, entries)}:
            ids = {entry.id for entry in entries if collection_of(entry) == place}
            found |= self._index.vectors(self.scope, place, sorted(ids))
        return found

    def search(
        self, selection: Selection, query: bytes | str, limit: int, *, documents: bool = False
    ) -> dict[str, float]:
        """The best scores by id, for a vector or for some words."""
        places = (HOT, COLD) if isinstance(query, bytes) else (ENTRIES,)
        scores: dict[str, float] = {}
        among, corpus = self._narrowed(selection), self._narrowed(ANY)
        for place in (DOCUMENTS,) if documents else places:
            scores |= self._index.query(self.scope, place, among, query, limit, corpus)
        return dict(sorted(scores.items(), key=lambda hit: -hit[1])[:limit])


def _memories(bodies: Iterable[str]) -> list[AnyMemory]:
    return [entry for entry in map(parse_entry, bodies) if isinstance(entry, AnyMemory)]
