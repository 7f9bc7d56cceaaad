"""What an index must do. Qdrant Edge and a Qdrant server each do it, under one contract suite.

Every call on points takes a scope, and the adapter adds its filter.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, get_args

import numpy as np

from memstream.pipeline.stages.selection import Selection
from memstream.schemas.errors import DamagedIndex
from memstream.schemas.scope import Scope

# Raised when points change shape. An index is a view, so one of another layout is built again.
LAYOUT = 1
DENSE = "dense"
WORDS = "words"
KEYWORD_FIELDS = ("tenant", "user", "tags")
BODY_FIELDS = ["body", "sum"]

Number = Literal["order", "start", "end", "used", "due", "changed"]


class Collection(NamedTuple):
    name: str
    dense: bool = False
    words: bool = False
    on_disk: bool = False
    numbers: tuple[Number, ...] = ("start", "end")


# Qdrant gives every point of a collection room for a dense vector, and most points have none.
# The keywords of both tiers stay together, as BM25 scores from two collections do not compare.
RECORDS = Collection("records", words=True, numbers=get_args(Number))
HOT = Collection("hot", dense=True)
COLD = Collection("cold", dense=True, on_disk=True)
DOCUMENTS = Collection("documents", dense=True, words=True, on_disk=True)
COLLECTIONS = (RECORDS, HOT, COLD, DOCUMENTS)


class Watermark(NamedTuple):
    """How far an index has come in one partition."""

    position: int = 0  # the next oplog record to apply
    offset: int = -1  # the last event whose effects are all visible


class Tenants(NamedTuple):
    """These tenants, or all but these."""

    names: tuple[str, ...] = ()
    only: bool = False


EVERY_TENANT = Tenants()


@dataclass(frozen=True)
class Point:
    id: str
    version: int
    tags: Sequence[str]
    body: str = ""
    numbers: Mapping[str, int] = field(default_factory=dict)
    vector: bytes | None = None
    keywords: str | None = None

    def payload(self, scope: Scope) -> dict[str, Any]:
        return {
            "tenant": scope.tenant,
            "user": scope.user,
            "version": self.version,
            "tags": list(self.tags),
            **({"body": self.body, "sum": _checksum(scope, self.body)} if self.body else {}),
            **self.numbers,
        }


class Index(Protocol):
    """Bodies are read from `RECORDS`. The other collections only lead to ids."""

    shared: bool  # other processes write it too, so a reader need not follow the log
    damaged: bool  # it is private and has failed, so its process should rebuild it

    def get(self, scope: Scope, ids: Sequence[str], within: Selection = ...) -> list[str]: ...

    def scroll(
        self,
        scope: Scope,
        selection: Selection,
        *,
        limit: int,
        newest_first: bool,
        by: Number = ...,
    ) -> list[str]: ...

    def count(self, scope: Scope, selection: Selection) -> int: ...

    def vectors(
        self, scope: Scope, collection: Collection, ids: Sequence[str]
    ) -> dict[str, bytes]: ...

    def query(
        self,
        scope: Scope,
        collection: Collection,
        selection: Selection,
        query: bytes | str,
        *,
        limit: int,
    ) -> dict[str, float]:
        """Scores by id: the nearest to a vector, or the best by this scope's own BM25."""

    def upsert(self, scope: Scope, collection: Collection, points: Sequence[Point]) -> None:
        """Write each point unless a later version of it is stored, lowest versions first."""

    def delete(self, scope: Scope, collection: Collection, points: Sequence[Point]) -> None:
        """Remove each point unless a later version of it is stored."""

    def drop(self, scope: Scope, selection: Selection) -> None:
        """Remove all that matches, from every collection."""

    def scopes(self, selection: Selection, tenants: Tenants = ...) -> set[Scope]:
        """Administrative: the scopes that have such a point. It reveals no content."""

    def size(self, collection: Collection, tag: str) -> int:
        """Administrative: about how many points have this tag, in all scopes."""

    def latest(self, tenant: str, selection: Selection, limit: int) -> list[tuple[Scope, str]]:
        """Administrative: the points of a tenant's users that start last, with their bodies."""

    def clear(self) -> None:
        """Drop everything, so that it is built again from the start of the log."""

    def successor(self) -> "Index":
        """An index to rebuild into: empty, or as far as an interrupted rebuild came."""

    def adopt(self, successor: "Index") -> None:
        """Switch to the successor's points and watermarks at once, and close it."""

    def taint(self) -> None:
        """Note that text has been erased, and may linger in the index's files."""

    def purge(self) -> None:
        """Rid the files of erased text now, if that is quick. Otherwise it happens later."""

    def watermark(self, partition: int) -> Watermark: ...

    def advance(self, partition: int, watermark: Watermark) -> None:
        """Move the watermark, but never back."""

    def close(self) -> None: ...


def by_version(points: Sequence[Point]) -> Iterator[tuple[int, list[Point]]]:
    """Qdrant takes one condition for a list of points."""
    groups: dict[int, list[Point]] = {}
    for point in points:
        groups.setdefault(point.version, []).append(point)
    return iter(sorted(groups.items()))


def plain_id(point_id: object) -> str:
    """Qdrant gives an id back as a UUID."""
    return str(point_id).replace("-", "")


def floats(vector: bytes) -> list[float]:
    values: list[float] = np.frombuffer(vector, "<f4").tolist()
    return values


def dense_of(records: Sequence[Any]) -> dict[str, bytes]:
    held = (record for record in records if DENSE in (record.vector or {}))
    return {plain_id(r.id): np.asarray(r.vector[DENSE], "<f4").tobytes() for r in held}


def _checksum(scope: Scope, body: str) -> int:
    """It covers the scope, so a damaged filter cannot give one user another's point unnoticed."""
    return zlib.crc32(body.encode(), zlib.crc32(scope.key))


def bodies_of(scope: Scope, records: Sequence[Any]) -> list[str]:
    """A point has no checksum if it has no body, or if the first release wrote it."""
    bodies = [record.payload.get("body", "") for record in records]
    for record, body in zip(records, bodies, strict=True):
        if record.payload.get("sum") not in (None, _checksum(scope, body)):
            raise DamagedIndex("the index is damaged; if this lasts, run `memstream rebuild`")
    return bodies


def scoped_bodies_of(records: Sequence[Any]) -> list[tuple[Scope, str]]:
    scopes = [Scope(record.payload["tenant"], record.payload["user"]) for record in records]
    return [(s, bodies_of(s, [record])[0]) for s, record in zip(scopes, records, strict=True)]
