"""The records of the operation log, and the dead letters beside it."""

from datetime import datetime
from functools import cache
from typing import Annotated, Final, Literal

import orjson
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from memstream.schemas.entries import Entry, Usage
from memstream.schemas.errors import Conflict, describe
from memstream.schemas.fields import Frozen
from memstream.schemas.memories import Memory, Operation
from memstream.schemas.scope import ScopeKey

FORMAT: Final = 2


class _Record(Frozen):
    format: Literal[1, 2] = FORMAT  # 2 only adds fields and kinds, so 1 reads as it is


class _Scoped(_Record):
    tenant: str
    user: str
    seq: int

    @property
    def scope(self) -> ScopeKey:
        return ScopeKey(self.tenant, self.user)


class OperationRecord(_Scoped):
    """It follows the changes and vectors that it stands for."""

    type: Literal["operation"] = "operation"
    offset: int
    operation: Operation
    refusal: Literal["NotFound", "Conflict", "InvalidInput"] | None = None
    vacant: Literal[True] | None = None  # the user has been erased, or never had a memory
    resent: int | None = None  # messages of the event that were stored already

    @property
    def key(self) -> str:
        return f"operation/{self.operation.id}"


class ChangeRecord(_Scoped):
    type: Literal["change"] = "change"
    rewritten: bool = False  # by an erasure, under the key of the record that it replaces
    entry: Annotated[Entry, Field(discriminator="kind")]

    @property
    def key(self) -> str:
        return f"change/{self.entry.id}/{self.entry.version}"


class VectorRecord(_Scoped):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    type: Literal["vector"] = "vector"
    memory_id: str
    version: int
    model: str
    vector: bytes  # little-endian float32; empty once erased

    @property
    def key(self) -> str:
        return f"vector/{self.memory_id}/{self.version}/{self.model}"


class UsageRecord(_Scoped):
    type: Literal["usage"] = "usage"
    memory_id: str
    usage: Usage

    @property
    def key(self) -> str:
        return f"usage/{self.memory_id}"


class ArchiveRecord(_Scoped):
    """Indexes let go of the scope's points, or take them back. The oplog keeps its records."""

    type: Literal["archive"] = "archive"
    revision: int
    archived: bool
    location: str
    due_at: datetime | None = None  # of its next expiry
    wanted_at: datetime | None = None  # when a caller brought it back

    @property
    def key(self) -> str:
        return f"archive/{self.scope.id()}"


class OffsetRecord(_Record):
    """Every event of the partition up to this offset has been decided."""

    type: Literal["offset"] = "offset"
    partition: int
    offset: int
    partitions: int | None = None  # how many the store had, which must never change
    events_id: str | None = None  # of the topic in which `offset` counts

    @property
    def key(self) -> str:
        return f"offset/{self.partition}"


Record = OperationRecord | ChangeRecord | VectorRecord | UsageRecord | ArchiveRecord | OffsetRecord


class DeadLetter(_Record):
    """An event that can never be processed, with its secrets masked."""

    partition: int
    offset: int
    recorded_at: datetime
    cause: str
    tenant: str | None = None
    user: str | None = None
    payload: str


@cache
def record_adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Annotated[Record, Field(discriminator="type")])


def encode_record(record: Record | DeadLetter) -> bytes:
    """An entry's public fields are all written, and the writer's own unless at their defaults."""
    unsaid = None
    if isinstance(record, ChangeRecord):
        held = vars(record.entry)
        unsaid = {
            "entry": {n for n, value in _private_defaults(type(record.entry)) if held[n] == value}
        }
    return record.model_dump_json(exclude_none=True, exclude=unsaid).encode()


@cache
def _private_defaults(model: type[Entry]) -> list[tuple[str, object]]:
    own = (
        (name, field)
        for name, field in model.model_fields.items()
        if name not in Memory.model_fields
    )
    defaults = (
        (n, f.get_default(call_default_factory=True)) for n, f in own if not f.is_required()
    )
    return [(name, value) for name, value in defaults if value is not None]


def decode_record(raw: bytes) -> Record:
    try:
        return record_adapter().validate_json(raw)
    except ValidationError as error:
        if not any(problem["type"] == "json_invalid" for problem in error.errors()):
            fields = orjson.loads(raw)
            check_format(fields.get("format") if isinstance(fields, dict) else None)
        raise Conflict(f"the oplog holds a record that cannot be read: {describe(error)}") from None


def check_format(found: object) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise Conflict(
            f"this store has format version {found}, and this memstream reads up to {FORMAT}; "
            "upgrade memstream"
        )
