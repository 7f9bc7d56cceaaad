"""Take one prepared event and its scope's draft from the writer, and give oplog records."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from memstream.pipeline.facts import proposals
from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.reextract import reextract
from memstream.pipeline.retention import expiry, tiers
from memstream.pipeline.reversal import erasure, undo
from memstream.pipeline.work import revisions
from memstream.pipeline.write import actions, commands, conversation, documents
from memstream.pipeline.write.draft import Changed, Draft
from memstream.pipeline.write.prepare import PreparedEvent, Rules
from memstream.pipeline.write.restore import restore
from memstream.schemas import errors, events, oplog
from memstream.schemas.entries import AnyMemory, Entry, Usage, without_usage
from memstream.schemas.memories import Change, Effect, Operation, notable_changes

_TAKING_BACK = ("forget", "undo", "rollback", "reextract")
# By the event's type. Each returns remarks for the operation's reason, which hold no one's words.
_HANDLERS: dict[str, Callable[[Decision, Any], list[str]]] = {
    "message": conversation.record_messages,
    "action": actions.record_action,
    "remember": commands.remember,
    "update": commands.update,
    "settle": commands.settle,
    "add_document": documents.add,
    "plan": revisions.plan,
    "put": revisions.put,
    "configure": commands.configure,
    "forget": erasure.forget,
    "erase": erasure.erase,
    "undo": undo.undo,
    "rollback": undo.rollback,
    "reextract": reextract,
    "pin": expiry.pin,
    "unpin": expiry.pin,
    "sweep": expiry.expire,
    "proposal": proposals.consider,
}


def decide(
    prepared: PreparedEvent, draft: Draft, rules: Rules, now: datetime, max_bytes: int | None = None
) -> list[oplog.Record]:
    """The event's records. One larger than `max_bytes`, the log's limit, raises `TooLarge`."""
    event = prepared.event
    if isinstance(event, events.RestoreEvent):
        return restore(draft, event, rules.model)
    if isinstance(event, events.TouchEvent):
        return _usages(draft, draft.seq - 1, tiers.touch(draft, event, prepared.at))
    records = _operate(prepared, draft, rules, now, max_bytes)
    if isinstance(event, events.SweepEvent):
        hot = draft.count_stored(tiers.EVERY_HOT)
        records += _usages(draft, draft.seq - 1, tiers.cool(draft, event.now or prepared.at, hot))
    return records


def _usages(draft: Draft, seq: int, usages: Iterable[tuple[str, Usage]]) -> list[oplog.Record]:
    return [
        oplog.UsageRecord(**draft.scope._asdict(), seq=seq, memory_id=memory_id, usage=usage)
        for memory_id, usage in usages
    ]


def _operate(
    prepared: PreparedEvent, draft: Draft, rules: Rules, now: datetime, max_bytes: int | None
) -> list[oplog.Record]:
    """The event's changes and then its operation. A repeated id or an empty sweep gives nothing."""
    event = prepared.event
    if draft.operation(draft.scope.operation_id(prepared.event_id)):
        return []
    previous = draft.operation_at(draft.seq - 1) if draft.seq > 1 else None
    if previous:
        prepared, now = _in_order(prepared, now, previous.operation)

    # The handler stages its changes in the draft. A refusal drops them, but is still recorded.
    decision = Decision(draft, prepared, rules)
    refusal: Any = None
    try:
        remarks = _HANDLERS[event.type](decision, event)
    except errors.WrongSetting:
        raise
    except (errors.NotFound, errors.Conflict, errors.InvalidInput) as error:
        draft.discard()
        refusal, remarks = errors.name_of(error), [f"refused: {error}"]
    changed = draft.changed(now)
    if isinstance(event, events.SweepEvent) and not changed:
        return []

    operation = _operation(decision, changed, remarks, now)
    erased_all = isinstance(event, events.EraseEvent) and event.everything and not event.project
    adds_nothing = not operation.changes and (refusal or event.type in _TAKING_BACK)
    stays_vacant = (previous is None or previous.vacant) and adds_nothing
    record = oplog.OperationRecord(
        **draft.scope._asdict(),
        seq=draft.seq,
        offset=prepared.offset,
        operation=operation,
        refusal=refusal,
        vacant=True if erased_all or stays_vacant else None,
        resent=decision.resent or None,
    )
    records = list(_change_records(draft, changed, rules.model))
    if max_bytes:
        record = _within(max_bytes, records, record)
    draft.keep(record)
    return [*records, record]


def _operation(
    decision: Decision, changed: Changed, remarks: list[str], now: datetime
) -> Operation:
    event = decision.prepared.event
    changes = [_change(before, after) for before, after in changed if isinstance(after, AnyMemory)]
    agent, conversation = event.agent, event.conversation
    if isinstance(event, events.RollbackEvent):  # there, those two select what is undone
        agent, conversation = event.by, None
    return Operation(
        id=decision.operation_id,
        event_id=decision.prepared.event_id,
        kind=event.type,
        at=decision.prepared.at,
        recorded_at=now,
        project=event.project,
        agent=agent,
        conversation=conversation,
        reason="; ".join(_summary(changes) + remarks) or "nothing to keep",
        changes=changes,
    )


def _change_records(draft: Draft, changed: Changed, model: str) -> Iterator[oplog.Record]:
    """Each entry's new version, any move back to the hot tier, and what an erasure rewrites."""
    for _, after in changed:
        yield oplog.ChangeRecord(**draft.scope._asdict(), seq=draft.seq, entry=without_usage(after))
    for before, after in changed:
        if isinstance(after, AnyMemory) and after.usage:
            if after.usage != getattr(before, "usage", None):
                yield from _usages(draft, draft.seq, [(after.id, after.usage)])
        if before and after.id in draft.scrubbed:
            versions = [*draft.past_versions(after.id), before]
            yield from erasure.rewrite(draft.scope, versions, after, model)


def _in_order(
    prepared: PreparedEvent, now: datetime, previous: Operation
) -> tuple[PreparedEvent, datetime]:
    """Move the times forward if the clock has stepped back, so that writes keep their order."""
    stepped_back = now < previous.recorded_at
    earliest = previous.recorded_at if stepped_back else previous.at
    if not prepared.dated and prepared.at < earliest:
        prepared = replace(prepared, at=earliest)
    return prepared, max(now, previous.recorded_at)


def _within(
    max_bytes: int, changes: list[oplog.Record], record: oplog.OperationRecord
) -> oplog.OperationRecord:
    """Fit the operation into a record by cutting its list. Too large a change raises."""
    if (size := max(map(len, map(oplog.encode_record, changes)), default=0)) > max_bytes:
        raise errors.TooLarge(
            f"it makes a record of {size:,} bytes, and the log takes {max_bytes:,}"
        )
    while len(oplog.encode_record(record)) > max_bytes and (listed := record.operation.changes):
        shorter = record.operation.model_copy(update={"changes": listed[: len(listed) // 2]})
        record = record.model_copy(update={"operation": shorter})
    return record


def _change(before: Entry | None, after: AnyMemory) -> Change:
    """Name what happened to a memory."""
    effect: Effect = "updated"
    if not isinstance(before, AnyMemory):
        effect = "added"
    elif before.text and not after.text:
        effect = "erased"
    elif before.state != after.state:
        effect = "restored" if after.state == "current" else after.state
    elif after.kind == "fact" and before.sources != after.sources:
        effect = "reinforced" if len(before.sources) <= len(after.sources) else "updated"
    return Change(memory_id=after.id, kind=after.kind, version=after.public_version, effect=effect)


def _summary(changes: list[Change]) -> list[str]:
    counts = Counter((change.effect, change.kind) for change in notable_changes(changes))
    return [f"{effect} {n} {kind}{'s' * (n > 1)}" for (effect, kind), n in counts.items()]
