"""An index on a Qdrant server, which every process shares."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from qdrant_client import QdrantClient
from qdrant_client import models as m
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from memstream.pipeline.adapters import index
from memstream.pipeline.adapters.index import DENSE, WORDS, Found, Point, Watermark
from memstream.pipeline.stages.selection import Selection
from memstream.schemas.errors import Denied, Unavailable
from memstream.schemas.scope import Scope, digest
from memstream.schemas.settings import Settings

# No caller can name this scope: a blank tenant or user is refused.
_ADMINISTRATIVE = Scope("", "")
_NAME = digest("collection")  # the point in which a collection gives its own name
_LINGER_SECONDS = 1
# With replicas, Qdrant's defaults order no writes and read from any one copy.
_ORDERING = m.WriteOrdering.STRONG
_CONSISTENCY = m.ReadConsistencyType.MAJORITY


def qdrant_at(settings: Settings) -> QdrantClient:
    key = settings.index_key.get_secret_value() if settings.index_key else None
    timeout = max(1, round(settings.timeout))
    return QdrantClient(url=settings.index, api_key=key, timeout=timeout, check_compatibility=False)


class ServerIndex:
    shared = True

    def __init__(
        self,
        client: QdrantClient,
        store_id: str,
        settings: Settings,
        *,
        collection: str | None = None,
    ) -> None:
        self._client = client
        self._opening = store_id, settings
        self._address = settings.index
        self._alias = f"memstream-{store_id}-{index.LAYOUT}"
        self._entry = collection or self._alias
        self._pinned = threading.local()
        with self._using():
            if collection:
                self._open_collection(collection, settings.embedder_dimensions)
            elif not any(a.alias_name == self._alias for a in client.get_aliases().aliases):
                self._open_collection(f"{self._alias}-a", settings.embedder_dimensions)
                self._point_alias_at(f"{self._alias}-a")

    @property
    def _collection(self) -> str:
        """The one whose watermark this thread last read.

        So a batch is decided and applied on one collection, even if the alias moves meanwhile.
        """
        return str(getattr(self._pinned, "name", self._entry))

    def _point_alias_at(self, collection: str) -> None:
        alias = m.CreateAlias(collection_name=collection, alias_name=self._alias)
        self._client.update_collection_aliases([m.CreateAliasOperation(create_alias=alias)])

    def successor(self) -> "ServerIndex":
        self.watermark(0)
        other = f"{self._alias}-{'b' if self._collection.endswith('-a') else 'a'}"
        return ServerIndex(self._client, *self._opening, collection=other)

    def adopt(self, successor: index.Index) -> None:
        assert isinstance(successor, ServerIndex)
        self.watermark(0)
        with self._using():
            self._point_alias_at(successor._entry)
            # Long enough for a read that is under way; a writer would just try again.
            time.sleep(_LINGER_SECONDS)
            self._client.delete_collection(self._collection)
        self.watermark(0)

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except (ApiException, QdrantException) as error:
            if isinstance(error, UnexpectedResponse) and error.status_code in (401, 403):
                raise Denied(f"Qdrant at {self._address} refused the key; see index_key") from error
            raise Unavailable(f"Qdrant at {self._address}: {error}") from error

    def _open_collection(self, name: str, dimensions: int) -> None:
        if not self._client.collection_exists(name):
            try:
                self._client.create_collection(
                    name,
                    vectors_config={
                        DENSE: m.VectorParams(size=dimensions, distance=m.Distance.DOT)
                    },
                    sparse_vectors_config={WORDS: m.SparseVectorParams(modifier=m.Modifier.IDF)},
                    # Every query is filtered, so graphs are built for each tenant and user only.
                    hnsw_config=m.HnswConfigDiff(m=0, payload_m=16),
                )
            except UnexpectedResponse:
                if not self._client.collection_exists(name):  # another process made it
                    raise
        indexed = self._client.get_collection(name).payload_schema
        for field, schema in _payload_indexes().items():
            if field not in indexed:
                self._client.create_payload_index(name, field, schema)
        self._pinned.name = name
        self.upsert(_ADMINISTRATIVE, [Point(_NAME, 1, ["name"], name)])

    def get(self, scope: Scope, ids: Sequence[str], *, vectors: bool = False) -> list[Found]:
        if not ids:
            return []
        with self._using():
            records, _ = self._client.scroll(
                self._collection,
                m.Filter(must=[m.HasIdCondition(has_id=list(map(_uuid, ids))), *_owned_by(scope)]),
                limit=len(ids),
                with_payload=["body"],
                with_vectors=[DENSE] if vectors else False,
                consistency=_CONSISTENCY,
            )
        return [Found(_body(r.payload), vector=index.dense_of(r.vector)) for r in records]

    def upsert(self, scope: Scope, points: Sequence[Point]) -> None:
        operations = [
            m.UpsertOperation(
                upsert=m.PointsList(
                    points=[
                        m.PointStruct(id=_uuid(p.id), vector=_vectors(p), payload=p.payload(scope))
                        for p in group
                    ],
                    update_filter=m.Filter(
                        must=[*_owned_by(scope), _range("version", lte=version)]
                    ),
                )
            )
            for version, group in index.by_version(points)
        ]
        with self._using():
            self._client.batch_update_points(
                self._collection, operations, wait=True, ordering=_ORDERING
            )

    def scroll(
        self, scope: Scope, selection: Selection, *, limit: int, newest_first: bool
    ) -> list[Found]:
        direction = m.Direction.DESC if newest_first else m.Direction.ASC
        with self._using():
            records, _ = self._client.scroll(
                self._collection,
                _filter(scope, selection),
                limit=limit,
                order_by=m.OrderBy(key="order", direction=direction),
                with_payload=["body"],
                consistency=_CONSISTENCY,
            )
        return [Found(_body(record.payload)) for record in records]

    def query(
        self, scope: Scope, selection: Selection, query: bytes | str, *, limit: int
    ) -> list[Found]:
        dense = isinstance(query, bytes)
        own_words = m.SearchParams(idf=m.IdfCorpusParams(corpus=m.Filter(must=_owned_by(scope))))
        with self._using():
            answer = self._client.query_points(
                self._collection,
                index.floats(query)
                if isinstance(query, bytes)
                else _sparse(index.bm25().embed_query(query)),
                using=DENSE if dense else WORDS,
                query_filter=_filter(scope, selection),
                search_params=None if dense else own_words,
                limit=limit,
                with_payload=["body"],
                consistency=_CONSISTENCY,
            )
        return [Found(_body(hit.payload), hit.score) for hit in answer.points]

    def scopes(self, tag: str) -> set[Scope]:
        self.watermark(0)
        found: set[Scope] = set()
        offset = None
        while True:
            with self._using():
                records, offset = self._client.scroll(
                    self._collection,
                    m.Filter(must=[_is("tags", tag)]),
                    limit=1000,
                    offset=offset,
                    with_payload=["tenant", "user"],
                    consistency=_CONSISTENCY,
                )
            found.update(Scope(**(record.payload or {})) for record in records)
            if offset is None:
                return found

    def taint(self) -> None:
        """The server drops old bytes when its optimiser next rebuilds their segment."""

    def purge(self) -> None:
        pass

    def watermark(self, partition: int) -> Watermark:
        self._pinned.name = self._entry
        watermark = Watermark()
        for found in self.get(_ADMINISTRATIVE, [_NAME, digest("watermark", partition)]):
            if found.body.startswith(self._alias):
                self._pinned.name = found.body
            else:
                watermark = Watermark(*map(int, found.body.split()))
        return watermark

    def advance(self, partition: int, watermark: Watermark) -> None:
        body = f"{watermark.position} {watermark.offset}"
        point = Point(digest("watermark", partition), watermark.position, ["watermark"], body)
        self.upsert(_ADMINISTRATIVE, [point])

    def close(self) -> None:
        if self._entry == self._alias:  # a successor only borrows the client
            self._client.close()


def _payload_indexes() -> dict[str, m.KeywordIndexParams | m.IntegerIndexParams]:
    keywords = {
        field: m.KeywordIndexParams(
            type=m.KeywordIndexType.KEYWORD,
            is_tenant=field == "tenant",
            enable_hnsw=field != "tags",
        )
        for field in index.KEYWORD_FIELDS
    }
    number = m.IntegerIndexParams(
        type=m.IntegerIndexType.INTEGER, lookup=False, range=True, enable_hnsw=False
    )
    # A server in strict mode refuses any condition on a field without an index.
    return {**keywords, **dict.fromkeys((*index.NUMBER_FIELDS, "version"), number)}


def _uuid(id_: str) -> str:
    return f"{id_[:8]}-{id_[8:12]}-{id_[12:16]}-{id_[16:20]}-{id_[20:]}"


def _body(payload: dict[str, Any] | None) -> str:
    assert payload is not None
    return str(payload["body"])


def _sparse(vector: Any) -> m.SparseVector:
    return m.SparseVector(indices=vector.indices, values=vector.values)


def _vectors(point: Point) -> dict[str, Any]:
    if point.vector is None:
        return {}
    words = _sparse(index.bm25().embed_document(point.keywords))
    return {DENSE: index.floats(point.vector), WORDS: words}


def _is(field: str, value: str) -> m.FieldCondition:
    return m.FieldCondition(key=field, match=m.MatchValue(value=value))


def _range(field: str, **bounds: int | None) -> m.FieldCondition:
    return m.FieldCondition(key=field, range=m.Range(**bounds))


def _owned_by(scope: Scope) -> list[Any]:
    return [_is("tenant", scope.tenant), _is("user", scope.user)]


def _filter(scope: Scope, selection: Selection) -> m.Filter:
    must = _owned_by(scope) + [_is("tags", tag) for tag in selection.all_of]
    if selection.any_of is not None:
        must.append(m.FieldCondition(key="tags", match=m.MatchAny(any=list(selection.any_of))))
    must += [_range(field, gt=low, lt=high) for field, low, high in selection.ranges()]
    return m.Filter(must=must, must_not=[_is("tags", tag) for tag in selection.none_of] or None)
