"""Choose the log that the settings name."""

from memstream.pipeline.adapters.log import Log
from memstream.pipeline.adapters.sqlite_log import SqliteLog
from memstream.schemas.settings import Settings


def open_log(settings: Settings) -> Log:
    if settings.mode == "kafka":
        from memstream.pipeline.adapters.kafka_log import KafkaLog

        return KafkaLog(settings)
    return SqliteLog(settings.directory, timeout=settings.timeout)
