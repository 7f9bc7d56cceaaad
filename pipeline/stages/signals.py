"""Score the memories that the searches found. A turn is judged together with those around it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from memstream.pipeline.stages import days
from memstream.pipeline.stages.language.searching import spaced, spellings
from memstream.pipeline.stages.query import Query, cue
from memstream.pipeline.tables import table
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


@dataclass(slots=True)
class Candidate:
    memory: AnyMemory
    owner: int = 0  # which of the scopes that were read
    cosine: float = 0.0  # 0 for unrelated texts and 1 for equal ones, whatever the embedder
    meaning: float = 0.0  # how far that is above the last memory that the search returned
    keywords: float = 0.0  # likewise, as a share of the best
    expansion: float = 0.0
    time: float = 0.0
    relevant: float = 0.0  # from 0 to 1, against the best candidate
    stems: int = 0  # a bit for each of the query's that it holds
    match: float = 0.0  # by its own text alone
    signals: dict[str, float] = field(default_factory=dict)
    score: float = 0.0


@cache
def _default_weights() -> dict[str, float]:
    return dict(table("ranking")["weights"])


def weights_with(given: Weights) -> Weights:
    if unknown := sorted({*given} - {*_default_weights()}):
        raise InvalidInput(
            f"bad setting: ranking: {unknown[0]} is not one of {', '.join(_default_weights())}"
        )
    return {**_default_weights(), **given}


def own_match(candidate: Candidate, weights: Weights) -> float:
    return weights["meaning"] * candidate.meaning + weights["keywords"] * candidate.keywords


def score(
    candidates: Sequence[Candidate], query: Query, spans: list[days.Span], weights: Weights
) -> None:
    """Fill in each candidate's signals, and their sum."""
    turns: dict[tuple[str, int], Candidate] = {}
    sittings: dict[str | None, tuple[float, int]] = {}
    forms = [(form, 1 << n) for n, stem in enumerate(query.stems) for form in spellings(stem)]
    for candidate in candidates:
        memory = candidate.memory
        candidate.match = own_match(candidate, weights)
        candidate.stems = _stems_in(memory, forms)
        if memory.kind == "fact" and memory.shape.attribute in query.attributes and forms:
            candidate.stems = candidate.stems or 1  # "live" is answered by any home
        if memory.kind == "episode" and memory.sitting:
            turns[memory.sitting, memory.position] = candidate
            match, stems = sittings.get(memory.sitting, (0, 0))
            sittings[memory.sitting] = max(match, candidate.match), stems | candidate.stems
    share = _Shares(candidates, len(query.stems))
    best = max([candidate.match for candidate in candidates], default=0) or 1
    newest = max([candidate.memory.stated_at for candidate in candidates], default=None)
    recency = weights["recency"] * (_LATEST_FACTOR if "latest" in query.cues else 1)
    for candidate in candidates:
        memory = candidate.memory
        assert newest is not None
        around, window, (sitting, anywhere) = _surroundings(candidate, turns, sittings)
        candidate.time = days.match(memory, spans) if spans else 0
        # What any memory has, whatever is asked, counts only as far as this one is relevant.
        candidate.relevant = relevant = min(1.0, 2 * (candidate.match + around) / best) ** 0.5
        hours = (newest - memory.stated_at).total_seconds() / 3600
        candidate.signals = signals = {
            "meaning": weights["meaning"] * candidate.meaning,
            "keywords": weights["keywords"] * candidate.keywords,
            "coverage": weights["coverage"] * share[window],
            "neighbours": weights["neighbours"] * around,
            "conversation": weights["conversation"]
            * (2 * _CONVERSATION_SHARE * sitting + 0.7 * share[anywhere]),
            "speaker": weights["speaker"] * _speaker(memory, query),
            "time": weights["time"] * candidate.time,
            "answer": weights["answer"] * _answer(memory, query) * relevant,
            "substance": weights["substance"] * _substance(memory) * relevant,
            "expansion": weights["expansion"] * candidate.expansion,
            "recency": recency * relevant / (1 + math.log1p(hours) / 2),
        }
        candidate.score = sum(signals.values())


def break_ties(
    best: Sequence[Candidate], importance: Callable[[Candidate], float], weights: Weights
) -> None:
    """Importance weighs too little to lift any but these into the answer."""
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
    text = spaced(memory.text if memory.kind == "episode" else memory.keywords)
    bits = 0
    for form, bit in forms:
        if form in text:
            bits |= bit
    return bits


def _surroundings(
    candidate: Candidate,
    turns: Mapping[tuple[str, int], Candidate],
    sittings: Mapping[str | None, tuple[float, int]],
) -> tuple[float, int, tuple[float, int]]:
    """What the nearest turns lend it, the stems among them, and the best of its sitting."""
    memory = candidate.memory
    if memory.kind != "episode" or not memory.sitting:
        alone = candidate.match, candidate.stems
        return 2 * _NEIGHBOUR_SHARE * candidate.match, candidate.stems, alone
    nearest, asked, window = 0.0, 0.0, candidate.stems
    for step in _NEIGHBOURS:
        if other := turns.get((memory.sitting, memory.position + step)):
            nearest = max(nearest, other.match)
            window |= other.stems
            if step == -1 and is_question(other.memory):
                asked = other.match
    lent = 2 * (_NEIGHBOUR_SHARE * nearest + _QUESTION_SHARE * asked)
    return lent, window, sittings[memory.sitting]


def is_question(memory: AnyMemory) -> bool:
    return "?" in memory.text or "？" in memory.text


def _speaker(memory: AnyMemory, query: Query) -> float:
    if query.speakers:
        if (memory.subject or "").casefold() != query.speakers[0]:
            return 0
        return 1 if len(query.speakers) == 1 else 0.55
    if "assistant" in query.cues:
        return 0.5 * (memory.role != "user" and memory.kind != "fact")
    return 0.3 * ("self" in query.cues and memory.role in ("user", None))


def _answer(memory: AnyMemory, query: Query) -> float:
    """Whether it holds the sort of thing that the query is after: a time, or a name."""
    if "when" in query.cues:
        return bool(cue("timed").search(memory.text.lower()))
    return 0.6 * ("name" in query.cues and bool(cue("named").search(memory.text)))


def _substance(memory: AnyMemory) -> float:
    """A long statement, early in a sitting, tells more than a short question late in one."""
    if memory.kind != "episode" or not memory.role:
        return 0.8
    length = (math.log(len(memory.text)) - _SHORT_LENGTH) / (_FULL_LENGTH - _SHORT_LENGTH)
    return (
        0.4 * min(1, max(0, length))
        + 0.25 * (not memory.text.endswith("?"))
        + 0.35 / math.sqrt(1 + memory.position)
    )
