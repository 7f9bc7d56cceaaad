"""Turn CSV into events, for `files`: a row for each message, fact or action, under a header."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TextIO

from memstream.importers.items import Chain, Fields, Skipped, stable_id
from memstream.importers.json_values import BLANK, UNDECODED
from memstream.importers.times import Ambiguous, DateOrder, order_shown_by, read_time
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import MAX_EVENT_BYTES

_COLUMNS = {
    "content": "content, text, message, messages, body, message text, utterance",
    "fact": "memory, fact",
    "role": "role",
    "name": "name, speaker, sender, author, from",
    "at": "at, timestamp, datetime, date time, created at, created, sent at, sent",
    "date": "date, day",
    "time": "time",
    "user": "user, user id",
    "tenant": "tenant, tenant id",
    "agent": "agent, agent id",
    "conversation": "conversation, conversation id, session, session id, thread, thread id, run id",
    "id": "id, message id, event id",
    **{name: name for name in "type key subject action target to note result ok metadata".split()},
}
_ROLES = {
    "user": "user human customer me you",
    "assistant": "assistant ai bot chatbot model agent chatgpt claude",
    "system": "system developer",
    "tool": "tool function",
}
_ACTION = ("action", "target", "to", "note", "result")
_TITLE_ROWS = 30
# Not "007" or a long id, which a number would alter, nor "1,234", which has two readings.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15}|,[0-9]{1,2})?(?:E[-+][0-9]{2})?")


class Header(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]
    names: list[str | None]  # ours, for each column that we know


def _plain(cell: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", re.sub(r"(?i)\(utc\)", "", cell))
    return " ".join(spaced.lower().split())


def _names(cells: list[str]) -> list[str | None]:
    """Our name for each column. If two columns mean one thing, the earlier spelling wins."""
    names: list[str | None] = [None] * len(cells)
    spelt = [_plain(cell).replace(" ", "") for cell in cells]
    for name, spellings in _COLUMNS.items():
        known = (s for s in spellings.replace(" ", "").split(",") if s in spelt)
        if found := next(known, None):
            names[spelt.index(found)] = name
    return names


def _rows(text: TextIO, delimiter: str) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's first line, and its cells or what is wrong with them."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_EVENT_BYTES))
    text.seek(0)
    lines = (line.lstrip("\ufeff") for line in iter(text.readline, ""))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            yield line, [cell.strip(BLANK) for cell in next(reader)]
        except csv.Error as error:
            cause = "a cell is too long" if "limit" in str(error) else "a quote is amiss"
            yield line, f"not CSV up to line {reader.line_num}, where {cause}: {error}"
        except StopIteration:
            return


def find_header(text: TextIO) -> Header | None:
    """The row, under whichever separator, that names the most columns."""
    found = []
    for delimiter in ",;\t|":
        for line, cells in islice(_rows(text, delimiter), _TITLE_ROWS):
            names = _names(cells) if isinstance(cells, list) else []
            if {"content", "fact"} & {*names} or {"action", "target"} <= {*names}:
                found.append(Header(delimiter, line, list(cells), names))
    return max(found, key=lambda h: (len({*h.names} - {None}), len(h.cells), -h.line), default=None)


def read_table(
    text: TextIO, header: Header, order: DateOrder | None
) -> Iterator[tuple[int, Fields] | Skipped]:
    def rows() -> Iterator[tuple[int, list[str] | str]]:
        for line, cells in _rows(text, header.delimiter):
            if line > header.line and any(cells) and cells not in (header.cells, ["```"]):
                yield line, cells

    order = _check(rows, header, order)
    chain, numeric = Chain(), _numeric_titles(header, (cells for _, cells in rows()))
    for line, cells in rows():
        try:
            if isinstance(cells, str):
                raise InvalidInput(cells)
            yield line, _event(header, cells, order, chain, numeric)
        except InvalidInput as error:
            yield Skipped(line, str(error))


def _number(cell: str) -> float | None:
    spelt = unicodedata.normalize("NFKC", cell)
    return json.loads(spelt.replace(",", ".")) if _NUMBER.fullmatch(spelt) else None


def _numeric_titles(header: Header, rows: Iterable[list[str] | str]) -> set[str]:
    """The file's own columns that are mostly numbers, and hold no code such as "007"."""
    own = {title for title, name in zip(header.cells, header.names, strict=True) if not name}
    lead: Counter[str] = Counter()
    for cells in rows if own else ():
        for title, cell in zip(
            header.cells, cells if isinstance(cells, list) else [], strict=False
        ):
            if title in own and cell:
                is_number = _number(cell) is not None
                lead[title] += 1 if is_number else -1
                own -= {title} if cell.isdigit() and not is_number else set()
    return {title for title in own if lead[title] >= 0}


def _time(header: Header, cells: list[str]) -> str:
    row = dict(zip(header.names, cells, strict=False))
    return row.get("at") or f"{row.get('date', '')} {row.get('time', '')}".strip()


def _check(
    rows: Callable[[], Iterator[tuple[int, list[str] | str]]],
    header: Header,
    order: DateOrder | None,
) -> DateOrder | None:
    """Stop before anything is stored if the file could be misread. Returns its date order."""
    shown: dict[DateOrder | None, int] = {}
    doubt = None
    for line, cells in rows():
        if any(UNDECODED in cell for cell in cells):
            raise InvalidInput(
                f"line {line} is not UTF-8; save it as UTF-8, or give --encoding, such as cp1252"
            )
        written = _time(header, cells) if isinstance(cells, list) else ""
        shown.setdefault(order_shown_by(written), line)
        with suppress(InvalidInput):
            try:
                doubt or read_time(written)
            except Ambiguous as error:
                doubt = f"line {line}: {error}"
    orders = [found for found in shown if found]
    if order is None and doubt and len(orders) != 1:
        raise InvalidInput(doubt)
    return order or (orders[0] if len(orders) == 1 else None)


def _event(
    header: Header, cells: list[str], order: DateOrder | None, chain: Chain, numeric: set[str]
) -> Fields:
    if any(cells[len(header.cells) :]):
        raise InvalidInput(
            f"has more cells than the header; quote a text that holds {header.delimiter!r}"
        )
    pairs = [
        (n, title, c) for n, title, c in zip(header.names, header.cells, cells, strict=False) if c
    ]
    row = {name: cell for name, _, cell in pairs if name}
    metadata: Fields = {title: cell for name, title, cell in pairs if title and not name}
    numbers = {title: _number(metadata[title]) for title in numeric & {*metadata}}
    metadata |= {title: number for title, number in numbers.items() if number is not None}
    if "metadata" in row:
        try:
            metadata |= json.loads(row["metadata"])
        except (ValueError, TypeError, RecursionError):
            metadata["metadata"] = row["metadata"]
    said = _said(row)
    used = {"role", "name", "content", "fact", "type", "ok", *said}
    metadata |= {
        name: row[name] for name in (*_ACTION, "key", "subject") if name in row.keys() - used
    }
    labels = {name: row.get(name) for name in ("tenant", "user", "agent", "conversation")}
    fields = {**said, **labels, "at": read_time(_time(header, cells), order)}
    # Row numbers would be the same in another file, so an id of the row's own is not enough.
    event_id = stable_id(row["id"], fields) if "id" in row else chain.next(fields)
    return {**fields, "id": event_id, "metadata": metadata}


def _said(row: dict[str, str]) -> Fields:
    kind = row.get("type", "").lower()
    if "action" in row and "target" in row:
        failed = row.get("ok", "").lower() in ("false", "no", "n", "0", "failed")
        return {"type": "action", "ok": not failed, **{name: row.get(name) for name in _ACTION}}
    text = row.get("content") or row.get("fact")
    if text is None:
        raise InvalidInput("has no text")
    if "content" not in row or kind in ("remember", "fact", "memory"):
        return {"type": "remember", "text": text, **{n: row.get(n) for n in ("key", "subject")}}
    speakers = [row[column] for column in ("role", "name") if column in row]
    roles = {word: role for role, words in _ROLES.items() for word in words.split()}
    spelt = {s: unicodedata.normalize("NFKC", s).lower().rstrip(".:") for s in speakers}
    role = next((roles[spelt[s]] for s in speakers if spelt[s] in roles), "user")
    # Any other word there is a person's name.
    name = next((s for s in reversed(speakers) if spelt[s] not in roles), None)
    return {"type": "message", "messages": {"role": role, "name": name, "content": text}}
