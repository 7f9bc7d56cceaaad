"""For `recall.py`: score each candidate as a weighted sum of named signals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice

from memstream.pipeline.read.anchor import Anchor
from memstream.pipeline.read.query import Query, cue
from memstream.pipeline.store.kinds import keywords_of, speaker_of
from memstream.pipeline.tables import table
from memstream.pipeline.text import days
from memstream.pipeline.text.searching import spaced, spellings
from memstream.schemas.entries import AnyMemory
from memstream.schemas.errors import InvalidInput

Weights = Mapping[str, float]

_NEIGHBOURS = (-2, -1, 1, 2)
_NEIGHBOUR_SHARE = 0.08
_QUESTION_SHARE = 0.17
_CONVERSATION_SHARE = 0.13
_FULL_LENGTH = math.log(300)
_SHORT_LENGTH = math.log(20)
_LATEST_FACTOR = 20
_ANCHOR_SHARE = 0.4
_ASKER_SHARE = 0.75


@dataclass(slots=True)
class Candidate:
    """A memory that a search found, with its raw measures and then its score."""

    memory: AnyMemory
    owner: int = 0  # which of the scopes that were read
    cosine: float = 0.0  # 0 for unrelated texts and 1 for equal ones, whatever the embedder
    meaning: float = 0.0  # how far that is above the last memory that the search returned
    lead: float = 0.0  # how far it is above the crowd of the nearest few dozen
    keywords: float = 0.0  # BM25 above the search's last, as a share of the best
    expansion: float = 0.0  # BM25 for the words of the best hits
    time: float = 0.0  # how surely it is of the days that the query names
    relevant: float = 0.0  # from 0 to 1, against the best candidate
    stems: int = 0  # a bit mask of the query's stems that it holds
    match: float = 0.0  # by its own text alone
    best_part: float = 0.0  # or by that of one of its facts
    nearby_match: float = 0.0  # what the turns around it add to that
    nearby_stems: int = 0  # its own stems, and theirs
    sitting: tuple[float, int] = 0.0, 0  # the best match in its sitting, and all the stems there
    signals: dict[str, float] = field(default_factory=dict)
    score: float = 0.0

    def rescale(self, factor: float) -> None:
        self.signals = {name: part * factor for name, part in self.signals.items()}
        self.score *= factor


@cache
def _default_weights() -> dict[str, float]:
    return dict(table("read/ranking")["weights"])


def weights_with(given: Weights) -> Weights:
    if unknown := sorted({*given} - {*_default_weights()}):
        raise InvalidInput(
            f"bad setting: ranking: {unknown[0]} is not one of {', '.join(_default_weights())}"
        )
    return {**_default_weights(), **given}


def score(
    candidates: Sequence[Candidate],
    query: Query,
    spans: list[days.Span],
    anchor: Anchor | None,
    weights: Weights,
) -> None:
    """Fill in each candidate's signals, each times its weight, and their sum."""
    if not candidates:
        return
    search = _Search(candidates, query, spans, anchor)
    weighted = [(name, signal, weights[name]) for name, signal in _SIGNALS.items() if weights[name]]
    for c in candidates:
        c.signals = {name: weight * signal(c, search) for name, signal, weight in weighted}
        c.score = sum(c.signals.values())


class _Search:
    """What the signals know of all the candidates together. Making it measures each of them."""

    def __init__(
        self,
        found: Sequence[Candidate],
        query: Query,
        spans: list[days.Span],
        anchor: Anchor | None,
    ) -> None:
        self.query = query
        self.anchor = anchor
        facts = (c.memory for c in found if c.memory.kind == "fact")
        self.about_others = {
            f.id for f in facts if f.shape.owner not in ("", "user", f.shape.speaker)
        }
        self.newest = max(candidate.memory.stated_at for candidate in found)
        self._turns: dict[tuple[str, int], Candidate] = {}
        self._sittings: dict[str, tuple[float, int]] = {}  # the best match, and all the stems
        forms = [(form, 1 << n) for n, stem in enumerate(query.stems) for form in spellings(stem)]
        subject = sum(1 << n for n, stem in enumerate(query.stems) if stem in query.subject)
        for c in found:
            memory = c.memory
            c.stems = _stems_in(memory, forms) | (subject if memory.id in query.about else 0)
            c.time = days.match(memory, spans) if spans else 0
            if memory.kind == "fact" and memory.shape.attribute in query.attributes and forms:
                c.stems = c.stems or 1  # "live" is answered by any home
            if memory.kind == "episode" and memory.sitting:
                self._turns[memory.sitting, memory.position] = c
                match, stems = self._sittings.get(memory.sitting, (0, 0))
                self._sittings[memory.sitting] = max(match, c.match), stems | c.stems
        self.share = _Shares(found, len(query.stems))
        best = max(candidate.match for candidate in found) or 1
        for c in found:
            self._look_around(c)
            c.relevant = min(1.0, 2 * (c.match + c.nearby_match) / best) ** 0.5

    def _look_around(self, c: Candidate) -> None:
        """A memory that is no turn of a sitting stands in for its own neighbours."""
        memory, c.nearby_stems = c.memory, c.stems
        if memory.kind != "episode" or not memory.sitting:
            c.nearby_match, c.sitting = 2 * _NEIGHBOUR_SHARE * c.match, (c.match, c.stems)
            return
        nearest = asked = 0.0
        for step in _NEIGHBOURS:
            if other := self._turns.get((memory.sitting, memory.position + step)):
                nearest = max(nearest, other.match)
                c.nearby_stems |= other.stems
                if step == -1 and is_question(other.memory):
                    asked = other.match
        c.nearby_match = 2 * (_NEIGHBOUR_SHARE * nearest + _QUESTION_SHARE * asked)
        c.sitting = self._sittings[memory.sitting]


def break_ties(
    best: Sequence[Candidate], importance: Callable[[Candidate], float], weights: Weights
) -> None:
    """Add importance to the best few. It weighs too little to lift any others."""
    for candidate in best:
        lift = weights["importance"] * importance(candidate) * candidate.relevant
        candidate.signals["importance"] = lift
        candidate.score += lift


class _Shares(dict[int, float]):
    """How much of the query a set of its stems is. One that few candidates hold counts more."""

    def __init__(self, candidates: Sequence[Candidate], stems: int) -> None:
        held = [candidate.stems for candidate in candidates if candidate.stems]
        counts = [len([1 for bits in held if bits >> stem & 1]) for stem in range(stems)]
        self._rarity = [math.log1p(len(candidates) / count) if count else 0 for count in counts]

    def __missing__(self, bits: int) -> float:
        found = sum(rarity for stem, rarity in enumerate(self._rarity) if bits >> stem & 1)
        self[bits] = share = found and found / sum(self._rarity)
        return share


def _stems_in(memory: AnyMemory, forms: list[tuple[str, int]]) -> int:
    text = spaced(memory.text if memory.kind == "episode" else keywords_of(memory))
    bits = 0
    for form, bit in forms:
        if form in text:
            bits |= bit
    return bits


def is_question(memory: AnyMemory) -> bool:
    return "?" in memory.text or "？" in memory.text


def _conversation(c: Candidate, search: _Search) -> float:
    """How well the best of its sitting matches."""
    match, stems = c.sitting
    return 2 * _CONVERSATION_SHARE * match + 0.7 * search.share[stems]


def _speaker(c: Candidate, search: _Search) -> float:
    """Whether it was said by whom the query asks about."""
    memory, query = c.memory, search.query
    if query.speakers:
        if (speaker_of(memory) or memory.subject or "").casefold() != query.speakers[0]:
            return 0
        return 1 if len(query.speakers) == 1 else 0.55
    if "assistant" in query.cues:
        return 0.5 * (memory.role != "user" and memory.kind != "fact")
    return 0.3 * ("self" in query.cues and memory.role in ("user", None))


def _person(c: Candidate, search: _Search) -> float:
    """Whether it is about whom the query asks about. "My sister lives…" is not about me."""
    memory, query = c.memory, search.query
    if query.about or not query.is_about_the_asker:
        return memory.id in query.about
    stated = memory.facts if memory.kind == "episode" else [memory.id]
    return 0 if stated and search.about_others.issuperset(stated) else _ASKER_SHARE


def _answer(c: Candidate, search: _Search) -> float:
    """Whether it holds the sort of thing that the query is after: a time, a number or a name."""
    if "when" in search.query.cues:
        return c.relevant * bool(cue("timed").search(c.memory.text.lower()))
    if "amount" in search.query.cues:
        return 0.6 * c.relevant * bool(cue("counted").search(c.memory.text.lower()))
    named = "name" in search.query.cues and cue("named").search(c.memory.text)
    return 0.6 * c.relevant if named else 0


def _substance(c: Candidate, search: _Search) -> float:
    """A long statement, early in a sitting, tells more than a short question late in one."""
    turn = c.memory
    if turn.kind != "episode" or not turn.role:
        return 0.8 * c.relevant
    length = (math.log(len(turn.text)) - _SHORT_LENGTH) / (_FULL_LENGTH - _SHORT_LENGTH)
    stating, early = not turn.text.endswith("?"), 1 / math.sqrt(1 + turn.position)
    return c.relevant * (0.4 * min(1, max(0, length)) + 0.25 * stating + 0.35 * early)


def _time(c: Candidate, search: _Search) -> float:
    on_its_side = search.anchor is not None and search.anchor.admits(c.memory)
    return c.time + _ANCHOR_SHARE * c.relevant * on_its_side


@lru_cache(maxsize=4096)
def _times_in(text: str, pattern: str, most: int) -> int:
    """A user's next query tends to meet many of the same memories."""
    return len(list(islice(cue(pattern).finditer(text), most)))


def _of_wording(name: str, most: int = 1) -> Callable[[Candidate, _Search], float]:
    """A signal for how often a pattern is in a person's words. Other memories get the middle."""

    def signal(c: Candidate, _: _Search) -> float:
        if c.memory.role != "user" and c.memory.kind != "fact":
            return c.relevant / 2
        return c.relevant * _times_in(c.memory.text, name, most) / most

    return signal


def _recency(c: Candidate, search: _Search) -> float:
    hours = (search.newest - c.memory.stated_at).total_seconds() / 3600
    factor = _LATEST_FACTOR if "latest" in search.query.cues else 1
    return factor * c.relevant / (1 + math.log1p(hours) / 2)


# Each has a weight of the same name in `ranking.toml`. What any memory has, whatever is asked,
# is multiplied by `relevant`, so that it cannot lift a memory which does not match.
_SIGNALS: dict[str, Callable[[Candidate, _Search], float]] = {
    "meaning": lambda c, _: c.meaning,
    "keywords": lambda c, _: c.keywords,
    "part": lambda c, _: c.best_part,
    "coverage": lambda c, search: search.share[c.nearby_stems],
    "neighbours": lambda c, _: c.nearby_match,
    "conversation": _conversation,
    "speaker": _speaker,
    "person": _person,
    "time": _time,
    "answer": _answer,
    "substance": _substance,
    "disclosure": _of_wording("disclosure", 3),
    "experience": _of_wording("experience"),
    "names": _of_wording("named", 2),
    "monologue": _of_wording("monologue"),
    "expansion": lambda c, _: c.expansion,
    "recency": _recency,
}
