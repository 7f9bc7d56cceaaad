"""Give `files` the values of a JSON file, one at a time: its lines, or the items of its arrays."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, TextIO

from memstream.importers.items import Skipped
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import parse_json

UNDECODED = "\ufdd0"  # a noncharacter, which stands for bytes that were not text
MAX_VALUE_CHARS = 256 * 1024 * 1024
# Files that were joined have a byte-order mark in the middle; DOS ends one with Ctrl-Z.
BLANK = " \t\n\ufeff\x1a\xa0"
_NOT_TEXT = "not UTF-8 text; save the file as UTF-8, or give --encoding"
_TOO_LONG = f"longer than {MAX_VALUE_CHARS:,} characters"
_CHUNK = 1024 * 1024
_GAP = re.compile(f"[{BLANK},`]*")
_OPENING = re.compile(r'\{|\[\s*(?:[\]\[{"]|$)')
_DECODER = json.JSONDecoder(strict=False)


class Value(NamedTuple):
    line: int
    value: Any
    first: bool = False  # of an array


def start_of(head: str) -> int | None:
    """How many lines come before the first that begins a value."""
    numbered = enumerate(head.split("\n"))
    return next((n for n, line in numbered if _OPENING.match(line.strip(BLANK))), None)


def values(text: TextIO, head: str, start: int) -> Iterator[Value | Skipped]:
    """Each value with its line. A title, a comment or a code fence may come first."""
    text.seek(0)
    for number in range(1, start + 1):
        if re.search(r'["{}]', text.readline(_CHUNK)):
            yield Skipped(number, "not JSON")
    filled = filter(None, (line.strip(BLANK) for line in head.split("\n")[start:]))
    first, second = next(filled), next(filled, "")
    on_lines = first.startswith("{") and (first.rstrip(",").endswith("}") or second.startswith("{"))
    opens_a_list = first.endswith(("[", "},")) and first.count("[") > first.count("]")
    yield from (_lines if on_lines and not opens_a_list else _document)(text, start + 1)


def _line(text: TextIO) -> str | None:
    """The next line, or None if it is too long. A long one is measured before it is held."""
    start = text.readline(_CHUNK)
    if len(start) < _CHUNK or start.endswith("\n"):
        return start
    place, length = text.tell(), len(start)
    while more := text.readline(_CHUNK):
        length += len(more)
        if more.endswith("\n"):
            break
    if length > MAX_VALUE_CHARS:
        return None
    text.seek(place)
    return start + text.readline()


def _lines(text: TextIO, first: int) -> Iterator[Value | Skipped]:
    for number, line in enumerate(iter(partial(_line, text), ""), first):
        if line is None:
            yield Skipped(number, _TOO_LONG)
        elif UNDECODED in line:
            yield Skipped(number, _NOT_TEXT)
        elif line := line.strip(BLANK).strip("`,"):
            try:
                yield Value(number, parse_json(line))
            except InvalidInput as error:
                yield Skipped(number, str(error))


def _document(text: TextIO, line: int) -> Iterator[Value | Skipped]:
    """The values of a file that is not one to a line. A broken value ends the reading."""
    held, place, inside, first = "", 0, False, False
    while True:
        start = _GAP.match(held, place).end()  # type: ignore[union-attr]
        line, place = line + held.count("\n", place, start), start
        if held[place : place + 1] == ("]" if inside else "["):
            place, inside, first = place + 1, not inside, True
            continue
        try:
            value, end = _DECODER.raw_decode(held, place)
        except (ValueError, RecursionError) as error:
            too_long = len(held) - place > MAX_VALUE_CHARS
            more = "" if too_long else text.read(max(_CHUNK, len(held) - place))
            if more and not isinstance(error, RecursionError):
                held, place = held[place:] + more, 0
                continue
            if place < len(held) or inside:
                invalid = f"not JSON: {getattr(error, 'msg', 'nested too deeply')}"
                cause = _TOO_LONG if too_long else invalid
                at = line + held.count("\n", place, getattr(error, "pos", place))
                yield Skipped(at, f"{cause}; nothing after this was read")
            return
        is_text = held.find(UNDECODED, place, end) < 0
        yield Value(line, value, first) if is_text else Skipped(line, _NOT_TEXT)
        line, place, first = line + held.count("\n", place, end), end, False
