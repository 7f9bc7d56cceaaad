"""Undo and rollback. Both withdraw what some operations said, and derive the rest again.

A reversal is itself a source, so undoing it is the same step. It only ever names earlier
operations, so one pass from the newest to the oldest settles them all.
"""

import heapq
from collections.abc import Iterable
from datetime import datetime
from itertools import takewhile

from memstream.pipeline.stages import facts, sources
from memstream.pipeline.stages.claiming import Claimant
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.selection import SOURCE, Selection, made_by, tag
from memstream.schemas.entries import PLACES, AnyMemory, Claim, Episode, Reversal
from memstream.schemas.errors import Conflict, NotFound
from memstream.schemas.events import RollbackEvent, UndoEvent
from memstream.schemas.oplog import OperationRecord

NO_SUCH_OPERATION = "this scope has no operation with that id"
_PASSED_OVER = ("proposal", "reextract", "sweep", "undo", "rollback")


def undo(claimant: Claimant, event: UndoEvent) -> list[str]:
    draft = claimant.draft
    if event.operation_id is None:
        own = (r for r in draft.operations() if r.operation.agent == event.agent and _is_write(r))
        record = next((r for r in own if not _is_undone(draft, r.seq)), None)
        if record is None:
            raise NotFound("this agent has nothing left to undo")
    elif (record := draft.operation(event.operation_id)) is None:
        raise NotFound(NO_SUCH_OPERATION)
    if record.operation.kind == "erase":
        raise Conflict("an erasure is permanent; to undo an earlier operation, give its id")
    if _is_undone(draft, record.seq):
        raise Conflict("that operation is undone already")
    _reverse(claimant, [record.seq])
    return [f"undid {record.operation.id}"]


def rollback(claimant: Claimant, event: RollbackEvent) -> list[str]:
    records: Iterable[OperationRecord] = claimant.draft.operations()
    if isinstance(moment := event.to, datetime):
        records = takewhile(lambda record: record.operation.recorded_at > moment, records)
    elif moment is not None:
        if (last_kept := claimant.draft.operation(moment)) is None:
            raise NotFound(NO_SUCH_OPERATION)
        records = takewhile(lambda record: record.seq > last_kept.seq, records)
    # Those already undone count too, as this may be undoing the very undo that holds them.
    targets = [
        record.seq
        for record in records
        if event.agent in (None, record.operation.agent)
        and event.conversation in (None, record.operation.conversation)
        and record.operation.kind not in ("erase", "sweep")
        and not record.refusal
    ]
    _reverse(claimant, targets)
    return [f"undid {len(targets)} operation{'s' * (len(targets) != 1)}"]


def _is_write(record: OperationRecord) -> bool:
    operation = record.operation
    effective = bool(operation.changes) or operation.kind == "configure"
    return effective and operation.kind not in _PASSED_OVER


def _is_undone(draft: Draft, seq: int) -> bool:
    return any(r.live for r in draft.find(Reversal, Selection(all_of=(f"undoes:{seq}",))))


def _sources(draft: Draft, selection: Selection) -> list[sources.AnySource]:
    return [entry for entry in draft.select(selection) if isinstance(entry, sources.AnySource)]


def _reverse(claimant: Claimant, targets: list[int]) -> None:
    draft = claimant.draft
    draft.put(Reversal(id=draft.scope.id("reversal", claimant.reading.event_id), targets=targets))
    waiting = sorted(-seq for seq in targets)
    settled: set[int] = set()
    slots: set[str] = set()
    touched: dict[str, sources.AnySource] = {}

    def change(source: sources.AnySource, **update: object) -> None:
        touched[source.id] = draft.put(touched.get(source.id, source).model_copy(update=update))

    while waiting:
        seq = -heapq.heappop(waiting)
        record = None if seq in settled else draft.operation_at(seq)
        if record is None:
            continue
        settled.add(seq)
        undone, operation_id = _is_undone(draft, seq), record.operation.id
        for source in _sources(draft, made_by(seq, SOURCE)):
            change(source, undone=undone)
            for target in source.targets if isinstance(source, Reversal) else ():
                heapq.heappush(waiting, -target)
        for entry in draft.select(Selection((tag("marked", operation_id),))):
            if isinstance(entry, AnyMemory) and any(r.by == operation_id for r in entry.rulings):
                ruled = draft.put(_overruling(entry, operation_id, undone))
                if ruled.kind == "fact":
                    slots.add(ruled.slot)  # a successor has its pin
                elif ruled.kind != "artifact":
                    touched[ruled.id] = ruled
            elif isinstance(entry, sources.AnySource):
                others = {*entry.lapsed} - {operation_id}
                change(entry, lapsed=sorted(others | {operation_id} if undone else others))

    # Claims made later, as the refiner's are, stand only while the episodes that they cite do.
    cited = tuple(tag("episode", s.id) for s in touched.values() if isinstance(s, Episode))
    resting = draft.find(Claim, Selection(("claim",), cited))
    for claim in [*resting, *(s for s in touched.values() if isinstance(s, Claim))]:
        if claim.sources:
            unfounded = any(episode.undone for episode in draft.each(Episode, claim.episode_ids))
            change(claim, undone=unfounded or _is_undone(draft, claim.order // PLACES))
    sources.restate(draft, touched.values())
    for slot in sorted(slots):
        facts.derive(draft, slot)


def _overruling(memory: AnyMemory, operation_id: str, undone: bool) -> AnyMemory:
    rulings = [
        ruling.model_copy(update={"undone": undone}) if ruling.by == operation_id else ruling
        for ruling in memory.rulings
    ]
    return memory.model_copy(update={"rulings": rulings})
