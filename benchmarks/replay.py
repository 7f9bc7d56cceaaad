"""Replay against first ingest, and replay's memory at two sizes of log. Linux only.

    python benchmarks/replay.py EVENTS.jsonl...

The files' messages are repeated, each time with another suffix, up to 10,000 events. The log of
100,000 is that one ten times over, under other tenants and ids.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from stores import multiply

import memstream
from memstream.client.backend import outgoing
from memstream.consumers.upkeep.archive import Archive
from memstream.consumers.writing.projector import Projector
from memstream.importers.publishing import publish_all
from memstream.pipeline.adapters.index.edge import EdgeIndex
from memstream.pipeline.adapters.log.sqlite import SqliteLog
from memstream.schemas.events import parse_event
from memstream.schemas.settings import load_settings

EVENTS = 10_000


def ingest(folder: Path, files: list[str]) -> float:
    lines = [json.loads(line) for file in files for line in Path(file).read_text().splitlines()]
    events = []
    for number, fields in enumerate(islice(cycle(lines), EVENTS)):
        (message,), turn = fields["messages"], number // len(lines)
        said = {**message, "content": f"{message['content']} ({turn})"}
        events.append(parse_event({**fields, "user": f"{fields['user']}-{turn}", "messages": said}))
    with memstream.connect(folder) as client:
        client.scope("nobody").recall("Load the model first.")
        start = time.perf_counter()
        publish_all(client._connection, map(outgoing, events), lambda count: None)
        return time.perf_counter() - start


class Discarding(EdgeIndex):
    """Keeps no points, to tell replay's own memory from that of an index in the same process."""

    def upsert(self, scope, collection, points):
        pass


def replay(folder: Path, keep: bool) -> None:
    settings = load_settings()
    kind = EdgeIndex if keep else Discarding
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(SqliteLog(folder, timeout=5)) as log,
        closing(kind(Path(scratch), log.store_id, settings)) as index,
    ):
        start = time.perf_counter()
        Projector(index, Archive(log, settings), settings.embedder).catch_up(
            0, partial(log.read, 0)
        )
        seconds = time.perf_counter() - start
        peak = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]
    assert "onnxruntime" not in sys.modules
    print(seconds, int(peak) // 1024)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        first = ingest(Path(name), sys.argv[1:]) / EVENTS
        print(f"ingest: {1 / first:,.0f} events/s", flush=True)
        for events in (EVENTS, 10 * EVENTS):
            if events > EVENTS:
                multiply(name, 10)
            runs = [
                subprocess.check_output([sys.executable, __file__, mode, name]).split()
                for mode in ("--keep", "--discard")
            ]
            each = float(runs[0][0]) / events
            print(
                f"replay of {events:,}: {1 / each:,.0f} events/s, {first / each:.1f} times ingest; "
                f"peak {int(runs[1][1])} MB alone, {int(runs[0][1])} MB with its index",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1] in ("--keep", "--discard"):
        replay(Path(sys.argv[2]), sys.argv[1] == "--keep")
    else:
        main()
