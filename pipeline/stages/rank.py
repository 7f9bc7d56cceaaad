"""Order what the dense and the keyword search found."""

from collections.abc import Sequence

from memstream.schemas.entries import AnyMemory, Episode

Hit = tuple[AnyMemory, float]

# A cosine is already on a fixed scale. BM25 is not, so it counts against the best hit, with a
# floor that keeps one common word from looking like a perfect match.
_KEYWORD_WEIGHT = 0.55
_KEYWORD_FLOOR = 2.0
_OUTDATED_FACTOR = 0.5


def fuse(dense: Sequence[Hit], keyword: Sequence[Hit]) -> list[Hit]:
    """One score from two. A memory that one search missed counts as that search's worst."""
    cosine = {memory.id: score for memory, score in dense}
    bm25 = {memory.id: score for memory, score in keyword}
    worst = min(cosine.values(), default=0.0)
    best = max([_KEYWORD_FLOOR, *bm25.values()])
    memories = {memory.id: memory for memory, _ in (*dense, *keyword)}
    return [
        (
            memory,
            (1 - _KEYWORD_WEIGHT) * max(cosine.get(id_, worst), 0.0)
            + _KEYWORD_WEIGHT * bm25.get(id_, 0.0) / best,
        )
        for id_, memory in memories.items()
    ]


def rank(hits: Sequence[Hit]) -> list[Hit]:
    """Best first. What is true now stands in for the episode that reported it."""
    scores = {memory.id: score for memory, score in hits}
    derived: dict[str, list[AnyMemory]] = {}
    for memory, _ in hits:
        if not isinstance(memory, Episode):
            for source in memory.sources:
                derived.setdefault(source, []).append(memory)
    for memory, score in hits:
        if not isinstance(memory, Episode):
            continue
        if memory.outdated:
            scores[memory.id] = score * _OUTDATED_FACTOR
        for other in derived.get(memory.sources[0], []):
            if memory.action or other.text == memory.text:
                scores[other.id] = max(scores[other.id], score)
                scores.pop(memory.id, None)
    kept = [(memory, scores[memory.id]) for memory, _ in hits if memory.id in scores]
    return sorted(kept, key=lambda hit: (hit[1], hit[0].valid_from, hit[0].order), reverse=True)
