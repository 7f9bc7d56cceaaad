"""JSON Schema for producers and readers in other languages.

`python -m memstream.schemas.json_schema docs/schemas` writes the files.
"""

import json
import sys
from pathlib import Path

from pydantic import TypeAdapter

from memstream.schemas.events import Event
from memstream.schemas.oplog import DeadLetter, record_adapter


def documents() -> dict[str, str]:
    event = TypeAdapter[Event](Event).json_schema()
    for model in event["$defs"].values():
        if "tenant" in model.get("properties", {}):
            model["required"].append("type")
    schemas = {
        "event": event,
        "oplog-record": record_adapter().json_schema(),
        "dead-letter": DeadLetter.model_json_schema(),
    }
    return {f"{name}.json": json.dumps(s, indent=1) + "\n" for name, s in schemas.items()}


if __name__ == "__main__":
    for file, text in documents().items():
        Path(sys.argv[1], file).write_text(text)
