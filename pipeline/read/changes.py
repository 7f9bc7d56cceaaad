"""For the hits of a query that have changed, or may have, look up what is true now.

`recall.py` passes the results to `rank`, which puts the present above the past.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from memstream.pipeline.read.query import Query, stems_of
from memstream.pipeline.read.rank import Doubted, Outdated
from memstream.pipeline.read.signals import Candidate
from memstream.pipeline.read.view import View
from memstream.schemas.entries import AnyMemory, Episode, Fact

# A clause accounts for its message's match if it is at least this near to the query, as a share.
_ACCOUNTS_FOR = 0.75
_FILLER_CHARS = 40


@dataclass(frozen=True)
class Changes:
    views: Sequence[View]
    query: Query
    vector: bytes | None  # the query's
    for_prompt: bool

    def outdated(self, candidate: Candidate) -> Outdated:
        """What to show for a message that states a fact which has ended."""
        view, episode = self.views[candidate.owner], candidate.memory
        assert isinstance(episode, Episode)
        stated = _facts(view.store.entries(episode.facts))
        retired = [fact for fact in stated if fact.id in episode.retired]
        standing = [fact for fact in stated if fact.id not in episode.retired]
        says_more = len(episode.text) > 2 * sum(len(fact.text) for fact in retired) + _FILLER_CHARS
        if not self._is_about(retired, view, episode, standing):
            # The query is after another clause, which the change does not touch.
            own = _shown(view, standing)
            best = max(own, key=lambda fact: self._nearness(view, fact), default=None)
            return Outdated(candidate, [best] if best else [], wanted=not best)
        successors = _shown(view, retired)
        wanted = (
            (says_more and not self.for_prompt)
            or not _shows_facts(view)
            or self.query.looks_back
            or "earlier" in self.query.cues
            or any({*fact.shape.values} & self.query.terms for fact in retired if fact.shape.kinds)
        )
        # At the time asked about, its own fact was still true, and stands for it.
        own_fact = any(fact.id in episode.retired for fact in successors)
        return Outdated(candidate, successors, wanted and (says_more or not own_fact))

    def doubted(self, candidates: Sequence[Candidate]) -> list[Doubted]:
        """Each hit that is a doubted fact, or the message of one, with the newer fact."""
        found: list[Doubted] = []
        for candidate in candidates:
            view, fact = self.views[candidate.owner], candidate.memory
            if isinstance(fact, Fact) and fact.newer:
                newer = _shown(view, _facts(view.store.entries([fact.newer])))
                messages = [
                    told
                    for told in candidates
                    if isinstance(told.memory, Episode) and fact.id in told.memory.facts
                ]
                own = [c for c in messages if self._is_about([fact], view, c.memory, [])]
                found += (Doubted(old, later) for old in (candidate, *own) for later in newer)
        return found

    def cosine(self, one: Candidate, other: Candidate) -> float:
        return _cosine(*(self.views[c.owner].store.vector(c.memory) for c in (one, other)))

    def _is_about(
        self, facts: list[Fact], view: View, message: AnyMemory, others: list[Fact]
    ) -> bool:
        """Whether the message matches the query for stating these facts, and not the others."""
        if any(fact.shape.attribute in self.query.attributes for fact in facts):
            return True
        nearness = max((self._nearness(view, fact) for fact in facts), default=0.0)
        if any(self._nearness(view, other) > nearness for other in others):
            return False
        return nearness >= _ACCOUNTS_FOR * self._nearness(view, message)

    def _nearness(self, view: View, memory: AnyMemory) -> float:
        """Its cosine with the query, plus the share of the query's words that it holds."""
        held = {*self.query.stems} & {*stems_of(memory.text)}
        words = len(held) / max(1, len(self.query.stems))
        return words + _cosine(self.vector, self.vector and view.store.vector(memory))


def _cosine(one: bytes | None, other: bytes | None) -> float:
    if not one or not other:
        return 0.0
    return max(0.0, float(np.frombuffer(one, "<f4") @ np.frombuffer(other, "<f4")))


def _facts(entries: Iterable[object]) -> list[Fact]:
    return [entry for entry in entries if isinstance(entry, Fact)]


def _shows_facts(view: View) -> bool:
    return view.kinds is None or "fact" in view.kinds


def _shown(view: View, facts: list[Fact]) -> list[Fact]:
    """What the view shows in the slots of these facts: each itself, or its successor."""
    if not facts or not _shows_facts(view):
        return []
    holding = view.selection().where(slot=[fact.slot for fact in facts])
    return view.admitted(_facts(view.store.find(holding)))
