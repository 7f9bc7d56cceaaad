"""The writing half of `Local`: publish events, give receipts, and wait until they are visible."""

import os
import threading
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import cast

from memstream.client.backend import TOKEN, Backend, Outgoing, Receipt, outgoing
from memstream.client.local.backpressure import Backpressure
from memstream.consumers.wiring import Parts
from memstream.pipeline.adapters.log.protocol import Address, last_of_each
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.write.decide import decide
from memstream.pipeline.write.draft import Draft
from memstream.pipeline.write.prepare import prepare_event
from memstream.schemas.errors import InvalidInput, Unavailable, error_named
from memstream.schemas.events import Event, TouchEvent
from memstream.schemas.memories import Operation
from memstream.schemas.oplog import OperationRecord, Record
from memstream.schemas.reads import OutcomeRead
from memstream.schemas.scope import ScopeKey


def _unless_refused(record: OperationRecord) -> Operation:
    if record.refusal:
        raise error_named(record.refusal, record.operation.reason.removeprefix("refused: "))
    return record.operation


class Connection:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self._process = os.getpid()
        self._closed = False
        self._lock = threading.Lock()
        # Only writes not yet seen are listed, so this does not grow with the number of users.
        self._unseen: dict[int, dict[ScopeKey, int]] = {}
        self._backpressure = Backpressure(parts.settings.batch_size, parts.visibility.reach)

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("the client is closed")
        if self._process != os.getpid():
            raise Unavailable("a client does not survive a fork; call connect() in each process")

    def now(self) -> datetime:
        return self.parts.clock()

    def publish(self, events: Sequence[Outgoing]) -> list[Receipt]:
        """Append events to the log, no faster than the writer decides them."""
        self._check_open()
        # To learn how far Kafka's writer has come, a client that only writes would need an index.
        if len(events) == 1 and self.parts.settings.mode == "kafka":
            return self._publish(events)
        receipts: list[Receipt] = []
        while rest := events[len(receipts) :]:
            tenant = rest[0].scope.tenant
            sent = self._publish(rest[: self._backpressure.admit(tenant)])
            self._backpressure.published(tenant, [self._address(receipt.token) for receipt in sent])
            receipts += sent
        return receipts

    def _publish(self, events: Sequence[Outgoing]) -> list[Receipt]:
        log = self.parts.log
        self.parts.visibility.publishing(events[0].raw)
        addresses = log.publish([(e.scope, e.raw) for e in events], written_at=self.now())
        receipts = []
        for event, address in zip(events, addresses, strict=True):
            with self._lock:
                unseen = self._unseen.setdefault(address.partition, {})
                unseen[event.scope] = max(address.offset, unseen.get(event.scope, -1))
            self.parts.visibility.published(address)
            token = f"{log.store_id}-{address.partition}-{address.offset}"
            receipts.append(Receipt(event.id, token, cast(Backend, self), event.scope))
        return receipts

    def open(self, scope: ScopeKey, after: Sequence[str] = ()) -> Store:
        """The scope's store, once it holds this client's writes to it and those named."""
        self._check_open()
        partition = self.parts.log.partition_of(scope)
        with self._lock:
            offset = self._unseen.get(partition, {}).get(scope, -1)
        self._wait_for_all([*map(self._address, after), Address(partition, offset)], None)
        store = Store(self.parts.index, scope)
        if store.archived:
            self.wait_for(self.publish([outgoing(TouchEvent(**scope._asdict()))]))
        return store

    def catch_up(self) -> None:
        """For work across scopes: wait for all of this client's writes, in every partition."""
        self._check_open()
        for partition in range(self.parts.log.partitions):
            with self._lock:
                offset = max(self._unseen.get(partition, {}).values(), default=-1)
            self._wait(Address(partition, offset), None)

    def outcome(self, read: OutcomeRead) -> Operation:
        """Wait for an event's operation, and raise if it was refused."""
        self._check_open()
        for address in last_of_each(map(self._address, read.after)):
            self.parts.visibility.reach(address, read.timeout)
            self._seen(address)
        operation_id = read.scope.operation_id(read.id)
        record = Store(self.parts.index, read.scope).operation(operation_id)
        record = record or self.open(read.scope).operation(operation_id)  # it may be archived
        if record is None:
            raise InvalidInput(f"event {read.id} could not be processed; see the dead letters")
        if record.operation.kind == "erase":
            self.purge()
        return _unless_refused(record)

    def purge(self) -> None:
        """Drop the bytes of an erasure, which another process may have decided a moment ago."""
        self.parts.embedder.clear()
        self.parts.rules.models.clear()
        self.parts.log.drop_dead_letters(lambda letter: False)  # it also truncates the WAL
        self.parts.index.purge()

    def would_decide(self, event: Event) -> list[Record]:
        """The records that the writer would append for this event now."""
        rules = self.parts.rules
        stamped = event.model_copy(update={"id": uuid.uuid4().hex, "at": event.at or self.now()})
        draft = Draft(self.open(event.scope), rules.policies.of(event.tenant))
        return decide(prepare_event(stamped, 0), draft, rules, self.now())

    def rehearse(self, event: Event) -> Receipt:
        record = self.would_decide(event)[-1]
        assert isinstance(record, OperationRecord)
        return Receipt("", "", cast(Backend, self), event.scope, _unless_refused(record))

    def wait_for(self, receipts: Sequence[Receipt]) -> None:
        self._wait_for_all([self._address(receipt.token) for receipt in receipts], None)

    def _wait_for_all(self, addresses: Sequence[Address], timeout: float | None) -> None:
        for address in last_of_each(addresses):
            self._wait(address, timeout)

    def _wait(self, address: Address, timeout: float | None) -> None:
        self.parts.visibility.wait(address, timeout)
        self._seen(address)

    def _seen(self, address: Address) -> None:
        with self._lock:
            unseen = self._unseen.get(address.partition, {})
            for scope in [scope for scope, offset in unseen.items() if offset <= address.offset]:
                del unseen[scope]

    def _address(self, token: str) -> Address:
        """The place in the log that a receipt's token names."""
        match = TOKEN.fullmatch(token.strip())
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
