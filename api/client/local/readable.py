"""For `export`: all that is held on one user, as Markdown or CSV, for that person to read."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import get_args

from memstream.pipeline.read.view import View
from memstream.pipeline.store.selection import select
from memstream.schemas.entries import AnyMemory, Fact
from memstream.schemas.memories import Entity, Kind, Memory

_HEADINGS = {
    "fact": "What is believed now",
    "ended": "What is no longer believed",
    "plan": "Plans",
    "record": "Records",
    "artifact": "Files",
    "document": "Documents",
    "episode": "Conversations and actions",
    "forgotten": "Forgotten: hidden from agents, but not erased",
}
_COLUMNS = "kind state from until said_by text key project agent conversation metadata id".split()
_MARKUP = re.compile(r"[\\`*_\[\]<>&|#~$!]|(?<=\w):(?=//)|(?<=www)\.")
# A spreadsheet runs a cell that begins with one of these.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def held(view: View) -> list[Memory]:
    """Every memory that is not erased, in any state, oldest first."""
    stored = (e for e in view.store.find(select(*get_args(Kind))) if isinstance(e, AnyMemory))
    shown = (
        view.show(m, text=m.labelled if isinstance(m, Fact) else m.text) for m in stored if m.text
    )
    return sorted(shown, key=lambda memory: memory.valid_from)


def _text(memory: Memory) -> str:
    """In full. A record's own text is only a preview."""
    if memory.kind == "record":
        return f"{memory.key}: {json.dumps(memory.value, ensure_ascii=False)}"
    return memory.text


def _speaker(memory: Memory) -> str:
    return (memory.role and (memory.subject or memory.role)) or ""


def _time(moment: datetime | None) -> str:
    return moment.isoformat(" ", "seconds") if moment else ""


def as_csv(memories: Iterable[Memory]) -> Iterator[str]:
    """The first line has a byte-order mark, without which Excel misreads UTF-8."""
    yield "\ufeff" + _row(_COLUMNS)
    for m in memories:
        metadata = json.dumps(m.metadata, ensure_ascii=False) if m.metadata else ""
        times, labels = map(_time, (m.valid_from, m.valid_to)), (m.project, m.agent, m.conversation)
        yield _row([m.kind, m.state, *times, _speaker(m), _text(m), m.key, *labels, metadata, m.id])


def _row(cells: Iterable[str | None]) -> str:
    row = io.StringIO()
    safe = [f"'{cell}" if _FORMULA.match(cell or "") else cell for cell in cells]
    csv.writer(row, quoting=csv.QUOTE_ALL, lineterminator="").writerow(safe)
    return row.getvalue()


def as_markdown(
    view: View, memories: Sequence[Memory], entities: Sequence[Entity]
) -> Iterator[str]:
    yield from (f"# What is remembered about {_plain(view.store.scope.user)}", "")
    yield f"As of {_time(view.now)}. What has been erased is not here, as it is no longer held."
    for section, heading in _HEADINGS.items():
        if own := [memory for memory in memories if _section(memory) == section]:
            yield from ("", f"## {heading}")
            yield from _conversations(own) if section == "episode" else ("", *map(_line, own))
        if section == "fact" and (linked := [entity for entity in entities if entity.links]):
            yield from ("", "## People, places and things", "")
            for entity in linked:
                links = "; ".join(f"{link.relation} {link.name}" for link in entity.links)
                yield f"- **{_plain(entity.name)}**: {_plain(links)}"


def _section(memory: Memory) -> str:
    if memory.state == "forgotten":
        return "forgotten"
    return "ended" if memory.kind == "fact" and memory.state != "current" else memory.kind


def _conversations(turns: Sequence[Memory]) -> Iterator[str]:
    places = {name: n for n, name in enumerate(dict.fromkeys(t.conversation for t in turns))}
    ordered = sorted(turns, key=lambda turn: places[turn.conversation])
    for name, own in groupby(ordered, lambda turn: turn.conversation):
        yield from ("", f"### {_plain(name or 'In no conversation')}", "", *map(_line, own))


def _line(memory: Memory) -> str:
    when = f"{memory.valid_from:%Y-%m-%d %H:%M}"
    when += f" to {memory.valid_to:%Y-%m-%d %H:%M}" if memory.valid_to else ""
    notes = [_speaker(memory), memory.project and f"in {memory.project}"]
    notes += [memory.state] if memory.state not in ("current", "forgotten") else []
    notes += ["may have changed since"] if memory.newer else []
    return f"- {', '.join([when, *map(_plain, filter(None, notes))])}: {_plain(_text(memory))}"


def _plain(text: str) -> str:
    """On one line, and with nothing that a viewer would take for markup or a link."""
    return _MARKUP.sub(lambda mark: f"\\{mark[0]}", " ".join(text.split()))
