"""`Local`, the backend that clients and the server call: reads, watches and whole-store work."""

import time
from collections.abc import Callable, Generator, Iterator
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import cast

from memstream.client.backend import Answer
from memstream.client.local import exporting, readable, rebuilding
from memstream.client.local.connection import Connection
from memstream.client.local.reads import answer, view_for
from memstream.consumers.monitoring.status import StatusReporter
from memstream.consumers.upkeep.verify import verify
from memstream.pipeline.read import people
from memstream.pipeline.store.scoped import EVERY_USER
from memstream.schemas import reads
from memstream.schemas.errors import NO_SUCH_OPERATION, InvalidInput, NotFound
from memstream.schemas.memories import Operation, Sweep, Verification
from memstream.schemas.oplog import OperationRecord
from memstream.schemas.reads import ReadRequest
from memstream.schemas.scope import ScopeKey
from memstream.schemas.status import Status

WATCH_SECONDS = 0.02


class Local(Connection):
    @cached_property
    def reporter(self) -> StatusReporter:
        """Made on first use, as only a server and `status` need one."""
        return StatusReporter(self.parts)

    def status(self) -> Status:
        self._check_open()
        return self.reporter.status()

    def read(self, request: ReadRequest[Answer]) -> Answer:
        return cast(Answer, answer(request, self))

    def position(self, scope: ScopeKey, after: str | None) -> OperationRecord | None:
        """The operation after which a watch begins; None if that is the start."""
        store = self.open(scope)
        if after is None:
            return store.operation_at(store.last_seq())
        if (record := store.operation(after)) is None and after != reads.START:
            raise NotFound(NO_SUCH_OPERATION)
        return record

    def operations_after(self, scope: ScopeKey, seq: int) -> list[OperationRecord]:
        store = self.open(scope)
        return list(islice(store.operations_after(seq), 256)) if store.last_seq() > seq else []

    def follow(self, scope: ScopeKey, after: str | None) -> Generator[Operation | None, None, None]:
        """The scope's operations as they come, with None while there are none."""
        record = self.position(scope, after)
        return self._follow(scope, record.seq if record else 0)

    def _follow(self, scope: ScopeKey, seq: int) -> Generator[Operation | None, None, None]:
        while True:
            if records := self.operations_after(scope, seq):
                seq = records[-1].seq
                yield from (record.operation for record in records)
            else:
                yield None
                time.sleep(WATCH_SECONDS)

    def users(self, tenant: str) -> list[str]:
        self.catch_up()
        scopes = self.parts.index.scopes(EVERY_USER.where(tenant=tenant))
        return sorted(scope.user for scope in scopes)

    def export(self, selector: reads.Selector) -> Iterator[str]:
        self.catch_up()
        if selector.format in (None, "jsonl"):
            return exporting.lines(self.parts.log, selector.user, selector.tenant)
        if selector.user is None:
            raise InvalidInput(f"user: an export as {selector.format} is of one user; name them")
        view = view_for(reads.Read(tenant=selector.tenant or "default", user=selector.user), self)
        if selector.format == "csv":
            return readable.as_csv(readable.held(view))
        entities = people.entities(view, self.parts.rules.attributes)
        return readable.as_markdown(view, readable.held(view), entities)

    def rebuild(self, extract: bool, progress: Callable[[int], None]) -> None:
        rebuilding.in_place(self, extract, progress)

    def verify(self) -> Verification:
        self.catch_up()
        return verify(self.parts)

    def sweep(self, now: datetime | None) -> Sweep:
        self.catch_up()
        self._wait_for_all(self.parts.touches.send(), None)
        done = self.parts.janitor.sweep(now)
        if done.expired:
            self.purge()
        return done
