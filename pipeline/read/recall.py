"""For the read handlers: take a query and some views, and give the hits, best first."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from memstream.pipeline.read import rank, signals
from memstream.pipeline.read.changes import Changes
from memstream.pipeline.read.query import Query, read_query
from memstream.pipeline.read.relevance import related
from memstream.pipeline.read.shortlist import Shortlist
from memstream.pipeline.read.signals import Candidate, Weights
from memstream.pipeline.read.view import View
from memstream.pipeline.text import days
from memstream.pipeline.text.words import Word
from memstream.schemas.entries import AnyMemory
from memstream.schemas.memories import Memory

_DEPTH = 32
_RERANKED = 30


class Hit(NamedTuple):
    stored: AnyMemory
    shown: Memory


class QueryEmbedder(Protocol):
    def knows(self, text: str) -> bool: ...
    def embed_query(self, query: str) -> bytes: ...
    def scale(self, cosine: float) -> float: ...


Rerank = Callable[[str, Sequence[str]], list[float]]  # a logit for each text, given the query


@dataclass(frozen=True)
class Ranker:
    embedder: QueryEmbedder
    attributes_in: Callable[[Sequence[Word]], set[str]]  # what a query's words may be about
    weights: Weights
    reranker: Rerank | None = None

    def recall(
        self,
        views: Sequence[View],
        text: str,
        limit: int,
        *,
        explain: bool = False,
        for_prompt: bool = False,
    ) -> list[Hit]:
        """The best hits. The first view is of the caller's own scope.

        A prompt is shown an outdated episode only when the query is after the past.
        """
        spans = _spans(text, views[0]) if self.weights["time"] else []
        query = read_query(text, self.attributes_in, dated=bool(spans))
        query, candidates = self._gather(views, query, spans, max(_DEPTH, limit + limit // 2))
        signals.score(candidates, query, spans, self.weights)
        candidates, confidence = related(candidates, query)
        signals.break_ties(
            heapq.nlargest(limit + limit // 2, candidates, key=lambda candidate: candidate.score),
            lambda candidate: views[candidate.owner].importance(candidate.memory),
            self.weights,
        )
        if self.reranker and self.weights["reranker"]:
            self._rerank(self.reranker, text, candidates, max(_RERANKED, limit))
        changes = Changes(views, query, self._query_vector(query), for_prompt)
        outdated = [changes.outdated(c) for c in candidates if c.memory.outdated]
        ranked = rank.rank(candidates, outdated, changes.doubted(candidates))[:limit]
        scale = confidence / (ranked[0].score or 1) if ranked else 0
        return [_hit(views, candidate, scale, explain) for candidate in ranked]

    def _gather(
        self, views: Sequence[View], query: Query, spans: list[days.Span], depth: int
    ) -> tuple[Query, list[Candidate]]:
        """Run the searches. Keywords go first, as they show which words name speakers."""
        weights, shortlist = self.weights, Shortlist(views, depth)
        if weights["keywords"] or weights["speaker"]:
            shortlist.by_keywords(query.keywords, spans)
        if weights["speaker"]:
            turns = (c.memory for c in shortlist.candidates if c.memory.kind == "episode")
            query = query.naming({turn.subject for turn in turns if turn.subject})
        if vector := self._query_vector(query):
            shortlist.by_meaning(vector, spans, self.embedder.scale)
        best = sorted(shortlist.candidates, key=lambda c: -signals.own_match(c, weights))
        if weights["expansion"]:
            shortlist.by_expansion(best)
        if weights["neighbours"]:
            shortlist.add_neighbours(best)
        shortlist.add_artifacts()
        return query, shortlist.candidates

    def _query_vector(self, query: Query) -> bytes | None:
        useful = self.weights["meaning"] and self.embedder.knows(query.text)
        return self.embedder.embed_query(query.text) if useful else None

    def _rerank(self, reranker: Rerank, text: str, candidates: list[Candidate], most: int) -> None:
        best = sorted(candidates, key=lambda candidate: -candidate.score)[:most]
        said = [
            f"{m.subject}: {m.text}" if m.role and m.subject else m.text
            for m in (c.memory for c in best)
        ]
        logits = reranker(text, said)
        for candidate, logit in zip(best, logits, strict=True):
            lift = self.weights["reranker"] * (logit - min(logits))
            candidate.signals["reranker"] = lift
            candidate.score += lift


def _spans(text: str, view: View) -> list[days.Span]:
    """The days that the query names, in the zone of the user's latest write."""
    if not days.asked(text, view.now):
        return []
    latest = view.store.highest(view.selection(), 1)
    return days.asked(text, view.now.astimezone(latest[0].stated_at.tzinfo) if latest else view.now)


def _hit(views: Sequence[View], candidate: Candidate, scale: float, explain: bool) -> Hit:
    view = views[candidate.owner]
    parts = candidate.signals.items()
    shown = view.show(
        candidate.memory,
        score=candidate.score * scale,
        signals={name: part * scale for name, part in parts if part} if explain else None,
        user=view.store.scope.user if candidate.owner else None,
    )
    return Hit(candidate.memory, shown)
