"""For `recall.py`: search one scope or several, and gather the candidates with their raw scores."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from memstream.pipeline.read.signals import Candidate, is_question
from memstream.pipeline.read.view import View
from memstream.pipeline.store.kinds import turn_at
from memstream.pipeline.store.selection import Selection
from memstream.pipeline.text import days, paths
from memstream.pipeline.text.searching import searchable
from memstream.pipeline.text.words import word
from memstream.schemas.entries import Episode

_LEAST_BM25 = 1.0  # keeps one common word from looking like a perfect match
_DEEPEST = 100_000
_ANCHORS = 6
_EXPANDED_HITS = 3
_EXPANDED_WORDS = 8


class Shortlist:
    def __init__(self, views: Sequence[View], depth: int) -> None:
        self._views = views
        self._depth = depth
        self._selections = [view.selection(searching=True) for view in views]
        self._found: dict[str, Candidate] = {}
        self._refused: set[str] = set()

    @property
    def candidates(self) -> list[Candidate]:
        return list(self._found.values())

    def by_keywords(self, words: str, spans: list[days.Span]) -> None:
        scores, left_out = self._search(words, spans)
        best = max([_LEAST_BM25, *(score - left_out for score in scores.values())])
        for id_, score in scores.items():
            self._found[id_].keywords = max(0.0, score - left_out) / best

    def by_meaning(
        self, vector: bytes, spans: list[days.Span], scale: Callable[[float], float]
    ) -> None:
        scores, left_out = self._search(vector, spans)
        for id_, score in scores.items():
            self._found[id_].cosine = cosine = scale(score)
            self._found[id_].meaning = max(0.0, cosine - scale(left_out))

    def by_expansion(self, best: Sequence[Candidate]) -> None:
        """Search again for the words that set the best hits apart from the other candidates."""
        holding = {c.memory.id: {*searchable(c.memory.text).split()} for c in self._found.values()}
        counts = Counter(spelt for words in holding.values() for spelt in words)
        among = Counter(w for c in best[:_EXPANDED_HITS] for w in holding[c.memory.id])
        telling = [
            w for w in among if len(w) > 3 and word(w).content and not word(w).among("vague")
        ]
        telling.sort(key=lambda w: (-(among[w] ** 2) / counts[w], -len(w), w))
        scores, left_out = self._search(" ".join(telling[:_EXPANDED_WORDS]), [])
        for id_, score in scores.items():
            self._found[id_].expansion = min(1.0, max(0.0, score - left_out) / 10)

    def add_neighbours(self, best: Sequence[Candidate]) -> None:
        """Add the turns around the best hits, which may answer in other words."""
        have = {(m.sitting, m.position) for m in self._episodes(self.candidates)}
        for owner, selection in enumerate(self._selections):
            anchors = self._episodes([c for c in best[:_ANCHORS] if c.owner == owner])
            wanted = {
                turn_at(turn.sitting, turn.position + step)
                for turn in anchors
                for step in ((-1, 1) if is_question(turn) else (-1, 1, 2))
                if turn.sitting and (turn.sitting, turn.position + step) not in have
            }
            self._add(owner, selection.where(turn=wanted), len(wanted))

    def add_artifacts(self) -> None:
        """Add the artifacts that the actions among the hits were on."""
        for owner, selection in enumerate(self._selections):
            turns = self._episodes([c for c in self._found.values() if c.owner == owner])
            places = {paths.key(t.action.to or t.action.target) for t in turns if t.action}
            there = selection.where(kind="artifact", at=places).without(flag="transient")
            self._add(owner, there, len(places))

    def _add(self, owner: int, selection: Selection, most: int) -> None:
        view = self._views[owner]
        for memory in view.highest(selection, most) if most else ():
            self._found.setdefault(memory.id, Candidate(memory, owner))

    @staticmethod
    def _episodes(candidates: Sequence[Candidate]) -> Iterator[Episode]:
        return (c.memory for c in candidates if c.memory.kind == "episode")

    def _search(self, query: bytes | str, spans: list[days.Span]) -> tuple[dict[str, float], float]:
        """Scores by id, and the best that any memory which was left out can have."""
        scores: dict[str, float] = {}
        # Past the first few, a keyword hit holds only one common word of the query.
        left_out, depth = 0.0, self._depth if isinstance(query, bytes) else self._depth * 5 // 8
        for owner, (view, selection) in enumerate(zip(self._views, self._selections, strict=True)):
            for documents in view.collections:
                found, lowest = self._search_deeply(owner, selection, query, depth, documents)
                # A value that changed often must not crowd out the rest.
                if lowest and 4 * sum(self._found[id_].memory.outdated for id_ in found) > len(
                    found
                ):
                    scores |= found
                    fresh = selection.without(flag="outdated")
                    found, lowest = self._search_deeply(owner, fresh, query, depth, documents)
                if lowest and spans and not documents:
                    then = selection.where(day=days.labels_for(spans))
                    scores |= self._search_deeply(owner, then, query, depth // 2, documents)[0]
                scores |= found
                left_out = max(left_out, lowest)
        return scores, left_out

    def _search_deeply(
        self, owner: int, selection: Selection, query: bytes | str, wanted: int, documents: bool
    ) -> tuple[dict[str, float], float]:
        """Search ever deeper until enough pass what the index could not test."""
        view, limit = self._views[owner], wanted
        # Few current memories have expired, so expiry is tested on the hits, not in the search.
        loose = selection if view.as_of else selection.unbounded("end")
        while True:
            scores = view.store.search(loose, query, limit, documents=documents)
            unseen = [id_ for id_ in scores if id_ not in self._found and id_ not in self._refused]
            self._refused.update(unseen)
            for memory in view.admitted(view.store.memories(unseen, self._selections[owner])):
                self._found[memory.id] = Candidate(memory, owner)
            passed = {id_: score for id_, score in scores.items() if id_ in self._found}
            if len(scores) < limit:
                return passed, 0.0
            if 2 * len(passed) >= wanted or limit >= _DEEPEST:
                return passed, min(scores.values())
            limit *= 8
