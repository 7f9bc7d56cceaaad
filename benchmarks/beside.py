"""This checkout beside an earlier commit, in one run. Linux only.

    python benchmarks/beside.py COMMIT DATA_FOLDER [--only PART...]

DATA_FOLDER holds `locomo/` and `actions/`. Each side has a process and stores of its own, and uses
only public calls. They take turns, so that the machine's changing speed falls on both alike. The
`requests` part needs QDRANT_URL.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from stores import rows

ROOT = Path(__file__).parents[1]
TURNS = 500
CHANGES = 600


def start(folder, commit=None):
    folder.mkdir()
    if commit:
        packed = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=packed, cwd=folder, check=True)
        (folder / "api").rename(folder / "memstream")
        for part in ("consumers", "pipeline", "schemas"):
            (folder / part).rename(folder / "memstream" / part)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, ROOT / "benchmarks/one_side.py", folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env={**os.environ, "PYTHONPATH": path}, **pipes)


def report(name, pairs):
    then, now = (median(pair[side] for pair in pairs) for side in (0, 1))
    print(f"| {name} | {now:,.1f} | {then:,.1f} | {now / then:.2f} |", flush=True)


def writes(both, data):
    turns = rows(data / "locomo", "events")[:TURNS]
    report("A turn of a chat, ms", [both("add", "on", turn) for turn in turns][20:])
    both("configure", "off", sorted({turn["user"] for turn in turns}))
    report("The same with implicit facts off", [both("add", "off", turn) for turn in turns][20:])
    questions = [q for q in rows(data / "locomo", "questions") if q["user"] == turns[0]["user"]]
    report("A recall, ms", [both("recall", "on", question) for question in questions][10:])
    report("Peak memory, MB", [both("peak")])


def bulk(both, data):
    kinds = {
        "Messages": rows(data / "locomo", "events")[:1200],
        "File actions": rows(data / "actions", "events"),
    }
    for kind, events in kinds.items():
        both("ingest", kind, events[:30])
        time.sleep(2)  # at first a client writes slowly, in case others are writing too
        slices = [events[start : start + 390] for start in range(30, len(events) - 389, 390)]
        report(f"{kind} imported a second", [both("ingest", kind, some) for some in slices])
        count = 30 + 390 * len(slices)
        report(f"{kind}: log bytes for each", [[size / count for size in both("log_bytes", kind)]])
        report(
            f"{kind} replayed a second", [[count / s for s in both("replay", kind)] for _ in "123"]
        )


def growth(both, _):
    for what in ("key", "path"):
        times = [both("change", what, number) for number in range(CHANGES)]
        early, late = (
            [median(t[side] for t in some) for side in (0, 1)]
            for some in (times[2:40], times[-40:])
        )
        report(
            f"Change {CHANGES} of one {what}, against the first",
            [[b / a for a, b in zip(early, late, strict=True)]],
        )
    report("1,000 equal turns sent again, against distinct ones", [both("resend", 1000)])
    report(
        "One event of 2,000 lines, ms", [both("add", "on", {"user": "u", "messages": "I\n" * 2000})]
    )


def requests(both, _):
    for name, pair in zip(
        ("plain write", "changed fact", "recall", "block"),
        zip(*both("requests"), strict=True),
        strict=True,
    ):
        report(f"Requests to Qdrant for a {name}", [pair])


def main():
    parts = {part.__name__: part for part in (writes, bulk, growth, requests)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        start(Path(folder, "then"), options.commit) as then,
        start(Path(folder, "now")) as now,
    ):

        def ask(process, call):
            print(json.dumps(call), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        print(f"| Measure | Now | {options.commit} | Ratio |\n|---|---|---|---|")
        for name in options.only:
            parts[name](lambda *call: [ask(side, call) for side in (then, now)], options.data)


if __name__ == "__main__":
    main()
