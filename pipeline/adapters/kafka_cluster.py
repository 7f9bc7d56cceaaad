"""A Kafka cluster as memstream sees it: its three topics, and clients set up for them."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from memstream.schemas.errors import Conflict, InvalidInput, Unavailable
from memstream.schemas.scope import digest
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.kafka")
# A client without logging set up gets our exceptions, not librdkafka's commentary as well.
_logger.addHandler(logging.NullHandler())

_MAX_RECORD_BYTES = 16 * 1024 * 1024
_DAY_MS = 24 * 3600 * 1000


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.servers = settings.url.partition("://")[2].rstrip("/")
        if not self.servers or any(mark in self.servers for mark in "/@?"):
            raise InvalidInput("a Kafka address is kafka://host:port, with commas between brokers")
        self.timeout = settings.timeout
        self.events = f"{settings.topic_prefix}.events"
        self.oplog = f"{settings.topic_prefix}.oplog"
        self.dead_letters = f"{settings.topic_prefix}.dead-letters"
        self._common: dict[str, Any] = {
            "bootstrap.servers": self.servers,
            "logger": _logger,
            "socket.nagle.disable": True,
            "reconnect.backoff.max.ms": 1000,
            "allow.auto.create.topics": False,
        }
        self._admin = AdminClient(self._common)
        with self.reporting():
            self.store_id, self.partitions = self._open_topics(settings)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            cause = error.args[0]
            told = cause.str() if isinstance(cause, KafkaError) else cause
            raise Unavailable(f"Kafka at {self.servers}: {told}") from error

    def _open_topics(self, settings: Settings) -> tuple[str, int]:
        lag = str(int(settings.erasure_seconds * 1000))
        wanted = {
            # A time limit on events would lose acknowledged writes in a long outage.
            self.events: {
                "retention.ms": "-1",
                "segment.ms": lag,
                "max.message.bytes": str(2 * 1024 * 1024),
            },
            self.oplog: {"cleanup.policy": "compact", "max.compaction.lag.ms": lag},
            self.dead_letters: {"retention.ms": str(7 * _DAY_MS), "segment.ms": str(_DAY_MS)},
        }
        deadline = time.monotonic() + self.timeout
        while True:
            found = self._describe(list(wanted))
            if len(found) == len(wanted):
                break
            if time.monotonic() > deadline:
                raise Unavailable(f"Kafka at {self.servers} did not create the topics in time")
            counts = [len(topic.partitions) for topic in found.values()]
            missing = {name: config for name, config in wanted.items() if name not in found}
            self._create(missing, max(counts, default=settings.partitions), settings.replication)
            time.sleep(0.05)
        events, oplog = (len(found[name].partitions) for name in (self.events, self.oplog))
        if events != oplog:
            raise Conflict(
                f"{self.events} has {events} partitions and {self.oplog} has {oplog}; "
                "a store's partition count cannot change"
            )
        return digest(str(found[self.oplog].topic_id))[:16], events

    def _describe(self, names: list[str]) -> dict[str, Any]:
        answers = self._admin.describe_topics(TopicCollection(names), request_timeout=self.timeout)
        found = {}
        for name, answer in answers.items():
            try:
                found[name] = answer.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
        return found

    def _create(
        self, topics: dict[str, dict[str, str]], partitions: int, replication: int | None
    ) -> None:
        brokers = len(self._admin.list_topics(timeout=self.timeout).brokers)
        copies = replication or min(3, brokers)
        shared = {
            "max.message.bytes": str(_MAX_RECORD_BYTES),
            "min.insync.replicas": str(max(1, copies - 1)),
        }
        requests = [
            NewTopic(name, partitions, copies, config={**shared, **config})
            for name, config in topics.items()
        ]
        for answer in self._admin.create_topics(requests, request_timeout=self.timeout).values():
            try:
                answer.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def end(self, topic: str, partition: int) -> int:
        """The offset after the last committed record."""
        request = {TopicPartition(topic, partition): OffsetSpec.latest()}  # type: ignore[no-untyped-call]
        deadline = time.monotonic() + self.timeout
        with self.reporting():
            while True:
                (answer,) = self._admin.list_offsets(
                    request,
                    isolation_level=IsolationLevel.READ_COMMITTED,
                    request_timeout=self.timeout,
                ).values()
                try:
                    return int(answer.result().offset)
                except KafkaException:
                    # A new topic, or a restarted broker, has no leader for a moment.
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)
                    # The admin client would go on sending the leader epoch that it has cached.
                    with suppress(KafkaException):
                        self._admin.list_topics(topic, timeout=1)

    def trim(self, topic: str, partition: int, before: int) -> None:
        with self.reporting():
            request = [TopicPartition(topic, partition, before)]
            for answer in self._admin.delete_records(
                request, request_timeout=self.timeout
            ).values():
                answer.result()

    def producer(self, **extra: Any) -> Producer:
        return Producer(
            {
                **self._common,
                "acks": "all",
                "enable.idempotence": True,
                "linger.ms": 0,
                "retry.backoff.ms": 10,
                "message.max.bytes": _MAX_RECORD_BYTES,
                "message.timeout.ms": int(self.timeout * 1000),
                **extra,
            }
        )

    def consumer(self) -> Consumer:
        """One that is assigned its partition by hand, and never joins its group or commits."""
        common = {**self._common, "group.id": f"{self.oplog}.readers"}
        return Consumer(
            {
                **common,
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 5,
                "fetch.error.backoff.ms": 50,
                "queued.max.messages.kbytes": 4096,
            }
        )
