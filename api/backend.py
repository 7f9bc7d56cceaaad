"""What a client needs of a store, whether that is opened here or reached over HTTP."""

import re
import uuid
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from memstream.pipeline.stages.redact import redact
from memstream.schemas import reads
from memstream.schemas.events import Event, check_size, encode_event
from memstream.schemas.memories import Change, Context, Memory, Operation, Sweep, Verification
from memstream.schemas.scope import Scope
from memstream.schemas.status import Status

TOKEN = re.compile(r"([0-9a-f]{16})-([0-9]{1,9})-([0-9]{1,18})")


@dataclass(frozen=True)
class Receipt:
    """Proof that an event is durable. `token` lets any other client wait for it, as `after=`.

    The token is empty if the event was left in an outbox.
    """

    id: str
    token: str
    _backend: "Backend" = field(repr=False, compare=False)
    _scope: Scope = field(repr=False)
    _known: Operation | None = field(default=None, repr=False, compare=False)

    def wait(self, timeout: float | None = None) -> Operation:
        """Return the operation once its effects can be read; of a dry run, what it would be."""
        if self._known:
            return self._known
        fields = {"id": self.id, "after": self.token or None, "timeout": timeout}
        return self._backend.outcome(
            reads.checked(reads.OutcomeRead, **self._scope._asdict(), **fields)
        )

    @property
    def changes(self) -> list[Change]:
        return self.wait().changes


@dataclass(frozen=True)
class Sealed:
    """An event with its id given and its secrets masked, ready to be published."""

    id: str
    scope: Scope
    raw: bytes


def seal(event: Event) -> Sealed:
    event_id = event.id or uuid.uuid4().hex
    event = event.model_copy(update={"id": event_id})
    check_size(len(event.model_dump_json(exclude_none=True)))  # masking a huge text takes long
    return Sealed(event_id, event.scope, encode_event(redact(event)))


class Backend(Protocol):
    def now(self) -> datetime: ...

    def publish(self, events: Sequence[Sealed]) -> list[Receipt]:
        """Return once all are durable."""

    def outcome(self, read: reads.OutcomeRead) -> Operation:
        """Wait for an event's operation, and raise if it was refused."""

    def wait_for(self, receipts: Sequence[Receipt]) -> None: ...

    def rehearse(self, event: Event) -> Receipt:
        """Decide on the event as the writer would now, and write nothing."""

    def recall(self, read: reads.RecallRead) -> list[Memory]: ...
    def context(self, read: reads.ContextRead) -> Context: ...
    def memories(self, read: reads.MemoriesRead) -> reads.MemoryPage: ...
    def get(self, read: reads.MemoryRead) -> Memory: ...
    def history(self, read: reads.MemoryRead) -> reads.Timeline: ...
    def log(self, read: reads.LogRead) -> reads.OperationPage: ...

    def follow(self, scope: Scope, after: str | None) -> Generator[Operation | None, None, None]:
        """Operations after the one with this id, or from now. None comes while there are none."""

    def users(self, tenant: str) -> list[str]: ...
    def export(self, selector: reads.Selector) -> Iterator[str]: ...
    def status(self) -> Status: ...
    def verify(self) -> Verification: ...
    def sweep(self, now: datetime | None) -> Sweep: ...
    def close(self) -> None: ...
