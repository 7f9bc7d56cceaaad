"""The log of many machines."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
    murmur2,
)

from memstream.pipeline.adapters.log.kafka.backlog import PATIENCE, BacklogReader
from memstream.pipeline.adapters.log.kafka.cluster import Cluster
from memstream.pipeline.adapters.log.protocol import TICK, Address, Arrival, Backlog, Fenced
from memstream.schemas.errors import Conflict, InvalidInput, TooLarge, Unavailable
from memstream.schemas.oplog import (
    DeadLetter,
    OffsetRecord,
    OperationRecord,
    Record,
    decode_record,
    encode_record,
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
    """A producer sets the timestamp, so it can be absent or absurd."""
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
        self._cursors: dict[int, _Cursor] = {}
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
        """Reading it also refuses a later format."""
        cluster = self.cluster
        end, back = cluster.end(cluster.oplog, 0), 2
        with closing(_Cursor(cluster, cluster.oplog, 0)) as cursor:
            while True:
                records = [record for _, record in _decoded(cursor.read(max(0, end - back)))]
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
        with closing(_Cursor(self.cluster, self.cluster.events, partition)) as cursor:
            return [
                arrival(after - 1, message.value(), message.timestamp()[1])
                for after, message in islice(cursor.read(start), limit)
            ]

    def read(self, partition: int, start: int, *, wait: float = 0) -> Iterator[tuple[int, Record]]:
        with self._lock:
            if partition not in self._cursors:
                self._cursors[partition] = _Cursor(self.cluster, self.cluster.oplog, partition)
        return _decoded(self._cursors[partition].read(start, wait=wait))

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
        """Retention and compaction do this, in their own time."""

    def reopened(self) -> "KafkaLog":
        return KafkaLog(self._settings)

    def tail(self, partition: int) -> "_Tail":
        self.check_events(ask=True)
        with self._lock:
            heads = self._heads.setdefault(partition, Heads())
        return _Tail(self.cluster, partition, heads)

    def dead_letters(self) -> Iterator[DeadLetter]:
        for partition in range(self.partitions):
            with closing(_Cursor(self.cluster, self.cluster.dead_letters, partition)) as cursor:
                for _, message in cursor.read(0):
                    yield DeadLetter.model_validate_json(message.value() or b"")

    def close(self) -> None:
        for cursor in self._cursors.values():
            cursor.close()
        self._cursors.clear()
        self._backlog.close()
        self._producer.close()


def _decoded(messages: Iterator[tuple[int, Message]]) -> Iterator[tuple[int, Record]]:
    return ((after, decode_record(raw)) for after, m in messages if (raw := m.value()))


class _Cursor:
    """Reads one partition, and keeps its place so that the next records are fetched ahead."""

    def __init__(self, cluster: Cluster, topic: str, partition: int) -> None:
        self._cluster = cluster
        self._topic = topic
        self._partition = partition
        self._consumer: Consumer | None = None
        self._after: int | None = None  # the offset after the last message handed out
        self._reached = 0  # as far, or further: transaction markers take offsets too

    def read(self, start: int, *, wait: float = 0, end: int = 0) -> Iterator[tuple[int, Message]]:
        """Messages from `start` to the committed end, and at least to `end`."""
        if wait and self._after == start:
            # What has been fetched comes first: a reader may stop before the end must be asked for.
            found = self._first(wait)
            while found:
                yield found
                start = found[0]
                with self._cluster.reporting():
                    found = self._poll(0)
        end = max(end, self._end())
        if start >= end and not wait:
            return
        with self._cluster.reporting():
            if self._after != start:
                self._consumer = self._consumer or self._cluster.consumer()
                self._consumer.assign([TopicPartition(self._topic, self._partition, start)])
                self._after = self._reached = start
            deadline = time.monotonic() + self._cluster.timeout
            while self._reached < end:
                if found := self._poll(0.1):
                    yield found
                    if found[0] > end:  # past a gap and into a later transaction: finish that
                        end = self._end()
                    deadline = time.monotonic() + self._cluster.timeout
                elif time.monotonic() > deadline:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    def _end(self) -> int:
        """A topic written in transactions ends with a marker, which no poll returns."""
        end = self._cluster.end(self._topic, self._partition)
        return end if self._topic == self._cluster.events else end - 1

    def _first(self, wait: float) -> tuple[int, Message] | None:
        deadline = time.monotonic() + wait
        with self._cluster.reporting():
            while (left := deadline - time.monotonic()) > 0:
                if found := self._poll(left):
                    return found
        return None

    def _poll(self, timeout: float) -> tuple[int, Message] | None:
        assert self._consumer is not None
        message = self._consumer.poll(timeout)
        if message is None:
            return None
        offset = message.offset() or 0
        if (error := message.error()) is None:
            self._after = self._reached = offset + 1
            return offset + 1, message
        if error.code() == KafkaError._PARTITION_EOF:
            self._reached = max(self._reached, offset)
        elif error.fatal():
            raise KafkaException(error)
        return None

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()


@dataclass
class Heads:
    """Each scope's last sequence number in one partition, as far as that has been read."""

    position: int = 0
    seqs: dict[ScopeKey, int] = field(default_factory=dict)


class _Tail:
    """Opening it fences the partition's previous writer, whose open transaction is aborted."""

    def __init__(self, cluster: Cluster, partition: int, heads: Heads) -> None:
        self._cluster = cluster
        self._heads = heads
        self._heads_are_whole = False
        self._partition = partition
        self._end: int | None = None
        self._failed = False
        with cluster.reporting():
            self._producer = self._fence()

    def _fence(self) -> Producer:
        """A broker has a limit on a transaction's time, which a client cannot ask for."""
        cluster = self._cluster
        for seconds in sorted({max(60, int(cluster.timeout)), 60, 10}, reverse=True):
            producer = cluster.producer(
                **{
                    "transactional.id": f"{cluster.oplog}.writer.{self._partition}",
                    "transaction.timeout.ms": seconds * 1000,
                    "message.timeout.ms": int(min(seconds, cluster.timeout) * 1000),
                    "queue.buffering.max.messages": 0,
                }
            )
            producer.list_topics(cluster.oplog, timeout=cluster.timeout)
            try:
                producer.init_transactions(cluster.timeout)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.INVALID_TRANSACTION_TIMEOUT:
                    raise
            else:
                return producer
        raise InvalidInput("the broker's transaction.max.timeout.ms must be at least 10000")

    def exclusive(self) -> AbstractContextManager[None]:
        return nullcontext()

    def read(self, start: int) -> Iterator[tuple[int, Record]]:
        # No one else appends now, so only the first read has to ask where the end is.
        if self._end is None or start < self._end:
            reached = start
            with closing(_Cursor(self._cluster, self._cluster.oplog, self._partition)) as cursor:
                for reached, record in _decoded(cursor.read(start, end=self._end or 0)):
                    yield reached, record
            self._end = reached

    def append(self, records: Sequence[Record], dead_letters: Sequence[DeadLetter]) -> int:
        offsets: list[int] = []
        with self._transaction():
            for letter in dead_letters:
                self._producer.produce(
                    self._cluster.dead_letters, self._encoded(letter), partition=self._partition
                )
            for record in records:
                self._producer.produce(
                    self._cluster.oplog,
                    encode_record(record),
                    record.key,
                    partition=self._partition,
                    on_delivery=lambda _, message: offsets.append(message.offset() or 0),
                )
        self._end = max(offsets) + 1
        self._heads.seqs.update((r.scope, r.seq) for r in records if r.type == "operation")
        return self._end

    def _encoded(self, letter: DeadLetter) -> bytes:
        while len(raw := encode_record(letter)) > self._cluster.max_letter_bytes and letter.payload:
            letter = letter.model_copy(
                update={"payload": letter.payload[: len(letter.payload) // 2]}
            )
        return raw

    def last_seq(self, scope: ScopeKey, indexed: int) -> int:
        """Only a scope that the index has never heard of is worth a reading of the partition."""
        heads = self._heads
        if not indexed and not self._heads_are_whole:
            with closing(_Cursor(self._cluster, self._cluster.oplog, self._partition)) as cursor:
                for after, message in cursor.read(heads.position, end=self._end or 0):
                    if (message.key() or b"").startswith(b"operation/"):
                        record = OperationRecord.model_validate_json(message.value() or b"")
                        heads.seqs[record.scope] = max(record.seq, heads.seqs.get(record.scope, 0))
                    heads.position = after
            self._heads_are_whole = True
        return heads.seqs.get(scope, 0)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """After any failure this tail is spent: only fencing again settles what was committed."""
        if self._failed:
            raise Fenced(f"partition {self._partition} must be taken again after a failed append")
        self._failed = True
        try:
            self._producer.begin_transaction()
            yield
            self._producer.commit_transaction(self._cluster.timeout)
        except KafkaException as error:
            raise Fenced(f"partition {self._partition}: {error.args[0].str()}") from error
        self._failed = False

    def close(self) -> None:
        # A failed producer cannot abort. Its successor does that, so it is just let go.
        self._producer.purge()
        if not self._failed:
            self._producer.close()
