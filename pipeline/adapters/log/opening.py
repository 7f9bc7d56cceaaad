"""Open the log that the settings name, for the wiring and for the hook."""

from memstream.pipeline.adapters.log.protocol import Log
from memstream.pipeline.adapters.log.sqlite import SqliteLog
from memstream.schemas.settings import Settings


def open_log(settings: Settings) -> Log:
    if settings.mode == "kafka":
        from memstream.pipeline.adapters.log.kafka.log import KafkaLog

        return KafkaLog(settings)
    return SqliteLog(settings.directory, timeout=settings.timeout)
