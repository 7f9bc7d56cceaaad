"""Turn one event into oplog records."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from memstream.pipeline.stages import (
    commands,
    conversation,
    documents,
    erasure,
    proposals,
    retention,
    reversal,
)
from memstream.pipeline.stages.claiming import Claimant
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.reading import Reading, Rules
from memstream.pipeline.stages.reextraction import reextract
from memstream.pipeline.stages.restoring import restore
from memstream.schemas import events
from memstream.schemas.entries import AnyMemory, Entry, Usage, without_usage
from memstream.schemas.errors import (
    Conflict,
    InvalidInput,
    NotFound,
    TooLarge,
    WrongSetting,
    name_of,
)
from memstream.schemas.memories import Change, Effect, Operation, worth_telling
from memstream.schemas.oplog import (
    ChangeRecord,
    OperationRecord,
    Record,
    UsageRecord,
    encode_record,
)

_TAKING_BACK = ("forget", "undo", "rollback", "reextract")


def decide(
    reading: Reading, draft: Draft, rules: Rules, now: datetime, max_bytes: int | None = None
) -> list[Record]:
    """`max_bytes` is the largest record that the log takes. Past it, this raises `TooLarge`."""
    event = reading.event
    if isinstance(event, events.RestoreEvent):
        return restore(draft, event, rules.model)
    if isinstance(event, events.TouchEvent):
        return _usages(draft, draft.seq - 1, retention.touch(draft, event, reading.at))
    records = _operate(reading, draft, rules, now, max_bytes)
    if isinstance(event, events.SweepEvent):
        hot = draft.count_stored(retention.EVERY_HOT)
        records += _usages(
            draft, draft.seq - 1, retention.cool(draft, event.now or reading.at, hot)
        )
    return records


def _usages(draft: Draft, seq: int, usages: Iterable[tuple[str, Usage]]) -> list[Record]:
    return [
        UsageRecord(**draft.scope._asdict(), seq=seq, memory_id=memory_id, usage=usage)
        for memory_id, usage in usages
    ]


def _operate(
    reading: Reading, draft: Draft, rules: Rules, now: datetime, max_bytes: int | None
) -> list[Record]:
    """The event's changes and then its operation. A repeated id or an empty sweep gives nothing."""
    event = reading.event
    operation_id = draft.scope.operation_id(reading.event_id)
    if draft.operation(operation_id):
        return []
    previous = draft.operation_at(draft.seq - 1) if draft.seq > 1 else None
    if previous:
        reading, now = _in_order(reading, now, previous.operation)
    refusal: Any = None
    try:
        remarks = _carry_out(Claimant(draft, reading, rules), event)
    except WrongSetting:
        raise
    except (NotFound, Conflict, InvalidInput) as error:
        draft.discard()
        refusal, remarks = name_of(error), [f"refused: {error}"]
    header: dict[str, Any] = {"tenant": event.tenant, "user": event.user, "seq": draft.seq}
    changed = draft.changed(now)
    if isinstance(event, events.SweepEvent) and not changed:
        return []
    changes = [_change(before, after) for before, after in changed if isinstance(after, AnyMemory)]
    rollback = isinstance(event, events.RollbackEvent)
    operation = Operation(
        id=operation_id,
        event_id=reading.event_id,
        kind=event.type,
        at=reading.at,
        recorded_at=now,
        agent=event.by if isinstance(event, events.RollbackEvent) else event.agent,
        conversation=None if rollback else event.conversation,
        reason="; ".join(_summary(changes) + remarks) or "nothing to keep",
        changes=changes,
    )
    erasing = isinstance(event, events.EraseEvent) and event.everything
    was_vacant = previous is None or previous.vacant
    vacant = erasing or (was_vacant and not changes and (refusal or event.type in _TAKING_BACK))
    record = OperationRecord(
        **header,
        offset=reading.offset,
        operation=operation,
        refusal=refusal,
        vacant=True if vacant else None,
    )
    records: list[Record] = [
        ChangeRecord(**header, entry=without_usage(after)) for _, after in changed
    ]
    warmed = (
        (after.id, after.usage)
        for before, after in changed
        if isinstance(after, AnyMemory)
        and after.usage
        and after.usage != getattr(before, "usage", None)
    )
    records += _usages(draft, draft.seq, warmed)
    for before, after in changed:
        if before and after.id in draft.scrubbed:
            records += erasure.rewrite(
                draft.scope, [*draft.past_versions(after.id), before], after, rules.model
            )
    if max_bytes:
        record = _within(max_bytes, records, record)
    draft.keep(record)
    return [*records, record]


def _in_order(reading: Reading, now: datetime, previous: Operation) -> tuple[Reading, datetime]:
    """A clock may step back. A write that names no time still comes after the one before it."""
    stepped_back = now < previous.recorded_at
    earliest = previous.recorded_at if stepped_back else previous.at
    if not reading.dated and reading.at < earliest:
        reading = replace(reading, at=earliest)
    return reading, max(now, previous.recorded_at)


def _within(max_bytes: int, changes: list[Record], record: OperationRecord) -> OperationRecord:
    """A change that is too large refuses its event. A list of changes that is too long is cut."""
    if (size := max(map(len, map(encode_record, changes)), default=0)) > max_bytes:
        raise TooLarge(f"it makes a record of {size:,} bytes, and the log takes {max_bytes:,}")
    while len(encode_record(record)) > max_bytes and (listed := record.operation.changes):
        shorter = record.operation.model_copy(update={"changes": listed[: len(listed) // 2]})
        record = record.model_copy(update={"operation": shorter})
    return record


def _carry_out(claimant: Claimant, event: events.Event) -> list[str]:
    """Returns remarks for the operation's reason, which never hold anyone's words."""
    match event:
        case events.MessageEvent():
            return conversation.record_messages(claimant, event)
        case events.ActionEvent():
            return conversation.record_action(claimant, event)
        case events.RememberEvent():
            return commands.remember(claimant, event)
        case events.UpdateEvent():
            return commands.update(claimant, event)
        case events.DocumentEvent():
            return documents.add(claimant.draft, claimant.reading, event)
        case events.ConfigureEvent():
            return commands.configure(claimant, event)
        case events.ForgetEvent():
            return erasure.forget(claimant, event)
        case events.EraseEvent():
            return erasure.erase(claimant, event)
        case events.UndoEvent():
            return reversal.undo(claimant, event)
        case events.RollbackEvent():
            return reversal.rollback(claimant, event)
        case events.ReextractEvent():
            return reextract(claimant)
        case events.PinEvent() | events.UnpinEvent():
            return retention.pin(claimant, event)
        case events.SweepEvent():
            return retention.expire(claimant, event)
        case events.RestoreEvent() | events.TouchEvent():
            raise AssertionError("it makes no operation of its own")
        case events.ProposalEvent():
            return proposals.consider(claimant, event)


def _change(before: Entry | None, after: AnyMemory) -> Change:
    effect: Effect = "updated"
    if not isinstance(before, AnyMemory):
        effect = "added"
    elif before.text and not after.text:
        effect = "erased"
    elif before.state != after.state:
        effect = "restored" if after.state == "current" else after.state
    elif (
        after.kind == "fact"
        and len(before.sources) <= len(after.sources)
        and before.sources != after.sources
    ):
        effect = "reinforced"
    return Change(memory_id=after.id, kind=after.kind, version=after.version, effect=effect)


def _summary(changes: list[Change]) -> list[str]:
    counts = Counter((change.effect, change.kind) for change in worth_telling(changes))
    return [f"{effect} {n} {kind}{'s' * (n > 1)}" for (effect, kind), n in counts.items()]
