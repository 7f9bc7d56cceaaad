"""One collection on a Qdrant server: its layout, and the calls that `server.py` makes on it."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

import orjson
from qdrant_client import QdrantClient
from qdrant_client import models as m
from qdrant_client.http.exceptions import UnexpectedResponse

from memstream.pipeline.adapters.index import keywords
from memstream.pipeline.adapters.index.filters import SCOPE_FIELDS, Filter, Filters
from memstream.pipeline.adapters.index.protocol import DENSE, WORDS, Row, SortOrder, floats
from memstream.pipeline.store.points import Collection
from memstream.pipeline.store.selection import INTEGER_FIELDS

# Qdrant refuses a request over 32 MB. As JSON, a point is up to a few times the size counted here.
_REQUEST_BYTES = 4 * 1024 * 1024
# With replicas, Qdrant's default orders no writes. A write that is waited for has reached every
# active replica, so a read may ask any one of them, and goes on while another is down.
_ORDERING = m.WriteOrdering.STRONG

FILTERS = Filters(m, m.Range, lambda ids: m.HasIdCondition(has_id=[str(UUID(i)) for i in ids]))


class ServerCollection:
    def __init__(self, client: QdrantClient, name: str) -> None:
        self._client = client
        self._name = name

    def create(self, collection: Collection, dimensions: int) -> None:
        """Make whatever is missing of it. Another process may be doing the same."""
        client, name = self._client, self._name
        if not client.collection_exists(name):
            try:
                client.create_collection(name, **_layout(collection, dimensions))
            except UnexpectedResponse:
                if not client.collection_exists(name):
                    raise
        indexed = client.get_collection(name).payload_schema
        # A server in strict mode refuses any condition on a field without an index.
        for field in (*collection.fields, *collection.numbers):
            if field not in indexed:
                client.create_payload_index(name, field, _payload_index(collection, field))

    def scroll(
        self,
        where: Filter,
        limit: int,
        payload: list[str],
        order: SortOrder | None,
        offset: Any = None,
    ) -> tuple[list[Any], Any]:
        direction = m.Direction.DESC if order and order[1] else m.Direction.ASC
        by = order and m.OrderBy(key=order[0], direction=direction)
        vectors = False if payload else [DENSE]
        return self._client.scroll(self._name, where, limit, by, offset, payload or False, vectors)

    def count(self, where: Filter, exact: bool) -> int:
        return self._client.count(self._name, where, exact=exact).count

    def search(self, where: Filter, query: bytes | str, corpus: Filter, limit: int) -> list[Any]:
        asked: list[float] | m.SparseVector
        if isinstance(query, bytes):
            asked, using = floats(query), DENSE
            params = m.SearchParams(quantization=m.QuantizationSearchParams(rescore=True))
        else:
            asked, using = _sparse(keywords.of_query(query)), WORDS
            params = m.SearchParams(idf=m.IdfCorpusParams(corpus=corpus))
        options: dict[str, Any] = {"search_params": params, "limit": limit, "with_payload": False}
        return self._client.query_points(self._name, asked, using, None, where, **options).points

    def upsert(self, groups: Sequence[tuple[Filter, list[Row]]]) -> None:
        for request in _by_size(groups):
            lists = (m.PointsList(points=points, update_filter=where) for where, points in request)
            self._update([m.UpsertOperation(upsert=listed) for listed in lists])

    def delete(self, filters: Sequence[Filter]) -> None:
        self._update([m.DeleteOperation(delete=m.FilterSelector(filter=f)) for f in filters])

    def _update(self, operations: Sequence[m.UpdateOperation]) -> None:
        self._client.batch_update_points(self._name, operations, wait=True, ordering=_ORDERING)


def _by_size(groups: Sequence[tuple[Filter, list[Row]]]) -> Iterator[list[tuple[Filter, Any]]]:
    """The groups as the client's points, cut into requests that the server will take."""
    request: list[tuple[Filter, list[m.PointStruct]]] = []
    size = 0
    for where, rows in groups:
        for id_, vectors, payload in rows:
            if size > _REQUEST_BYTES:
                yield request
                request, size = [], 0
            if not request or request[-1][0] is not where:
                request.append((where, []))
            named = {name: _sparse(v) if name == WORDS else v for name, v in vectors.items()}
            request[-1][1].append(m.PointStruct(id=str(UUID(id_)), vector=named, payload=payload))
            size += 2 * len(orjson.dumps(payload)) + 4 * len(vectors.get(DENSE, ()))
    yield request


def _payload_index(place: Collection, field: str) -> m.KeywordIndexParams | m.IntegerIndexParams:
    # Every query is within one scope, so only the scope's fields get a graph.
    shared: dict[str, Any] = {"enable_hnsw": field in SCOPE_FIELDS, "on_disk": place.on_disk}
    if field in place.numbers or field in INTEGER_FIELDS:
        ranged = field in place.numbers
        integer = m.IntegerIndexType.INTEGER
        return m.IntegerIndexParams(type=integer, lookup=not ranged, range=ranged, **shared)
    keyword = m.KeywordIndexType.KEYWORD
    return m.KeywordIndexParams(type=keyword, is_tenant=field == "tenant", **shared)


def _layout(collection: Collection, dimensions: int) -> dict[str, Any]:
    on_disk = collection.on_disk
    int8 = m.ScalarQuantization(
        scalar=m.ScalarQuantizationConfig(type=m.ScalarType.INT8, always_ram=False)
    )
    dense = m.VectorParams(size=dimensions, distance=m.Distance.DOT, on_disk=on_disk)
    words = m.SparseVectorParams(
        modifier=m.Modifier.IDF, index=m.SparseIndexParams(on_disk=on_disk)
    )
    return {
        "vectors_config": {DENSE: dense} if collection.dense else {},
        "sparse_vectors_config": {WORDS: words} if collection.words else None,
        "quantization_config": int8 if on_disk else None,
        # Every query is filtered, so graphs are built for each tenant and user only.
        "hnsw_config": m.HnswConfigDiff(m=0, payload_m=16, on_disk=on_disk),
    }


def _sparse(vector: Any) -> m.SparseVector:
    return m.SparseVector(indices=vector.indices, values=vector.values)
