"""The handlers of `pin`, `unpin` and a sweep's expiries, and the janitor's test for what is due."""

import math
from collections.abc import Iterator
from datetime import datetime

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.derive import derive_facts
from memstream.pipeline.retention.policy import Policy
from memstream.pipeline.reversal import erasure, sources
from memstream.pipeline.store.selection import ANY, Selection, select
from memstream.pipeline.write.commands import memory_named
from memstream.schemas import entries
from memstream.schemas.errors import Conflict
from memstream.schemas.events import PinEvent, SweepEvent, UnpinEvent
from memstream.schemas.fields import microseconds

PER_SWEEP = 500  # the most memories that one event expires, or moves to the cold tier


def pin(decision: Decision, event: PinEvent | UnpinEvent) -> list[str]:
    draft, wanted = decision.draft, event.type == "pin"
    memory = memory_named(decision, event.memory_id)
    if wanted and (state := memory.public(decision.prepared.at).state) != "current":
        raise Conflict(f"the memory is {state}; only a current one can be pinned")
    if memory.pinned == wanted:
        return [f"already {event.type}ned"]
    _rule(decision, memory, event.type)
    if memory.kind == "fact":
        derive_facts(draft, memory.slot)
    return [f"{event.type}ned"]


def _rule(decision: Decision, memory: entries.AnyMemory, what: entries.RulingKind) -> None:
    """Record on a memory that this operation pinned, unpinned or expired it."""
    order = decision.draft.seq * entries.PLACES
    ruling = entries.Ruling(
        by=decision.operation_id, order=order, what=what, through=memory.stated_at
    )
    decision.draft.put(memory.model_copy(update={"rulings": [*memory.rulings, ruling]}))


def earlier_by(now: datetime, seconds: float) -> int:
    return microseconds(now) - int(seconds * 1e6)


def expiring(now: datetime) -> Selection:
    return ANY.up_to("due", microseconds(now))


def under_older_rule(policy: Policy, now: datetime) -> Iterator[Selection]:
    """What is old enough to expire under a rule that it was not written under."""
    for kind, rule in policy.rules.items():
        if math.isfinite(rule.ttl):
            others = select(kind).without(flag="exempt", ttl=round(rule.ttl * 1000))
            yield others.up_to("start", earlier_by(now, rule.ttl))


def expire(decision: Decision, event: SweepEvent) -> list[str]:
    """Hide or erase some of the memories whose time has run out."""
    draft, now = decision.draft, event.now or decision.prepared.at
    selections = [expiring(now), *under_older_rule(draft.policy, now)]
    found = [entry.id for s in selections for entry in draft.select(s, newest=PER_SWEEP)]
    reasons: dict[str, None] = {}
    for memory_id in list(dict.fromkeys(found))[:PER_SWEEP]:
        memory = draft.get(memory_id)
        assert isinstance(memory, entries.AnyMemory)
        memory = draft.put(memory)
        if memory.due_at is None or memory.due_at > now:
            continue
        own = memory.due_at == memory.expires_at
        reasons["its own ttl ran out" if own else f"the ttl for {memory.kind}s ran out"] = None
        if draft.policy.rules[memory.kind].on_expiry == "hide":
            _rule(decision, memory, "expire")
        elif isinstance(memory, entries.Episode | entries.InSeries):
            erasure.erase_sources(draft, [memory], [])  # its facts outlive it
        else:
            erasure.erase_sources(draft, sources.sources_of(draft, memory), [memory.id])
    return list(reasons) or ["applied a new ttl"]
