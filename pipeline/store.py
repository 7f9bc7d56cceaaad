"""Read one scope's memories, claims and operations from the points of an index."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from memstream.pipeline.adapters.index import COLD, DOCUMENTS, HOT, RECORDS, Index, Number
from memstream.pipeline.points import (
    ARCHIVE,
    HEAD,
    OPERATION,
    PAST,
    VACANT,
    collection_of,
    parse_entry,
)
from memstream.pipeline.stages.selection import Selection
from memstream.schemas.entries import AnyMemory, Entry
from memstream.schemas.oplog import ArchiveRecord, OperationRecord
from memstream.schemas.scope import Scope

T = TypeVar("T")

EVERY_ENTRY = Selection(any_of=("fact", "artifact", "source", "summary"))
EVERY_SCOPE = Selection((HEAD,))
EVERY_USER = EVERY_SCOPE.without(VACANT)
_ID = re.compile(r"[0-9a-f]{32}")


class Store:
    """It is opened for a scope and passes that to the index itself, so no caller can omit it."""

    def __init__(self, index: Index, scope: Scope) -> None:
        self._index = index
        self.scope = scope

    def last_seq(self) -> int:
        found = self._index.get(self.scope, [self.scope.id(HEAD)])
        return int(found[0]) if found else 0

    def archive(self) -> ArchiveRecord | None:
        """The last move into or out of the archive."""
        found = self._index.get(self.scope, [self.scope.id(ARCHIVE)])
        return ArchiveRecord.model_validate_json(found[0]) if found else None

    @property
    def archived(self) -> bool:
        return (record := self.archive()) is not None and record.archived

    def count(self, selection: Selection) -> int:
        return self._index.count(self.scope, selection)

    def least_used(self, selection: Selection, limit: int) -> list[AnyMemory]:
        found = self._index.scroll(
            self.scope, selection, limit=limit, newest_first=False, by="used"
        )
        return _memories(found)

    def operation(self, operation_id: str) -> OperationRecord | None:
        found = self._index.get(self.scope, [operation_id] if _ID.fullmatch(operation_id) else [])
        bodies = (body for body in found if body.startswith('{"format"'))
        return next(map(OperationRecord.model_validate_json, bodies), None)

    def operations(
        self,
        *,
        since: int | None = None,
        after_seq: int | None = None,
        before_seq: int | None = None,
        page: int = 64,
    ) -> Iterator[OperationRecord]:
        """Newest first, from the microsecond `since`; or oldest first, from after a number."""
        starts_after = None if since is None else since - 1
        selection = Selection(
            (OPERATION,), above=after_seq, below=before_seq, starts_after=starts_after
        )
        parse = OperationRecord.model_validate_json
        return self._pages(selection, parse, lambda record: record.seq, after_seq is None, page)

    def entries(self, ids: Sequence[str]) -> list[Entry]:
        """The entries among these ids, which may be any text at all."""
        found = self._index.get(self.scope, [id_ for id_ in ids if _ID.fullmatch(id_)])
        # An id may name an operation or a past version, which are points too.
        bodies = (body for body in found if body.startswith('{"id"'))
        wanted = set(ids)
        return [entry for entry in map(parse_entry, bodies) if entry.id in wanted]

    def find(
        self, selection: Selection, *, newest_first: bool = False, page: int = 256
    ) -> Iterator[Entry]:
        return self._pages(selection, parse_entry, lambda e: e.order, newest_first, page)

    def _pages(
        self,
        selection: Selection,
        parse: Callable[[str], T],
        order: Callable[[T], int],
        newest_first: bool,
        size: int,
    ) -> Iterator[T]:
        while True:
            found = self._index.scroll(self.scope, selection, limit=size, newest_first=newest_first)
            page = list(map(parse, found))
            yield from page
            if len(page) < size:
                return
            last = order(page[-1])
            selection = (
                replace(selection, below=last) if newest_first else replace(selection, above=last)
            )

    def newest(self, selection: Selection, limit: int, by: Number = "order") -> list[AnyMemory]:
        found = self._index.scroll(self.scope, selection, limit=limit, newest_first=True, by=by)
        return _memories(found)

    def earliest(self, selection: Selection) -> AnyMemory | None:
        found = self._index.scroll(self.scope, selection, limit=1, newest_first=False, by="start")
        return next(iter(_memories(found)), None)

    def memories(self, ids: Sequence[str], within: Selection) -> list[AnyMemory]:
        """Those of these ids, which a search gave, that the selection admits now."""
        return _memories(self._index.get(self.scope, ids, within))

    def vector(self, entry: Entry) -> bytes | None:
        return self._index.vectors(self.scope, collection_of(entry), [entry.id]).get(entry.id)

    def past_versions(self, entry_id: str) -> list[Entry]:
        """Oldest first."""
        selection = Selection((f"{PAST}:{entry_id}",))
        return list(self._pages(selection, parse_entry, lambda e: e.revised, False, 256))

    def operation_at(self, seq: int) -> OperationRecord | None:
        selection = Selection((OPERATION,), above=seq - 1, below=seq + 1)
        found = self._index.scroll(self.scope, selection, limit=1, newest_first=False)
        return OperationRecord.model_validate_json(found[0]) if found else None

    def search(
        self, selection: Selection, query: bytes | str, limit: int, *, documents: bool = False
    ) -> dict[str, float]:
        """The best scores by id, for a vector or for some words."""
        collections = (
            (DOCUMENTS,) if documents else (HOT, COLD) if isinstance(query, bytes) else (RECORDS,)
        )
        scores: dict[str, float] = {}
        for collection in collections:
            scores |= self._index.query(self.scope, collection, selection, query, limit=limit)
        return dict(sorted(scores.items(), key=lambda hit: -hit[1])[:limit])


def _memories(bodies: Iterable[str]) -> list[AnyMemory]:
    return [entry for entry in map(parse_entry, bodies) if isinstance(entry, AnyMemory)]
