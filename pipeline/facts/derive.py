"""After a slot's claims change, work out its facts again, and stage those that differ."""

from typing import Any, NamedTuple

from memstream.pipeline.facts.periods import Period, periods
from memstream.pipeline.store.kinds import blank
from memstream.pipeline.store.selection import ANY, select
from memstream.pipeline.write.draft import Draft, same
from memstream.pipeline.write.prepare import FAILED
from memstream.schemas.entries import ATTEMPT, Claim, Entry, Episode, Fact, other_writers
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import MAX_SOURCES
from memstream.schemas.scope import digest


def claims_of(draft: Draft, slot: str) -> list[Claim]:
    return draft.find(Claim, select("claim", slot=slot))


def add_claim(draft: Draft, claim: Claim) -> None:
    """Stage a claim, and derive its slot's facts again."""
    claim = draft.put(claim, new=True)
    for other in sorted(_derive(draft, claim.slot, tail=_tail(draft, claim))):
        _derive(draft, other)


class _Tail(NamedTuple):
    """The end of a slot's history, which is all that a claim made after it can change."""

    replaced: Fact  # the last fact but one
    entries: list[Entry]  # the current fact, and the claims since it began


def _tail(draft: Draft, claim: Claim) -> _Tail | None:
    """None unless the history plainly ends in one value that replaced another."""
    if claim.many or len(last := draft.find(Fact, select("fact", slot=claim.slot), newest=2)) < 2:
        return None
    replaced, current = last
    began = current.valid_from
    in_turn = replaced.state == "superseded" and replaced.valid_from < began == replaced.valid_to
    if not in_turn or current.state != "current" or claim.at < began:
        return None
    since = ANY.either(slot=claim.slot, doubts=claim.slot).above("start", microseconds(began) - 1)
    entries = draft.select(since)
    own = [e for e in entries if isinstance(e, Claim) and e.slot == claim.slot and e.id != claim.id]
    only_its = all(c.fact_id == current.id and not c.marks and not c.many for c in own)
    alone = [entry.id for entry in entries if isinstance(entry, Fact)] == [current.id]
    return _Tail(replaced, entries) if own and only_its and alone else None


def derive_facts(draft: Draft, slot: str, *, recheck: bool = False, erasing: bool = False) -> None:
    """Stage a slot's facts. Adding, superseding, forgetting and undoing all end here.

    A reversal passes `recheck` to mark every episode again, and `erasing` to rewrite old versions.
    """
    doubted = _derive(draft, slot, recheck=recheck, erasing=erasing)
    for other in sorted(doubted):  # their `newer` names a fact of this slot
        _derive(draft, other)


def _derive(
    draft: Draft,
    slot: str,
    *,
    recheck: bool = False,
    erasing: bool = False,
    tail: _Tail | None = None,
) -> set[str]:
    """Derive one slot, and return the other slots that its claims cast doubt on."""
    related = tail.entries if tail else draft.select(ANY.either(slot=slot, doubts=slot))
    stored = {entry.id: entry for entry in related if isinstance(entry, Fact)}
    claims = [entry for entry in related if isinstance(entry, Claim) and entry.slot == slot]
    doubting = [entry for entry in related if isinstance(entry, Claim) and entry.slot != slot]
    derived: dict[str, Fact] = {}
    latest = tail.replaced if tail else None
    # Each period is a fact. It takes its state, current or retired, from the period.
    for period in periods(claims):
        # A fact keeps its id while it has a claim. Of a split period, the earlier part keeps it.
        held = (claim.fact_id for claim in period.claims if claim.fact_id not in derived)
        fact_id = next(filter(None, held), None) or digest(period.claims[0].id, "fact", draft.seq)
        replaces = latest if latest and latest.state == "superseded" else None
        derived[fact_id] = fact = _fact(fact_id, period, replaces, _newer(period, doubting, claims))
        before = stored.get(fact_id)
        latest = draft.settled(fact, before)
        if erasing or before is None or not same(before, latest):
            draft.put(fact, scrub=erasing)
        for claim in period.claims:
            if claim.fact_id != fact_id:
                draft.put(claim.model_copy(update={"fact_id": fact_id}))
            if recheck or claim.fact_id != fact_id or before is None or before.state != fact.state:
                _mark_episodes(draft, claim, fact)
    for fact in stored.values():
        if fact.id not in derived:  # its claims are withdrawn, or have joined another period
            ending = {"state": "retracted", "valid_to": fact.valid_from, "newer": None}
            gone = fact.model_copy(update=ending)
            draft.put(blank(fact) if erasing or not fact.text else gone, scrub=erasing)
    return {other for claim in claims for other in claim.doubts}


def _newer(period: Period, doubting: list[Claim], own: list[Claim]) -> str | None:
    """The latest fact that may have replaced this one. To restate or settle lifts a doubt."""
    settling = (claim for claim in own if claim.settles and not claim.withdrawn)
    last = max([period.claims[-1], *settling], key=lambda claim: (claim.at, claim.order))
    since = [c for c in doubting if c.live and (c.at, c.order) > (last.at, last.order)]
    if period.state != "current" or not since:
        return None
    return max(since, key=lambda claim: (claim.at, claim.order)).fact_id


def _fact(fact_id: str, period: Period, replaces: Fact | None, newer: str | None) -> Fact:
    """The fact that a period stands for. `replaces` hands on its metadata, pin and importance."""
    live = [claim for claim in period.claims if claim.live]
    claims = live or [claim for claim in period.claims if not claim.erased] or period.claims[:1]
    first = claims[0]
    # Only the first release gave labels. Its facts keep the wording that it chose.
    clearest = next((c for c in claims if c.shape.label and c.shape.attribute), first)
    wording = next((c for c in reversed(claims) if c.explicit or c.rewords), clearest)
    metadata: dict[str, Any] = dict(replaces.metadata) if replaces and not first.erased else {}
    for claim in claims:
        metadata.update(claim.metadata)
    weights = [replaces.given_importance if replaces else None]
    weights += (claim.importance for claim in claims if claim.importance is not None)
    was_pinned = replaces is not None and replaces.pinned
    sources = (source for claim in claims for source in claim.sources or [claim.event_id])
    overrides = {key for holder in (*claims, replaces) if holder for key in holder.overrides}
    text = wording.text
    if wording.shape.attribute == ATTEMPT and not wording.shape.owner and len(live) > 1:
        text = text.replace(FAILED, f"{FAILED} {len(live):,} times", 1)
    return Fact(
        id=fact_id,
        slot=first.slot,
        value=first.value,
        many=first.many,
        text=text,
        subject=first.subject,
        key=first.key,
        explicit=wording.explicit,
        shape=wording.shape,
        state=period.state if live else "forgotten",
        newer=newer if live else None,
        sources=list(dict.fromkeys(sources))[-MAX_SOURCES:],
        valid_from=first.at,
        restated_at=claims[-1].at,
        valid_to=period.ended_by.at if period.ended_by else None,
        project=None if first.shared else first.project,
        overrides=sorted(overrides),
        agent=first.agent,
        conversation=first.conversation,
        also_by=other_writers((claim.agent for claim in live), first.agent),
        also_in=other_writers((claim.conversation for claim in live), first.conversation),
        metadata=metadata,
        given_importance=weights[-1],
        pinned_by=max([int(was_pinned), *(c.order for c in claims if c.pinned)]),
        expires_at=claims[-1].expires_at,
    )


def _mark_episodes(draft: Draft, claim: Claim, fact: Fact) -> None:
    """Note on a claim's episodes which fact they state, and whether it has ended."""
    for episode in draft.each(Episode, claim.episode_ids):
        stated = {*episode.facts} - {claim.fact_id} | {fact.id}
        retired = {*episode.retired} - {claim.fact_id, fact.id}
        if fact.state != "current":
            retired.add(fact.id)
        marks = {"facts": sorted(stated), "retired": sorted(retired), "outdated": bool(retired)}
        draft.put(episode.model_copy(update=marks))
