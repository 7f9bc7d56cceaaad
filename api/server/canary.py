"""For `memstream serve`: time a write and its recall, in each partition in turn."""

import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import count, cycle

from memstream.client.backend import outgoing
from memstream.client.local.reads import search
from memstream.client.local.store import Local
from memstream.consumers.monitoring.metrics import Metrics
from memstream.consumers.upkeep.periodic import Periodic
from memstream.schemas import reads
from memstream.schemas.errors import Error, Unavailable
from memstream.schemas.events import parse_event
from memstream.schemas.scope import CANARY_TENANT, ScopeKey

_logger = logging.getLogger("memstream.canary")


@contextmanager
def start_canary(store: Local) -> Iterator[None]:
    settings, metrics = store.parts.settings, store.parts.metrics
    # Each test message stays in the oplog, so on a directory they are sent less often.
    default = 30 if settings.mode == "kafka" else 600
    seconds = default if settings.canary_seconds is None else settings.canary_seconds
    if not seconds or metrics is None:
        yield
        return
    with closing(Periodic("canary", seconds, _Canary(store, metrics).check)) as thread:
        if settings.mode == "kafka":
            thread.hurry()
        yield


class _Canary:
    def __init__(self, store: Local, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._partitions = cycle(range(store.parts.log.partitions))

    def check(self) -> None:
        store = self._store
        try:
            seconds = self._round_trip(self._scope_in(next(self._partitions)))
        except Error as error:
            self._metrics.canary_failures.inc()
            _logger.warning("The canary did not come back: %s", error)
            store.reporter.canary_problem = f"the last canary did not come back: {error}"
            return
        store.reporter.canary_problem = None
        self._metrics.canary.observe(seconds)
        # On Kafka only the workers see the other writes.
        if store.parts.settings.mode == "kafka":
            self._metrics.recent.append((time.monotonic(), seconds))

    def _scope_in(self, partition: int) -> ScopeKey:
        """A scope in that partition. Each day has its own, so old ones can be archived."""
        scopes = (ScopeKey(CANARY_TENANT, f"{self._store.now():%Y-%m-%d}/{n}") for n in count())
        return next(s for s in scopes if self._store.parts.log.partition_of(s) == partition)

    def _round_trip(self, scope: ScopeKey) -> float:
        store, mark, own = self._store, uuid.uuid4().hex, scope._asdict()
        # The assistant's words give no facts, so no refiner pays to read them.
        said = {"role": "assistant", "content": f"Canary {mark[:12]}"}
        event = parse_event({"type": "message", **own, "id": mark, "messages": [said]})
        since = store.now() - timedelta(minutes=1)
        started = time.monotonic()
        (receipt,) = store.publish([outgoing(event)])
        receipt.wait(store.parts.settings.freshness_seconds)
        read = reads.checked(reads.RecallRead, **own, query=said["content"], since=since)
        if not any(mark in hit.shown.sources for hit in search(read, store)[1]):
            raise Unavailable("it was decided, but recall does not find it")
        return time.monotonic() - started
