"""An index on a Qdrant server, which every process shares."""

import logging
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from qdrant_client import QdrantClient
from qdrant_client import models as m
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from memstream.pipeline.adapters import index, keywords
from memstream.pipeline.adapters.index import (
    DENSE,
    EVERY_TENANT,
    RECORDS,
    WORDS,
    Collection,
    Number,
    Point,
    Tenants,
    Watermark,
)
from memstream.pipeline.stages.selection import ANY, Selection
from memstream.schemas.errors import Denied, Unavailable, WrongSetting
from memstream.schemas.scope import Scope, digest
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.index")

# Qdrant refuses a request over 32 MB. As JSON, a point is up to a few times the size counted here.
_REQUEST_BYTES = 4 * 1024 * 1024
_REFUSED = (400, 413, 422)
# No caller can name this scope: a blank tenant or user is refused.
_ADMINISTRATIVE = Scope("", "")
_NAME = digest("collection")  # the point in which a collection gives its own name
_LINGER_SECONDS = 1
# With replicas, Qdrant's default orders no writes. A write that is waited for has reached every
# active replica, so a read may ask any one of them, and goes on while another is down.
_ORDERING = m.WriteOrdering.STRONG


class _Missing(Unavailable):
    """The server has no such collection."""


def qdrant_at(settings: Settings) -> QdrantClient:
    key = settings.index_key.get_secret_value() if settings.index_key else None
    timeout = max(1, round(settings.timeout))
    address = urlsplit(settings.index or "")
    if (
        key
        and address.scheme == "http"
        and address.hostname not in ("localhost", "127.0.0.1", "::1")
    ):
        _warn_of_a_bare_key(address.netloc)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
        return QdrantClient(
            url=settings.index, api_key=key, timeout=timeout, check_compatibility=False
        )


@cache
def _warn_of_a_bare_key(server: str) -> None:
    _logger.warning("index_key goes to %s unencrypted; give an https:// address", server)


class ServerIndex:
    shared = True
    damaged = False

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
                self._open_collections(collection, settings.embedder_dimensions)
            else:
                self._create_if_absent()

    def _create_if_absent(self) -> None:
        if not any(a.alias_name == self._alias for a in self._client.get_aliases().aliases):
            self._open_collections(f"{self._alias}-a", self._opening[1].embedder_dimensions)
            self._point_alias_at(f"{self._alias}-a")

    @property
    def _collection(self) -> str:
        """The one whose watermark this thread last read.

        So a batch is decided and applied on one collection, even if the alias moves meanwhile.
        """
        return str(getattr(self._pinned, "name", self._entry))

    def _named(self, collection: Collection) -> str:
        """The alias leads to the records, whose name gives those of the others."""
        if self._collection == self._alias:
            self.watermark(0)
        return self._collection + ("" if collection == RECORDS else f"-{collection.name}")

    def _delete_collections(self) -> None:
        # The records go first: they hold the watermarks, which vouch for the rest.
        for name in list(map(self._named, index.COLLECTIONS)):
            self._client.delete_collection(name)

    def _point_alias_at(self, collection: str) -> None:
        alias = m.CreateAlias(collection_name=collection, alias_name=self._alias)
        self._client.update_collection_aliases([m.CreateAliasOperation(create_alias=alias)])

    def clear(self) -> None:
        self.watermark(0)
        name = self._collection
        with self._using():
            self._delete_collections()
            self._open_collections(name, self._opening[1].embedder_dimensions)
            self._point_alias_at(name)

    def successor(self) -> "ServerIndex":
        self.watermark(0)
        other = f"{self._alias}-{'b' if self._collection.endswith('-a') else 'a'}"
        return ServerIndex(self._client, *self._opening, collection=other)

    def adopt(self, successor: index.Index) -> None:
        assert isinstance(successor, ServerIndex)
        self.watermark(0)
        if self._collection == successor._entry:  # another process rebuilt it too, and was quicker
            return
        with self._using():
            self._point_alias_at(successor._entry)
            # Long enough for a read that is under way; a writer would just try again.
            time.sleep(_LINGER_SECONDS)
            self._delete_collections()
        self.watermark(0)

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except (ApiException, QdrantException) as error:
            if isinstance(error, UnexpectedResponse) and error.status_code in (401, 403):
                raise Denied(f"Qdrant at {self._address} refused the key; see index_key") from error
            if isinstance(error, UnexpectedResponse) and error.status_code in _REFUSED:
                told = f"Qdrant at {self._address} refuses a request, so see its limits: {error}"
                raise WrongSetting(told) from error
            missing = isinstance(error, UnexpectedResponse) and error.status_code == 404
            kind = _Missing if missing else Unavailable
            raise kind(f"Qdrant at {self._address}: {error}") from error

    def _open_collections(self, name: str, dimensions: int) -> None:
        self._pinned.name = name
        for collection in index.COLLECTIONS:
            self._open_collection(collection, dimensions)
        self.upsert(_ADMINISTRATIVE, RECORDS, [Point(_NAME, 1, ["name"], name)])

    def _open_collection(self, collection: Collection, dimensions: int) -> None:
        name = self._named(collection)
        if not self._client.collection_exists(name):
            try:
                self._client.create_collection(name, **_layout(collection, dimensions))
            except UnexpectedResponse:
                if not self._client.collection_exists(name):  # another process made it
                    raise
        indexed = self._client.get_collection(name).payload_schema
        for field, schema in _payload_indexes(collection).items():
            if field not in indexed:
                self._client.create_payload_index(name, field, schema)

    def _scroll(self, name: str, condition: m.Filter, **options: Any) -> tuple[list[m.Record], Any]:
        with self._using():
            return self._client.scroll(name, condition, **options)

    def get(self, scope: Scope, ids: Sequence[str], within: Selection = ANY) -> list[str]:
        if not ids:
            return []
        named = _filter(scope, within, ids)
        records, _ = self._scroll(
            self._collection, named, limit=len(ids), with_payload=index.BODY_FIELDS
        )
        return index.bodies_of(scope, records)

    def scroll(
        self,
        scope: Scope,
        selection: Selection,
        *,
        limit: int,
        newest_first: bool,
        by: Number = "order",
    ) -> list[str]:
        direction = m.Direction.DESC if newest_first else m.Direction.ASC
        records, _ = self._scroll(
            self._collection,
            _filter(scope, selection),
            limit=limit,
            order_by=m.OrderBy(key=by, direction=direction),
            with_payload=index.BODY_FIELDS,
        )
        return index.bodies_of(scope, records)

    def count(self, scope: Scope, selection: Selection) -> int:
        with self._using():
            return self._client.count(self._collection, _filter(scope, selection)).count

    def vectors(self, scope: Scope, collection: Collection, ids: Sequence[str]) -> dict[str, bytes]:
        if not ids:
            return {}
        records, _ = self._scroll(
            self._named(collection),
            _filter(scope, ANY, ids),
            limit=len(ids),
            with_payload=False,
            with_vectors=[DENSE],
        )
        return index.dense_of(records)

    def query(
        self,
        scope: Scope,
        collection: Collection,
        selection: Selection,
        query: bytes | str,
        *,
        limit: int,
    ) -> dict[str, float]:
        asked: list[float] | m.SparseVector
        if isinstance(query, bytes):
            asked, using = index.floats(query), DENSE
            params = m.SearchParams(quantization=m.QuantizationSearchParams(rescore=True))
        else:
            asked, using = _sparse(keywords.of_query(query)), WORDS
            params = m.SearchParams(idf=m.IdfCorpusParams(corpus=_filter(scope, ANY)))
        with self._using():
            answer = self._client.query_points(
                self._named(collection),
                asked,
                using=using,
                query_filter=_filter(scope, selection),
                search_params=params,
                limit=limit,
                with_payload=False,
            )
        return {index.plain_id(hit.id): hit.score for hit in answer.points}

    def _update(self, collection: Collection, operations: Sequence[m.UpdateOperation]) -> None:
        if operations:
            with self._using():
                self._client.batch_update_points(
                    self._named(collection), operations, wait=True, ordering=_ORDERING
                )

    def upsert(self, scope: Scope, collection: Collection, points: Sequence[Point]) -> None:
        for some in _by_size(points):
            self._upsert(scope, collection, some)

    def _upsert(self, scope: Scope, collection: Collection, points: Sequence[Point]) -> None:
        operations = [
            m.UpsertOperation(
                upsert=m.PointsList(
                    points=[
                        m.PointStruct(id=_uuid(p.id), vector=_vectors(p), payload=p.payload(scope))
                        for p in group
                    ],
                    update_filter=_not_after(scope, version),
                )
            )
            for version, group in index.by_version(points)
        ]
        self._update(collection, operations)

    def delete(self, scope: Scope, collection: Collection, points: Sequence[Point]) -> None:
        operations = [
            _deletion(m.Filter(must=[_among([p.id for p in group]), _not_after(scope, version)]))
            for version, group in index.by_version(points)
        ]
        self._update(collection, operations)

    def drop(self, scope: Scope, selection: Selection) -> None:
        for collection in index.COLLECTIONS:
            self._update(collection, [_deletion(_filter(scope, selection))])

    def scopes(self, selection: Selection, tenants: Tenants = EVERY_TENANT) -> set[Scope]:
        self.watermark(0)
        must, must_not = _conditions(selection)
        if tenants.only or tenants.names:
            (must if tenants.only else must_not).append(_any("tenant", tenants.names))
        found: set[Scope] = set()
        offset = None
        while True:
            records, offset = self._scroll(
                self._collection,
                m.Filter(must=must, must_not=must_not or None),
                limit=1000,
                offset=offset,
                with_payload=["tenant", "user"],
            )
            found.update(Scope(**(record.payload or {})) for record in records)
            if offset is None:
                return found

    def size(self, collection: Collection, tag: str) -> int:
        self.watermark(0)
        with self._using():
            tagged = m.Filter(must=[_is("tags", tag)])
            return self._client.count(self._named(collection), tagged, exact=False).count

    def latest(self, tenant: str, selection: Selection, limit: int) -> list[tuple[Scope, str]]:
        self.watermark(0)
        must, must_not = _conditions(selection)
        records, _ = self._scroll(
            self._collection,
            m.Filter(must=[_is("tenant", tenant), *must], must_not=must_not or None),
            limit=limit,
            order_by=m.OrderBy(key="start", direction=m.Direction.DESC),
            with_payload=["tenant", "user", *index.BODY_FIELDS],
        )
        return index.scoped_bodies_of(records)

    def taint(self) -> None:
        """The server drops old bytes when its optimiser next rebuilds their segment."""

    def purge(self) -> None:
        pass

    def watermark(self, partition: int) -> Watermark:
        self._pinned.name = self._entry
        try:
            bodies = self.get(_ADMINISTRATIVE, [_NAME, digest("watermark", partition)])
        except _Missing:  # as when the server has started again on an empty disk
            with self._using():
                self._create_if_absent()
            raise
        watermark = Watermark()
        for body in bodies:
            if body.startswith(self._alias):
                self._pinned.name = body
            else:
                watermark = Watermark(*map(int, body.split()))
        return watermark

    def advance(self, partition: int, watermark: Watermark) -> None:
        body = f"{watermark.position} {watermark.offset}"
        point = Point(digest("watermark", partition), watermark.position, ["watermark"], body)
        self.upsert(_ADMINISTRATIVE, RECORDS, [point])

    def close(self) -> None:
        if self._entry == self._alias:  # a successor only borrows the client
            self._client.close()


def _by_size(points: Sequence[Point]) -> Iterator[Sequence[Point]]:
    start = size = 0
    for number, point in enumerate(points):
        texts = point.body, point.keywords or "", *point.tags
        size += sum(map(len, texts)) + len(point.vector or b"") + 100
        if size > _REQUEST_BYTES:
            yield points[start : number + 1]
            start, size = number + 1, 0
    yield points[start:]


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


def _payload_indexes(
    collection: Collection,
) -> dict[str, m.KeywordIndexParams | m.IntegerIndexParams]:
    keywords = {
        field: m.KeywordIndexParams(
            type=m.KeywordIndexType.KEYWORD,
            is_tenant=field == "tenant",
            enable_hnsw=field != "tags",
            on_disk=collection.on_disk,
        )
        for field in index.KEYWORD_FIELDS
    }
    number = m.IntegerIndexParams(
        type=m.IntegerIndexType.INTEGER,
        lookup=False,
        range=True,
        enable_hnsw=False,
        on_disk=collection.on_disk,
    )
    # A server in strict mode refuses any condition on a field without an index.
    return {**keywords, **dict.fromkeys((*collection.numbers, "version"), number)}


def _uuid(id_: str) -> str:
    return f"{id_[:8]}-{id_[8:12]}-{id_[12:16]}-{id_[16:20]}-{id_[20:]}"


def _sparse(vector: Any) -> m.SparseVector:
    return m.SparseVector(indices=vector.indices, values=vector.values)


def _vectors(point: Point) -> dict[str, Any]:
    vectors: dict[str, Any] = {}
    if point.vector is not None:
        vectors[DENSE] = index.floats(point.vector)
    if point.keywords is not None:
        vectors[WORDS] = _sparse(keywords.of_text(point.keywords))
    return vectors


def _deletion(condition: m.Filter) -> m.DeleteOperation:
    return m.DeleteOperation(delete=m.FilterSelector(filter=condition))


def _is(field: str, value: str) -> m.FieldCondition:
    return m.FieldCondition(key=field, match=m.MatchValue(value=value))


def _any(field: str, values: Sequence[str]) -> m.FieldCondition:
    return m.FieldCondition(key=field, match=m.MatchAny(any=list(values)))


def _among(ids: Sequence[str]) -> m.HasIdCondition:
    return m.HasIdCondition(has_id=list(map(_uuid, ids)))


def _range(field: str, **bounds: int | None) -> m.FieldCondition:
    return m.FieldCondition(key=field, range=m.Range(**bounds))


def _owned_by(scope: Scope) -> list[Any]:
    return [_is("tenant", scope.tenant), _is("user", scope.user)]


def _not_after(scope: Scope, version: int) -> m.Filter:
    return m.Filter(must=[*_owned_by(scope), _range("version", lte=version)])


def _conditions(selection: Selection) -> tuple[list[Any], list[Any]]:
    must = [_is("tags", tag) for tag in selection.all_of]
    must += [_any("tags", tags) for tags in selection.choices()]
    must += [_range(field, gt=low, lt=high) for field, low, high in selection.ranges()]
    return must, [_is("tags", tag) for tag in selection.none_of]


def _filter(scope: Scope, selection: Selection, ids: Sequence[str] | None = None) -> m.Filter:
    must, must_not = _conditions(selection)
    named = [] if ids is None else [_among(ids)]
    return m.Filter(must=[*named, *_owned_by(scope), *must], must_not=must_not or None)
