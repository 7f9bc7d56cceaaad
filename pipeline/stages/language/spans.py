"""From the tagger's score for each word to the clauses that hold facts."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from memstream.pipeline.stages.fact_models import Tagged
from memstream.pipeline.stages.language.speech import Stretch
from memstream.pipeline.stages.language.words import word

_INSIDE = 0.3  # a word that is this likely to be part of a fact belongs to a span
_SURE = 0.7  # the mean over a span's words, for it to be a fact
_BEGINS = 0.5
# A span that stops this few words short of its clause's edge takes them too.
_SNAP_WORDS = 3
_CLAUSE_ENDS = tuple(".,;:!?…)—–")
_NEGATIONS = ("not", "no", "never", "dont", "cant", "doesnt", "didnt", "isnt", "cannot")


class Span(NamedTuple):
    place: Stretch
    lasting: bool  # a state, not an event
    sure: bool  # if not, it is a fact only when the judge finds that it changes one


def spans(text: str, words: Sequence[Tagged]) -> Iterator[Span]:
    runs = list(_runs(text, words))
    taken = {number for run in runs for number in run}
    for run in runs:
        own = words[run.start : run.stop]
        first = _snapped_start(text, words, run.start, taken)
        last = _snapped_end(text, words, run.stop - 1, taken)
        yield Span(
            Stretch(words[first].start, words[last].end),
            lasting=sum(w.state for w in own) >= sum(w.event for w in own),
            sure=fmean(w.factual for w in own) >= _SURE,
        )


def _runs(text: str, words: Sequence[Tagged]) -> Iterator[range]:
    start = None
    for number, tagged in enumerate(words):
        if start is not None:
            new_line = "\n" in text[words[number - 1].end : tagged.start]
            if tagged.factual < _INSIDE or tagged.begins >= _BEGINS or new_line:
                yield range(start, number)
                start = None
        if start is None and tagged.factual >= _INSIDE:
            start = number
    if start is not None:
        yield range(start, len(words))


def _snapped_start(text: str, words: Sequence[Tagged], first: int, taken: set[int]) -> int:
    """A span never leaves out a negation that stands just before it, nor that one's subject."""
    start, negated = first, False
    while first - start < _SNAP_WORDS and start and start - 1 not in taken:
        if _ends_clause(text, words, start - 1):
            break
        start -= 1
        said = _spelling(text, words[start]).lower()
        negated |= said in _NEGATIONS or said.endswith(("n't", "n’t"))
    return start if negated else first


def _snapped_end(text: str, words: Sequence[Tagged], last: int, taken: set[int]) -> int:
    """A span that stops on a word such as "to" or "my" runs on to the word that it needs."""
    for end in range(last, min(last + _SNAP_WORDS + 1, len(words))):
        said = word(_spelling(text, words[end]))
        hangs = any(map(said.among, ("determiners", "possessives", "prepositions", "auxiliaries")))
        if _ends_clause(text, words, end) or not hangs:
            return end
        if end + 1 in taken:
            break
    return last


def _ends_clause(text: str, words: Sequence[Tagged], number: int) -> bool:
    if number == len(words) - 1 or _spelling(text, words[number]).endswith(_CLAUSE_ENDS):
        return True
    return "\n" in text[words[number].end : words[number + 1].start]


def _spelling(text: str, tagged: Tagged) -> str:
    return text[tagged.start : tagged.end]
