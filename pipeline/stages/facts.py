"""Store the difference between a key's periods and the facts that stand for them."""

from typing import Any

from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.periods import Period, periods
from memstream.pipeline.stages.selection import Selection, tag
from memstream.schemas.entries import Claim, Episode, Fact
from memstream.schemas.memories import MAX_SOURCES
from memstream.schemas.scope import digest


def derive(draft: Draft, subject: str, key: str) -> None:
    """Add, duplicate, supersede, retract and late arrival are all this one step."""
    of_key = tag("key", subject, key)
    stored = {fact.id: fact for fact in draft.find(Fact, Selection(all_of=("fact", of_key)))}
    derived: dict[str, Fact] = {}
    latest: Fact | None = None
    for period in periods(draft.find(Claim, Selection(all_of=("claim", of_key)))):
        # A fact keeps its id while it has a claim. Of a split period, the earlier part keeps it.
        held = (claim.fact_id for claim in period.claims if claim.fact_id not in derived)
        fact_id = next(filter(None, held), None) or digest(period.claims[0].id, "fact", draft.seq)
        replaces = latest if latest and not period.claims[0].many else None
        derived[fact_id] = latest = fact = _fact(fact_id, period, replaces)
        before = stored.get(fact_id)
        if before is None or _differs(before, fact):
            draft.put(fact)
        for claim in period.claims:
            if claim.fact_id != fact_id:
                draft.put(claim.model_copy(update={"fact_id": fact_id}))
            if claim.fact_id != fact_id or before is None or before.state != fact.state:
                _mark_episode(draft, claim, fact)
    for fact in stored.values():
        if fact.id not in derived:
            draft.put(fact.model_copy(update={"state": "retracted", "valid_to": fact.valid_from}))


def _differs(before: Fact, fact: Fact) -> bool:
    return any(getattr(before, name) != getattr(fact, name) for name in fact.model_fields_set)


def _fact(fact_id: str, period: Period, replaces: Fact | None) -> Fact:
    claims = period.claims
    first = claims[0]
    metadata: dict[str, Any] = dict(replaces.metadata) if replaces else {}
    for claim in claims:
        metadata.update(claim.metadata)
    weights = [claim.importance for claim in claims if claim.importance is not None]
    return Fact(
        id=fact_id,
        text=next((claim.text for claim in reversed(claims) if claim.explicit), first.text),
        subject=first.subject,
        key=first.key,
        value=first.value,
        state=period.state,
        sources=list(dict.fromkeys(claim.event_id for claim in claims))[-MAX_SOURCES:],
        valid_from=first.at,
        valid_to=period.ended_by.at if period.ended_by else None,
        agent=first.agent,
        conversation=first.conversation,
        metadata=metadata,
        importance=weights[-1] if weights else replaces.importance if replaces else 0.5,
        pinned=any(claim.pinned for claim in claims) or bool(replaces and replaces.pinned),
        expires_at=claims[-1].expires_at,
    )


def _mark_episode(draft: Draft, claim: Claim, fact: Fact) -> None:
    for episode in draft.each(Episode, filter(None, [claim.episode_id])):
        retired = [id_ for id_ in episode.retired if id_ not in (claim.fact_id, fact.id)]
        if fact.state != "current":
            retired.append(fact.id)
        draft.put(episode.model_copy(update={"retired": retired, "outdated": bool(retired)}))
