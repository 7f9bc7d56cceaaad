"""For `recall.py`: order the candidates, with nothing twice, and the present above the past."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from memstream.pipeline.read.scoring.signals import Candidate
from memstream.schemas.entries import NOTE, AnyMemory, Episode, Fact

_FADED = 0.8
_SIBLING = 0.7
_JUST_ABOVE = 1.01
_NEAR_TIE = 0.85


class Outdated(NamedTuple):
    candidate: Candidate
    successors: list[Fact]  # what is true now of the clause that the query is after
    wanted: bool  # the query is after the past, or the episode says more than what has ended


class Doubted(NamedTuple):
    candidate: Candidate
    newer: Fact  # what may have replaced it


def rank(
    candidates: Sequence[Candidate],
    outdated: Sequence[Outdated] = (),
    doubted: Sequence[Doubted] = (),
    *,
    earlier: bool = False,
) -> list[Candidate]:
    """The candidates to show, best first. A query may ask for the `earlier` of two values."""
    kept = {candidate.memory.id: candidate for candidate in candidates}
    for candidate, successors, wanted in outdated:
        for fact in successors:
            _share_score(candidate, kept.setdefault(fact.id, Candidate(fact, candidate.owner)))
        if wanted and earlier:
            for fact in successors:
                _share_score(_scaled(kept[fact.id], _JUST_ABOVE), candidate)
        elif wanted:
            kept[candidate.memory.id] = _scaled(candidate, _FADED)
        else:
            del kept[candidate.memory.id]
    # Oldest first, so that a lift passes along a chain of doubts.
    for old, newer in sorted(() if earlier else doubted, key=lambda doubt: doubt.newer.valid_from):
        _share_score(
            _scaled(old, _JUST_ABOVE), kept.setdefault(newer.id, Candidate(newer, old.owner))
        )
    _merge(candidates, kept, wanted={o.candidate.memory.id for o in outdated if o.wanted})
    _fade_siblings([c for c in kept.values() if c.memory.kind == "fact"])
    if not earlier:
        _newer_first([c for c in kept.values() if c.memory.kind == "fact" and c.memory.key != NOTE])
    return sorted(
        kept.values(), key=lambda c: (c.score, c.memory.valid_from, c.memory.order), reverse=True
    )


def _scaled(candidate: Candidate, factor: float) -> Candidate:
    copy = replace(candidate)
    copy.rescale(factor)
    return copy


def _share_score(giver: Candidate, taker: Candidate) -> None:
    """Raise the taker's score to the giver's."""
    if giver.score > taker.score:
        taker.signals, taker.score = giver.signals, giver.score


def _merge(candidates: Sequence[Candidate], kept: dict[str, Candidate], wanted: set[str]) -> None:
    """Of an episode and what came from it, one stands for all, with the better score."""
    derived: dict[tuple[int, str], list[Candidate]] = {}
    for candidate in kept.values():
        if candidate.memory.kind in ("fact", "artifact"):
            for source in candidate.memory.sources:
                derived.setdefault((candidate.owner, source), []).append(candidate)
    if not derived:
        return
    fuller: list[tuple[Candidate, list[Candidate]]] = []
    standing: set[str] = set()
    detailed: set[str] = set()
    for told in sorted(candidates, key=lambda candidate: -candidate.score):
        episode = told.memory
        if not isinstance(episode, Episode) or episode.id in wanted:
            continue
        of_event = derived.get((told.owner, episode.sources[0]), [])
        own = [c for c in of_event if c.memory.kind == "artifact" or c.memory.id in episode.facts]
        if not own:
            continue
        best = max(own, key=lambda candidate: candidate.match)
        as_good = best.match >= told.match * _NEAR_TIE
        if as_good or episode.outdated or _adds_nothing_to(episode, best.memory):
            _share_score(told, best)
            standing.add(best.memory.id)
            kept.pop(episode.id, None)
            # One action may follow its artifact, if its note has more of the query.
            note = episode.action and episode.action.note
            adds_words = note and note not in best.memory.text and told.stems & ~best.stems
            if adds_words and best.memory.id not in detailed:
                detailed.add(best.memory.id)
                kept[episode.id] = _scaled(told, _FADED)
        else:
            fuller.append((told, own))
    for told, own in fuller:
        for fact in own:
            if fact.memory.id not in standing:
                _share_score(fact, told)
                kept.pop(fact.memory.id, None)
            elif fact.score >= told.score:
                kept.pop(told.memory.id, None)


def _fade_siblings(facts: list[Candidate]) -> None:
    """Several facts of one message must not crowd out other messages."""
    told: set[tuple[int, str]] = set()
    for fact in sorted(facts, key=lambda fact: -fact.score):
        sources = {(fact.owner, source) for source in fact.memory.sources}
        if sources <= told:
            fact.rescale(_SIBLING)
        told |= sources


def _adds_nothing_to(episode: Episode, fact: AnyMemory) -> bool:
    return episode.role is None or (len(episode.facts) == 1 and episode.adds_nothing_to([fact]))


def _newer_first(facts: list[Candidate]) -> None:
    """Of two values of one key, the newer takes a near-tie."""
    by_key: dict[tuple[object, ...], list[Candidate]] = {}
    for fact in sorted(facts, key=lambda fact: (fact.memory.valid_from, fact.memory.order)):
        key = fact.owner, fact.memory.project, fact.memory.subject, fact.memory.key
        by_key.setdefault(key, []).append(fact)
    for rivals in by_key.values():
        best = max(fact.score for fact in rivals)
        tied = [fact for fact in rivals if fact.score >= best * _NEAR_TIE]
        for fact, score in zip(tied, sorted(fact.score for fact in tied), strict=True):
            fact.rescale(score / fact.score if fact.score else 1)
