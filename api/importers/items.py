"""What the readers of every format share."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

Fields = dict[str, Any]
# Among an event's fields: where it stands in a value that holds several, for a message on it.
WITHIN = "\0within"


@dataclass(frozen=True)
class Skipped:
    line: int
    cause: str


class Chain:
    """Ids for what has none, from a file's content so far. A file that grows keeps them."""

    def __init__(self) -> None:
        self._hash = blake2b(digest_size=16)

    def next(self, content: object) -> str:
        self._hash.update(json.dumps(content, sort_keys=True, default=str).encode())
        return self._hash.hexdigest()


def stable_id(*parts: object) -> str:
    return Chain().next(parts)


def first_of(fields: Mapping[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def text_parts(content: object) -> Iterator[str]:
    """The words among a message's parts, without its images, reasoning and tool calls."""
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str):
            yield part
        elif isinstance(part, dict) and isinstance(part.get("text"), str):
            if first_of(part, "type", "content_type") in (None, "text", "audio_transcription"):
                yield part["text"]
