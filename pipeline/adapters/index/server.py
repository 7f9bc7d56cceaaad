"""The `Index` on a Qdrant server, which every process shares. An alias names the copy in use."""

import json
import logging
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import product
from typing import Self
from urllib.parse import urlsplit

from qdrant_client import QdrantClient
from qdrant_client import models as m
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from memstream.pipeline.adapters.index import server_collection
from memstream.pipeline.adapters.index.protocol import LAYOUT, Index
from memstream.pipeline.adapters.index.server_collection import ServerCollection
from memstream.pipeline.store.points import COLLECTIONS, ENTRIES, Collection, Point, Watermark
from memstream.pipeline.store.selection import terms
from memstream.schemas.errors import Denied, Unavailable, WrongSetting
from memstream.schemas.scope import ScopeKey, digest
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.index")

_REFUSED = (400, 413, 422)
# No caller can name this scope: a blank tenant or user is refused.
_ADMINISTRATIVE = ScopeKey("", "")
_NAME = digest("collection")  # the point in which a collection gives its own name
_LINGER_SECONDS = 1


class _Missing(Unavailable):
    """The server has no such collection."""


def qdrant_at(settings: Settings) -> QdrantClient:
    key = settings.index_key.get_secret_value() if settings.index_key else None
    timeout = max(1, round(settings.timeout))
    address = urlsplit(settings.index or "")
    is_local = address.hostname in ("localhost", "127.0.0.1", "::1")
    if key and address.scheme == "http" and not is_local:
        _warn_of_a_bare_key(address.netloc)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
        return QdrantClient(
            url=settings.index, api_key=key, timeout=timeout, check_compatibility=False
        )


@cache
def _warn_of_a_bare_key(server: str) -> None:
    _logger.warning("index_key goes to %s unencrypted; give an https:// address", server)


class ServerIndex(Index):
    shared = True
    _filters = server_collection.FILTERS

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
        self._alias = f"memstream-{store_id}-{LAYOUT}"
        self._entry = collection or self._alias
        self._pinned = threading.local()
        with self._using():
            if collection:
                self._open_collections(collection)
            else:
                self._create_if_absent()

    def _create_if_absent(self) -> None:
        aliases = {alias.alias_name for alias in self._client.get_aliases().aliases}
        # An earlier release's index, which this one must replace.
        self.older = aliases & {f"memstream-{self._opening[0]}-{n}" for n in range(1, LAYOUT)}
        if self._alias not in aliases:
            self._open_collections(f"{self._alias}-a")
            self._point_alias_at(f"{self._alias}-a")

    @property
    def _collection(self) -> str:
        """The collection whose watermark this thread last read.

        So a batch is decided and applied on one collection, even if the alias moves meanwhile.
        """
        return str(getattr(self._pinned, "name", self._entry))

    def _named(self, collection: Collection) -> str:
        """The alias leads to the entries, whose name gives those of the others."""
        if self._collection == self._alias:
            self.watermark(0)
        return self._collection + ("" if collection == ENTRIES else f"-{collection.name}")

    def _delete_collections(self) -> None:
        # The entries go first: they hold the watermarks, which vouch for the rest.
        for name in list(map(self._named, COLLECTIONS)):
            self._client.delete_collection(name)

    def _point_alias_at(self, collection: str) -> None:
        alias = m.CreateAlias(collection_name=collection, alias_name=self._alias)
        self._client.update_collection_aliases([m.CreateAliasOperation(create_alias=alias)])

    def clear(self) -> None:
        self.watermark(0)
        name = self._collection
        with self._using():
            self._delete_collections()
            self._open_collections(name)
            self._point_alias_at(name)

    def successor(self) -> Self:
        self.watermark(0)
        other = f"{self._alias}-{'b' if self._collection.endswith('-a') else 'a'}"
        return type(self)(self._client, *self._opening, collection=other)

    def adopt(self, successor: Self) -> None:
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

    def _open_collections(self, name: str) -> None:
        self._pinned.name = name
        for collection in COLLECTIONS:
            self._calls(collection).create(collection, self._opening[1].embedder_dimensions)
        self._note(_NAME, 1, collection=name)

    def _calls(self, collection: Collection) -> ServerCollection:
        name = self._collection if collection == ENTRIES else self._named(collection)
        return ServerCollection(self._client, name)

    def drop_older(self) -> None:
        """Delete an earlier release's collections. Its alias goes last, so this can be resumed."""
        with self._using():
            for alias, suffix, side in product(
                self.older, ("-hot", "-cold", "-documents", ""), "ab"
            ):
                self._client.delete_collection(f"{alias}-{side}{suffix}")

    def _note(self, point_id: str, version: int, **fields: object) -> None:
        """Keep a few fields about the index itself, in a point that belongs to no user."""
        point = Point(point_id, version, terms(kind="position"), json.dumps(fields))
        self.upsert(_ADMINISTRATIVE, ENTRIES, [point])

    def note_erasure(self) -> None:
        """The server drops old bytes when its optimiser next rebuilds their segment."""

    def purge(self) -> None:
        """A server cannot be asked to do that sooner."""

    def watermark(self, partition: int) -> Watermark:
        """Read it, and fix the collection that this thread uses until it asks again."""
        self._pinned.name = self._entry
        try:
            bodies = self.get(_ADMINISTRATIVE, [_NAME, digest("watermark", partition)])
        except _Missing:  # as when the server has started again on an empty disk
            with self._using():
                self._create_if_absent()
            raise
        fields = {name: value for body in bodies for name, value in json.loads(body).items()}
        self._pinned.name = fields.pop("collection", self._entry)
        return Watermark(**fields)

    def advance(self, partition: int, watermark: Watermark) -> None:
        self._note(digest("watermark", partition), watermark.position, **watermark._asdict())

    def close(self) -> None:
        if self._entry == self._alias:  # a successor only borrows the client
            self._client.close()
