"""What an index must do. Qdrant Edge and a Qdrant server each do it, under one contract suite.

Every call on points takes a scope, and the adapter adds its filter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
import qdrant_edge

from memstream.pipeline.stages.selection import Selection
from memstream.schemas.scope import Scope

# Raised when points change shape. An index is a view, so one of another layout is built again.
LAYOUT = 1
DENSE = "dense"
WORDS = "words"
KEYWORD_FIELDS = ("tenant", "user", "tags")
NUMBER_FIELDS = ("order", "start", "end")


class Watermark(NamedTuple):
    """How far an index has come in one partition."""

    position: int = 0  # the next oplog record to apply
    offset: int = -1  # the last event whose effects are all visible


@dataclass(frozen=True)
class Point:
    id: str
    version: int
    tags: Sequence[str]
    body: str
    order: int = 0
    span: tuple[int, int] = (0, 0)
    vector: bytes | None = None
    keywords: str = ""

    def payload(self, scope: Scope) -> dict[str, Any]:
        return {
            "tenant": scope.tenant,
            "user": scope.user,
            "version": self.version,
            "tags": list(self.tags),
            "order": self.order,
            "start": self.span[0],
            "end": self.span[1],
            "body": self.body,
        }


class Found(NamedTuple):
    body: str
    score: float = 0.0
    vector: bytes | None = None


class Index(Protocol):
    shared: bool  # other processes write it too, so a reader need not follow the log

    def get(self, scope: Scope, ids: Sequence[str], *, vectors: bool = False) -> list[Found]: ...

    def upsert(self, scope: Scope, points: Sequence[Point]) -> None:
        """Write each point unless a later version of it is stored, lowest versions first."""

    def scroll(
        self, scope: Scope, selection: Selection, *, limit: int, newest_first: bool
    ) -> list[Found]: ...

    def query(
        self, scope: Scope, selection: Selection, query: bytes | str, *, limit: int
    ) -> list[Found]:
        """The nearest to a vector, or the best for some words by this scope's own BM25."""

    def scopes(self, tag: str) -> set[Scope]:
        """Administrative: the scopes that have a point with this tag. It reveals no content."""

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


def floats(vector: bytes) -> list[float]:
    values: list[float] = np.frombuffer(vector, "<f4").tolist()
    return values


def dense_of(vectors: object) -> bytes | None:
    values = vectors.get(DENSE) if isinstance(vectors, dict) else None
    return None if values is None else np.asarray(values, "<f4").tobytes()


@cache
def bm25() -> qdrant_edge.Bm25:
    """Edge's encoder serves both adapters, so they agree on every keyword."""
    return qdrant_edge.Bm25(
        qdrant_edge.Bm25Config(
            tokenizer=qdrant_edge.TokenizerType.Multilingual,
            language="english",
            ascii_folding=True,
            avg_len=24,
        )
    )
