"""Read files of events, as people save them, and publish what they hold."""

import codecs
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from itertools import islice

from memstream.connection import Connection, Receipt, Sealed, seal
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import MAX_EVENT_BYTES, parse_event, parse_json
from memstream.schemas.fields import well_formed
from memstream.schemas.oplog import check_format
from memstream.schemas.text_files import encoding_of

# Room for parts, such as images, that are dropped before an event's own limit applies.
_MAX_LINE_CHARS = 32 * MAX_EVENT_BYTES
_CHUNK = 128
_UNDECODED = "memstream-undecoded"
# A noncharacter, so that bytes which are not text can be told from a U+FFFD in the file.
codecs.register_error(_UNDECODED, lambda error: ("\ufdd0", error.end))


@dataclass(frozen=True)
class Skipped:
    line: int
    cause: str


def read_events(file: io.BufferedReader, defaults: Mapping[str, str]) -> Iterator[Sealed | Skipped]:
    """An event without an id gets one from the file's content up to its line.

    So a file that has grown can be imported again, and only its new lines count.
    """
    content = blake2b(digest_size=16)
    for number, line in _unwrapped(_lines(file)):
        if line is None:
            yield Skipped(number, f"longer than {_MAX_LINE_CHARS:,} characters")
            continue
        content.update(line.encode() + b"\n")
        try:
            yield _event(line, {**defaults, "id": content.hexdigest()})
        except InvalidInput as error:
            yield Skipped(number, str(error))


def export_lines(file: io.BufferedReader) -> Iterator[str] | None:
    """The records of the file if it is an export; otherwise None, and nothing is consumed."""
    start = file.peek(200)[:200]
    if (
        '"memstream export"'
        not in start.decode(encoding_of(start), "ignore").partition("\n")[0][:40]
    ):
        return None
    lines = (line or "" for _, line in _lines(file))
    header = parse_json(next(lines))
    check_format(header.get("format") if isinstance(header, dict) else None)
    return lines


def _event(line: str, defaults: Mapping[str, str]) -> Sealed:
    if "\ufdd0" in line:
        raise InvalidInput("not UTF-8 text; save the file as UTF-8")
    if line == "{" or line.startswith("["):
        raise InvalidInput("not one event on one line; convert the file to JSON Lines (jq -c)")
    fields = parse_json(line)
    if isinstance(fields, dict):
        fields = fields | {name: v for name, v in defaults.items() if fields.get(name) is None}
    return seal(parse_event(fields))


def _unwrapped(lines: Iterator[tuple[int, str | None]]) -> Iterator[tuple[int, str | None]]:
    """A file that is one JSON array, if it is small enough to hold, reads as its items."""
    held = list(islice(lines, 1))
    size = 0
    if held and (held[0][1] or "").startswith("["):
        while size < _MAX_LINE_CHARS and (line := next(lines, None)):
            held.append(line)
            size += len(line[1] or "")
        with suppress(InvalidInput):
            items = parse_json(" ".join(text or "?" for _, text in held))
            assert isinstance(items, list)
            held = [
                (n, well_formed(json.dumps(item, ensure_ascii=False)))
                for n, item in enumerate(items, 1)
            ]
    yield from held
    yield from lines


def _lines(file: io.BufferedReader) -> Iterator[tuple[int, str | None]]:
    text = io.TextIOWrapper(file, encoding_of(file.peek(4)), errors=_UNDECODED)
    number = 0
    while line := text.readline(_MAX_LINE_CHARS):
        number += 1
        if len(line) == _MAX_LINE_CHARS and not line.endswith("\n"):
            while (rest := text.readline(_MAX_LINE_CHARS)) and not rest.endswith("\n"):
                pass
            yield number, None
        # Files that were joined have a byte-order mark in the middle; DOS ends one with Ctrl-Z.
        elif line := line.strip().strip("\ufeff\x1a").strip():
            yield number, line
    text.detach()


def publish_all(
    connection: Connection, events: Iterable[Sealed], on_durable: Callable[[int], None]
) -> None:
    """Publish in chunks and return once all are visible.

    It stays one chunk ahead of the writer, so others' writes never queue behind a whole file.
    """
    stream = iter(events)
    waiting: list[Receipt] = []
    while chunk := list(islice(stream, _CHUNK)):
        receipts = connection.publish(chunk)
        on_durable(len(receipts))
        connection.wait_for(waiting)
        waiting = receipts
    connection.wait_for(waiting)
