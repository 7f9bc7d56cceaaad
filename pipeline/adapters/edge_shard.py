"""One collection of an in-process index, as a shard of Qdrant Edge."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, cast
from uuid import UUID

import qdrant_edge as q

from memstream.pipeline.adapters import index, keywords
from memstream.pipeline.adapters.index import DENSE, WORDS, Collection, Number, Point, Tenants
from memstream.pipeline.stages.selection import ANY, Selection
from memstream.schemas.scope import Scope

# Edge holds the GIL while it seals a segment, so segments are kept small.
_SEAL_KB = 4096
_SEGMENT_KB = 32 * 1024
_PAGE = 1000


class Shard:
    def __init__(self, collection: Collection, shard: q.EdgeShard, vacated: int = 0) -> None:
        self._collection = collection
        self._shard = shard
        self.vacated = vacated  # deleted points, whose room Edge does not use again
        self.unflushed = False

    @classmethod
    def load(cls, collection: Collection, directory: Path, points: int, vacated: int) -> Self:
        shard = cls(collection, q.EdgeShard.load(str(directory / collection.name)), vacated)
        if shard.points < points:
            shard.close()
            raise ValueError("points are missing")
        return shard

    @classmethod
    def create(cls, collection: Collection, directory: Path, dimensions: int) -> Self:
        # This takes effect as segments are sealed, which the hot collection's never are.
        memory = None if collection == index.HOT else q.Memory.Cold
        int8 = q.ScalarQuantizationConfig(q.ScalarType.Int8, memory=memory) if memory else None
        dense = q.EdgeVectorParams(
            dimensions, q.Distance.Dot, quantization_config=int8, memory=memory
        )
        words = q.EdgeSparseVectorParams(modifier=q.Modifier.Idf, memory=memory)
        config = q.EdgeConfig(
            vectors={DENSE: dense} if collection.dense else None,
            sparse_vectors={WORDS: words} if collection.words else None,
            # Every query is within one scope, and exact, so no graph is built.
            hnsw_config=q.HnswIndexConfig(0, 4, _SEGMENT_KB, payload_m=0),
            optimizers=q.EdgeOptimizersConfig(
                default_segment_number=1,
                max_segment_size=_SEGMENT_KB if collection.dense else _SEAL_KB,
                indexing_threshold=_SEAL_KB,
            ),
            max_search_threads=1,
            id_tracker_memory=memory,
            wal_enabled=False,
        )
        (directory / collection.name).mkdir()
        shard = cls(collection, q.EdgeShard.create(str(directory / collection.name), config))
        for field in index.KEYWORD_FIELDS:
            keyword = q.KeywordIndexParams(is_tenant=field == "tenant", memory=memory)
            shard._update(q.UpdateOperation.create_field_index(field, keyword))
        for field in collection.numbers:
            number = q.IntegerIndexParams(lookup=False, range=True, memory=memory)
            shard._update(q.UpdateOperation.create_field_index(field, number))
        return shard

    @property
    def points(self) -> int:
        return self._shard.info().points_count

    def _update(self, operation: q.UpdateOperation) -> None:
        self.unflushed = True
        self._shard.update(operation)

    def get(self, scope: Scope, ids: Sequence[str], within: Selection) -> list[str]:
        if within == ANY:  # a third of the cost of a filter
            found = self._shard.retrieve(
                list(dict.fromkeys(ids)), ["tenant", "user", *index.BODY_FIELDS], False
            )
            owned = (r for r in found if (p := r.payload) and (p["tenant"], p["user"]) == scope)
            return index.bodies_of(scope, list(owned))
        request = q.ScrollRequest(None, len(ids), _filter(scope, within, ids), index.BODY_FIELDS)
        return index.bodies_of(scope, self._shard.scroll(request)[0])

    def scroll(
        self, scope: Scope, selection: Selection, limit: int, newest_first: bool, by: Number
    ) -> list[str]:
        order = q.OrderBy(by, q.Direction.Desc if newest_first else q.Direction.Asc)
        request = q.ScrollRequest(
            None, limit, _filter(scope, selection), index.BODY_FIELDS, order_by=order
        )
        return index.bodies_of(scope, self._shard.scroll(request)[0])

    def count(self, scope: Scope, selection: Selection) -> int:
        return self._shard.count(q.CountRequest(True, _filter(scope, selection)))

    def vectors(self, scope: Scope, ids: Sequence[str]) -> dict[str, bytes]:
        request = q.ScrollRequest(None, len(ids), _filter(scope, Selection(), ids), False, [DENSE])
        return index.dense_of(self._shard.scroll(request)[0])

    def query(
        self, scope: Scope, selection: Selection, query: bytes | str, limit: int
    ) -> dict[str, float]:
        if isinstance(query, bytes):
            nearest = q.Query.Nearest(index.floats(query), using=DENSE)
            params = q.SearchParams(quantization=q.QuantizationSearchParams(rescore=True))
        else:
            nearest = q.Query.Nearest(keywords.of_query(query), using=WORDS)
            params = q.SearchParams(idf=q.IdfParams(_filter(scope, Selection())))
        request = q.SearchRequest(nearest, limit, filter=_filter(scope, selection), params=params)
        return {cast(UUID, hit.id).hex: hit.score for hit in self._shard.search(request)}

    def upsert(self, scope: Scope, points: Sequence[Point]) -> None:
        for version, group in index.by_version(points):
            written = [q.Point(p.id, _vectors(p), p.payload(scope)) for p in group]
            condition = q.Filter(must=[*_owned_by(scope), _not_after(version)])
            self._update(q.UpdateOperation.upsert_points(written, condition=condition))

    def delete(self, scope: Scope, points: Sequence[Point]) -> None:
        for version, group in index.by_version(points):
            named = q.HasIdCondition({point.id for point in group})
            self._delete(q.Filter(must=[named, *_owned_by(scope), _not_after(version)]))

    def drop(self, scope: Scope, selection: Selection) -> None:
        self._delete(_filter(scope, selection))

    def _delete(self, condition: q.Filter) -> None:
        if doomed := self._shard.count(q.CountRequest(True, condition)):
            self._update(q.UpdateOperation.delete_points_by_filter(condition))
            self.vacated += doomed

    def scopes(self, selection: Selection, tenants: Tenants) -> set[Scope]:
        named = q.FieldCondition("tenant", match=q.MatchAny(list(tenants.names)))
        must, must_not = _conditions(selection)
        if tenants.only or tenants.names:
            (must if tenants.only else must_not).append(named)
        pages = self._pages(q.Filter(must=must, must_not=must_not), ["tenant", "user"], False)
        return {Scope(**(record.payload or {})) for page in pages for record in page}

    def size(self, tag: str) -> int:
        return self._shard.count(q.CountRequest(False, q.Filter(must=[_is("tags", tag)])))

    def latest(self, tenant: str, selection: Selection, limit: int) -> list[tuple[Scope, str]]:
        must, must_not = _conditions(selection)
        condition = q.Filter(must=[_is("tenant", tenant), *must], must_not=must_not or None)
        order = q.OrderBy("start", q.Direction.Desc)
        request = q.ScrollRequest(
            None, limit, condition, ["tenant", "user", *index.BODY_FIELDS], order_by=order
        )
        return index.scoped_bodies_of(self._shard.scroll(request)[0])

    def _pages(
        self, condition: q.Filter | None, payload: list[str] | bool, vectors: bool
    ) -> Iterator[list[q.Record]]:
        offset = None
        while True:
            request = q.ScrollRequest(offset, _PAGE, condition, payload, vectors)
            records, offset = self._shard.scroll(request)
            yield records
            if offset is None:
                return

    def copy_into(self, other: "Shard") -> None:
        for page in self._pages(None, True, True):
            points = [q.Point(r.id, r.vector or {}, r.payload) for r in page]
            other._update(q.UpdateOperation.upsert_points(points))
            if self._collection.on_disk:
                other.seal()

    def seal(self) -> None:
        """New points are indexed in RAM until their segment is sealed."""
        if self._shard.optimize():
            self.unflushed = True
            self.vacated = 0

    def flush(self) -> None:
        if self.unflushed:
            if self._collection.on_disk:
                self.seal()
            self._shard.flush()
            self.unflushed = False

    def close(self) -> None:
        self._shard.close()


def _vectors(point: Point) -> dict[str, Any]:
    vectors: dict[str, Any] = {}
    if point.vector is not None:
        vectors[DENSE] = index.floats(point.vector)
    if point.keywords is not None:
        vectors[WORDS] = keywords.of_text(point.keywords)
    return vectors


@lru_cache(maxsize=1024)
def _is(field: str, value: str) -> q.FieldCondition:
    return q.FieldCondition(field, match=q.MatchValue(value))


def _not_after(version: int) -> q.FieldCondition:
    return q.FieldCondition("version", range=q.RangeFloat(lte=version))


def _owned_by(scope: Scope) -> list[Any]:
    return [_is("tenant", scope.tenant), _is("user", scope.user)]


def _conditions(selection: Selection) -> tuple[list[Any], list[Any]]:
    must: list[Any] = [_is("tags", tag) for tag in selection.all_of]
    for tags in selection.choices():
        must.append(q.FieldCondition("tags", match=q.MatchAny(list(tags))))
    for field, low, high in selection.ranges():
        must.append(q.FieldCondition(field, range=q.RangeFloat(gt=low, lt=high)))
    return must, [_is("tags", tag) for tag in selection.none_of]


def _filter(scope: Scope, selection: Selection, ids: Sequence[str] | None = None) -> q.Filter:
    must, must_not = _conditions(selection)
    named = [] if ids is None else [q.HasIdCondition(set(ids))]
    return q.Filter(must=[*named, *_owned_by(scope), *must], must_not=must_not or None)
