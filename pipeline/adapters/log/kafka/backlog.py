"""For `KafkaLog.backlog`: find the oldest event that waits in each partition."""

import threading
import time
from collections.abc import Iterator, Sequence

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from memstream.pipeline.adapters.log.kafka.cluster import Cluster
from memstream.schemas.oplog import OffsetRecord

PATIENCE = 5
_LAST_RECORD = 2  # from the end: a transaction's offset record, and then its marker


class BacklogReader:
    """It uses one consumer for all partitions, and reads only those that have moved."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._consumer: Consumer | None = None
        self._decided = [-1] * cluster.partitions
        self._read_to = [0] * cluster.partitions
        self._lock = threading.Lock()

    def oldest(self, done: Sequence[int] | None) -> dict[int, tuple[int, int, int]]:
        """For each partition with a backlog: its first offset, its end, and the first's timestamp.

        Behind another producer's open transaction nothing can be read, so there the timestamp is 0.
        """
        cluster = self._cluster
        with self._lock, cluster.reporting():
            written = cluster.ends(cluster.events, PATIENCE, committed=False)
            ends = cluster.ends(cluster.events, PATIENCE)
            found = {p: (end, written[p], 0) for p, end in enumerate(ends) if end < written[p]}
            done = self._last_decided() if done is None else done
            waiting = {p: (last + 1, last + 2) for p, last in enumerate(done) if last + 1 < ends[p]}
            for p, first in self._read(cluster.events, waiting):
                found[p] = first.offset() or 0, max(ends[p], written[p]), first.timestamp()[1]
            return found

    def _last_decided(self) -> list[int]:
        ends = self._cluster.ends(self._cluster.oplog, PATIENCE)
        back = _LAST_RECORD
        while moved := [p for p, end in enumerate(ends) if end > self._read_to[p]]:
            spans = {p: (max(0, ends[p] - back), ends[p] - 1) for p in moved}
            settled = {p for p in moved if ends[p] - back <= self._read_to[p]}
            for partition, message in self._read(self._cluster.oplog, spans):
                if (message.key() or b"").startswith(b"offset/"):
                    record = OffsetRecord.model_validate_json(message.value() or b"")
                    self._decided[partition] = record.offset
                    settled.add(partition)
            for partition in settled:
                self._read_to[partition] = ends[partition]
            back *= 16  # the others end in an aborted transaction
        return self._decided

    def _read(self, topic: str, spans: dict[int, tuple[int, int]]) -> Iterator[tuple[int, Message]]:
        """Each partition from its start, until a message reaches its end or there are no more."""
        if not spans:
            return
        consumer = self._consumer = self._consumer or self._cluster.consumer()
        consumer.assign([TopicPartition(topic, p, start) for p, (start, _) in spans.items()])
        left, deadline = set(spans), time.monotonic() + PATIENCE
        try:
            while left:
                if time.monotonic() > deadline:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
                message = consumer.poll(0.1)
                if message is None or (partition := message.partition()) not in left:
                    continue
                assert partition is not None
                if (error := message.error()) is None:
                    yield partition, message
                    if (message.offset() or 0) + 1 >= spans[partition][1]:
                        left.remove(partition)
                elif error.code() == KafkaError._PARTITION_EOF:
                    left.remove(partition)
        finally:
            consumer.unassign()

    def close(self) -> None:
        with self._lock:
            if self._consumer is not None:
                self._consumer.close()
                self._consumer = None
