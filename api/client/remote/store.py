"""`Remote`, the backend that sends a client's events and read requests to a server."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any, cast

import orjson
from pydantic import ValidationError

from memstream.client.backend import Answer, Outgoing, Receipt
from memstream.client.remote.key_format import tenant_mark
from memstream.client.remote.outbox import Outbox
from memstream.client.remote.transport import Transport
from memstream.consumers.upkeep.periodic import Periodic
from memstream.schemas import reads
from memstream.schemas.errors import Error, Unavailable, error_named
from memstream.schemas.events import MAX_EVENT_BYTES, Event
from memstream.schemas.fields import Frozen
from memstream.schemas.memories import Operation, Sweep, Verification
from memstream.schemas.reads import ReadRequest
from memstream.schemas.scope import ScopeKey, digest
from memstream.schemas.settings import Settings
from memstream.schemas.status import Status

_logger = logging.getLogger("memstream.outbox")

_RETRY_SECONDS = 1.0
_BATCH_BYTES = 2 * MAX_EVENT_BYTES


def _without_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    """The default tenant is whichever the key has."""
    given = {name: value for name, value in fields.items() if value is not None}
    return {name: v for name, v in given.items() if (name, v) != ("tenant", "default")}


class Remote:
    def __init__(self, settings: Settings) -> None:
        self._transport = Transport(settings)
        self._lock = threading.Lock()
        # The latest token in each partition, as the next request may reach another server.
        self._unseen: dict[str, int] = {}
        self._outbox: Outbox | None = None
        self._offline = False
        if settings.outbox:
            # Named for the key's tenant, so that no other tenant's key can ever send its events.
            name = digest(self._transport.address, tenant_mark(settings.key))
            self._outbox = Outbox(settings.outbox / f"{name}.sqlite3", timeout=settings.timeout)
            self._sender = Periodic("outbox", _RETRY_SECONDS, self._try_draining)
            self._sender.hurry()

    def now(self) -> datetime:
        return datetime.now(UTC)

    def _call(
        self, route: str, answer: type[Answer], fields: dict[str, Any], **options: Any
    ) -> Answer:
        raw = self._transport.post(route, orjson.dumps(_without_defaults(fields)), **options)
        try:
            return answer.model_validate_json(raw)
        except ValidationError:
            raise Unavailable(
                f"{self._transport.address} does not answer as memstream does"
            ) from None

    def _send(self, events: Sequence[Outgoing]) -> list[reads.Written | reads.Failure]:
        """Post events, and remember their tokens so that later reads wait for them."""
        if len(events) > 1 and sum(len(event.raw) for event in events) > _BATCH_BYTES:
            return self._send(events[: len(events) // 2]) + self._send(events[len(events) // 2 :])
        batch = {"events": [_without_defaults(orjson.loads(event.raw)) for event in events]}
        results = self._call("events", reads.Outcomes, batch).results
        with self._lock:
            for result in results:
                if isinstance(result, reads.Written):
                    place, _, offset = result.token.rpartition("-")
                    self._unseen[place] = max(int(offset), self._unseen.get(place, 0))
        return results

    def publish(self, events: Sequence[Outgoing]) -> list[Receipt]:
        results = self._through(self._outbox, events) if self._outbox else self._send(events)
        receipts = []
        for event, result in zip(events, results, strict=True):
            if isinstance(result, reads.Failure):
                raise error_named(result.error, result.message)
            receipts.append(Receipt(event.id, result.token if result else "", self, event.scope))
        return receipts

    def _through(
        self, outbox: Outbox, events: Sequence[Outgoing]
    ) -> Sequence[reads.Written | reads.Failure | None]:
        """Send by way of the outbox. None stands for an event that is left waiting there."""
        numbers: list[int] = []
        try:
            if not self._offline:
                with outbox.turn():
                    numbers = outbox.add(events)
                    results = self._drain_in_turn(outbox, numbers)
                    outbox.remove([n for n in numbers if isinstance(results[n], reads.Failure)])
                    return [results[number] for number in numbers]
        except Unavailable:
            self._offline = True
        except Error:
            outbox.remove(numbers)
            raise
        return [None for _ in numbers or outbox.add(events)]

    def _drain_in_turn(
        self, outbox: Outbox, own: Sequence[int] = ()
    ) -> dict[int, reads.Written | reads.Failure]:
        results = outbox.drain(self._send)
        self._offline = False
        for number, result in results.items():
            if isinstance(result, reads.Failure) and number not in own:
                _logger.warning("An event stays in the outbox: %s", result.message)
        return results

    def _drain(self) -> None:
        """Send whatever waits in the outbox."""
        if self._outbox:
            with self._outbox.turn():
                self._drain_in_turn(self._outbox)

    def _try_draining(self) -> None:
        try:
            self._drain()
        except Unavailable:
            self._offline = True

    def read(self, request: ReadRequest[Answer]) -> Answer:
        fields, answer = request.model_dump(mode="json"), cast(type[Answer], request.answer)
        if isinstance(request, reads.OutcomeRead):
            if request.after:  # the server has the event, and only that one is waited for
                return self._call(request.route, answer, fields)
            deadline = time.monotonic() + (request.timeout or 0)
            while self._offline and time.monotonic() < deadline:
                time.sleep(0.05)
        self._drain()
        with self._lock:
            unseen = dict(self._unseen)
        fields["after"] += [f"{place}-{offset}" for place, offset in unseen.items()]
        try:
            return self._call(request.route, answer, fields)
        except Unavailable:
            unseen = {}  # the next read must wait for them again
            raise
        finally:
            with self._lock:
                self._unseen = dict(self._unseen.items() - unseen.items())

    def wait_for(self, receipts: Sequence[Receipt]) -> None:
        if receipts and all(receipt.token for receipt in receipts):
            after = [receipt.token for receipt in receipts]
            fields = {**receipts[-1]._scope._asdict(), "after": after, "limit": 1}
            self._call("log", reads.OperationPage, fields)

    def rehearse(self, event: Event) -> Receipt:
        self.read(reads.LogRead(**event.scope._asdict(), limit=1))  # waits for this client's writes
        fields = {**event.model_dump(mode="json"), "dry_run": True}
        return Receipt(
            "", "", self, event.scope, self._call(event.type, reads.Written, fields).operation
        )

    def follow(self, scope: ScopeKey, after: str | None) -> Generator[Operation | None, None, None]:
        """The stream's first id fixes the place now, however late the iteration begins."""
        self._drain()
        with closing(self._events(scope, after)) as events:
            place = next((value for field, value in events if field == "id"), None)
        if place is None:
            raise Unavailable(f"{self._transport.address} does not answer as memstream does")
        return self._follow(scope, place)

    def _follow(self, scope: ScopeKey, place: str) -> Generator[Operation | None, None, None]:
        while not self._transport.closed:
            with suppress(Unavailable):
                for field, value in self._events(scope, place):
                    operation = Operation.model_validate_json(value) if field == "data" else None
                    place = operation.id if operation else place
                    yield operation
            yield None
            time.sleep(_RETRY_SECONDS / 2)
        raise Unavailable("the client is closed")

    def _events(self, scope: ScopeKey, after: str | None) -> Generator[tuple[str, str], None, None]:
        params = _without_defaults({**scope._asdict(), "after": after})
        for line in self._transport.lines("GET", "watch", params=params):
            field, _, value = line.partition(": ")
            yield field, value

    def users(self, tenant: str) -> list[str]:
        self._drain()
        page = self._call("users", reads.UserPage, {"tenant": tenant})
        users = list(page.items)
        while page.next:
            page = self._call("users", reads.UserPage, {"tenant": tenant, "cursor": page.next})
            users += page.items
        return users

    def export(self, selector: reads.Selector) -> Iterator[str]:
        self._drain()
        body = selector.model_dump_json(exclude_none=True)
        return self._transport.lines("POST", "export", content=body, timeout=None)

    def status(self) -> Status:
        return self._call("status", Status, {})

    def verify(self) -> Verification:
        return self._call("verify", Verification, {}, timeout=None)

    def sweep(self, now: datetime | None) -> Sweep:
        self._drain()
        return self._call("sweep", Sweep, {"now": now}, timeout=None)

    def rebuild(self, extract: bool, progress: Callable[[int], None]) -> None:
        self._call("rebuild", Frozen, {"extract": extract}, timeout=None)

    def close(self) -> None:
        if self._outbox and not self._transport.closed:
            self._sender.close()
            with suppress(Error):
                self._drain()
            self._outbox.close()
        self._transport.close()
