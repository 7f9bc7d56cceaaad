"""The handlers of undo and rollback. Both withdraw what some operations said.

A reversal is itself a source, so undoing it is the same step. It only ever names earlier
operations, so one pass from the newest to the oldest settles them all.
"""

import heapq
from collections.abc import Iterable
from datetime import datetime
from itertools import takewhile

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.derive import derive_facts
from memstream.pipeline.reversal import sources
from memstream.pipeline.store.scoped import EVERY_ENTRY
from memstream.pipeline.store.selection import select
from memstream.pipeline.write.draft import Draft
from memstream.schemas.entries import PLACES, AnyMemory, AnySource, Claim, Episode, Reversal
from memstream.schemas.errors import NO_SUCH_OPERATION, Conflict, NotFound
from memstream.schemas.events import RollbackEvent, UndoEvent
from memstream.schemas.memories import is_seen_in
from memstream.schemas.oplog import OperationRecord

_PASSED_OVER = ("proposal", "reextract", "sweep", "undo", "rollback")


def undo(decision: Decision, event: UndoEvent) -> list[str]:
    """Reverse the operation named, or else this agent's latest write that still stands."""
    draft = decision.draft
    if event.operation_id is None:
        writes = (r for r in draft.operations() if _is_write(r) and _is_own(event, r))
        own = (record for record in writes if record.operation.agent == event.agent)
        record = next((r for r in own if not _is_undone(draft, r.seq)), None)
        if record is None:
            raise NotFound("this agent has nothing left to undo")
    elif not _is_own(event, record := _operation_named(decision, event.operation_id)):
        raise Conflict("that operation belongs to no project; undo it from a scope that has none")
    if record.operation.kind == "erase":
        raise Conflict("an erasure is permanent; to undo an earlier operation, give its id")
    if _is_undone(draft, record.seq):
        raise Conflict("that operation is undone already")
    _reverse(decision, [record.seq])
    return [f"undid {record.operation.id}"]


def rollback(decision: Decision, event: RollbackEvent) -> list[str]:
    """Reverse every operation that matches the event's time, agent and conversation."""
    records: Iterable[OperationRecord] = decision.draft.operations()
    if isinstance(moment := event.to, datetime):
        records = takewhile(lambda record: record.operation.recorded_at > moment, records)
    elif moment is not None:
        last_kept = _operation_named(decision, moment)
        records = takewhile(lambda record: record.seq > last_kept.seq, records)
    # Operations that are undone already count too, as their undo may be among the targets.
    targets = [
        record.seq
        for record in records
        if _is_own(event, record)
        and event.agent in (None, record.operation.agent)
        and event.conversation in (None, record.operation.conversation)
        and record.operation.kind not in ("erase", "sweep")
        and not record.refusal
    ]
    _reverse(decision, targets)
    return [f"undid {len(targets)} operation{'s' * (len(targets) != 1)}"]


def _operation_named(decision: Decision, operation_id: str) -> OperationRecord:
    record = decision.draft.operation(operation_id)
    if record is None or not is_seen_in(decision.project, record.operation.project):
        raise NotFound(NO_SUCH_OPERATION)
    return record


def _is_own(event: UndoEvent | RollbackEvent, record: OperationRecord) -> bool:
    """From inside a project, only that project's operations can be reversed."""
    return event.project in (None, record.operation.project)


def _is_write(record: OperationRecord) -> bool:
    operation = record.operation
    effective = bool(operation.changes) or operation.kind == "configure"
    return effective and operation.kind not in _PASSED_OVER


def _is_undone(draft: Draft, seq: int) -> bool:
    return any(r.live for r in draft.find(Reversal, select(undoes=seq)))


def _reverse(decision: Decision, targets: list[int]) -> None:
    """Store a reversal of these operations, and settle all that it reaches, newest first."""
    draft = decision.draft
    draft.put(Reversal(id=draft.scope.id("reversal", decision.prepared.event_id), targets=targets))
    waiting = sorted(-seq for seq in targets)
    settled: set[int] = set()
    slots: set[str] = set()
    touched: dict[str, AnySource] = {}

    def change(source: AnySource, **update: object) -> None:
        touched[source.id] = draft.put(touched.get(source.id, source).model_copy(update=update))

    while waiting:
        seq = -heapq.heappop(waiting)
        record = None if seq in settled else draft.operation_at(seq)
        if record is None:
            continue
        settled.add(seq)
        undone, operation_id = _is_undone(draft, seq), record.operation.id
        # What the operation created follows it. If that is a reversal, so do its own targets.
        for source in draft.sources(EVERY_ENTRY.made_by(seq)):
            change(source, undone=undone)
            for target in source.targets if isinstance(source, Reversal) else ():
                heapq.heappush(waiting, -target)
        # So does what it did to older entries: a pin or expiry (a ruling), or a forget (a mark).
        for entry in draft.select(select(marked_by=operation_id)):
            if isinstance(entry, AnyMemory) and any(r.by == operation_id for r in entry.rulings):
                ruled = draft.put(_with_rulings_undone(entry, operation_id, undone))
                if ruled.kind == "fact":
                    slots.add(ruled.slot)  # a successor has its pin
                elif ruled.kind != "artifact":
                    touched[ruled.id] = ruled
            elif isinstance(entry, AnySource):
                others = {*entry.lapsed} - {operation_id}
                change(entry, lapsed=sorted(others | {operation_id} if undone else others))

    # Claims made later, as the refiner's and lessons are, stand only while what they cite does.
    resting = draft.find(Claim, select("claim", cites=list(touched)))
    for claim in [*resting, *(s for s in touched.values() if isinstance(s, Claim))]:
        if claim.sources:
            cited = [*claim.episode_ids, *claim.quotes]
            unfounded = any(
                s.undone for s in (*draft.each(Episode, cited), *draft.each(Claim, claim.quotes))
            )
            change(claim, undone=unfounded or _is_undone(draft, claim.order // PLACES))
    sources.store_and_derive(draft, touched.values())
    for slot in sorted(slots):
        derive_facts(draft, slot)


def _with_rulings_undone(memory: AnyMemory, operation_id: str, undone: bool) -> AnyMemory:
    rulings = [
        ruling.model_copy(update={"undone": undone}) if ruling.by == operation_id else ruling
        for ruling in memory.rulings
    ]
    return memory.model_copy(update={"rulings": rulings})
