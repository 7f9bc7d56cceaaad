"""A client's link to its store: publish events, and open a scope once its writes are visible."""

import os
import re
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from memstream.consumers.opening import Parts
from memstream.pipeline.adapters.log import Address
from memstream.pipeline.stages.decide import decide
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.reading import read
from memstream.pipeline.stages.redact import redact
from memstream.pipeline.store import Store
from memstream.schemas import errors
from memstream.schemas.errors import InvalidInput, Unavailable
from memstream.schemas.events import Event, TouchEvent, check_size, encode_event
from memstream.schemas.memories import Change, Operation
from memstream.schemas.oplog import OperationRecord
from memstream.schemas.scope import Scope

_TOKEN = re.compile(r"([0-9a-f]{16})-(\d{1,9})-(\d{1,18})")


@dataclass(frozen=True)
class Receipt:
    """Proof that an event is durable. `token` lets any other client wait for it, as `after=`."""

    id: str
    token: str
    _connection: "Connection" = field(repr=False, compare=False)
    _scope: Scope = field(repr=False)
    _preview: Operation | None = field(default=None, repr=False, compare=False)

    def wait(self, timeout: float | None = None) -> Operation:
        """Return the operation once its effects can be read; of a dry run, what it would be."""
        return self._preview or self._connection.outcome(self._scope, self.id, self.token, timeout)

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


def _unless_refused(record: OperationRecord) -> Operation:
    if record.refusal:
        raise getattr(errors, record.refusal)(record.operation.reason.removeprefix("refused: "))
    return record.operation


class Connection:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self._process = os.getpid()
        self._closed = False
        self._lock = threading.Lock()
        # Only writes not yet seen are listed, so this does not grow with the number of users.
        self._unseen: dict[int, dict[Scope, int]] = {}

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("the client is closed")
        if self._process != os.getpid():
            raise Unavailable("a client does not survive a fork; call connect() in each process")

    def publish(self, events: Sequence[Sealed]) -> list[Receipt]:
        self._check_open()
        log = self.parts.log
        addresses = log.publish([(e.scope, e.raw) for e in events], written_at=self.parts.clock())
        receipts = []
        for event, address in zip(events, addresses, strict=True):
            with self._lock:
                unseen = self._unseen.setdefault(address.partition, {})
                unseen[event.scope] = max(address.offset, unseen.get(event.scope, -1))
            self.parts.visibility.published(address)
            token = f"{log.store_id}-{address.partition}-{address.offset}"
            receipts.append(Receipt(event.id, token, self, event.scope))
        return receipts

    def open(self, scope: Scope, after: Receipt | str | None = None) -> Store:
        """The scope's store, once it holds this client's writes to it and the one named."""
        self._check_open()
        partition = self.parts.log.partition_of(scope)
        with self._lock:
            offset = self._unseen.get(partition, {}).get(scope, -1)
        if after is not None:
            self._wait(self._address(after), None)
        self._wait(Address(partition, offset), None)
        store = Store(self.parts.index, scope)
        if store.archived:
            self.wait_for(self.publish([seal(TouchEvent(**scope._asdict()))]))
        return store

    def catch_up(self) -> None:
        """For work across scopes: wait for all of this client's writes, in every partition."""
        self._check_open()
        for partition in range(self.parts.log.partitions):
            with self._lock:
                offset = max(self._unseen.get(partition, {}).values(), default=-1)
            self._wait(Address(partition, offset), None)

    def outcome(self, scope: Scope, event_id: str, token: str, timeout: float | None) -> Operation:
        self._check_open()
        self._wait(self._address(token), timeout)
        operation_id = scope.operation_id(event_id)
        record = Store(self.parts.index, scope).operation(operation_id)
        record = record or self.open(scope).operation(operation_id)  # it may be archived by now
        if record is None:
            raise InvalidInput(f"event {event_id} could not be processed; see the dead letters")
        return _unless_refused(record)

    def purge(self) -> None:
        """Drop the bytes of an erasure, which another process may have decided a moment ago."""
        self.parts.embedder.clear()
        self.parts.log.drop_dead_letters(lambda letter: False)
        self.parts.index.purge()

    def rehearse(self, event: Event) -> Receipt:
        """Decide on the event as the writer would now, and write nothing."""
        now, rules = self.parts.clock(), self.parts.rules
        reading = read(event.model_copy(update={"id": uuid.uuid4().hex}), 0, rules)
        draft = Draft(self.open(event.scope), rules.policies.of(event.tenant))
        record = decide(reading, draft, rules, now=now)[-1]
        assert isinstance(record, OperationRecord)
        return Receipt("", "", self, event.scope, _unless_refused(record))

    def wait_for(self, receipts: Sequence[Receipt]) -> None:
        """Wait for the last of them in each partition, and so for all."""
        for address in dict(sorted(map(self._address, receipts))).items():
            self._wait(Address(*address), None)

    def _wait(self, address: Address, timeout: float | None) -> None:
        self.parts.visibility.wait(address, timeout)
        with self._lock:
            unseen = self._unseen.get(address.partition, {})
            for scope in [scope for scope, offset in unseen.items() if offset <= address.offset]:
                del unseen[scope]

    def _address(self, after: Receipt | str) -> Address:
        match = _TOKEN.fullmatch(after.token if isinstance(after, Receipt) else str(after).strip())
        if match is None:
            raise InvalidInput("after: must be a receipt or its token")
        if match[1] != self.parts.log.store_id or int(match[2]) >= self.parts.log.partitions:
            raise InvalidInput("after: this token comes from another store")
        return Address(int(match[2]), int(match[3]))

    def close(self) -> None:
        with self._lock:
            was_closed, self._closed = self._closed, True
        if not was_closed and self._process == os.getpid():
            self.parts.resources.close()
