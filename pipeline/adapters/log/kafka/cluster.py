"""A Kafka cluster as memstream sees it: its three topics, and clients set up for them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from memstream.pipeline.adapters.log.kafka import topics
from memstream.pipeline.adapters.log.kafka.security import librdkafka_options
from memstream.schemas.errors import Denied, InvalidInput, Unavailable
from memstream.schemas.settings import Settings

T = TypeVar("T")

_logger = logging.getLogger("memstream.kafka")
# A client without logging set up gets our exceptions, not librdkafka's commentary as well.
_logger.addHandler(logging.NullHandler())

_BATCH_OVERHEAD = 4096  # a key, and the headers of a record and its batch
_ASK_SECONDS = 3
_SEE_SETTINGS = "see the kafka_* settings"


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
            events, oplog, letters = topics.open_topics(self._admin, settings)
        self.store_id, self.events_id = oplog.id, events.id
        self.partitions = min(events.partitions, oplog.partitions)
        self.most_partitions = max(events.partitions, oplog.partitions)
        self.max_event_bytes = events.max_bytes - _BATCH_OVERHEAD
        self.max_record_bytes = oplog.max_bytes - _BATCH_OVERHEAD
        self.max_letter_bytes = letters.max_bytes - _BATCH_OVERHEAD

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            cause = error.args[0]
            told = cause.str() if isinstance(cause, KafkaError) else cause
            raise Unavailable(f"Kafka at {self.servers}: {told}") from error

    def _check_access(self) -> None:
        """Raise on a refused login, which librdkafka would try again for ever."""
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

    def has_same_events(self, patience: float) -> bool:
        """False once the events topic has been deleted, even if it has been created again."""
        describe = partial(topics.describe, self._admin, [self.events])
        found = self._asking(describe, self.events, patience)
        return self.events in found and topics.id_of(found[self.events]) == self.events_id

    def end(self, topic: str, partition: int) -> int:
        """The offset after the last committed record."""
        return self._asking(partial(self._ends, topic, [partition]), topic, self.timeout)[0]

    def ends(self, topic: str, patience: float, *, committed: bool = True) -> list[int]:
        """As `end`, for every partition at once."""
        ask = partial(self._ends, topic, range(self.partitions), committed=committed)
        return self._asking(ask, topic, patience)

    def _asking(self, ask: Callable[[float], T], topic: str, patience: float) -> T:
        """Ask in short tries, as a request to a dead broker takes all the time it is given."""
        deadline = time.monotonic() + patience
        with self.reporting():
            while True:
                try:
                    return ask(min(patience, _ASK_SECONDS))
                except KafkaException:
                    # Otherwise the client goes on using the brokers and leaders it has cached.
                    with suppress(KafkaException):
                        self._admin.list_topics(topic, timeout=1)
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)

    def _ends(
        self, topic: str, partitions: Iterable[int], timeout: float, committed: bool = True
    ) -> list[int]:
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        asked = [TopicPartition(topic, partition) for partition in partitions]
        answers = self._admin.list_offsets(
            {place: OffsetSpec.latest() for place in asked},  # type: ignore[no-untyped-call]
            isolation_level=level,
            request_timeout=timeout,
        )
        ends = [int(answers[place].result().offset) for place in asked]
        if min(ends) < 0:  # a request that timed out gives this, and no error
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return ends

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
                "message.max.bytes": topics.MAX_RECORD_BYTES,
                # A topic's limit is on a whole batch.
                "batch.size": min(
                    1_000_000, self.max_event_bytes, self.max_record_bytes, self.max_letter_bytes
                ),
                "message.timeout.ms": int(self.timeout * 1000),
                **extra,
            }
        )

    def consumer(self) -> Consumer:
        """A consumer that is given its partition by hand, and never joins or commits."""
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
