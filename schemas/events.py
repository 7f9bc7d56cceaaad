"""The events that clients and other producers publish and the writer reads, and their encoding."""

import json
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, Self, get_args

import orjson
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from memstream.schemas.errors import InvalidInput, TooLarge, describe
from memstream.schemas.fields import (
    Metadata,
    Name,
    Project,
    Strict,
    Text,
    Time,
    Value,
    not_blank,
    parse_value,
    path_as_text,
)
from memstream.schemas.memories import Step, StepStatus
from memstream.schemas.messages import MESSAGES_SCHEMA, Message, read_messages
from memstream.schemas.scope import ScopeKey

MAX_EVENT_BYTES = 1024 * 1024
MAX_FACT_CHARS = 10_000
MAX_STEPS = 200
MAX_STEP_CHARS = 1000
MAX_TARGET_CHARS = 4096
MAX_TOUCHED = 1000
MAX_TTL = timedelta(days=365_000)


def _result(value: object) -> object:
    if isinstance(value, Mapping | list | int | float):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value


def _seconds(value: object) -> object:
    return value.total_seconds() if isinstance(value, timedelta) else value


Target = Annotated[
    Text,
    Field(max_length=MAX_TARGET_CHARS),
    AfterValidator(not_blank),
    BeforeValidator(path_as_text),
]
FactText = Annotated[Text, Field(max_length=MAX_FACT_CHARS), AfterValidator(not_blank)]
Seconds = Annotated[float, Field(gt=0, le=MAX_TTL.total_seconds()), BeforeValidator(_seconds)]


class Envelope(Strict):
    id: Name | None = None
    tenant: Name = "default"
    user: Name
    project: Project | None = None
    agent: Name | None = None
    conversation: Name | None = None
    at: Time | None = None
    traceparent: Annotated[Text, Field(max_length=256)] | None = None  # as in W3C Trace Context

    @property
    def scope(self) -> ScopeKey:
        return ScopeKey(self.tenant, self.user)


class MessageEvent(Envelope):
    type: Literal["message"] = "message"
    messages: Annotated[tuple[Message, ...], WithJsonSchema(MESSAGES_SCHEMA, mode="validation")]
    skipped_parts: int = Field(default=0, ge=0, lt=2**31)
    metadata: Metadata = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _read_messages(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or "messages" not in fields:
            return fields
        messages, skipped = read_messages(fields["messages"])
        return {"skipped_parts": skipped, **fields, "messages": messages}


class ActionEvent(Envelope):
    type: Literal["action"] = "action"
    action: Annotated[Name, AfterValidator(lambda verb: verb.strip().lower())]
    target: Target
    to: Target | None = None
    note: Annotated[Text, Field(max_length=MAX_FACT_CHARS)] | None = None
    result: Annotated[Text, BeforeValidator(_result)] | None = None
    ok: bool = True
    metadata: Metadata = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_destination(self) -> Self:
        if self.action in ("move", "copy") and self.ok and self.to is None:
            raise ValueError(f"to: a {self.action} needs a destination")
        return self


class RememberEvent(Envelope):
    type: Literal["remember"] = "remember"
    text: FactText
    key: Name | None = None
    subject: Name | None = None
    ttl: Seconds | None = None
    pin: bool = False
    split: bool | None = None
    importance: Annotated[float, Field(ge=0, le=1)] | None = None
    metadata: Metadata = Field(default_factory=dict)


class UpdateEvent(Envelope):
    type: Literal["update"] = "update"
    memory_id: Text
    text: FactText
    if_version: Annotated[int, Field(ge=-(2**31), lt=2**31)] | None = None
    metadata: Metadata | None = None


class DocumentEvent(Envelope):
    type: Literal["add_document"] = "add_document"
    text: Annotated[Text, AfterValidator(not_blank)]
    source: Target
    metadata: Metadata = Field(default_factory=dict)


class GivenStep(Strict):
    text: Annotated[Text, Field(max_length=MAX_STEP_CHARS)] = ""
    status: StepStatus | None = None
    id: Name | None = None


def step_fields(value: object) -> object:
    """A step may be given as its text alone, or as `plans` returned it."""
    if isinstance(value, Step):
        return value.model_dump()
    return {"text": value} if isinstance(value, str) else value


class PlanEvent(Envelope):
    """With `merge`, each step changes the one with its id in this conversation's last plan."""

    type: Literal["plan"] = "plan"
    name: Name
    steps: list[
        Annotated[GivenStep, BeforeValidator(step_fields, json_schema_input_type=GivenStep | str)]
    ] = Field(max_length=MAX_STEPS)
    merge: bool = False

    @model_validator(mode="after")
    def _has_whole_steps(self) -> Self:
        for number, step in enumerate(self.steps):
            if self.merge and step.id is None:
                raise ValueError(f"steps.{number}: needs an id to be merged")
            if not self.merge and not step.text.strip():
                raise ValueError(f"steps.{number}: has no text")
        try:
            parse_value([step.text for step in self.steps])
        except ValueError as error:
            raise ValueError(f"steps: {error}") from None
        return self


class PutEvent(Envelope):
    type: Literal["put"] = "put"
    key: Name
    value: Value = None
    ttl: Seconds | None = None
    if_version: Annotated[int, Field(ge=0, lt=2**63, strict=True)] | None = None


class ConfigureEvent(Envelope):
    type: Literal["configure"] = "configure"
    implicit: bool


class ForgetEvent(Envelope):
    """Here and in the next two, `conversation` selects rather than labels."""

    type: Literal["forget"] = "forget"
    memory_id: Text | None = None

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if (self.memory_id is None) == (self.conversation is None):
            raise ValueError("give exactly one of memory_id and conversation")
        return self


class EraseEvent(Envelope):
    type: Literal["erase"] = "erase"
    memory_id: Text | None = None
    everything: bool = Field(default=False, strict=True)

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if (self.memory_id is not None) + (self.conversation is not None) + self.everything != 1:
            raise ValueError("give exactly one of memory_id, conversation and everything")
        return self


class RollbackEvent(Envelope):
    """`agent` selects too, and `by` is the agent that asks."""

    type: Literal["rollback"] = "rollback"
    to: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")] | Time | None = None
    by: Name | None = None

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if self.to is None and self.agent is None and self.conversation is None:
            raise ValueError("give at least one of to, agent and conversation")
        return self


class UndoEvent(Envelope):
    type: Literal["undo"] = "undo"
    operation_id: Text | None = None


class PinEvent(Envelope):
    type: Literal["pin"] = "pin"
    memory_id: Text


class UnpinEvent(Envelope):
    type: Literal["unpin"] = "unpin"
    memory_id: Text


class TouchEvent(Envelope):
    """A read used these memories. With none, it only brings a scope back from the archive."""

    type: Literal["touch"] = "touch"
    memory_ids: list[Name] = Field(default_factory=list, max_length=MAX_TOUCHED)


class SweepEvent(Envelope):
    """Expire and cool some of what is due; or with `archive`, put the scope away if it is idle."""

    type: Literal["sweep"] = "sweep"
    now: Time | None = None
    archive: bool = False


class ProposedClaim(Strict):
    effect: Literal["add", "repeat", "replace", "retract"]
    episodes: list[Name] = Field(max_length=100)
    memory_id: Name | None = None
    text: Annotated[Text, Field(max_length=MAX_FACT_CHARS)] = ""
    subject: Name = "user"
    key: Name = "note"


class ProposalEvent(Envelope):
    """What the refiner made of some episodes. With `failure`, that it could make nothing."""

    type: Literal["proposal"] = "proposal"
    episodes: list[Name] = Field(max_length=100)
    memories: list[Name] = Field(default_factory=list, max_length=100)
    claims: list[ProposedClaim] = Field(default_factory=list, max_length=100)
    summary: Annotated[Text, Field(max_length=MAX_FACT_CHARS)] = ""
    summary_version: int = 0  # of the summary that the model was shown
    failure: Text | None = None
    retry: bool = False  # of one that failed: the episodes wait for the refiner again


class SettleEvent(Envelope):
    """Says which is true: a doubted fact, the newer one that may have replaced it, or both."""

    type: Literal["settle"] = "settle"
    memory_id: Text
    newer: Text  # as its sender saw it
    true: Literal["older", "newer", "both"]


class ReextractEvent(Envelope):
    """Run the fast lane again over the scope's stored messages."""

    type: Literal["reextract"] = "reextract"


class RestoreEvent(Envelope):
    """Oplog records from an export, to follow the operation `follows`, or to begin the scope."""

    type: Literal["restore"] = "restore"
    follows: str | None = None
    records: list[dict[str, Any]]


Event = (
    MessageEvent
    | ActionEvent
    | RememberEvent
    | UpdateEvent
    | DocumentEvent
    | PlanEvent
    | PutEvent
    | ConfigureEvent
    | ForgetEvent
    | EraseEvent
    | RollbackEvent
    | UndoEvent
    | PinEvent
    | UnpinEvent
    | TouchEvent
    | SweepEvent
    | ProposalEvent
    | SettleEvent
    | ReextractEvent
    | RestoreEvent
)

TYPES: dict[str, type[Event]] = {
    model.model_fields["type"].default: model for model in get_args(Event)
}


def parse_event(fields: object) -> Event:
    """The event of the type that the fields name. Anything wrong raises `InvalidInput`."""
    if not isinstance(fields, dict):
        raise InvalidInput(f"an event must be a JSON object, not {type(fields).__name__}")
    kind = str(fields.get("type")).strip().lower()
    if kind not in TYPES:
        raise InvalidInput(f"type: must be one of {', '.join(TYPES)}")
    try:
        return TYPES[kind].model_validate({**fields, "type": kind})
    except ValidationError as error:
        raise InvalidInput(describe(error)) from None
    except RecursionError:
        raise InvalidInput("the event is nested too deeply") from None


def parse_json(raw: bytes | str) -> object:
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        pass  # orjson is fast but refuses what real producers send: lone surrogates, a BOM
    try:
        return json.loads(raw, strict=False)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not JSON: {error.msg} at character {error.pos + 1}") from None
    except UnicodeDecodeError as error:
        raise InvalidInput(f"not JSON: byte {error.start + 1} is not UTF-8") from None
    except (RecursionError, ValueError):
        raise InvalidInput("the JSON is nested too deeply, or holds too long a number") from None


def decode_event(raw: bytes) -> Event:
    # The slack is for what the writer adds to an event that it forwards.
    check_size(len(raw), 2 * MAX_EVENT_BYTES)
    return parse_event(parse_json(raw))


def encode_event(event: Event) -> bytes:
    raw = orjson.dumps(event.model_dump(mode="json", exclude_none=True))
    check_size(len(raw), MAX_EVENT_BYTES)
    return raw


def check_size(size: int, limit: int = MAX_EVENT_BYTES) -> None:
    if size > limit:
        raise TooLarge(f"the event is over the limit of {limit:,} bytes; send it in parts")
