"""One scope's memories, claims and operations, kept as points of an index."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter

from memstream.pipeline.adapters.index import Index, Point
from memstream.pipeline.stages.rank import Hit
from memstream.pipeline.stages.selection import Selection, span_of, tags_of
from memstream.schemas.entries import AnyMemory, Entry
from memstream.schemas.fields import microseconds
from memstream.schemas.oplog import ChangeRecord, OperationRecord, VectorRecord
from memstream.schemas.scope import Scope

T = TypeVar("T")

_ID = re.compile(r"[0-9a-f]{32}")
_OPERATION = "operation"
_PAST = "past"
HEAD = "head"


class Store:
    """It is opened for a scope and passes that to the index itself, so no caller can omit it."""

    def __init__(self, index: Index, scope: Scope) -> None:
        self._index = index
        self.scope = scope

    def last_seq(self) -> int:
        found = self._index.get(self.scope, [self.scope.id(HEAD)])
        return int(found[0].body) if found else 0

    def operation(self, operation_id: str) -> OperationRecord | None:
        found = self._index.get(self.scope, [operation_id] if _ID.fullmatch(operation_id) else [])
        bodies = (point.body for point in found if point.body.startswith('{"format"'))
        return next(map(OperationRecord.model_validate_json, bodies), None)

    def operations(
        self, *, since: int | None = None, after_seq: int | None = None, page: int = 64
    ) -> Iterator[OperationRecord]:
        """Newest first, from the microsecond `since`; or oldest first, from after a number."""
        starts_after = None if since is None else since - 1
        selection = Selection((_OPERATION,), above=after_seq, starts_after=starts_after)
        parse = OperationRecord.model_validate_json
        return self._pages(selection, parse, lambda record: record.seq, after_seq is None, page)

    def entries(self, ids: Sequence[str]) -> list[Entry]:
        """The entries among these ids, which may be any text at all."""
        found = self._index.get(self.scope, [id_ for id_ in ids if _ID.fullmatch(id_)])
        # An id may name an operation or a past version, which are points too.
        bodies = (point.body for point in found if point.body.startswith('{"id"'))
        wanted = set(ids)
        return [entry for entry in map(_parse_entry, bodies) if entry.id in wanted]

    def find(
        self, selection: Selection, *, newest_first: bool = False, page: int = 256
    ) -> Iterator[Entry]:
        return self._pages(selection, _parse_entry, lambda e: e.order, newest_first, page)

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
            page = [parse(point.body) for point in found]
            yield from page
            if len(page) < size:
                return
            last = order(page[-1])
            selection = (
                replace(selection, below=last) if newest_first else replace(selection, above=last)
            )

    def vector(self, entry_id: str) -> bytes | None:
        return next((p.vector for p in self._index.get(self.scope, [entry_id], vectors=True)), None)

    def past_versions(self, entry_id: str) -> list[Entry]:
        """Oldest first."""
        selection = Selection((f"{_PAST}:{entry_id}",))
        return list(self._pages(selection, _parse_entry, lambda e: e.revised, False, 256))

    def operation_at(self, seq: int) -> OperationRecord | None:
        selection = Selection((_OPERATION,), above=seq - 1, below=seq + 1)
        found = self._index.scroll(self.scope, selection, limit=1, newest_first=False)
        return OperationRecord.model_validate_json(found[0].body) if found else None

    def search(self, selection: Selection, query: bytes | str, limit: int) -> list[Hit]:
        found = self._index.query(self.scope, selection, query, limit=limit)
        hits = ((_parse_entry(point.body), point.score) for point in found)
        return [(entry, score) for entry, score in hits if isinstance(entry, AnyMemory)]

    def project(self, records: Sequence[OperationRecord | ChangeRecord | VectorRecord]) -> None:
        """Apply records, any number of times: a later version of a point always wins."""
        vectors = {
            (r.memory_id, r.version): r.vector for r in records if r.type == "vector" and r.vector
        }
        versions: dict[str, dict[int, Entry]] = {}
        rewritten: dict[tuple[str, int], Entry] = {}
        for record in records:
            if isinstance(record, ChangeRecord) and record.rewritten:
                rewritten[record.entry.id, record.entry.version] = record.entry
            elif isinstance(record, ChangeRecord):
                versions.setdefault(record.entry.id, {})[record.entry.version] = record.entry
        revised = [id_ for id_, known in versions.items() if 1 not in known]
        for found in self._index.get(self.scope, revised, vectors=True):
            stored = _parse_entry(found.body)
            versions[stored.id].setdefault(stored.version, stored)
            if found.vector and isinstance(stored, AnyMemory):
                vectors.setdefault((stored.id, stored.embedded), found.vector)

        # A rewritten version outranks its original, so a stalled writer cannot bring that back.
        points = [replace(self._past_point(entry), version=2) for entry in rewritten.values()]
        for known in versions.values():
            *past, latest = (known[version] for version in sorted(known))
            points += (self._past_point(e) for e in past if (e.id, e.version) not in rewritten)
            points.append(_entry_point(latest, vectors))
        points += self._operation_points(r for r in records if isinstance(r, OperationRecord))
        self._index.upsert(self.scope, points)

    def _past_point(self, entry: Entry) -> Point:
        return Point(
            self.scope.id(_PAST, entry.id, entry.version),
            1,
            [_PAST, f"{_PAST}:{entry.id}"],
            entry.model_dump_json(exclude_none=True),
            entry.revised,
        )

    def _operation_points(self, records: Iterable[OperationRecord]) -> Iterator[Point]:
        seq = 0
        for record in records:
            at = microseconds(record.operation.recorded_at)
            body = record.model_dump_json(exclude_none=True)
            yield Point(record.operation.id, 1, [_OPERATION], body, record.seq, (at, at))
            seq = max(seq, record.seq)
        if seq:
            yield Point(self.scope.id(HEAD), seq, [HEAD], str(seq))


@cache
def _entry_adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


def _parse_entry(body: str) -> Entry:
    return _entry_adapter().validate_json(body)


def _entry_point(entry: Entry, vectors: dict[tuple[str, int], bytes]) -> Point:
    point = Point(
        entry.id,
        entry.version,
        sorted(tags_of(entry)),
        entry.model_dump_json(exclude_none=True),
        entry.order,
        span_of(entry),
    )
    if not isinstance(entry, AnyMemory) or entry.gist is None:
        return point
    return replace(point, vector=vectors.get((entry.id, entry.embedded)), keywords=entry.keywords)
