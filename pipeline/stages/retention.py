"""Pins, expiry, use, and moves between the tiers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from memstream.pipeline.stages import erasure, facts, sources
from memstream.pipeline.stages.claiming import Claimant
from memstream.pipeline.stages.commands import memory_named
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.policy import DAY, Policy
from memstream.pipeline.stages.selection import HOT, TIMELESS, Selection, lives_for
from memstream.schemas.entries import (
    PLACES,
    AnyMemory,
    Document,
    Episode,
    Ruling,
    RulingKind,
    Usage,
)
from memstream.schemas.errors import Conflict
from memstream.schemas.events import PinEvent, SweepEvent, TouchEvent, UnpinEvent
from memstream.schemas.fields import microseconds

PER_SWEEP = 500  # memories that one event expires, and that it moves
EVERY_HOT = Selection((HOT,))
_BEYOND_EXCESS = 2000


def pin(claimant: Claimant, event: PinEvent | UnpinEvent) -> list[str]:
    draft, wanted = claimant.draft, event.type == "pin"
    memory = memory_named(draft, event.memory_id)
    if wanted and (state := memory.public(claimant.reading.at).state) != "current":
        raise Conflict(f"the memory is {state}; only a current one can be pinned")
    if memory.pinned == wanted:
        return [f"already {event.type}ned"]
    _rule(claimant, memory, event.type)
    if memory.kind == "fact":
        facts.derive(draft, memory.slot)
    return [f"{event.type}ned"]


def _rule(claimant: Claimant, memory: AnyMemory, what: RulingKind) -> None:
    order = claimant.draft.seq * PLACES
    ruling = Ruling(by=claimant.operation_id, order=order, what=what, through=memory.stated_at)
    claimant.draft.put(memory.model_copy(update={"rulings": [*memory.rulings, ruling]}))


def _before(now: datetime, seconds: float) -> int:
    return microseconds(now) - int(seconds * 1e6)


def expiring(now: datetime) -> Selection:
    return Selection(due_by=microseconds(now))


def unstamped(policy: Policy, now: datetime) -> Iterator[Selection]:
    """What is old enough to expire under a rule that it was not written under."""
    for kind, rule in policy.rules.items():
        if math.isfinite(rule.ttl):
            others = TIMELESS, lives_for(rule.ttl)
            yield Selection((kind,), none_of=others, starts_by=_before(now, rule.ttl))


def cooling(policy: Policy, now: datetime) -> Iterator[Selection]:
    for kind, rule in policy.rules.items():
        if math.isfinite(rule.cold_after):
            yield Selection((kind,), used_by=_before(now, rule.cold_after))
        if math.isfinite(rule.cold_at_age):
            # One that was read today stays, or it would move twice a day.
            old = _before(now, rule.cold_at_age)
            yield Selection(
                (kind,), starts_by=old, used_by=_before(now, min(DAY, rule.cold_at_age))
            )


def expire(claimant: Claimant, event: SweepEvent) -> list[str]:
    draft, now = claimant.draft, event.now or claimant.reading.at
    selections = [expiring(now), *unstamped(draft.policy, now)]
    found = [entry.id for s in selections for entry in draft.select(s, newest=PER_SWEEP)]
    reasons: dict[str, None] = {}
    for memory_id in list(dict.fromkeys(found))[:PER_SWEEP]:
        memory = draft.get(memory_id)
        assert isinstance(memory, AnyMemory)
        memory = draft.put(memory)
        if memory.due_at is None or memory.due_at > now:
            continue
        own = memory.due_at == memory.expires_at
        reasons["its own ttl ran out" if own else f"the ttl for {memory.kind}s ran out"] = None
        if draft.policy.rules[memory.kind].on_expiry == "hide":
            _rule(claimant, memory, "expire")
        elif isinstance(memory, Episode | Document):
            erasure.wipe(draft, [memory], [])  # its facts outlive it
        else:
            erasure.wipe(draft, sources.behind(draft, memory), [memory.id])
    return list(reasons) or ["applied a new ttl"]


def cool(draft: Draft, now: datetime, hot: int) -> Iterator[tuple[str, Usage]]:
    """`hot` is how many the scope has. Over its budget, the least important go first."""
    moved = 0
    for selection in cooling(draft.policy, now):
        for memory in _memories(draft, selection, PER_SWEEP - moved):
            moved += 1
            yield memory.id, draft.use(memory, tier="cold")
    if (excess := min(hot - draft.policy.hot_budget, PER_SWEEP) - moved) > 0:
        movable = replace(EVERY_HOT, used_by=2**62)
        longest_unused = draft.least_used(movable, excess + moved + _BEYOND_EXCESS)
        longest_unused.sort(
            key=lambda m: (
                m.state == "current",
                draft.policy.importance(m, now),
                m.used_at,
                m.order,
            )
        )
        for memory in longest_unused[:excess]:
            yield memory.id, draft.use(memory, tier="cold")


def _memories(draft: Draft, selection: Selection, most: int) -> list[AnyMemory]:
    found = draft.select(selection, newest=most) if most > 0 else []
    return [entry for entry in found if isinstance(entry, AnyMemory)]


def is_worth_touching(memory: AnyMemory, now: datetime) -> bool:
    """Use is counted by the day, so most reads report nothing."""
    return memory.cold or (now - memory.used_at).total_seconds() >= DAY


def touch(draft: Draft, event: TouchEvent, at: datetime) -> Iterator[tuple[str, Usage]]:
    for memory in map(draft.get, dict.fromkeys(event.memory_ids)):
        if isinstance(memory, AnyMemory) and memory.text and is_worth_touching(memory, at):
            uses = 1 + (memory.usage.uses if memory.usage else 0)
            yield (
                memory.id,
                draft.use(memory, tier="hot", uses=uses, used_at=max(at, memory.used_at)),
            )
