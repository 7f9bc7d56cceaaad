"""How a client learns that a write can be read."""

import time
from functools import partial
from typing import Protocol

from memstream.consumers.periodic import Periodic
from memstream.consumers.projector import Projector
from memstream.pipeline.adapters.index import Watermark
from memstream.pipeline.adapters.log import Address, Log
from memstream.schemas.errors import Unavailable


class Visibility(Protocol):
    def published(self, address: Address) -> None:
        """Hear of an event that this client has just made durable."""

    def wait(self, address: Address, timeout: float | None) -> None:
        """Return once the index holds that event, and all that was decided before this call."""

    def reach(self, address: Address, timeout: float) -> None:
        """Return once that event is decided, at the least cost."""

    def close(self) -> None: ...


class Follower:
    """For a client whose events are decided elsewhere, by workers."""

    def __init__(self, log: Log, projector: Projector, *, patience: float) -> None:
        self._log = log
        self._projector = projector
        self._patience = patience

    def published(self, address: Address) -> None:
        pass

    def wait(self, address: Address, timeout: float | None) -> None:
        """With no timeout, it waits through any backlog for as long as that is shrinking."""
        deadline = time.monotonic() + (self._patience if timeout is None else timeout)
        watermark = self._look(address.partition, wait=0)
        while watermark.offset < address.offset:
            if (left := deadline - time.monotonic()) <= 0:
                raise Unavailable(
                    "the write is durable, but not visible yet; is `memstream worker` running?"
                )
            before, watermark = watermark, self._look(address.partition, wait=min(left, 0.02))
            if timeout is None and watermark != before:
                deadline = time.monotonic() + self._patience

    def reach(self, address: Address, timeout: float) -> None:
        if self._projector.index.watermark(address.partition).offset < address.offset:
            self.wait(address, timeout)

    def _look(self, partition: int, *, wait: float) -> Watermark:
        if self._projector.index.shared:
            time.sleep(min(wait, 0.002))
            return self._projector.index.watermark(partition)
        return self._projector.catch_up(
            partition, lambda start: self._log.read(partition, start, wait=wait)
        )

    def close(self) -> None:
        pass


def keeping_up(log: Log, projector: Projector, seconds: float) -> Periodic:
    """Follow every partition that a private index holds, read or not, so erasures reach it."""

    def follow() -> None:
        for partition in () if projector.index.shared else range(log.partitions):
            if projector.index.watermark(partition).position and not thread.closing:
                projector.catch_up(partition, partial(log.read, partition))

    thread = Periodic("update of the index", seconds, follow)
    return thread
