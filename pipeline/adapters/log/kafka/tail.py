"""The `Tail` on Kafka: the writer's appends to one partition, each as a transaction."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field

from confluent_kafka import KafkaError, KafkaException, Producer

from memstream.pipeline.adapters.log.kafka.cluster import Cluster
from memstream.pipeline.adapters.log.kafka.cursor import PartitionReader, decoded
from memstream.pipeline.adapters.log.protocol import Fenced
from memstream.schemas.errors import InvalidInput
from memstream.schemas.oplog import DeadLetter, OperationRecord, Record, encode_record
from memstream.schemas.scope import ScopeKey


@dataclass
class Heads:
    """Each scope's last sequence number in one partition, as far as that has been read."""

    position: int = 0
    seqs: dict[ScopeKey, int] = field(default_factory=dict)


class KafkaTail:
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
        """A producer that fences the last, with the longest timeout that the broker takes."""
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
            with closing(
                PartitionReader(self._cluster, self._cluster.oplog, self._partition)
            ) as cursor:
                for reached, record in decoded(cursor.read(start, end=self._end or 0)):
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
        """It reads the partition only for a scope that the index has never heard of."""
        heads = self._heads
        if not indexed and not self._heads_are_whole:
            with closing(
                PartitionReader(self._cluster, self._cluster.oplog, self._partition)
            ) as cursor:
                for after, message in cursor.read(heads.position, end=self._end or 0):
                    if (message.key() or b"").startswith(b"operation/"):
                        record = OperationRecord.model_validate_json(message.value() or b"")
                        heads.seqs[record.scope] = max(record.seq, heads.seqs.get(record.scope, 0))
                    heads.position = after
            self._heads_are_whole = True
        return heads.seqs.get(scope, 0)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """One append. After a failure, only a new tail can tell what was committed."""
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
