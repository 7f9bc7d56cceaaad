"""For `statements.py`: turn the tagger's score for each word into the clauses that hold facts.

Word by word, the scores would give fragments. So this chooses the best spans for the text as a
whole: each word gains by its odds of being factual, a span costs little to open where the tagger
says that facts begin, and it costs little to close only where a clause ends.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from memstream.pipeline.facts.models import Tagged
from memstream.pipeline.text.speech import TextRange
from memstream.pipeline.text.words import word

_EVEN = 0.25  # a word that is this likely to be factual neither gains nor costs
_MID_CLAUSE = 3.0  # the cost of closing a span where no clause ends
_HANGING = 8.0  # and of closing it on a word such as "to" or "my"
_NEGATION_WITHIN = 3  # words before a span
_SURELY_BEGINS = 0.9  # as in "not sure if I said I live in Graz"
_CLAUSE_ENDS = tuple(".,;:!?…)—–")
_NEGATIONS = ("not", "no", "never", "dont", "cant", "doesnt", "didnt", "isnt", "cannot")
_LEADING = ("determiners", "possessives", "prepositions", "conjunctions", "auxiliaries")
_JOINING = ("conjunctions", "subordinators")


class Span(NamedTuple):
    place: TextRange
    lasting: bool  # a state, not an event
    confidence: float


class _Path(NamedTuple):
    """A way to read the words so far. Its closed spans are a linked list, the last first."""

    score: float
    closed: "tuple[range, _Path] | None" = None
    opened_at: int = 0


def spans(text: str, words: Sequence[Tagged]) -> Iterator[Span]:
    reading = _Words(text, words)
    free_from = 0
    for run in _best_runs(reading):
        own = words[run.start : run.stop]
        first = reading.with_negation(run.start, free_from)
        free_from = run.stop
        yield Span(
            TextRange(words[first].start, own[-1].end),
            lasting=sum(w.state for w in own) >= sum(w.event for w in own),
            confidence=fmean(w.factual for w in own),
        )


def _best_runs(reading: "_Words") -> list[range]:
    """Viterbi's algorithm: keep the best path that is outside a span, and the best inside one."""
    outside, inside = _Path(0.0), _Path(-math.inf)
    for number, tagged in enumerate(reading.words):
        gain = _log_odds(tagged.factual) - _log_odds(_EVEN)
        opening = _Path(outside.score + _log(tagged.begins), outside.closed, number)
        going_on = inside._replace(score=inside.score + _log(1 - tagged.begins))
        if reading.starts_line(number) or opening.score >= going_on.score:
            going_on = opening
        inside = going_on._replace(score=going_on.score + gain)
        closing = inside.score - reading.cost_of_closing(number)
        if closing > outside.score:
            outside = _Path(closing, (range(inside.opened_at, number + 1), inside))
    runs = []
    while outside.closed:
        run, outside = outside.closed
        runs.append(run)
    return runs[::-1]


def _log(chance: float) -> float:
    return math.log(max(chance, 1e-4))


def _log_odds(chance: float) -> float:
    return _log(chance) - _log(1 - chance)


class _Words:
    def __init__(self, text: str, words: Sequence[Tagged]) -> None:
        self.words = words
        self._text = text
        self._spelt = [text[tagged.start : tagged.end].lower() for tagged in words]

    def starts_line(self, number: int) -> bool:
        if not number:
            return True
        return "\n" in self._text[self.words[number - 1].end : self.words[number].start]

    def _ends_clause(self, number: int) -> bool:
        last = number == len(self.words) - 1
        return last or self._spelt[number].endswith(_CLAUSE_ENDS) or self.starts_line(number + 1)

    def _is_among(self, number: int, classes: tuple[str, ...]) -> bool:
        return any(map(word(self._spelt[number][:40]).among, classes))

    def cost_of_closing(self, number: int) -> float:
        if self._ends_clause(number):
            return 0.0
        if self._is_among(number, _LEADING):
            return _HANGING
        following = self.words[number + 1]
        if self._is_among(number + 1, _JOINING):
            return 0.0
        return _MID_CLAUSE * (1 - following.begins * following.factual)

    def with_negation(self, first: int, free_from: int) -> int:
        """Where a span starts once it takes in a negation just before it."""
        start, negated = first, False
        while start > max(free_from, first - _NEGATION_WITHIN):
            if self._ends_clause(start - 1) or self._is_among(start - 1, _JOINING):
                break
            start -= 1
            negated |= self._spelt[start] in _NEGATIONS or self._spelt[start].endswith(
                ("n't", "n’t")
            )
        return start if negated and self.words[first].begins < _SURELY_BEGINS else first
