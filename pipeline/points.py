"""Turn one scope's oplog records into points."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated

from pydantic import Field, TypeAdapter

from memstream.pipeline.adapters.index import DOCUMENTS, HOT, RECORDS, Collection, Index, Point
from memstream.pipeline.stages import days
from memstream.pipeline.stages.selection import search_tags, span_of, tags_of
from memstream.schemas.entries import AnyMemory, Entry
from memstream.schemas.fields import microseconds
from memstream.schemas.oplog import ChangeRecord, OperationRecord, VectorRecord
from memstream.schemas.scope import Scope

HEAD = "head"
OPERATION = "operation"
PAST = "past"

Projected = OperationRecord | ChangeRecord | VectorRecord


@cache
def _entry_adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


def parse_entry(body: str) -> Entry:
    return _entry_adapter().validate_json(body)


def collection_of(entry: Entry) -> Collection:
    """Where its vector is."""
    return DOCUMENTS if entry.kind == "document" else HOT


def project(index: Index, scope: Scope, records: Sequence[Projected]) -> None:
    """Apply records, any number of times: a later version of a point always wins."""
    versions: dict[str, dict[int, Entry]] = {}
    rewritten: dict[tuple[str, int], Entry] = {}
    for record in records:
        if isinstance(record, ChangeRecord) and record.rewritten:
            rewritten[record.entry.id, record.entry.version] = record.entry
        elif isinstance(record, ChangeRecord):
            versions.setdefault(record.entry.id, {})[record.entry.version] = record.entry
    revised = [id_ for id_, known in versions.items() if 1 not in known]
    for stored in map(parse_entry, index.get(scope, revised)):
        versions[stored.id].setdefault(stored.version, stored)

    # A rewritten version outranks its original, so a stalled writer cannot bring that back.
    points = [replace(_past_point(scope, entry), version=2) for entry in rewritten.values()]
    latest: list[Entry] = []
    for known in versions.values():
        *past, last = (known[version] for version in sorted(known))
        points += (_past_point(scope, e) for e in past if (e.id, e.version) not in rewritten)
        latest.append(last)
    present = list(map(_entry_point, latest))
    # Vectors go first. Nothing is read through one until its record is there too.
    _place_vectors(index, scope, latest, present, records)
    operations = _operation_points(scope, (r for r in records if isinstance(r, OperationRecord)))
    index.upsert(scope, RECORDS, [*points, *present, *operations])


def _place_vectors(
    index: Index,
    scope: Scope,
    entries: Sequence[Entry],
    points: Sequence[Point],
    records: Sequence[Projected],
) -> None:
    fresh = {(r.memory_id, r.version): r.vector for r in records if r.type == "vector"}
    placed: dict[Collection, list[tuple[AnyMemory, Point]]] = {}
    for entry, point in zip(entries, points, strict=True):
        if isinstance(entry, AnyMemory) and (entry.gist or entry.version > 1):
            placed.setdefault(collection_of(entry), []).append((entry, point))
    for collection, pairs in placed.items():
        vectors = {m.id: fresh.get((m.id, m.embedded)) for m, _ in pairs if m.gist}
        vectors |= index.vectors(scope, collection, [id_ for id_, v in vectors.items() if not v])
        kept = [_vector_point(m, point, vectors[m.id]) for m, point in pairs if m.gist]
        # Qdrant inserts an absent point whatever the condition, so what is erased leaves a stub.
        stubs = [Point(m.id, point.version, []) for m, point in pairs if not m.text]
        index.upsert(scope, collection, kept + stubs)
        index.delete(scope, collection, [point for m, point in pairs if m.text and not m.gist])


def _vector_point(memory: AnyMemory, point: Point, vector: bytes | None) -> Point:
    tags = sorted(search_tags(memory) | set(filter(days.is_tag, point.tags)))
    keywords = memory.keywords if memory.kind == "document" else None
    return Point(point.id, point.version, tags, span=point.span, vector=vector, keywords=keywords)


def _entry_point(entry: Entry) -> Point:
    tags, used, keywords = tags_of(entry), 0, None
    if isinstance(entry, AnyMemory):
        used = microseconds(entry.stated_at)
        if entry.gist and entry.kind != "document":
            tags |= days.tags_of(entry)
            keywords = entry.keywords
    body = entry.model_dump_json(exclude_none=True)
    return Point(
        entry.id,
        entry.version,
        sorted(tags),
        body,
        entry.order,
        span_of(entry),
        used,
        None,
        keywords,
    )


def _past_point(scope: Scope, entry: Entry) -> Point:
    return Point(
        scope.id(PAST, entry.id, entry.version),
        1,
        [PAST, f"{PAST}:{entry.id}"],
        entry.model_dump_json(exclude_none=True),
        entry.revised,
    )


def _operation_points(scope: Scope, records: Iterable[OperationRecord]) -> Iterator[Point]:
    seq = 0
    for record in records:
        at = microseconds(record.operation.recorded_at)
        body = record.model_dump_json(exclude_none=True)
        yield Point(record.operation.id, 1, [OPERATION], body, record.seq, (at, at))
        seq = max(seq, record.seq)
    if seq:
        yield Point(scope.id(HEAD), seq, [HEAD], str(seq))
