"""Read one partition's committed messages in order, for the log and its tails."""

import time
from collections.abc import Iterator

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from memstream.pipeline.adapters.log.kafka.cluster import Cluster
from memstream.schemas.oplog import Record, decode_record


def decoded(messages: Iterator[tuple[int, Message]]) -> Iterator[tuple[int, Record]]:
    return ((after, decode_record(raw)) for after, m in messages if (raw := m.value()))


class PartitionReader:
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
        """How far a poll can get. The oplog ends with a marker, which none returns."""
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
