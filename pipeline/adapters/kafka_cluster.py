"""A Kafka cluster as memstream sees it: its three topics, and clients set up for them."""

import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import wait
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

from memstream.pipeline.adapters.kafka_security import librdkafka_options
from memstream.schemas.errors import Conflict, Denied, InvalidInput, Unavailable
from memstream.schemas.scope import digest
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.kafka")
# A client without logging set up gets our exceptions, not librdkafka's commentary as well.
_logger.addHandler(logging.NullHandler())

_MAX_RECORD_BYTES = 16 * 1024 * 1024
_SEE_SETTINGS = "see the kafka_* settings"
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
        self.group = f"{settings.topic_prefix}.writers"
        self._common: dict[str, Any] = {
            "bootstrap.servers": self.servers,
            "logger": _logger,
            "socket.nagle.disable": True,
            "reconnect.backoff.max.ms": 1000,
            "allow.auto.create.topics": False,
            **librdkafka_options(settings),
        }
        self._complaints: deque[KafkaError] = deque(maxlen=16)
        with self.reporting():
            listening: dict[str, Any] = {**self._common, "error_cb": self._complaints.append}
            self._admin = AdminClient(listening)
            self._check_access()
            self.store_id, self.partitions = self._open_topics(settings)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            cause = error.args[0]
            told = cause.str() if isinstance(cause, KafkaError) else cause
            raise Unavailable(f"Kafka at {self.servers}: {told}") from error

    def _check_access(self) -> None:
        """librdkafka tries a refused login again for ever, and tells only its callback why."""
        answer = self._admin.describe_cluster(request_timeout=self.timeout)
        while not wait([answer], 0.05).done:
            self._admin.poll(0)
            for complaint in self._complaints:
                untrusted = complaint.code() == KafkaError._SSL and "certificate" in complaint.str()
                if untrusted or complaint.code() == KafkaError._AUTHENTICATION:
                    raise Denied(f"Kafka at {self.servers}: {complaint.str()}; {_SEE_SETTINGS}")
        causes = [c.str() for c in self._complaints if c.code() != KafkaError._ALL_BROKERS_DOWN]
        if answer.exception():
            cause = causes[-1] if causes else "no answer in time"
            raise Unavailable(
                f"Kafka at {self.servers}: {cause}; if it needs TLS or SASL, {_SEE_SETTINGS}"
            )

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
        deadline = time.monotonic() + self.timeout
        with self.reporting():
            while True:
                try:
                    return self._ends(topic, [partition], self.timeout)[0]
                except KafkaException:
                    # A new topic, or a restarted broker, has no leader for a moment.
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)

    def ends(self, topic: str, timeout: float) -> list[int]:
        """As `end`, for every partition at once, and with no second try."""
        with self.reporting():
            return self._ends(topic, range(self.partitions), timeout)

    def _ends(self, topic: str, partitions: Iterable[int], timeout: float) -> list[int]:
        asked = [TopicPartition(topic, partition) for partition in partitions]
        answers = self._admin.list_offsets(
            {place: OffsetSpec.latest() for place in asked},  # type: ignore[no-untyped-call]
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=timeout,
        )
        try:
            return [int(answers[place].result().offset) for place in asked]
        except KafkaException:
            # The admin client would go on sending the leader epoch that it has cached.
            with suppress(KafkaException):
                self._admin.list_topics(topic, timeout=1)
            raise

    def workers(self, timeout: float) -> int:
        with self.reporting():
            asked = self._admin.describe_consumer_groups([self.group], request_timeout=timeout)
            try:
                return len(asked[self.group].result().members)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                    raise
                return 0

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
