"""Take one partition's deliveries from the Faust app, and hand them to the writer in order."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from memstream.consumers.writing.failures import Retries
from memstream.consumers.writing.writer import Writer
from memstream.pipeline.adapters.log.kafka.log import KafkaLog
from memstream.pipeline.adapters.log.protocol import Arrival, Fenced, Tail
from memstream.schemas.errors import Conflict, Unavailable

T = TypeVar("T")

_logger = logging.getLogger("memstream.worker")

_IDLE_CHECK_SECONDS = 5


class Delivery(NamedTuple):
    arrival: Arrival
    acknowledge: Callable[[], object]


class _Revoked(Exception):
    pass


@dataclass
class Lane:
    """The oplog says which event is next. Deliveries are only the fast way to get it.

    Whatever the consumer group skips, or drops in a rebalance, is fetched from the topic.
    """

    log: KafkaLog
    partition: int
    open_writer: Callable[[Tail], Writer]
    batch_size: int
    on_failure: Callable[[Exception], None]
    on_retry: Callable[[], None] = lambda: None
    tidy_seconds: float = 3600

    def __post_init__(self) -> None:
        self._retries = Retries(f"partition {self.partition}", self.on_retry)
        self._deliveries: queue.Queue[Delivery] = queue.Queue(8 * self.batch_size)
        self._revoked = threading.Event()
        self._next = self._backlog_end = 0
        self._thread = threading.Thread(target=self._run, name="memstream-lane", daemon=True)
        self._thread.start()

    def offer(self, delivery: Delivery) -> None:
        """Queue a delivery. A full lane fetches it later, as waiting would hold up the others."""
        try:
            self._deliveries.put_nowait(delivery)
        except queue.Full:
            self._backlog_end = max(self._backlog_end, delivery.arrival.offset + 1)
            delivery.acknowledge()

    def revoke(self) -> None:
        self._revoked.set()

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def _run(self) -> None:
        try:
            with closing(self._retrying(lambda: self.log.tail(self.partition))) as tail:
                self._serve(self.open_writer(tail))
        except _Revoked:
            pass
        except Exception as error:  # noqa: BLE001 - the worker rejoins its group, or stops
            if not (self._revoked.is_set() and isinstance(error, Fenced)):
                self.on_failure(error)
        finally:
            self._revoked.set()

    def _serve(self, writer: Writer) -> None:
        # 1. The tail has fenced the last owner. Apply all that it committed, and go on from there.
        position, offset = self._retrying(writer.catch_up)
        self._next = offset + 1
        # In a new store, send a tick: the offset record that answers it notes the partition count.
        if self.partition == position == 0:
            self._retrying(lambda: self.log.tidy(0, 0))
        # 2. Check that the events topic still holds the offsets that the oplog counts in.
        cluster = self.log.cluster
        end = self._retrying(lambda: cluster.end(cluster.events, self.partition))
        if self._next > end:
            raise Conflict(
                f"the oplog has decided partition {self.partition} up to offset {offset}, but "
                f"{cluster.events} ends before that; export the store, and import it under a new "
                "topic_prefix"
            )
        _logger.info("Writing partition %d from offset %d", self.partition, self._next)
        # 3. Decide events in order. They stay in the topic for one more period, for other readers.
        due, decided = time.monotonic() + self.tidy_seconds, self._next
        checked = time.monotonic()
        while not self._revoked.is_set():
            if time.monotonic() >= due:
                try:
                    self.log.tidy(self.partition, decided)
                except Unavailable as error:
                    _logger.warning("Partition %d keeps its old events: %s", self.partition, error)
                due, decided = time.monotonic() + self.tidy_seconds, self._next
            deliveries = self._take()
            if not deliveries:
                self._fetch_until(max(end, self._backlog_end), writer)
                if time.monotonic() >= checked + _IDLE_CHECK_SECONDS:
                    self._retrying(writer.catch_up)  # a shared index may have been put back
                    checked = time.monotonic()
                continue
            batch: list[Arrival] = []
            for arrival, _ in deliveries:
                if arrival.offset > self._next + len(batch):  # a gap: fetch what it skips
                    self._write(batch, writer)
                    self._fetch_until(arrival.offset, writer)
                    batch = []
                if arrival.offset == self._next + len(batch):
                    batch.append(arrival)
            self._write(batch, writer)
            for delivery in deliveries:
                delivery.acknowledge()

    def _take(self) -> list[Delivery]:
        """What has arrived, without waiting to fill a batch."""
        taken: list[Delivery] = []
        try:
            while len(taken) < self.batch_size:
                taken.append(self._deliveries.get(block=not taken, timeout=0.25))
        except queue.Empty:
            pass
        return taken

    def _fetch_until(self, end: int, writer: Writer) -> None:
        """Read from the topic, and write, the events before `end` that were not delivered."""
        while self._next < end:
            fetched = self._retrying(
                lambda: self.log.events(self.partition, self._next, 8 * self.batch_size)
            )
            if missed := [arrival for arrival in fetched if arrival.offset < end]:
                for start in range(0, len(missed), self.batch_size):
                    self._write(missed[start : start + self.batch_size], writer)
            else:
                self._next = end  # transaction markers, or records that were deleted

    def _write(self, batch: list[Arrival], writer: Writer) -> None:
        if batch:
            self._retrying(lambda: writer.write(batch))
            self._next = batch[-1].offset + 1

    def _retrying(self, step: Callable[[], T]) -> T:
        """An outage is waited out for as long as the partition is ours."""
        while not self._revoked.is_set():
            try:
                result = step()
            except Unavailable as error:
                self._revoked.wait(self._retries.failed(error))
            else:
                self._retries.succeeded()
                return result
        raise _Revoked
