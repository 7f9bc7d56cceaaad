"""For `recall.py`: search one scope or several, and read the most promising of what is found.

A search gives only ids and scores, so it can go deep at little cost. Each memory that is then
read knows its score in every search, whichever of them found it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from memstream.pipeline.read.scoring.signals import Candidate, Weights, is_question
from memstream.pipeline.read.view import View
from memstream.pipeline.store.kinds import turn_at
from memstream.pipeline.store.selection import ANY, Selection
from memstream.pipeline.text import days, paths
from memstream.pipeline.text.searching import searchable
from memstream.pipeline.text.words import word
from memstream.schemas.entries import AnyMemory, Episode

_LEAST_BM25 = 1.0  # keeps one common word from looking like a perfect match
_DEPTH = 1.6  # a search finds this many times as many as are read
_DEEPEST = 100_000
_CROWD = 32  # the place in a search by meaning at which a hit no longer stands out
_ANCHORS = 6
_EXPANDED_HITS = 3
_EXPANDED_WORDS = 8


@dataclass
class _Ranking:
    """The scores of one query, from all of its searches."""

    query: bytes | str = ""
    scores: dict[str, float] = field(default_factory=dict)
    floor: float = 0.0  # the best that a memory which was left out can have
    best: float = 0.0

    def above_floor(self) -> dict[str, float]:
        return {id_: score - self.floor for id_, score in self.scores.items() if score > self.floor}


class Shortlist:
    def __init__(
        self, views: Sequence[View], size: int, weights: Weights, scale: Callable[[float], float]
    ) -> None:
        self._views = views
        self._size = size
        self._weights = weights
        self._scale = scale
        self._selections = [view.selection(searching=True) for view in views]
        self._words, self._meaning = _Ranking(), _Ranking()
        self._owners: dict[str, int] = {}  # by id, the view in which a search found it
        self._lifts: dict[str, dict[str, float]] = {}  # by the signal that will favour it
        self._read: dict[str, Candidate] = {}
        self._refused: set[str] = set()

    @property
    def memories(self) -> list[AnyMemory]:
        return [candidate.memory for candidate in self._read.values()]

    def by_keywords(self, words: str, spans: list[days.Span]) -> None:
        self._words = self._search_for(words, spans)

    def by_meaning(self, vector: bytes, spans: list[days.Span], speakers: Sequence[str]) -> None:
        self._meaning = self._search_for(vector, spans)
        if speakers:
            theirs = self._search(
                self._meaning, ANY.where(speaker=speakers[0]), self._size * 3 // 4
            )
            self._lift("speaker", theirs)

    def read_holding(self, words: str, most: int) -> None:
        """Read the best few hits for some other words than the query's."""
        self._read_ids(self._search(_Ranking(words), ANY, most))

    def add(self, memories: Iterable[AnyMemory], owner: int = 0) -> None:
        for memory in memories:
            self._read.setdefault(memory.id, Candidate(memory, owner))

    def read_first(self, wanted: int) -> None:
        """Read the most promising of what has been found, until there are this many."""
        promise = self._promises()
        waiting = (id_ for id_ in promise if id_ not in self._read and id_ not in self._refused)
        promising = iter(sorted(waiting, key=promise.__getitem__, reverse=True))
        while ids := list(islice(promising, max(0, wanted - len(self._read)))):
            self._read_ids(ids)

    def fill(self) -> None:
        """Read a full list. Search again if filters, or a value that changed often, crowd it."""
        self.read_first(self._size)
        rankings = [ranking for ranking in (self._words, self._meaning) if ranking.floor]
        depth = int(self._size * _DEPTH)
        while rankings and 2 * len(self._read) < self._size and depth < _DEEPEST:
            depth *= 8
            for ranking in rankings:
                self._search(ranking, ANY, depth, sets_floor=True)
            rankings = [ranking for ranking in rankings if ranking.floor]
            self.read_first(self._size)
        if 4 * (outdated := sum(memory.outdated for memory in self.memories)) > len(self._read):
            for ranking in rankings:
                fresh = self._search(
                    ranking, ANY.without(flag="outdated"), outdated, sets_floor=True
                )
                self._read_ids(fresh)

    def _promises(self) -> dict[str, float]:
        """By id, what is known of each score before the memory is read."""
        promises = self._matches()
        for id_, lifts in self._lifts.items():
            promises[id_] += sum(lifts.values())
        return promises

    def _matches(self) -> dict[str, float]:
        matches = dict.fromkeys(self._owners, 0.0)
        for signal, scores in (
            ("meaning", self._meaning.above_floor()),
            ("keywords", self._keywords()),
        ):
            weight = self._weights[signal]
            for id_, score in scores.items():
                matches[id_] += weight * score
        return matches

    def _keywords(self) -> dict[str, float]:
        best = max(_LEAST_BM25, self._words.best - self._words.floor)
        return {id_: score / best for id_, score in self._words.above_floor().items()}

    def candidates(self) -> list[Candidate]:
        """What has been read, each with its scores in the searches."""
        cosines = sorted(self._meaning.scores.values(), reverse=True)
        crowd = cosines[_CROWD - 1] if len(cosines) >= _CROWD else 0.0
        meanings, keywords, matches = self._meaning.above_floor(), self._keywords(), self._matches()
        for id_, c in self._read.items():
            c.cosine = self._meaning.scores.get(id_, self._meaning.floor / 2)  # if unknown, a guess
            c.lead = max(0.0, c.cosine - crowd)
            c.meaning, c.keywords = meanings.get(id_, 0.0), keywords.get(id_, 0.0)
            c.match = matches.get(id_, 0.0)
            parts = c.memory.facts if isinstance(c.memory, Episode) else ()
            c.best_part = max([c.match, *(matches.get(part, 0.0) for part in parts)])
        return list(self._read.values())

    def _best(self, most: int) -> list[Candidate]:
        promise = self._promises()
        return sorted(self._read.values(), key=lambda c: -promise.get(c.memory.id, 0))[:most]

    def by_expansion(self) -> None:
        """Search again for the words that set the best hits apart from the other candidates."""
        holding = {memory.id: {*searchable(memory.text).split()} for memory in self.memories}
        counts = Counter(spelt for words in holding.values() for spelt in words)
        among = Counter(w for c in self._best(_EXPANDED_HITS) for w in holding[c.memory.id])
        telling = [
            w for w in among if len(w) > 3 and word(w).content and not word(w).among("vague")
        ]
        telling.sort(key=lambda w: (-(among[w] ** 2) / counts[w], -len(w), w))
        expanded = _Ranking(" ".join(telling[:_EXPANDED_WORDS]))
        self._read_ids(self._search(expanded, ANY, self._size // 2, sets_floor=True))
        scores = expanded.above_floor()
        for id_, candidate in self._read.items():
            candidate.expansion = min(1.0, scores.get(id_, 0) / 10)

    def add_neighbours(self) -> None:
        """Add the turns around the best hits, which may answer in other words."""
        have = {(turn.sitting, turn.position) for turn in _episodes(self._read.values())}
        best = self._best(_ANCHORS)
        for owner, selection in enumerate(self._selections):
            wanted = {
                turn_at(turn.sitting, turn.position + step)
                for turn in _episodes(c for c in best if c.owner == owner)
                for step in ((-1, 1) if is_question(turn) else (-1, 1, 2))
                if turn.sitting and (turn.sitting, turn.position + step) not in have
            }
            self._add_all(owner, selection.where(turn=wanted), len(wanted))

    def add_artifacts(self) -> None:
        """Add the artifacts that the actions among the hits were on."""
        for owner, selection in enumerate(self._selections):
            turns = _episodes(c for c in self._read.values() if c.owner == owner)
            places = {paths.key(t.action.to or t.action.target) for t in turns if t.action}
            there = selection.where(kind="artifact", at=places).without(flag="transient")
            self._add_all(owner, there, len(places))

    def _add_all(self, owner: int, selection: Selection, most: int) -> None:
        self.add(self._views[owner].highest(selection, most) if most else (), owner)

    def _search_for(self, query: bytes | str, spans: list[days.Span]) -> _Ranking:
        ranking = _Ranking(query)
        self._search(ranking, ANY, int(self._size * _DEPTH), sets_floor=True)
        if spans:
            then = ANY.where(day=days.labels_for(spans))
            self._lift("time", self._search(ranking, then, self._size // 4))
        return ranking

    def _lift(self, signal: str, ids: Iterable[str]) -> None:
        for id_ in ids:
            self._lifts.setdefault(id_, {})[signal] = self._weights[signal] / 2

    def _search(
        self, ranking: _Ranking, among: Selection, limit: int, *, sets_floor: bool = False
    ) -> list[str]:
        """Add a search of every view to the ranking, and return the ids that it found."""
        ids: list[str] = []
        floor = 0.0
        for owner, (view, selection) in enumerate(zip(self._views, self._selections, strict=True)):
            # Few current memories have expired, so expiry is tested on the hits, not in the search.
            loose = (selection if view.as_of else selection.unbounded("end")).both(among)
            for documents in view.collections if among is ANY else view.collections - {True}:
                found = view.store.search(loose, ranking.query, limit, documents=documents)
                if isinstance(ranking.query, bytes):
                    found = {id_: self._scale(cosine) for id_, cosine in found.items()}
                if len(found) == limit:
                    floor = max(floor, min(found.values()), 1e-9)
                ranking.scores |= found
                self._owners |= dict.fromkeys(found, owner)
                ids += found
        ranking.best = max(ranking.scores.values(), default=0.0)
        if sets_floor:
            ranking.floor = floor
        return ids

    def _read_ids(self, ids: Iterable[str]) -> None:
        unread = [id_ for id_ in ids if id_ not in self._read and id_ not in self._refused]
        for owner, (view, selection) in enumerate(zip(self._views, self._selections, strict=True)):
            own = [id_ for id_ in unread if self._owners[id_] == owner]
            self.add(view.admitted(view.store.memories(own, selection)), owner)
        self._refused.update(id_ for id_ in unread if id_ not in self._read)


def _episodes(candidates: Iterable[Candidate]) -> Iterator[Episode]:
    return (c.memory for c in candidates if c.memory.kind == "episode")
