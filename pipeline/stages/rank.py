"""Order what the dense and the keyword search found."""

from collections.abc import Sequence
from typing import NamedTuple

from memstream.schemas.entries import AnyMemory, Episode, Fact

Hit = tuple[AnyMemory, float]

# A cosine is already on a fixed scale. BM25 is not, so it counts against the best hit, with a
# floor that keeps one common word from looking like a perfect match.
_KEYWORD_WEIGHT = 0.55
_KEYWORD_FLOOR = 2.0
_OUTDATED_FACTOR = 0.8
_NEAR_TIE = 0.85
_FILLER_CHARS = 12


class Outdated(NamedTuple):
    episode: Episode
    successors: list[Fact]  # what is true now, in place of what it states
    wanted: bool  # the query is after the past, or the episode says more than what has ended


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


def rank(hits: Sequence[Hit], outdated: Sequence[Outdated] = ()) -> list[Hit]:
    """Best first. What is true now stands in for the episode that reported it."""
    memories = {memory.id: memory for memory, _ in hits}
    scores = {memory.id: score for memory, score in hits}
    derived: dict[str, list[AnyMemory]] = {}
    for memory in memories.values():
        if not isinstance(memory, Episode):
            for source in memory.sources:
                derived.setdefault(source, []).append(memory)
    for memory, score in hits:
        if isinstance(memory, Episode):
            for other in derived.get(memory.sources[0], []):
                if memory.role is None or _says_no_more(memory, other):
                    scores[other.id] = max(scores[other.id], score)
                    scores.pop(memory.id, None)
    for episode, successors, wanted in outdated:
        score = scores.pop(episode.id, 0.0)
        for fact in successors:
            memories[fact.id] = fact
            scores[fact.id] = max(scores.get(fact.id, 0.0), score)
        if wanted:
            scores[episode.id] = score * _OUTDATED_FACTOR
    _newer_first([m for m in memories.values() if isinstance(m, Fact) and m.id in scores], scores)
    kept = [(memories[id_], score) for id_, score in scores.items()]
    return sorted(kept, key=lambda hit: (hit[1], hit[0].valid_from, hit[0].order), reverse=True)


def _says_no_more(episode: Episode, fact: AnyMemory) -> bool:
    return len(episode.facts) == 1 and len(episode.text) <= len(fact.text) + _FILLER_CHARS


def _newer_first(facts: list[Fact], scores: dict[str, float]) -> None:
    """Where the writer was unsure and kept two values of one key, the newer takes a near-tie."""
    by_key: dict[tuple[str | None, str | None], list[Fact]] = {}
    for fact in sorted(facts, key=lambda fact: (fact.valid_from, fact.order)):
        by_key.setdefault((fact.subject, fact.key), []).append(fact)
    for rivals in by_key.values():
        best = max(scores[fact.id] for fact in rivals)
        tied = [fact.id for fact in rivals if scores[fact.id] >= best * _NEAR_TIE]
        scores.update(zip(tied, sorted(scores[id_] for id_ in tied), strict=True))
