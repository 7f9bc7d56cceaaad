"""What an index holds: points, in four collections. `projection.py` makes them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from memstream.pipeline.store.selection import Fields, Number, Term


class Collection(NamedTuple):
    name: str
    dense: bool = False  # its points have an embedding
    words: bool = False  # its points have BM25 terms
    on_disk: bool = False
    fields: tuple[str, ...] = (
        *("tenant", "user", "project", "agent", "conversation"),
        *("kind", "flag", "day", "metadata", "speaker"),
    )
    numbers: tuple[Number, ...] = ("start", "end", "version")


# Qdrant gives every point of a collection room for a dense vector, and most points have none.
# The keywords of both tiers stay together, as BM25 scores from two collections do not compare.
ENTRIES = Collection(
    "entries", words=True, fields=tuple(Fields.__annotations__), numbers=get_args(Number)
)
HOT = Collection("hot", dense=True)
COLD = Collection("cold", dense=True, on_disk=True)
DOCUMENTS = Collection("documents", dense=True, words=True, on_disk=True)
COLLECTIONS = (ENTRIES, HOT, COLD, DOCUMENTS)


@dataclass(frozen=True)
class Point:
    """Only a point in `ENTRIES` has a body. The other collections lead to its id."""

    id: str
    version: int  # an index never writes a lower one over it
    terms: Set[Term] = frozenset()
    body: str = ""
    numbers: Mapping[str, int] = field(default_factory=dict)
    vector: bytes | None = None
    keywords: str | None = None


class Watermark(NamedTuple):
    """How far an index has come in one partition."""

    position: int = 0  # the next oplog record to apply
    offset: int = -1  # the last event whose effects are all visible
