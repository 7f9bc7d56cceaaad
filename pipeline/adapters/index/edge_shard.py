"""One collection on Qdrant Edge: its layout, and the calls that `edge.py` makes on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import qdrant_edge as q

from memstream.pipeline.adapters.index import keywords
from memstream.pipeline.adapters.index.filters import BODY_FIELDS, SCOPE_FIELDS, Filter, Filters
from memstream.pipeline.adapters.index.protocol import DENSE, WORDS, Row, SortOrder, floats
from memstream.pipeline.store.points import HOT, Collection

# Edge holds the GIL while it seals a segment, so segments are kept small.
_SEAL_KB = 4096
_SEGMENT_KB = 32 * 1024
_PAGE = 1000
# Each payload index costs Edge about 7 ms at every opening and 7 MB of files, even when empty.
# So where a server indexes each field by itself, Edge has one index for them all.
_PACKED = "terms"
FILTERS = Filters(q, q.RangeFloat, lambda ids: q.HasIdCondition(set(ids)), _PACKED)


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
        memory = None if collection == HOT else q.Memory.Cold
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
        for field in SCOPE_FIELDS:
            keyword = q.KeywordIndexParams(is_tenant=field == "tenant", memory=memory)
            shard._update(q.UpdateOperation.create_field_index(field, keyword))
        packed = q.IntegerIndexParams(lookup=True, range=False, memory=memory)
        shard._update(q.UpdateOperation.create_field_index(_PACKED, packed))
        for field in {*collection.numbers} - {"version"}:  # that is only tested beside an id
            number = q.IntegerIndexParams(lookup=False, range=True, memory=memory)
            shard._update(q.UpdateOperation.create_field_index(field, number))
        return shard

    @property
    def points(self) -> int:
        return self._shard.info().points_count

    def _update(self, operation: q.UpdateOperation) -> None:
        self.unflushed = True
        self._shard.update(operation)

    def retrieve(self, ids: Sequence[str]) -> list[dict[str, Any]]:
        """The payloads of these points, whoever owns them. A filter costs three times as much."""
        found = self._shard.retrieve(list(dict.fromkeys(ids)), BODY_FIELDS, False)
        return [record.payload or {} for record in found]

    def scroll(
        self,
        where: Filter,
        limit: int,
        payload: list[str],
        order: SortOrder | None,
        offset: Any = None,
    ) -> tuple[list[Any], Any]:
        by = order and q.OrderBy(order[0], q.Direction.Desc if order[1] else q.Direction.Asc)
        vectors = False if payload else [DENSE]
        return self._shard.scroll(q.ScrollRequest(offset, limit, where, payload, vectors, by))

    def count(self, where: Filter, exact: bool) -> int:
        return self._shard.count(q.CountRequest(exact, where))

    def search(self, where: Filter, query: bytes | str, corpus: Filter, limit: int) -> list[Any]:
        if isinstance(query, bytes):
            nearest = q.Query.Nearest(floats(query), using=DENSE)
            params = q.SearchParams(quantization=q.QuantizationSearchParams(rescore=True))
        else:
            nearest = q.Query.Nearest(keywords.of_query(query), using=WORDS)
            params = q.SearchParams(idf=q.IdfParams(corpus))
        return self._shard.search(q.SearchRequest(nearest, limit, filter=where, params=params))

    def upsert(self, groups: Sequence[tuple[Filter, list[Row]]]) -> None:
        for condition, rows in groups:
            points = [q.Point(*row) for row in rows]
            self._update(q.UpdateOperation.upsert_points(points, condition=condition))

    def delete(self, filters: Sequence[Filter]) -> None:
        for where in filters:
            if matching := self.count(where, exact=True):
                self._update(q.UpdateOperation.delete_points_by_filter(where))
                self.vacated += matching

    def copy_into(self, other: "Shard") -> None:
        offset = None
        while True:
            page, offset = self._shard.scroll(q.ScrollRequest(offset, _PAGE, None, True, True))
            points = [q.Point(r.id, r.vector or {}, r.payload) for r in page]
            other._update(q.UpdateOperation.upsert_points(points))
            if self._collection.on_disk:
                other.seal()
            if offset is None:
                return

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
