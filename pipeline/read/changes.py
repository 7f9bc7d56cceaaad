"""For the hits of a query that have changed, or may have, look up what is true now.

`recall.py` passes the results to `rank`, which puts the present above the past.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from memstream.pipeline.read.query import Query, stems_of
from memstream.pipeline.read.scoring.rank import Doubted, Outdated
from memstream.pipeline.read.scoring.signals import Candidate
from memstream.pipeline.read.view import View
from memstream.schemas.entries import AnyMemory, Episode, Fact

# A clause accounts for its message's match if it is at least this near to the query, as a share.
_ACCOUNTS_FOR = 0.75
_FILLER_CHARS = 40


class Changes:
    """However many hits have changed, it asks each view once for facts, successors and vectors."""

    def __init__(
        self,
        views: Sequence[View],
        candidates: Sequence[Candidate],
        query: Query,
        vector: bytes | None,
        for_prompt: bool,
    ) -> None:
        self.views, self.query, self.for_prompt = views, query, for_prompt
        self.vector = vector  # the query's
        self._facts: dict[str, Fact] = {}
        self._shown: dict[str, list[Fact]] = {}  # by slot
        self._vectors: dict[str, bytes] = {}
        self._unread: dict[int, list[AnyMemory]] = {}  # by view: those whose vectors may be needed
        for owner, view in enumerate(views):
            self._look_up(owner, view, [c.memory for c in candidates if c.owner == owner])

    def _look_up(self, owner: int, view: View, memories: list[AnyMemory]) -> None:
        doubted = [m for m in memories if isinstance(m, Fact) and m.newer]
        turns = [m for m in memories if isinstance(m, Episode) and m.outdated]
        ids = [*(fact.newer or "" for fact in doubted), *(id_ for t in turns for id_ in t.facts)]
        facts = _facts(view.store.entries(ids))
        self._facts |= {fact.id: fact for fact in facts}
        if facts and _shows_facts(view):
            holding = view.selection().where(slot={fact.slot for fact in facts})
            for fact in view.admitted(_facts(view.store.find(holding))):
                self._shown.setdefault(fact.slot, []).append(fact)
        self._unread[owner] = [*doubted, *turns, *facts]

    def _in_slots_of(self, facts: Iterable[Fact]) -> list[Fact]:
        """What the view shows in the slots of these facts: each itself, or its successor."""
        slots = dict.fromkeys(fact.slot for fact in facts)
        return [fact for slot in slots for fact in self._shown.get(slot, ())]

    def _named(self, ids: Iterable[str]) -> list[Fact]:
        return [self._facts[id_] for id_ in ids if id_ in self._facts]

    def _vectors_of(self, owner: int, *memories: AnyMemory) -> list[bytes | None]:
        if any(memory.id not in self._vectors for memory in memories):
            wanted = [*memories, *self._unread.pop(owner, ())]
            self._vectors |= {m.id: b"" for m in wanted} | self.views[owner].store.vectors(wanted)
        return [self._vectors[memory.id] for memory in memories]

    def outdated(self, candidate: Candidate) -> Outdated:
        """What to show for a message that states a fact which has ended."""
        owner, episode = candidate.owner, candidate.memory
        assert isinstance(episode, Episode)
        stated = self._named(episode.facts)
        retired = [fact for fact in stated if fact.id in episode.retired]
        standing = [fact for fact in stated if fact.id not in episode.retired]
        says_more = len(episode.text) > 2 * sum(len(fact.text) for fact in retired) + _FILLER_CHARS
        if not self._is_about(retired, owner, episode, standing):
            # The query is after another clause, which the change does not touch.
            own = self._in_slots_of(standing)
            best = max(own, key=lambda fact: self._nearness(owner, fact), default=None)
            return Outdated(candidate, [best] if best else [], wanted=not best)
        successors = self._in_slots_of(retired)
        wanted = (
            (says_more and not self.for_prompt)
            or not _shows_facts(self.views[owner])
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
            owner, fact = candidate.owner, candidate.memory
            if isinstance(fact, Fact) and fact.newer:
                newer = self._in_slots_of(self._named([fact.newer]))
                messages = [
                    told
                    for told in candidates
                    if isinstance(told.memory, Episode) and fact.id in told.memory.facts
                ]
                own = [c for c in messages if self._is_about([fact], owner, c.memory, [])]
                found += (Doubted(old, later) for old in (candidate, *own) for later in newer)
        return found

    def cosine(self, one: Candidate, other: Candidate) -> float:
        """Of two candidates of one view."""
        return _cosine(*self._vectors_of(one.owner, one.memory, other.memory))

    def _is_about(
        self, facts: list[Fact], owner: int, message: AnyMemory, others: list[Fact]
    ) -> bool:
        """Whether the message matches the query for stating these facts, and not the others."""
        if any(fact.shape.attribute in self.query.attributes for fact in facts):
            return True
        nearness = max((self._nearness(owner, fact) for fact in facts), default=0.0)
        if any(self._nearness(owner, other) > nearness for other in others):
            return False
        return nearness >= _ACCOUNTS_FOR * self._nearness(owner, message)

    def _nearness(self, owner: int, memory: AnyMemory) -> float:
        """Its cosine with the query, plus the share of the query's words that it holds."""
        held = {*self.query.stems} & {*stems_of(memory.text)}
        words = len(held) / max(1, len(self.query.stems))
        return words + (
            _cosine(self.vector, *self._vectors_of(owner, memory)) if self.vector else 0
        )


def _cosine(one: bytes | None, other: bytes | None) -> float:
    if not one or not other:
        return 0.0
    return max(0.0, float(np.frombuffer(one, "<f4") @ np.frombuffer(other, "<f4")))


def _facts(entries: Iterable[object]) -> list[Fact]:
    return [entry for entry in entries if isinstance(entry, Fact)]


def _shows_facts(view: View) -> bool:
    return view.kinds is None or "fact" in view.kinds
