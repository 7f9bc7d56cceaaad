"""On a directory, a thread of each client hands the writer every waiting event, whoever sent it."""

import logging
import threading
import time
from collections.abc import Callable

from memstream.consumers.writing.failures import Retries
from memstream.consumers.writing.writer import Writer
from memstream.pipeline.adapters.log.protocol import Address, Arrival
from memstream.pipeline.adapters.log.sqlite import SqliteLog
from memstream.schemas.errors import Error, InvalidInput, Unavailable

_logger = logging.getLogger("memstream.writer")

# How often it looks for events that a dead process left.
_IDLE_SECONDS = 0.5


class WriterThread:
    """It is the `Visibility` of such a client: a read waits on its rounds."""

    def __init__(
        self, log: SqliteLog, writer: Writer, *, batch_size: int, on_retry: Callable[[], None]
    ) -> None:
        self._retries = Retries("the writer", on_retry)
        self._log = log
        self._writer = writer
        self._batch_size = batch_size
        self._state = threading.Condition()
        self._work = threading.Event()
        self._stopping = False
        self._decided = -1
        self._awaited = -1
        self._first_waiting: int | None = None
        self._next_here: int | None = None
        self._rounds = 0
        self._failure: Exception | None = None
        self._inherited = self._published = log.last_waiting()
        self._thread = threading.Thread(target=self._run, name="memstream-writer", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        while not self._stopping:
            self._work.clear()
            failure, pause = None, _IDLE_SECONDS
            try:
                if arrivals := self._to_decide():
                    self._writer.write(arrivals)
                    decided = arrivals[-1].offset
                else:  # another process may have decided this one's events
                    decided = self._writer.catch_up().offset
                self._retries.succeeded()
            except Exception as error:  # noqa: BLE001 - it is raised in whoever waits
                arrivals, decided, failure = [], self._decided, error
                pause = self._retries.failed(error)
            with self._state:
                self._decided, self._failure = max(decided, self._decided), failure
                self._rounds += 1
                self._state.notify_all()
            if len(arrivals) < self._batch_size:
                self._work.wait(pause)

    def _to_decide(self) -> list[Arrival]:
        """The waiting events, unless nobody here needs them and another process is at work."""
        arrivals = self._log.events(0, 0, self._batch_size)
        first = arrivals[0].offset if arrivals else None
        # They are left over if they waited through a whole pause, or follow those decided here.
        left_over = first is not None and first in (self._first_waiting, self._next_here)
        self._first_waiting = first
        if left_over or max(self._published, self._awaited) > self._decided:
            self._next_here = arrivals[-1].offset + 1 if len(arrivals) == self._batch_size else None
            return arrivals
        return []

    @property
    def problem(self) -> str | None:
        return self._retries.problem

    def publishing(self, raw: bytes) -> None:
        if self._decided >= self._published:  # behind a backlog there is nothing to gain
            self._writer.expect(raw)

    def published(self, address: Address) -> None:
        with self._state:
            self._published = max(self._published, address.offset)
        self._work.set()

    def wait(self, address: Address, timeout: float | None) -> None:
        self._wait_for(max(address.offset, self._inherited), timeout)
        self._writer.catch_up()

    def reach(self, address: Address, timeout: float | None) -> None:
        self._wait_for(address.offset, timeout)

    def _wait_for(self, offset: int, timeout: float | None) -> None:
        """Wait until the event at this offset is decided, or raise why it is not."""
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._state:
            # The round in progress began before this call, so its failure may be old news.
            fresh, self._awaited = self._rounds + 2, max(self._awaited, offset)
            while self._decided < offset:
                if self._rounds >= fresh and self._failure is not None:
                    kind = type(self._failure) if isinstance(self._failure, Error) else Unavailable
                    told = f"the write is durable, but not visible yet: {self._failure}"
                    raise kind(told) from self._failure
                if self._stopping:
                    raise Unavailable("the client is closed")
                if self._rounds >= fresh and offset > max(self._log.last_waiting(), self._latest()):
                    self._awaited = self._decided
                    raise InvalidInput("after: this store never had the write that the token names")
                self._work.set()
                left = None if deadline is None else deadline - time.monotonic()
                if not self._state.wait(left):
                    raise Unavailable("the write is durable, but was not visible in time")

    def _latest(self) -> int:
        return self._writer.catch_up().offset

    def close(self) -> None:
        try:
            self._wait_for(self._published, None)
        except Error as error:
            _logger.warning("Closing; the next client will finish this: %s", error)
        finally:
            self._stopping = True
            self._work.set()
            self._thread.join()
