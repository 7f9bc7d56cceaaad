"""The `Log` of many machines: it publishes to the events topic, and reads the oplog topic."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import islice

from confluent_kafka import (
    KafkaError,
    KafkaException,
    Message,
    murmur2,
)

from memstream.pipeline.adapters.log.kafka.backlog import PATIENCE, BacklogReader
from memstream.pipeline.adapters.log.kafka.cluster import Cluster
from memstream.pipeline.adapters.log.kafka.cursor import PartitionReader, decoded
from memstream.pipeline.adapters.log.kafka.tail import Heads, KafkaTail
from memstream.pipeline.adapters.log.protocol import TICK, Address, Arrival, Backlog
from memstream.schemas.errors import Conflict, TooLarge, Unavailable
from memstream.schemas.oplog import (
    DeadLetter,
    OffsetRecord,
    Record,
)
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import Settings

_LATEST_MS = 253_402_300_799_000  # the end of the year 9999
_RECHECK_SECONDS = 1
_WAY_OUT = (
    ", so it takes no more writes; run `memstream export FILE`, "
    "and then `memstream import FILE` under a new topic_prefix"
)


def arrival(offset: int, raw: bytes | None, timestamp_ms: float) -> Arrival:
    """A message as an arrival. Its producer set the timestamp, which may be absent or absurd."""
    seconds = timestamp_ms / 1000 if 0 < timestamp_ms < _LATEST_MS else time.time()
    return Arrival(offset, raw or b"", datetime.fromtimestamp(seconds, UTC))


class KafkaLog:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.cluster = Cluster(settings)
        self.store_id = self.cluster.store_id
        self.events_id = self.cluster.events_id
        self.max_record_bytes = self.cluster.max_record_bytes
        self._producer = self.cluster.producer()
        self._cursors: dict[int, PartitionReader] = {}
        self._lock = threading.Lock()
        self._heads: dict[int, Heads] = {}
        self._published: dict[int, int] = {}  # the last offset that each partition gave this client
        self._checked_at = time.monotonic()
        last = self._last_offset_record()
        self._events_replaced = last is not None and last.events_id not in (None, self.events_id)
        # Scopes stay where the store's first count put them, so all that it holds can be read.
        self.cluster.partitions = (last and last.partitions) or self.cluster.partitions
        self.partitions = self.cluster.partitions
        self._backlog = BacklogReader(self.cluster)

    def _last_offset_record(self) -> OffsetRecord | None:
        """The newest in partition 0. Reading it also refuses a later format."""
        cluster = self.cluster
        end, back = cluster.end(cluster.oplog, 0), 2
        with closing(PartitionReader(cluster, cluster.oplog, 0)) as cursor:
            while True:
                records = [record for _, record in decoded(cursor.read(max(0, end - back)))]
                last = next((r for r in reversed(records) if r.type == "offset"), None)
                if last or back >= end:
                    return last
                back *= 16  # the partition ends in an aborted transaction

    def check_events(self, *, ask: bool = False, patience: float | None = None) -> None:
        """Raise if events are numbered from the start again, and so would pass for decided."""
        if ask:
            self._checked_at = time.monotonic()
            self._events_replaced |= not self.cluster.has_same_events(
                patience or self.cluster.timeout
            )
        if self._events_replaced:
            raise Conflict(f"the topic {self.cluster.events} was deleted{_WAY_OUT}")

    def check_partitions(self) -> None:
        if self.cluster.most_partitions != self.partitions:
            raise Conflict(
                f"this store has {self.partitions} partitions and its topics now have "
                f"{self.cluster.most_partitions}, but a partition count cannot change{_WAY_OUT}"
            )

    def partition_of(self, scope: ScopeKey) -> int:
        """The partition that Java's default partitioner gives this scope's key."""
        return murmur2(scope.key, self.partitions)

    def publish(
        self, events: Sequence[tuple[ScopeKey, bytes]], *, written_at: datetime
    ) -> list[Address]:
        self.check_events()
        self.check_partitions()
        if (size := max((len(raw) for _, raw in events), default=0)) > self.cluster.max_event_bytes:
            raise TooLarge(
                f"the event has {size:,} bytes, and the max.message.bytes of "
                f"{self.cluster.events} leaves room for {self.cluster.max_event_bytes:,}"
            )
        before = dict(self._published)
        addresses = self.forward(events, written_at)
        went_back = any(offset <= before.get(partition, -1) for partition, offset in addresses)
        self._published.update(addresses)
        if went_back:
            self.check_events(ask=True)
        elif time.monotonic() > self._checked_at + _RECHECK_SECONDS:
            with suppress(Unavailable):  # the write is durable, whichever broker is down
                self.check_events(ask=True, patience=_RECHECK_SECONDS)
        return addresses

    def forward(
        self, events: Sequence[tuple[ScopeKey, bytes]], written_at: datetime
    ) -> list[Address]:
        reports: dict[int, tuple[KafkaError | None, Message]] = {}
        with self.cluster.reporting():
            for number, (scope, raw) in enumerate(events):

                def report(error: KafkaError | None, message: Message, n: int = number) -> None:
                    reports[n] = error, message

                try:
                    self._producer.produce(
                        self.cluster.events,
                        raw,
                        scope.key,
                        partition=self.partition_of(scope),
                        timestamp=int(written_at.timestamp() * 1000),
                        on_delivery=report,
                    )
                except BufferError as error:
                    raise Unavailable("too many writes are waiting for Kafka") from error
            # Any thread's poll may serve these reports, so none polls for long.
            while len(reports) < len(events):
                self._producer.poll(0.005)
            for failure, _ in reports.values():
                if failure is not None:
                    raise KafkaException(failure)
        delivered = (reports[number][1] for number in range(len(events)))
        return [Address(m.partition() or 0, m.offset() or 0) for m in delivered]

    def tidy(self, partition: int, decided_before: int) -> None:
        """Delete decided events, and send a tick so that the segments which hold them are closed.

        Kafka neither deletes nor compacts an open segment, and closes one only on an append. The
        writer answers a tick with an offset record, which does the same for the oplog.
        """
        if decided_before:
            self.cluster.trim(self.cluster.events, partition, decided_before)
        with self.cluster.reporting():
            self._producer.produce(self.cluster.events, TICK, partition=partition)
            self._producer.poll(0)

    def events(self, partition: int, start: int, limit: int) -> list[Arrival]:
        with closing(PartitionReader(self.cluster, self.cluster.events, partition)) as cursor:
            return [
                arrival(after - 1, message.value(), message.timestamp()[1])
                for after, message in islice(cursor.read(start), limit)
            ]

    def read(self, partition: int, start: int, *, wait: float = 0) -> Iterator[tuple[int, Record]]:
        with self._lock:
            if partition not in self._cursors:
                self._cursors[partition] = PartitionReader(
                    self.cluster, self.cluster.oplog, partition
                )
        return decoded(self._cursors[partition].read(start, wait=wait))

    def end(self, partition: int) -> int:
        return self.cluster.end(self.cluster.oplog, partition)

    def backlog(self, done: Sequence[int] | None = None) -> dict[int, Backlog]:
        self.check_events(ask=True)
        self.check_partitions()
        return {
            partition: Backlog(first, max(1, end - first), arrival(first, None, stamp).written_at)
            for partition, (first, end, stamp) in self._backlog.oldest(done).items()
        }

    def workers(self) -> int:
        return self.cluster.workers(PATIENCE)

    def drop_dead_letters(self, to_remove: Callable[[DeadLetter], bool]) -> None:
        """Nothing to do: Kafka's retention and compaction drop them in time."""

    def reopened(self) -> "KafkaLog":
        return KafkaLog(self._settings)

    def tail(self, partition: int) -> KafkaTail:
        self.check_events(ask=True)
        with self._lock:
            heads = self._heads.setdefault(partition, Heads())
        return KafkaTail(self.cluster, partition, heads)

    def dead_letters(self) -> Iterator[DeadLetter]:
        for partition in range(self.partitions):
            with closing(
                PartitionReader(self.cluster, self.cluster.dead_letters, partition)
            ) as cursor:
                for _, message in cursor.read(0):
                    yield DeadLetter.model_validate_json(message.value() or b"")

    def close(self) -> None:
        for cursor in self._cursors.values():
            cursor.close()
        self._cursors.clear()
        self._backlog.close()
        self._producer.close()
