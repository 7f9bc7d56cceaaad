"""The slow half of a decision, which needs no stored state and so runs outside any lock."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from memstream.pipeline.stages.extract import Statement, extract
from memstream.pipeline.stages.passages import passages
from memstream.pipeline.tables import table
from memstream.schemas.entries import FileAction
from memstream.schemas.events import ActionEvent, Event, MessageEvent, RememberEvent
from memstream.schemas.messages import Message


@dataclass(frozen=True)
class Passage:
    text: str
    statements: tuple[Statement, ...] = ()
    searchable: bool = True


@dataclass(frozen=True)
class Turn:
    message: Message | None  # None for an action
    passages: tuple[Passage, ...]


@dataclass(frozen=True)
class Reading:
    event: Event
    event_id: str
    at: datetime
    offset: int
    turns: tuple[Turn, ...]

    def texts(self) -> Iterator[str]:
        """What will probably need a vector."""
        if isinstance(self.event, RememberEvent):
            yield self.event.text.strip()
        # In a longer list the earlier turns are likely a resend, and need none.
        for turn in self.turns[-2:]:
            for passage in turn.passages:
                if passage.searchable:
                    yield passage.text
                yield from (statement.text for statement in passage.statements)


def read(event: Event, offset: int) -> Reading:
    assert event.id is not None
    assert event.at is not None
    turns: list[Turn] = []
    if isinstance(event, MessageEvent):
        turns = [_turn(m) for m in event.messages if m.role != "system" and m.content.strip()]
    elif isinstance(event, ActionEvent):
        # The artifact speaks for a bare edit or move; fifty such episodes would bury it.
        action = file_action(event)
        searchable = bool(not action or action.verb == "delete" or event.note or event.result)
        parts = (Passage(text, searchable=searchable) for text in passages(_narrate(event)))
        turns = [Turn(None, tuple(parts))]
    return Reading(event, event.id, event.at, offset, tuple(turns))


def _turn(message: Message) -> Turn:
    own_words = message.role == "user"
    parts = (Passage(t, tuple(extract(t)) if own_words else ()) for t in passages(message.content))
    return Turn(message, tuple(parts))


def file_action(event: ActionEvent) -> FileAction | None:
    """The action as the artifacts' fold reads it, or None if it changes none."""
    verb = table("actions")["files"].get(event.action)
    if verb is None or not event.ok or (verb in ("move", "copy") and event.to is None):
        return None
    to = event.to if verb in ("move", "copy") else None
    return FileAction(verb=verb, target=event.target, to=to, note=event.note)


def _narrate(event: ActionEvent) -> str:
    what = f"{event.target} to {event.to}" if event.to else event.target
    if event.ok:
        past = table("actions")["past"].get(event.action, f"{event.action}:")
        told = f"{past[0].upper()}{past[1:]} {what}"
    else:
        told = f"Tried to {event.action} {what}, and it failed"
    told += f" ({event.note})" if event.note else ""
    return f"{told}: {event.result}" if event.result else told
