"""For `recall.py`: last changes to the order of the best hits, from how they bear on each other."""

from collections.abc import Callable

from memstream.pipeline.read.query import Query, cue, stems_of
from memstream.pipeline.read.scoring.signals import Candidate
from memstream.pipeline.store.kinds import speaker_of
from memstream.pipeline.text.words import tokenise, word

_REPEAT = 0.75  # what is left of the score of a hit that names no new item
_BRIEF = 8  # words that matter
_RIVALS = 5
_NEAR_TIE = 0.8
_SAME_MATTER = 0.45  # the cosine of two statements


def without_repeats(ranked: list[Candidate], query: Query, limit: int) -> list[Candidate]:
    """For a question that asks for a list: move down each hit whose items are higher up too."""
    shown = {*query.stems, *query.speakers}
    for candidate in ranked[: 2 * limit]:
        text = candidate.memory.text
        names = {w.root for w in tokenise(text) if w.name} - {*query.stems, *query.speakers}
        topics = {stem for stem in stems_of(text) if not word(stem).among("vague")}
        # A longer hit may hold an item that has no name.
        items = names if names and len(topics) <= _BRIEF else topics
        if items and items <= shown:
            candidate.rescale(_REPEAT)
        shown |= names | topics
    return sorted(ranked, key=lambda candidate: -candidate.score)


def newer_first(
    ranked: list[Candidate], query: Query, nearness: Callable[[Candidate, Candidate], float]
) -> list[Candidate]:
    """Let a later statement on the same matter, which matches nearly as well, take first place.

    The judge retires most old values. This is for those that it missed, or could not read.
    """
    told = [c for c in ranked[:_RIVALS] if c.memory.kind == "fact" or c.memory.role == "user"]
    if "amount" in query.cues:  # only a number can replace a number
        told = [c for c in told if cue("counted").search(c.memory.text.lower())]
    if not told:
        return ranked
    first = told[0]
    rivals = (
        c for c in told if _may_replace(c, first, query) and nearness(c, first) >= _SAME_MATTER
    )
    if newest := max(rivals, key=lambda c: c.memory.stated_at, default=None):
        passed = told[: told.index(newest) + 1]
        scores = [c.score for c in passed]
        for candidate, score in zip([newest, *passed[:-1]], scores, strict=True):
            candidate.rescale(score / (candidate.score or 1))
    return sorted(ranked, key=lambda candidate: -candidate.score)


def _may_replace(later: Candidate, first: Candidate, query: Query) -> bool:
    new, old = later.memory, first.memory
    if (later.owner, new.project, speaker_of(new)) != (first.owner, old.project, speaker_of(old)):
        return False
    if new.stated_at <= old.stated_at or new.outdated or not {*new.sources}.isdisjoint(old.sources):
        return False
    if later.time < first.time:  # the query names a time
        return False
    if "amount" in query.cues:
        return later.score >= _NEAR_TIE**2 * first.score
    # Where the judge has read both, and found two facts, they are no rivals unless it is close.
    unread = new.kind == old.kind == "episode" and not (new.facts or old.facts)
    by_meaning = unread and later.cosine >= _NEAR_TIE * first.cosine > 0
    return by_meaning or (later.score >= _NEAR_TIE * first.score and not first.stems & ~later.stems)
