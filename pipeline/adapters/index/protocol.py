"""What the store and the projector ask of an index, written once on five calls to Qdrant.

`edge.py` and `server.py` supply those calls, and pass one contract suite. Every method that reads
or writes content takes a scope, and the filter for it is added here.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence, Set
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self
from uuid import UUID

import numpy as np

from memstream.pipeline.adapters.index import keywords
from memstream.pipeline.adapters.index.filters import (
    BODY_FIELDS,
    SCOPE_FIELDS,
    Filter,
    Filters,
    body_of,
)
from memstream.pipeline.store.points import COLLECTIONS, ENTRIES, Collection, Point, Watermark
from memstream.pipeline.store.selection import ANY, Number, Selection
from memstream.schemas.scope import ScopeKey

# Raised when points change shape. An index is a view, so one of another layout is built again.
LAYOUT = 2
DENSE = "dense"
WORDS = "words"

SortOrder = tuple[Number, bool]  # a field, and whether its highest value comes first
# A point as the libraries take it: its id, its vectors by name, and its payload.
Row = tuple[str, dict[str, Any], dict[str, Any]]


class Calls(Protocol):
    """One collection of a Qdrant engine."""

    def scroll(
        self,
        where: Filter,
        limit: int,
        payload: list[str],
        order: SortOrder | None,
        offset: Any = None,
    ) -> tuple[list[Any], Any]:
        """A page of records, and the next page's offset. With no payload, it gives vectors."""

    def count(self, where: Filter, exact: bool) -> int: ...

    def search(self, where: Filter, query: bytes | str, corpus: Filter, limit: int) -> list[Any]:
        """By a vector, or by words, whose rarity is taken from `corpus`."""

    def upsert(self, groups: Sequence[tuple[Filter, list[Row]]]) -> None:
        """A row replaces a stored point only if that point passes its group's filter."""

    def delete(self, filters: Sequence[Filter]) -> None: ...


class Index(ABC):
    shared: bool  # other processes write it too, so a reader need not follow the log
    damaged = False  # it is private and has failed, so its process should rebuild it
    older: Set[str] = frozenset()  # indexes of an earlier layout, which this one replaces
    _filters: Filters

    def get(self, scope: ScopeKey, ids: Sequence[str], within: Selection = ANY) -> list[str]:
        """The bodies of those of these points that the selection admits, in any order."""
        where = self._filters.of(within, scope, ids)
        return self._bodies(scope, where, len(ids), None) if ids else []

    def scroll(
        self, scope: ScopeKey, selection: Selection, limit: int, order: SortOrder
    ) -> list[str]:
        """The bodies of the first points in that order."""
        return self._bodies(scope, self._filters.of(selection, scope), limit, order)

    def _bodies(
        self, scope: ScopeKey, where: Filter, limit: int, order: SortOrder | None
    ) -> list[str]:
        with self._using():
            records, _ = self._calls(ENTRIES).scroll(where, limit, BODY_FIELDS, order)
            return [body_of(scope, record.payload) for record in records]

    def count(self, scope: ScopeKey, selection: Selection) -> int:
        with self._using():
            return self._calls(ENTRIES).count(self._filters.of(selection, scope), exact=True)

    def vectors(self, scope: ScopeKey, place: Collection, ids: Sequence[str]) -> dict[str, bytes]:
        """By id, the embeddings that a collection holds for these points."""
        if not ids or not self._has(place):
            return {}
        with self._using():
            where = self._filters.of(ANY, scope, ids)
            records, _ = self._calls(place).scroll(where, len(ids), [], None)
        held = (record for record in records if DENSE in (record.vector or {}))
        return {_plain(r.id): np.asarray(r.vector[DENSE], "<f4").tobytes() for r in held}

    def query(
        self,
        scope: ScopeKey,
        place: Collection,
        among: Selection,
        query: bytes | str,
        limit: int,
        corpus: Selection = ANY,
    ) -> dict[str, float]:
        """Scores by id: the nearest to a vector, or the best by BM25 over the scope's `corpus`."""
        where, counted = self._filters.of(among, scope), self._filters.of(corpus, scope)
        with self._using():
            hits = (
                self._calls(place).search(where, query, counted, limit) if self._has(place) else []
            )
        return {_plain(hit.id): hit.score for hit in hits}

    def upsert(self, scope: ScopeKey, place: Collection, points: Sequence[Point]) -> None:
        """Write each point unless a later version of it is stored, lowest versions first."""
        groups = [
            (self._filters.of(not_later, scope), [self._row(scope, point) for point in group])
            for not_later, group in _by_version(points)
        ]
        if groups:
            with self._using():
                self._calls(place).upsert(groups)

    def _row(self, scope: ScopeKey, point: Point) -> Row:
        vectors: dict[str, Any] = {}
        if point.vector is not None:
            vectors[DENSE] = floats(point.vector)
        if point.keywords is not None:
            vectors[WORDS] = keywords.of_text(point.keywords)
        return point.id, vectors, self._filters.payload(scope, point)

    def delete(self, scope: ScopeKey, place: Collection, points: Sequence[Point]) -> None:
        """Remove each point unless a later version of it is stored."""
        filters = [
            self._filters.of(not_later, scope, [point.id for point in group])
            for not_later, group in _by_version(points)
        ]
        if filters and self._has(place):
            with self._using():
                self._calls(place).delete(filters)

    def drop(self, scope: ScopeKey, selection: Selection) -> None:
        """Remove all that matches, from every collection."""
        with self._using():
            for collection in filter(self._has, COLLECTIONS):
                self._calls(collection).delete([self._filters.of(selection, scope)])

    def scopes(self, selection: Selection) -> set[ScopeKey]:
        """Across scopes: those that have such a point. It reveals no content."""
        self.watermark(0)  # on a server, this finds the collection that is in use now
        found: set[ScopeKey] = set()
        where, offset = self._filters.of(selection, None), None
        with self._using():
            while True:
                page, offset = self._calls(ENTRIES).scroll(where, 1000, SCOPE_FIELDS, None, offset)
                found.update(ScopeKey(**record.payload) for record in page)
                if offset is None:
                    return found

    def size(self, place: Collection, selection: Selection) -> int:
        """Across scopes: about how many points match."""
        self.watermark(0)
        with self._using():
            where = self._filters.of(selection, None)
            return self._calls(place).count(where, exact=False) if self._has(place) else 0

    def latest(self, tenant: str, selection: Selection, limit: int) -> list[tuple[ScopeKey, str]]:
        """Across one tenant's users: the points that start last, with their bodies."""
        self.watermark(0)
        where = self._filters.of(selection.where(tenant=tenant), None)
        with self._using():
            records, _ = self._calls(ENTRIES).scroll(where, limit, BODY_FIELDS, ("start", True))
            owned = [(ScopeKey(tenant, r.payload["user"]), r.payload) for r in records]
            return [(scope, body_of(scope, payload)) for scope, payload in owned]

    @abstractmethod
    def _using(self) -> AbstractContextManager[None]:
        """Every call runs inside this, which turns the library's errors into ours."""

    @abstractmethod
    def _calls(self, collection: Collection) -> Calls: ...

    def _has(self, collection: Collection) -> bool:
        """False for a collection that is made only when it gets its first point."""
        return True

    @abstractmethod
    def watermark(self, partition: int) -> Watermark: ...

    @abstractmethod
    def advance(self, partition: int, watermark: Watermark) -> None:
        """Move the watermark, but never back."""

    @abstractmethod
    def clear(self) -> None:
        """Drop everything, so that it is built again from the start of the log."""

    @abstractmethod
    def successor(self) -> Self:
        """An index to rebuild into: empty, or as far as an interrupted rebuild came."""

    @abstractmethod
    def adopt(self, successor: Self) -> None:
        """Switch to the successor's points and watermarks at once."""

    @abstractmethod
    def note_erasure(self) -> None:
        """Hear that text has been erased, and may linger in the index's files."""

    @abstractmethod
    def purge(self) -> None:
        """Rid the files of erased text now, if that is quick. Otherwise it happens later."""

    def drop_older(self) -> None:  # noqa: B027 - only a server has any
        """Delete the indexes in `older`."""

    @abstractmethod
    def close(self) -> None: ...


def _by_version(points: Sequence[Point]) -> Iterator[tuple[Selection, list[Point]]]:
    """Qdrant takes one condition for a list of points: here, that none is of a later version."""
    groups: dict[int, list[Point]] = {}
    for point in points:
        groups.setdefault(point.version, []).append(point)
    return ((ANY.up_to("version", version), groups[version]) for version in sorted(groups))


def _plain(point_id: object) -> str:
    """Qdrant gives an id back as a UUID."""
    return point_id.hex if isinstance(point_id, UUID) else str(point_id).replace("-", "")


def floats(vector: bytes) -> list[float]:
    values: list[float] = np.frombuffer(vector, "<f4").tolist()
    return values
