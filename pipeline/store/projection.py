"""For the projector: turn one scope's oplog records into points, and write them to an index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Annotated

from pydantic import Field, TypeAdapter

from memstream.pipeline.adapters.index.protocol import Index
from memstream.pipeline.store import kinds
from memstream.pipeline.store.points import COLD, DOCUMENTS, ENTRIES, HOT, Collection, Point
from memstream.pipeline.store.selection import Term, terms
from memstream.pipeline.text import days
from memstream.schemas import oplog
from memstream.schemas.entries import AnyMemory, Entry, Usage, without_usage
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Operation
from memstream.schemas.scope import ScopeKey

# A point's version is its entry's times this, plus the revision of its usage.
_REVISIONS = 2**20

Projected = oplog.OperationRecord | oplog.ChangeRecord | oplog.VectorRecord | oplog.UsageRecord


@cache
def _entry_adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


def parse_entry(body: str) -> Entry:
    return _entry_adapter().validate_json(body)


def collection_of(entry: Entry) -> Collection:
    """The collection that holds its vector."""
    if entry.kind == "document":
        return DOCUMENTS
    return COLD if isinstance(entry, AnyMemory) and entry.cold else HOT


def project(index: Index, scope: ScopeKey, records: Sequence[Projected]) -> None:
    """Apply records, any number of times: a later version of a point always wins."""
    versions: dict[str, dict[int, Entry]] = {}
    rewritten: dict[tuple[str, int], Entry] = {}
    usages: dict[str, list[Usage]] = {}
    for record in records:
        if record.type == "change" and record.rewritten:
            rewritten[record.entry.id, record.entry.version] = record.entry
        elif record.type == "change":
            versions.setdefault(record.entry.id, {})[record.entry.version] = record.entry
        elif record.type == "usage":
            usages.setdefault(record.memory_id, []).append(record.usage)
    revised = [id_ for id_ in {*versions, *usages} if 1 not in versions.get(id_, ())]
    for stored in map(parse_entry, index.get(scope, revised)):
        if isinstance(stored, AnyMemory) and stored.usage:
            usages.setdefault(stored.id, []).append(stored.usage)
        versions.setdefault(stored.id, {}).setdefault(stored.version, without_usage(stored))

    # A rewritten version outranks its original, so a stalled writer cannot bring that back.
    points = [replace(_past_point(scope, entry), version=2) for entry in rewritten.values()]
    present: list[tuple[Entry, Point]] = []
    for known in versions.values():
        *past, last = (known[version] for version in sorted(known))
        points += (_past_point(scope, e) for e in past if (e.id, e.version) not in rewritten)
        if last.id in usages:
            last = last.model_copy(update={"usage": max(usages[last.id], key=lambda u: u.revision)})
        present.append((last, _entry_point(last)))
    points += (point for _, point in present)
    points += _operation_points(scope, (r for r in records if r.type == "operation"))
    points += activity_points(scope, (time for r in records if (time := _activity(r))))

    # A vector is in its new place before its record says so, and leaves the old one after.
    memories = [(e, point) for e, point in present if isinstance(e, AnyMemory)]
    leaving = _place_vectors(index, scope, memories, records)
    index.upsert(scope, ENTRIES, points)
    for collection, gone in leaving.items():
        index.delete(scope, collection, gone)


def _place_vectors(
    index: Index,
    scope: ScopeKey,
    memories: Sequence[tuple[AnyMemory, Point]],
    records: Sequence[Projected],
) -> dict[Collection, list[Point]]:
    """Write each vector where it now belongs, and return those that must leave a place."""
    fresh = {(r.memory_id, r.version): r.vector for r in records if r.type == "vector"}
    vectors = {m.id: fresh.get((m.id, m.embedded)) for m, _ in memories if kinds.embedded_text(m)}
    for collection in (HOT, COLD, DOCUMENTS):
        wanted = [
            m.id
            for m, _ in memories
            if kinds.embedded_text(m) and not vectors[m.id] and collection in _homes(m)
        ]
        vectors |= index.vectors(scope, collection, wanted)
    entering: dict[Collection, list[Point]] = {}
    leaving: dict[Collection, list[Point]] = {}
    for memory, point in memories:
        for collection in _homes(memory):
            if not memory.text:
                # Qdrant inserts an absent point whatever the condition, so this leaves a stub.
                entering.setdefault(collection, []).append(Point(point.id, point.version))
            elif kinds.embedded_text(memory) and collection == collection_of(memory):
                entering.setdefault(collection, []).append(
                    _vector_point(memory, point, vectors[memory.id])
                )
            elif memory.version > 1 or memory.usage:
                leaving.setdefault(collection, []).append(point)
    for collection, points in entering.items():
        index.upsert(scope, collection, points)
    return leaving


def _homes(memory: AnyMemory) -> tuple[Collection, ...]:
    """The collections that its vector may have been in."""
    return (HOT, COLD) if memory.usage and memory.kind != "document" else (collection_of(memory),)


def _vector_point(memory: AnyMemory, point: Point, vector: bytes | None) -> Point:
    found = kinds.search_terms(memory) | {term for term in point.terms if term[0] == "day"}
    span = {name: point.numbers[name] for name in ("start", "end")}
    keywords = kinds.keywords_of(memory) if memory.kind == "document" else None
    return Point(point.id, point.version, found, "", span, vector, keywords)


def _entry_point(entry: Entry) -> Point:
    found, version, keywords = kinds.terms_of(entry), entry.version * _REVISIONS, None
    if isinstance(entry, AnyMemory):
        version += entry.usage.revision if entry.usage else 0
        if kinds.embedded_text(entry) and entry.kind != "document":
            found |= terms(day=days.labels_of(entry))
            keywords = kinds.keywords_of(entry)
        elif entry.kind == "record":  # it has no vector, and is found by its words alone
            keywords = kinds.keywords_of(entry) or None
    body = _body(entry)
    return Point(entry.id, version, found, body, kinds.numbers_of(entry), keywords=keywords)


def _body(entry: Entry) -> str:
    """An entry as JSON, without defaults, as recall reads dozens. `kind` is one, but is needed."""
    return f'{entry.model_dump_json(exclude_defaults=True)[:-1]},"kind":"{entry.kind}"}}'


def _past_point(scope: ScopeKey, entry: Entry) -> Point:
    point_id, found = (
        scope.id("past", entry.id, entry.version),
        terms(kind="past", part_of=entry.id),
    )
    return Point(point_id, 1, found, _body(entry), {"order": entry.revised})


def _operation_points(scope: ScopeKey, records: Iterable[oplog.OperationRecord]) -> Iterator[Point]:
    last: oplog.OperationRecord | None = None
    for record in records:
        numbers = {"order": record.seq, "start": microseconds(record.operation.recorded_at)}
        body = record.model_dump_json(exclude_none=True)
        yield Point(record.operation.id, 1, _operation_terms(record.operation), body, numbers)
        if last is None or record.seq > last.seq:
            last = record
    if last:
        head = terms(kind="head", flag=["vacant"] if last.vacant else [])
        yield Point(scope.id("head"), last.seq, head, str(last.seq))


def _operation_terms(operation: Operation) -> set[Term]:
    return terms(
        kind="operation",
        project=operation.project,
        agent=filter(None, [operation.agent]),
        conversation=filter(None, [operation.conversation]),
    )


def _activity(record: Projected) -> datetime | None:
    if record.type == "operation" and record.operation.kind != "sweep":
        return record.operation.recorded_at
    return record.usage.used_at if record.type == "usage" else None


def activity_points(scope: ScopeKey, times: Iterable[datetime]) -> Iterator[Point]:
    """When the scope was last written or read."""
    if (last := max(map(microseconds, times), default=0)) > 0:
        yield Point(
            scope.id("activity"), last // 1000, terms(kind="activity"), numbers={"start": last}
        )


def archive_point(record: oplog.ArchiveRecord) -> Point:
    numbers = {"due": microseconds(record.due_at)} if record.archived and record.due_at else {}
    body = record.model_dump_json(exclude_none=True)
    return Point(record.scope.id("archive"), record.revision, terms(kind="archive"), body, numbers)
