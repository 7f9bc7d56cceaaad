"""Turn one event into oplog records."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from memstream.pipeline.stages import artifacts, facts, turns
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.extract import Statement, extract, normal
from memstream.pipeline.stages.reading import Reading, file_action
from memstream.schemas.entries import AnyMemory, Claim, Entry, Episode
from memstream.schemas.events import ActionEvent, MessageEvent, RememberEvent
from memstream.schemas.memories import Change, Effect, Operation
from memstream.schemas.oplog import ChangeRecord, OperationRecord


def decide(
    reading: Reading, draft: Draft, *, now: datetime
) -> list[ChangeRecord | OperationRecord]:
    """The event's changes and then its operation. A repeated id gives nothing."""
    if draft.has_decided(reading.event_id):
        return []
    event = reading.event
    match event:
        case MessageEvent():
            remarks = _messages(draft, reading, event)
        case ActionEvent():
            remarks = _action(draft, reading, event)
        case RememberEvent():
            remarks = _remember(draft, reading, event)
    header: dict[str, Any] = {"tenant": event.tenant, "user": event.user, "seq": draft.seq}
    changed = draft.keep(reading.event_id, now)
    changes = [_change(before, after) for before, after in changed if not isinstance(after, Claim)]
    operation = Operation(
        id=draft.scope.operation_id(reading.event_id),
        event_id=reading.event_id,
        kind=event.type,
        at=reading.at,
        recorded_at=now,
        agent=event.agent,
        conversation=event.conversation,
        reason="; ".join(_summary(changes) + remarks) or "nothing to keep",
        changes=changes,
    )
    return [
        *(ChangeRecord(**header, entry=after) for _, after in changed),
        OperationRecord(**header, offset=reading.offset, operation=operation),
    ]


def _messages(draft: Draft, reading: Reading, event: MessageEvent) -> list[str]:
    prints = [turns.fingerprint(event, turn.message) for turn in reading.turns if turn.message]
    repeated, follows = turns.resent(draft, event, prints)
    for number, turn in enumerate(reading.turns[repeated:], repeated):
        assert turn.message is not None
        for part, passage in enumerate(turn.passages):
            episode = draft.put(
                _episode(
                    reading,
                    (number, part),
                    text=passage.text,
                    role=turn.message.role,
                    subject=turn.message.name,
                    fingerprint=None if part else prints[number],
                    follows=None if part else follows,
                    metadata=event.metadata,
                )
            )
            follows = follows if part else episode.id
            for place, statement in enumerate(passage.statements):
                _claim(
                    draft,
                    reading,
                    statement,
                    (number, part, place),
                    subject=turn.message.name or "user",
                    episode_id=episode.id,
                    metadata=event.metadata,
                )
    dropped = {"repeated message": repeated, "part without text": event.skipped_parts}
    return [f"skipped {_count(number, what)}" for what, number in dropped.items() if number]


def _action(draft: Draft, reading: Reading, event: ActionEvent) -> list[str]:
    for part, passage in enumerate(reading.turns[0].passages):
        episode = draft.put(
            _episode(
                reading,
                (0, part),
                text=passage.text,
                searchable=passage.searchable,
                action=None if part else file_action(event),
                metadata=event.metadata,
            )
        )
        if episode.action:
            artifacts.follow(draft, episode)
    return [] if event.ok else ["the action failed"]


def _remember(draft: Draft, reading: Reading, event: RememberEvent) -> list[str]:
    text = event.text.strip()
    if event.key:
        statement = Statement(event.key, normal(text), text)
    elif len(found := extract(text)) == 1:
        statement = Statement(found[0].key, found[0].value, text, found[0].many)
    else:
        statement = Statement(draft.scope.id(normal(text)), normal(text), text)
    _claim(
        draft,
        reading,
        statement,
        (0,),
        subject=event.subject or "user",
        explicit=True,
        metadata=event.metadata,
        pinned=event.pin,
        importance=event.importance,
        expires_at=reading.at + timedelta(seconds=event.ttl) if event.ttl else None,
    )
    return []


def _episode(reading: Reading, position: tuple[int, ...], **fields: Any) -> Episode:
    event = reading.event
    return Episode(
        id=event.scope.id("episode", reading.event_id, *position),
        sources=[reading.event_id],
        valid_from=reading.at,
        agent=event.agent,
        conversation=event.conversation,
        **fields,
    )


def _claim(
    draft: Draft, reading: Reading, statement: Statement, position: tuple[int, ...], **fields: Any
) -> None:
    claim = Claim(
        id=draft.scope.id("claim", reading.event_id, *position),
        **vars(statement),
        at=reading.at,
        event_id=reading.event_id,
        agent=reading.event.agent,
        conversation=reading.event.conversation,
        **fields,
    )
    draft.put(claim)
    facts.derive(draft, claim.subject, claim.key)


def _change(before: Entry | None, after: AnyMemory) -> Change:
    effect: Effect = "updated"
    if before is None or isinstance(before, Claim):
        effect = "added"
    elif before.state != after.state:
        effect = "restored" if after.state == "current" else after.state
    elif after.kind == "fact" and before.sources != after.sources:
        effect = "reinforced"
    return Change(memory_id=after.id, kind=after.kind, version=after.version, effect=effect)


def _summary(changes: list[Change]) -> list[str]:
    counts = Counter((change.effect, change.kind) for change in changes)
    return [f"{effect} {_count(number, kind)}" for (effect, kind), number in counts.items()]


def _count(number: int, what: str) -> str:
    if number == 1:
        return f"1 {what}"
    noun, without, rest = what.partition(" without")
    return f"{number} {noun}s{without}{rest}"
