"""How a client learns that a write can be read."""

import logging
import threading
import time
from functools import partial
from typing import Protocol

from memstream.consumers.projector import Projector
from memstream.pipeline.adapters.index import Watermark
from memstream.pipeline.adapters.log import Address, Log
from memstream.schemas.errors import Error, Unavailable

_logger = logging.getLogger("memstream.index")


class Visibility(Protocol):
    def published(self, address: Address) -> None:
        """Hear of an event that this client has just made durable."""

    def wait(self, address: Address, timeout: float | None) -> None:
        """Return once the index holds that event, and all that was decided before this call."""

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

    def _look(self, partition: int, *, wait: float) -> Watermark:
        if self._projector.index.shared:
            time.sleep(min(wait, 0.002))
            return self._projector.index.watermark(partition)
        return self._projector.catch_up(
            partition, lambda start: self._log.read(partition, start, wait=wait)
        )

    def close(self) -> None:
        pass


class KeepingUp:
    """Follows every partition that a private index holds, read or not, so erasures reach it."""

    def __init__(self, log: Log, projector: Projector, seconds: float) -> None:
        self._log = log
        self._projector = projector
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(seconds,), daemon=True)
        self._thread.start()

    def _run(self, seconds: float) -> None:
        index = self._projector.index
        while not index.shared and not self._closed.wait(seconds):
            for partition in range(self._log.partitions):
                if index.watermark(partition).position and not self._closed.is_set():
                    try:
                        self._projector.catch_up(partition, partial(self._log.read, partition))
                    except Error as error:
                        _logger.warning("The index is falling behind: %s", error)
                        break

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
