"""The logs of commands that keep running. They name places and ids, never what anyone said."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

# Faust's messages about an event would show the event.
_QUOTING = ("faust", "mode")
_REPEATING = ("memstream.kafka", "aiokafka")
_QUIET_SECONDS = 5


class _TextFreeFormatter(logging.Formatter):
    """Shows an exception by its type and frames, as its message may quote a user."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        quoting = record.name.partition(".")[0] in _QUOTING
        message = str(record.msg) if quoting else record.getMessage()
        fields: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": message.strip(),
        }
        if record.exc_info and record.exc_info[0]:
            frames = traceback.extract_tb(record.exc_info[2])
            places = "".join(f"\n  {f.filename}:{f.lineno} in {f.name}" for f in frames)
            fields["exception"] = record.exc_info[0].__name__ + places
        return json.dumps(fields) if self._as_json else " ".join(fields.values())


class _RepeatFilter(logging.Filter):
    """Passes one message every few seconds from Kafka's clients, which repeat themselves."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(_REPEATING):
            return True
        if record.created < self._quiet_until.get(record.name, 0):
            return False
        self._quiet_until[record.name] = record.created + _QUIET_SECONDS
        return True


def start_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_TextFreeFormatter(as_json=log_format == "json"))
    handler.addFilter(_RepeatFilter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in ("worker", "server", "metrics"):
        logging.getLogger(f"memstream.{name}").setLevel(logging.INFO)
