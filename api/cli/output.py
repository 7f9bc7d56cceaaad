"""Print commands' results as tables or JSON. Stored text is never markup or a terminal command."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import BaseModel

    from memstream import Receipt
    from memstream.schemas.memories import Memory, Operation

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNBROKEN = {"id", "score", "kind", "when", "field"}


def printable(text: str) -> str:
    """The text with its control characters spelt out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def complain(message: str) -> None:
    print(f"memstream: {printable(message)}", file=sys.stderr)


def print_json(value: object, indent: int | None = None) -> None:
    print(json.dumps(value, indent=indent))


def print_json_list(models: Iterable["BaseModel"]) -> None:
    """One array, written as it is read."""
    opening = "["
    for model in models:
        print(opening, json.dumps(model.model_dump(mode="json")), sep="", end="")
        opening = ",\n"
    print("[]" if opening == "[" else "]")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, no_wrap=column in _UNBROKEN, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    # In a pipe a row stays on one line, for grep.
    console = Console(width=None if sys.stdout.isatty() else 100_000, highlight=False)
    with console.capture() as captured:
        console.print(table if table.row_count else Text(empty))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def when(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M")


def print_memories(memories: Iterable["Memory"], *, as_json: bool, scored: bool = False) -> None:
    if as_json:
        print_json_list(memories)
        return
    # Beside an id, a narrow terminal leaves the text no room, so the id goes beneath it.
    gap = "\n" if sys.stdout.isatty() else "  "
    rows = (
        [
            f"{m.score or 0:.2f}",
            m.kind,
            when(m.valid_from),
            f"{_described(m)}{gap}[{m.id}]{_why(m)}",
        ]
        for m in memories
    )
    first = 0 if scored else 1
    columns = ["score", "kind", "when", "text [id]"]
    print_table(columns[first:], (row[first:] for row in rows), empty="No memories.")


def _why(memory: "Memory") -> str:
    parts = sorted((memory.signals or {}).items(), key=lambda signal: -signal[1])
    shares = ", ".join(f"{name} {part / (memory.score or 1):.0%}" for name, part in parts)
    return shares and f"\n{shares}"


def _described(memory: "Memory") -> str:
    speaker = (memory.subject or memory.role) if memory.kind == "episode" else None
    speaker = memory.location if memory.kind == "document" else speaker
    text = f"{speaker}: {memory.text}" if speaker else memory.text
    if memory.user:
        text = f"(from {memory.user}) {text}"
    if memory.outdated or memory.state != "current":
        text = f"({'outdated' if memory.outdated else memory.state}) {text}"
    if memory.newer:
        text = f"(may have changed) {text}"
    if memory.reason:
        text += f" Ended by: {memory.reason}"
    return " ".join(text.split())


def print_operations(operations: Iterable["Operation"], *, as_json: bool) -> None:
    if as_json:
        print_json_list(operations)
        return
    rows = ([when(o.recorded_at), o.kind, o.reason, o.id] for o in operations)
    print_table(["when", "kind", "reason", "id"], rows, empty="No operations.")


def report(receipt: "Receipt", as_json: bool) -> None:
    if receipt.id and not receipt.token:
        print(json.dumps({"id": receipt.id}) if as_json else "kept in the outbox")
        return
    operation = receipt.wait()
    if as_json:
        fields = {"id": receipt.id, "token": receipt.token}
        print_json({**fields, "operation": operation.model_dump(mode="json")})
    else:
        print(printable(operation.reason))
