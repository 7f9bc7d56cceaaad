"""A worker's hold on one partition: fence, catch up, and only then decide."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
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


class Lane:
    """The oplog says which event is next. Deliveries are only the fast way to get it.

    Whatever the consumer group skips, or drops in a rebalance, is fetched from the topic.
    """

    def __init__(
        self,
        log: KafkaLog,
        partition: int,
        open_writer: Callable[[Tail], Writer],
        *,
        batch_size: int,
        on_failure: Callable[[Exception], None],
        on_retry: Callable[[], None] = lambda: None,
        tidy_seconds: float = 3600,
    ) -> None:
        self._log = log
        self._partition = partition
        self._open_writer = open_writer
        self._batch_size = batch_size
        self._on_failure = on_failure
        self._retries = Retries(f"partition {partition}", on_retry)
        self._tidy_seconds = tidy_seconds
        self._deliveries: queue.Queue[Delivery] = queue.Queue(8 * batch_size)
        self._revoked = threading.Event()
        self._next = self._backlog_end = 0
        self._thread = threading.Thread(target=self._run, name=f"lane-{partition}", daemon=True)
        self._thread.start()

    def offer(self, delivery: Delivery) -> None:
        """A full lane fetches the event later. To wait for it would hold up other partitions."""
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
            with closing(self._retrying(lambda: self._log.tail(self._partition))) as tail:
                self._serve(self._open_writer(tail))
        except _Revoked:
            pass
        except Exception as error:  # noqa: BLE001 - the worker rejoins its group, or stops
            if not (self._revoked.is_set() and isinstance(error, Fenced)):
                self._on_failure(error)
        finally:
            self._revoked.set()

    def _serve(self, writer: Writer) -> None:
        position, offset = self._retrying(writer.catch_up)
        self._next = offset + 1
        if self._partition == position == 0:  # its first offset record fixes the partition count
            self._retrying(lambda: self._log.tidy(0, 0))
        cluster = self._log.cluster
        end = self._retrying(lambda: cluster.end(cluster.events, self._partition))
        if self._next > end:
            raise Conflict(
                f"the oplog has decided partition {self._partition} up to offset {offset}, but "
                f"{cluster.events} ends before that; export the store, and import it under a new "
                "topic_prefix"
            )
        _logger.info("Writing partition %d from offset %d", self._partition, self._next)
        # Events stay for one period after they are decided, as a grace for other readers.
        due, decided = time.monotonic() + self._tidy_seconds, self._next
        checked = time.monotonic()
        while not self._revoked.is_set():
            if time.monotonic() >= due:
                try:
                    self._log.tidy(self._partition, decided)
                except Unavailable as error:
                    _logger.warning("Partition %d keeps its old events: %s", self._partition, error)
                due, decided = time.monotonic() + self._tidy_seconds, self._next
            deliveries = self._take()
            if not deliveries:
                self._fetch_until(max(end, self._backlog_end), writer)
                if time.monotonic() >= checked + _IDLE_CHECK_SECONDS:
                    self._retrying(writer.catch_up)  # a shared index may have been put back
                    checked = time.monotonic()
                continue
            batch: list[Arrival] = []
            for arrival, _ in deliveries:
                if arrival.offset > self._next + len(batch):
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
            while len(taken) < self._batch_size:
                taken.append(self._deliveries.get(block=not taken, timeout=0.25))
        except queue.Empty:
            pass
        return taken

    def _fetch_until(self, end: int, writer: Writer) -> None:
        while self._next < end:
            fetched = self._retrying(
                lambda: self._log.events(self._partition, self._next, 8 * self._batch_size)
            )
            if missed := [arrival for arrival in fetched if arrival.offset < end]:
                for start in range(0, len(missed), self._batch_size):
                    self._write(missed[start : start + self._batch_size], writer)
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
