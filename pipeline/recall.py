"""Answer a query from one scope's store."""

from collections.abc import Sequence
from datetime import datetime

from memstream.pipeline.stages import rank
from memstream.pipeline.stages.selection import CURRENT, MEMORY, Selection
from memstream.pipeline.store import Store
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Kind, Memory

_MIN_CANDIDATES = 50


def current(kinds: Sequence[Kind] | None, now: datetime) -> Selection:
    return Selection(
        all_of=(MEMORY, CURRENT),
        any_of=None if kinds is None else tuple(kinds),
        ends_after=microseconds(now),
    )


def recall(
    store: Store, query: str, vector: bytes, selection: Selection, *, limit: int, now: datetime
) -> list[Memory]:
    candidates = max(_MIN_CANDIDATES, 2 * limit)
    dense = store.search(selection, vector, candidates)
    keyword = store.search(selection, query, candidates)
    ranked = rank.rank(rank.fuse(dense, keyword))
    return [memory.public(now, score) for memory, score in ranked[:limit]]
