"""How a client's `Connection` waits until the index holds a write."""

import math
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Protocol

from memstream.consumers.upkeep.periodic import Periodic
from memstream.consumers.writing.projector import Projector
from memstream.pipeline.adapters.log.protocol import Address, Log
from memstream.pipeline.store.points import Watermark
from memstream.schemas.errors import Unavailable
from memstream.schemas.oplog import Record

_FIRST_PAUSE = 0.002
_LONGEST_PAUSE = 0.5


class Visibility(Protocol):
    @property
    def problem(self) -> str | None:
        """Why a writer in this process is trying again, if it is."""

    def publishing(self, raw: bytes) -> None:
        """Hear of an event that this client is about to publish."""

    def published(self, address: Address) -> None:
        """Hear of an event that this client has just made durable."""

    def wait(self, address: Address, timeout: float | None) -> None:
        """For a read: wait for that event, and all that was decided before this call."""

    def reach(self, address: Address, timeout: float | None) -> None:
        """For a receipt: wait for that event only, which can save a round trip."""

    def close(self) -> None: ...


class Follower:
    """For a client whose events are decided elsewhere, by workers."""

    problem = None

    def __init__(self, log: Log, projector: Projector, *, patience: float) -> None:
        self._log = log
        self._projector = projector
        self._patience = patience
        self._turns = [threading.Lock() for _ in range(log.partitions)]
        self._fresh_as_of = [-math.inf] * log.partitions

    def publishing(self, raw: bytes) -> None:
        pass

    def published(self, address: Address) -> None:
        pass

    def wait(self, address: Address, timeout: float | None) -> None:
        called, partition = time.monotonic(), address.partition
        self.reach(address, timeout)
        if self._projector.index.shared:
            return
        with self._turns[partition]:
            # To ask where the log ends takes a round trip, which concurrent reads can share.
            if self._fresh_as_of[partition] <= called:
                asked = time.monotonic()
                self._projector.catch_up(partition, partial(self._log.read, partition))
                self._fresh_as_of[partition] = asked

    def reach(self, address: Address, timeout: float | None) -> None:
        """Wait for the event. With no timeout, wait for as long as the backlog is shrinking."""
        began = time.monotonic()
        deadline = began + (self._patience if timeout is None else timeout)
        watermark = self._projector.index.watermark(address.partition)
        while watermark.offset < address.offset:
            before, watermark = watermark, self._look(address, began, deadline)
            if timeout is None and watermark != before:
                deadline = time.monotonic() + self._patience
            if watermark.offset < address.offset and time.monotonic() >= deadline:
                raise Unavailable(
                    "the write is durable, but not visible yet; is `memstream worker` running?"
                )

    def _look(self, address: Address, began: float, deadline: float) -> Watermark:
        index, (partition, offset) = self._projector.index, address
        if index.shared:
            # Ever less often, so that a long wait ends at most a quarter late.
            now = time.monotonic()
            time.sleep(max(_FIRST_PAUSE, min((now - began) / 4, _LONGEST_PAUSE, deadline - now)))
            return index.watermark(partition)

        def until_decided(start: int) -> Iterator[tuple[int, Record]]:
            if index.watermark(partition).offset >= offset:  # another thread got there first
                return
            for position, record in self._log.read(partition, start, wait=0.02):
                yield position, record
                if record.type == "offset" and record.offset >= offset:
                    return

        return self._projector.catch_up(partition, until_decided)

    def close(self) -> None:
        pass


def keeping_up(log: Log, projector: Projector, seconds: float) -> Periodic:
    """Follow every partition that a private index holds, read or not, so erasures reach it."""

    def follow() -> None:
        for partition in range(log.partitions):
            if projector.index.watermark(partition).position and not thread.closing:
                projector.catch_up(partition, partial(log.read, partition))

    thread = Periodic("update of the index", seconds, follow)
    return thread
