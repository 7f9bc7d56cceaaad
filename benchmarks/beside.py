"""The cost of a write in this checkout beside an earlier commit's, in one run. Linux only.

    python benchmarks/beside.py COMMIT LOCOMO_FOLDER

Each has a process and a store of its own. They take turns with every message, so that the
machine's changing speed falls on both alike.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stores import rows

import memstream

ROOT = Path(__file__).parents[1]
TURNS = 800


def serve(folder):
    """For each event on standard input: its seconds, whether it retired a fact, and peak MB."""
    with memstream.connect(folder) as client:
        for event in map(json.loads, sys.stdin):
            scope = client.scope(event["user"], conversation=event["conversation"])
            began = time.perf_counter()
            changes = scope.add(event["messages"]).changes
            seconds = time.perf_counter() - began
            retired = any(change.effect in ("superseded", "retracted") for change in changes)
            peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
            print(json.dumps([seconds, retired, int(peak) // 1024]), flush=True)


def start(folder, commit=None):
    folder.mkdir()
    if commit:
        packed = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=packed, cwd=folder, check=True)
        (folder / "api").rename(folder / "memstream")
        for part in ("consumers", "pipeline", "schemas"):
            (folder / part).rename(folder / "memstream" / part)
    command = [sys.executable, __file__, folder / "store"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env={**os.environ, "PYTHONPATH": str(folder)}, **pipes)


def ask(process, event):
    print(json.dumps(event), file=process.stdin, flush=True)
    answer = json.loads(process.stdout.readline())
    time.sleep(0.01)
    return answer


def changing():
    for path in sorted((ROOT / "benchmarks/cases").glob("*.jsonl")):
        for number, case in enumerate(map(json.loads, path.read_text().splitlines())):
            if case["kind"] in ("supersede", "retract"):
                own = {"user": f"{path.stem}-{number}", "conversation": "case"}
                yield from ({**own, "messages": message} for message in case["messages"])


def report(name, pairs):
    then, now = (1000 * statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
    print(f"{name} ({len(pairs)}): {now:.1f} ms against {then:.1f}, {now / then:.2f} times")


def main(commit, data):
    turns = rows(data, "events")
    with (
        tempfile.TemporaryDirectory() as folder,
        start(Path(folder, "then"), commit) as then,
        start(Path(folder, "now")) as now,
    ):
        chat = [(ask(then, turn), ask(now, turn)) for turn in turns[:TURNS]]
        report("The median turn of a chat", chat[20:])
        cases = [(ask(then, event), ask(now, event)) for event in changing()]
        report("The median short statement", [pair for pair in cases if not pair[1][1]])
        report("The median write that retires a fact", [pair for pair in cases if pair[1][1]])
        print(f"Peak memory: {cases[-1][1][2]} MB against {cases[-1][0][2]}")
        talk = " ".join(turn["messages"][0]["content"] for turn in turns)
        for size in (62_500, 250_000, 1_000_000):
            said = f"{size} {talk} {talk.lower()} {talk.upper()}"[:size]
            seconds, _, peak = ask(now, {"user": size, "conversation": "c", "messages": said})
            each = 1e6 * seconds / len(said)
            print(f"{len(said):,} characters: {seconds:.1f} s, {each:.0f} µs each, {peak} MB")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[2:] else serve(sys.argv[1])
