"""Choose which memories go cold in a sweep, and count the uses that keep them hot, for `decide`."""

import math
from collections.abc import Iterator
from datetime import datetime
from functools import partial

from memstream.pipeline.retention.expiry import PER_SWEEP, earlier_by
from memstream.pipeline.retention.policy import DAY, Policy
from memstream.pipeline.store.selection import FOREVER, Selection, select
from memstream.pipeline.write.draft import Draft
from memstream.schemas.entries import AnyMemory, Usage
from memstream.schemas.events import TouchEvent

EVERY_HOT = select(flag="hot")


_BEYOND_EXCESS = 2000


def cooling(policy: Policy, now: datetime) -> Iterator[Selection]:
    """What has been unused for long enough, or is old enough, to go cold."""
    for kind, rule in policy.rules.items():
        if math.isfinite(rule.cold_after):
            yield select(kind).up_to("used", earlier_by(now, rule.cold_after))
        if math.isfinite(rule.cold_at_age):
            # One that was read today stays, or it would move twice a day.
            old = select(kind).up_to("start", earlier_by(now, rule.cold_at_age))
            yield old.up_to("used", earlier_by(now, min(DAY, rule.cold_at_age)))


def cool(draft: Draft, now: datetime, hot: int) -> Iterator[tuple[str, Usage]]:
    """Move what is due, and then the least important, until the `hot` ones fit their budget."""
    moved = 0
    for selection in cooling(draft.policy, now):
        for memory in _memories(draft, selection, PER_SWEEP - moved):
            moved += 1
            yield memory.id, draft.use(memory, tier="cold")
    if (excess := min(hot - draft.policy.hot_budget, PER_SWEEP) - moved) > 0:
        movable = EVERY_HOT.up_to("used", FOREVER)
        longest_unused = draft.least_used(movable, excess + moved + _BEYOND_EXCESS)
        importance = partial(draft.policy.importance, now=now)
        longest_unused.sort(key=lambda m: (m.state == "current", importance(m), m.used_at, m.order))
        for memory in longest_unused[:excess]:
            yield memory.id, draft.use(memory, tier="cold")


def _memories(draft: Draft, selection: Selection, most: int) -> list[AnyMemory]:
    found = draft.select(selection, newest=most) if most > 0 else []
    return [entry for entry in found if isinstance(entry, AnyMemory)]


def needs_touch(memory: AnyMemory, now: datetime) -> bool:
    """Whether a read should report its use. That is counted only once a day."""
    return memory.cold or (now - memory.used_at).total_seconds() >= DAY


def touch(draft: Draft, event: TouchEvent, at: datetime) -> Iterator[tuple[str, Usage]]:
    for memory in map(draft.get, dict.fromkeys(event.memory_ids)):
        if isinstance(memory, AnyMemory) and memory.text and needs_touch(memory, at):
            uses = 1 + (memory.usage.uses if memory.usage else 0)
            used_at = max(at, memory.used_at)
            yield memory.id, draft.use(memory, tier="hot", uses=uses, used_at=used_at)
