"""For `recall.py`: drop the candidates that are only the nearest of many unrelated memories."""

from collections.abc import Sequence

from memstream.pipeline.read.query import Query
from memstream.pipeline.read.scoring.signals import Candidate, is_question
from memstream.pipeline.store.kinds import speaker_of

# The more memories there are, the nearer the nearest stranger is. So a cosine must clear the
# crowd of the nearest by a margin, within these bounds.
_LEAST_COSINE = 0.13
_MARGIN = 0.1
_SURE_COSINE = 0.32
_FULL_COSINE = 0.7
_ENOUGH_WORDS = 0.5
_ANSWERED = 0.5
# Below this a hit is probably a stranger, as it is for a question on someone never mentioned.
LEAST_SCORE = 0.3
_OF_A_STRANGER = 0.25


def confidence(candidate: Candidate, query: Query) -> float:
    """From 0 to 1, on a scale that does not depend on the other candidates."""
    nearness = (candidate.cosine - _LEAST_COSINE) / (_FULL_COSINE - _LEAST_COSINE)
    doubt = 1 - min(1.0, max(0.0, nearness))
    return 1 - doubt * (1 - 0.6 * _words(candidate, query)) * (1 - 0.6 * candidate.time)


def _words(candidate: Candidate, query: Query) -> float:
    memory = candidate.memory
    if memory.kind == "fact" and memory.shape.attribute in query.attributes:
        return max(_ENOUGH_WORDS, candidate.stems.bit_count() / max(1, len(query.stems)))
    if not query.stems:  # only a name, or only words that the rules take for grammar
        return float(candidate.keywords > 0)
    return candidate.stems.bit_count() / len(query.stems)


def related(candidates: Sequence[Candidate], query: Query) -> tuple[list[Candidate], float]:
    """The candidates with some evidence for them, and the confidence of the surest."""
    sure = [confidence(candidate, query) for candidate in candidates]
    surest = max(sure, default=0.0)
    # Once something answers the query, a weaker sign is reason to show more.
    grounded = [_has_evidence(candidate, query, surest >= _ANSWERED) for candidate in candidates]
    beside: set[tuple[str | None, int]] = set()
    for candidate, level, has_evidence in zip(candidates, sure, grounded, strict=True):
        turn = candidate.memory
        if turn.kind == "episode" and has_evidence:
            # Outside a conversation, one message need have nothing to do with the next.
            steps = [1] if is_question(turn) else []
            if level >= _ANSWERED and turn.conversation:
                steps = [-1, 1, 2]
            beside.update([(turn.sitting, turn.position + step) for step in steps])
    kept = [
        c
        for c, has_evidence in zip(candidates, grounded, strict=True)
        if has_evidence
        or (c.memory.kind == "episode" and (c.memory.sitting, c.memory.position) in beside)
    ]
    acts = {c.memory.sources[0] for c in kept if c.memory.kind == "episode" and c.memory.action}
    kept += (
        c
        for c, has_evidence in zip(candidates, grounded, strict=True)
        if c.memory.kind == "artifact"
        and not has_evidence
        and not acts.isdisjoint(c.memory.sources)
    )
    return kept, surest * (_OF_A_STRANGER if query.unknown else 1)


def _has_evidence(candidate: Candidate, query: Query, answered: bool) -> bool:
    if query.speakers and (speaker_of(candidate.memory) or "").casefold() in query.speakers:
        return True  # it is at least by the right person
    if candidate.memory.id in query.about:
        return True
    stands_out = answered or candidate.lead >= _MARGIN or candidate.lead == candidate.cosine
    return (
        candidate.cosine >= (_LEAST_COSINE if stands_out else _SURE_COSINE)
        or candidate.time > 0.5
        or _words(candidate, query) >= _ENOUGH_WORDS
        or (candidate.stems > 0 and (answered or candidate.lead == candidate.cosine))
    )
