"""For the read handlers: take a query and some views, and give the hits, best first."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from memstream.pipeline.read import subject
from memstream.pipeline.read.anchor import anchored
from memstream.pipeline.read.changes import Changes
from memstream.pipeline.read.query import Query, cue, read_query
from memstream.pipeline.read.scoring import rank, signals, variety
from memstream.pipeline.read.scoring.relevance import related
from memstream.pipeline.read.scoring.signals import Candidate, Weights
from memstream.pipeline.read.shortlist import Shortlist
from memstream.pipeline.read.view import View
from memstream.pipeline.text import days
from memstream.pipeline.text.attributes import Attributes
from memstream.schemas.entries import AnyMemory
from memstream.schemas.memories import Memory

_READ = 52  # memories, of the hundreds that the searches find
_READ_FOR_NAMES = 10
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
    attributes: Attributes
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
        asked, anchor = text, None
        if self.weights["time"]:
            asked, anchor = anchored(text, lambda event: self._shown(views, event))
        spans = _spans(asked, views[0]) if self.weights["time"] else []
        query = read_query(asked, self.attributes.asked_in, dated=bool(spans))
        query, candidates = self._gather(views, query, spans, max(_READ, limit + limit // 2))
        signals.score(candidates, query, spans, anchor, self.weights)
        candidates, confidence = related(candidates, query)
        signals.break_ties(
            heapq.nlargest(limit + limit // 2, candidates, key=lambda candidate: candidate.score),
            lambda candidate: views[candidate.owner].importance(candidate.memory),
            self.weights,
        )
        if self.reranker and self.weights["reranker"]:
            self._rerank(self.reranker, text, candidates, max(_RERANKED, limit))
        ranked = self._ordered(views, query, candidates, limit, for_prompt)
        scale = confidence / (ranked[0].score or 1) if ranked else 0
        return [_hit(views, candidate, scale, explain) for candidate in ranked]

    def _shown(self, views: Sequence[View], event: str) -> list[Memory]:
        """The best hits for an event. Without its own "before" or "after", this goes no deeper."""
        return [hit.shown for hit in self.recall(views, cue("anchor").sub("", event) or "?", 3)]

    def _gather(
        self, views: Sequence[View], query: Query, spans: list[days.Span], size: int
    ) -> tuple[Query, list[Candidate]]:
        """Run the searches. Keywords go first, as they show which words name speakers."""
        weights, attributes = self.weights, self.attributes
        shortlist = Shortlist(views, size, weights, self.embedder.scale)
        if weights["keywords"] or weights["speaker"]:
            shortlist.by_keywords(query.keywords, spans)
            shortlist.read_first(_READ_FOR_NAMES)
        if weights["speaker"]:
            query = subject.with_speakers(query, views[0], shortlist, attributes)
        if weights["person"] and len(views) == 1:
            query = subject.with_person(query, views[0], shortlist, attributes)
        if vector := self._query_vector(query):
            shortlist.by_meaning(vector, spans, query.speakers)
        shortlist.fill()
        if weights["keywords"] and subject.names_a_stranger(
            query, views, shortlist.memories, attributes
        ):
            query = replace(query, unknown=True)
        if weights["expansion"]:
            shortlist.by_expansion()
        if weights["neighbours"]:
            shortlist.add_neighbours()
        shortlist.add_artifacts()
        return query, shortlist.candidates()

    def _ordered(
        self,
        views: Sequence[View],
        query: Query,
        found: list[Candidate],
        limit: int,
        for_prompt: bool,
    ) -> list[Candidate]:
        """The present above the past, unless the query is after the past, and nothing twice."""
        changes = Changes(views, found, query, self._query_vector(query), for_prompt)
        outdated = [changes.outdated(c) for c in found if c.memory.outdated]
        earlier = "earlier" in query.cues
        ranked = rank.rank(found, outdated, changes.doubted(found), earlier=earlier)
        if "list" in query.cues:
            ranked = variety.without_repeats(ranked, query, limit)
        elif not earlier and ("amount" in query.cues or not query.looks_back):
            scale = self.embedder.scale
            ranked = variety.newer_first(ranked, query, lambda *pair: scale(changes.cosine(*pair)))
        return ranked[:limit]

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
