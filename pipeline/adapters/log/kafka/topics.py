"""A store's three topics: find or create them, and check that they will keep what is written."""

import logging
import time
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from memstream.schemas.errors import Conflict, Unavailable
from memstream.schemas.scope import digest
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.kafka")

MAX_RECORD_BYTES = 16 * 1024 * 1024
_USUAL_RECORD_BYTES = 1_000_000  # what a broker takes unless it is told otherwise
_DAY_MS = 24 * 3600 * 1000
# With other values, Kafka would delete an event that waits, or the record of what was decided.
_NEEDED = {
    "events": {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
    "oplog": {"cleanup.policy": "compact"},
    "dead-letters": {},
}
_REFUSED_SETTING = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # a topic that is deleted and created again gets another
    partitions: int
    max_bytes: int


def open_topics(admin: AdminClient, settings: Settings) -> list[Topic]:
    """The events, the oplog and the dead letters, in that order."""
    names = {role: f"{settings.topic_prefix}.{role}" for role in _NEEDED}
    deadline = time.monotonic() + settings.timeout
    while len(found := describe(admin, list(names.values()), settings.timeout)) < len(names):
        if time.monotonic() > deadline:
            raise Unavailable("Kafka did not create the topics in time")
        partitions = max((len(t.partitions) for t in found.values()), default=settings.partitions)
        for role, name in names.items():
            if name not in found:
                _create(admin, role, name, partitions, settings)
        time.sleep(0.05)
    topics = []
    for role, name in names.items():
        config = _config(admin, name, settings.timeout)
        for setting, needed in _NEEDED[role].items():
            if config.get(setting, needed) != needed:
                raise Conflict(
                    f"the topic {name} has {setting}={config[setting]}, with which Kafka would "
                    f"delete acknowledged writes; set {setting}={needed} on it"
                )
        limit = min(MAX_RECORD_BYTES, int(config.get("max.message.bytes", _USUAL_RECORD_BYTES)))
        topics.append(Topic(name, id_of(found[name]), len(found[name].partitions), limit))
    return topics


def id_of(description: Any) -> str:
    return digest(str(description.topic_id))[:16]


def describe(admin: AdminClient, names: list[str], timeout: float) -> dict[str, Any]:
    """The descriptions of those of these topics that exist."""
    found = {}
    for name, answer in admin.describe_topics(
        TopicCollection(names), request_timeout=timeout
    ).items():
        try:
            found[name] = answer.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
    return found


def _config(admin: AdminClient, name: str, timeout: float) -> dict[str, str]:
    deadline = time.monotonic() + timeout
    while True:
        asked = [ConfigResource("topic", name)]
        (answer,) = admin.describe_configs(asked, request_timeout=timeout).values()
        try:
            return {setting: entry.value for setting, entry in answer.result().items()}
        except KafkaException as error:
            code = error.args[0].code()
            if code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                _logger.warning("May not read the settings of %s, so they are not checked", name)
                return {}
            # One broker may hear of a new topic a moment after another.
            if code != KafkaError.UNKNOWN_TOPIC_OR_PART or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _create(admin: AdminClient, role: str, name: str, partitions: int, settings: Settings) -> None:
    """Create a topic, leaving out any setting that the broker refuses and safety does not need."""
    copies = settings.replication or min(
        3, len(admin.list_topics(timeout=settings.timeout).brokers)
    )
    lag = str(int(settings.erasure_seconds * 1000))
    preferred = {
        "max.message.bytes": str(MAX_RECORD_BYTES),
        "min.insync.replicas": str(max(1, copies - 1)),
        **{
            "events": {"segment.ms": lag, "max.message.bytes": str(2 * 1024 * 1024)},
            "oplog": {"max.compaction.lag.ms": lag},
            "dead-letters": {"retention.ms": str(7 * _DAY_MS), "segment.ms": str(_DAY_MS)},
        }[role],
    }

    def refusal(extra: dict[str, str], *, trial: bool = False) -> KafkaException | None:
        request = [NewTopic(name, partitions, copies, config={**extra, **_NEEDED[role]})]
        answers = admin.create_topics(
            request, request_timeout=settings.timeout, validate_only=trial
        )
        try:
            answers[name].result()
        except KafkaException as error:
            if error.args[0].code() in _REFUSED_SETTING:
                return error
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
        return None

    if refusal(preferred) is None:
        return
    taken = {k: v for k, v in preferred.items() if refusal({k: v}, trial=True) is None}
    if error := refusal(taken):
        raise Conflict(f"Kafka will not create {name} with {_NEEDED[role]}: {error.args[0].str()}")
    left_out = ", ".join(sorted({*preferred} - {*taken}))
    _logger.warning("%s has the broker's own %s, as it refused ours", name, left_out)
