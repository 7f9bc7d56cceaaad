"""For the writer: cut an event into the passages that will be stored. It needs no stored state."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from memstream.pipeline.facts.models import FactModels
from memstream.pipeline.retention.policy import Policies
from memstream.pipeline.tables import table
from memstream.pipeline.text.attributes import Attributes
from memstream.pipeline.text.passages import passages
from memstream.pipeline.text.speech import own_speech, without_context
from memstream.schemas import events
from memstream.schemas.entries import FileAction
from memstream.schemas.messages import Message

FAILED = ", and it failed"


@dataclass(frozen=True)
class Rules:
    """What decisions depend on, besides the event and the scope."""

    attributes: Attributes
    models: FactModels
    embed: Callable[[Iterable[str]], dict[str, bytes]]
    scale: Callable[[float], float]  # puts the embedder's cosine of unrelated texts at 0
    model: str  # the embedder's name
    refining: bool = False
    policies: Policies = field(default_factory=Policies)


@dataclass(frozen=True)
class Turn:
    message: Message | None  # None for an action or a document
    passages: list[str]
    searchable: bool = True


@dataclass(frozen=True)
class PreparedEvent:
    """An event with its id, time and passages settled."""

    event: events.Event
    event_id: str
    at: datetime
    offset: int
    turns: list[Turn]
    likely_texts: list[str]  # what will probably need a vector
    dated: bool = True  # its sender chose an earlier time for it

    @property
    def likely_speech(self) -> list[str]:
        """What the tagger will probably be asked to read."""
        messages = (turn.message for turn in self.turns[-2:])
        return [own_speech(m.content) for m in messages if m and m.role == "user"]


def prepare_event(event: events.Event, offset: int, *, dated: bool = True) -> PreparedEvent:
    assert event.id is not None
    assert event.at is not None
    turns: list[Turn] = []
    texts: list[str] = []
    if isinstance(event, events.MessageEvent):
        turns = [
            Turn(message, parts)
            for message in event.messages
            if message.role != "system" and (parts := passages(without_context(message.content)))
        ]
        # In a longer list the earlier turns are likely a resend, and are not worth preparing.
        texts = [text for turn in turns[-2:] for text in turn.passages]
    elif isinstance(event, events.ActionEvent):
        # The artifact speaks for a bare edit or move; fifty such episodes would bury it.
        action = file_action(event)
        searchable = bool(not action or action.verb == "delete" or event.note or event.result)
        turns = [Turn(None, passages(_narrate(event)), searchable)]
        texts = turns[0].passages if searchable else []
    elif isinstance(event, events.DocumentEvent):
        texts = passages(event.text, markdown=True)
        turns = [Turn(None, texts)]
    elif isinstance(event, events.RememberEvent | events.UpdateEvent):
        texts = [event.text.strip()]
    return PreparedEvent(event, event.id, event.at, offset, turns, texts, dated)


def file_action(event: events.ActionEvent) -> FileAction | None:
    """The action as the artifacts' fold reads it, or None if it changes none."""
    verb = table("write/actions")["files"].get(event.action)
    if verb is None or not event.ok or (verb in ("move", "copy") and event.to is None):
        return None
    to = event.to if verb in ("move", "copy") else None
    return FileAction(verb=verb, target=event.target, to=to, note=event.note)


def attempted(event: events.ActionEvent) -> str:
    """How the text of this action begins if it fails."""
    return f"Tried to {event.action} {_object(event)}"


def _object(event: events.ActionEvent) -> str:
    return f"{event.target} to {event.to}" if event.to else event.target


def _narrate(event: events.ActionEvent) -> str:
    """An action as a sentence, which becomes its episode's text."""
    if event.ok:
        past = table("write/actions")["past"].get(event.action, f"{event.action}:")
        told = f"{past[0].upper()}{past[1:]} {_object(event)}"
    else:
        told = attempted(event) + FAILED
    told += f" ({event.note})" if event.note else ""
    return f"{told}: {event.result}" if event.result else told
