"""What `Scope` needs of a store: `publish` takes events, and `read` answers a request."""

import re
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol, TypeVar

from memstream.pipeline.text.redact import redact
from memstream.schemas.events import Event, check_size, encode_event
from memstream.schemas.fields import Frozen
from memstream.schemas.memories import Change, Operation, Sweep, Verification
from memstream.schemas.reads import OutcomeRead, ReadRequest, Selector, checked
from memstream.schemas.scope import ScopeKey
from memstream.schemas.status import Status

Answer = TypeVar("Answer", bound=Frozen)

TOKEN = re.compile(r"([0-9a-f]{16})-([0-9]{1,9})-([0-9]{1,18})")


@dataclass(frozen=True)
class Receipt:
    """Proof that an event is durable. `token` lets any other client wait for it, as `after=`.

    The token is empty if the event was left in an outbox.
    """

    id: str
    token: str
    _backend: "Backend" = field(repr=False, compare=False)
    _scope: ScopeKey = field(repr=False)
    _known: Operation | None = field(default=None, repr=False, compare=False)

    def wait(self, timeout: float | None = None) -> Operation:
        """Return the operation once its effects can be read; of a dry run, what it would be."""
        if self._known:
            return self._known
        fields = {"id": self.id, "after": self.token or None, "timeout": timeout}
        return self._backend.read(checked(OutcomeRead, **self._scope._asdict(), **fields))

    @property
    def changes(self) -> list[Change]:
        return self.wait().changes


@dataclass(frozen=True)
class Outgoing:
    """An event with its id given and its secrets masked, ready to be published."""

    id: str
    scope: ScopeKey
    raw: bytes


def outgoing(event: Event) -> Outgoing:
    """Give an event an id, mask its secrets and encode it."""
    event_id = event.id or uuid.uuid4().hex
    event = event.model_copy(update={"id": event_id})
    check_size(len(event.model_dump_json(exclude_none=True)))  # masking a huge text takes long
    return Outgoing(event_id, event.scope, encode_event(redact(event)))


class Backend(Protocol):
    def now(self) -> datetime: ...

    def publish(self, events: Sequence[Outgoing]) -> list[Receipt]:
        """Return once all are durable."""

    def read(self, request: ReadRequest[Answer]) -> Answer:
        """Answer once this client's earlier writes to the scope are visible."""

    def wait_for(self, receipts: Sequence[Receipt]) -> None: ...

    def rehearse(self, event: Event) -> Receipt:
        """Decide on the event as the writer would now, and write nothing."""

    def follow(self, scope: ScopeKey, after: str | None) -> Generator[Operation | None, None, None]:
        """Operations after the one with this id, or from now. None comes while there are none."""

    def users(self, tenant: str) -> list[str]: ...
    def export(self, selector: Selector) -> Iterator[str]: ...
    def status(self) -> Status: ...
    def verify(self) -> Verification: ...
    def sweep(self, now: datetime | None) -> Sweep: ...
    def rebuild(self, extract: bool, progress: Callable[[int], None]) -> None: ...
    def close(self) -> None: ...
