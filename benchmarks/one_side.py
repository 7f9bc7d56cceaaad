"""For `beside.py`: make each call that a line of standard input names, and print its figure."""

import contextlib
import io
import json
import os
import sqlite3
import sys
import time
from functools import cache
from pathlib import Path
from unittest.mock import patch

import httpx

import memstream
from memstream.cli import main

FOLDER = Path(sys.argv[1])


@cache
def store(name):
    return memstream.connect(FOLDER / name, config={"sweep_seconds": 0})


def milliseconds(call):
    began = time.perf_counter()
    call()
    taken = 1000 * (time.perf_counter() - began)
    time.sleep(0.005)  # so that what it left running does not fall on the other side
    return taken


def add(name, event):
    scope = store(name).scope(event["user"], conversation=event.get("conversation"))
    return milliseconds(lambda: scope.add(event["messages"]).wait())


def configure(name, users):
    for user in users:
        store(name).scope(user).configure(implicit=False).wait()


def recall(name, question):
    return milliseconds(lambda: store(name).scope(question["user"]).recall(question["question"]))


def peak():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def ingest(name, events):
    """By `memstream import`, without the time to open and close the store."""
    file, client = FOLDER / "import.jsonl", store(name)
    file.write_text("\n".join(map(json.dumps, events)))
    with (
        patch("sys.argv", ["memstream", "import", str(file)]),
        patch("memstream.connect", return_value=client),
        patch.object(type(client), "close"),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        before, taken = log_bytes(name), milliseconds(run_command)
    assert log_bytes(name) > before
    return 1000 * len(events) / taken


def run_command():
    with contextlib.suppress(SystemExit):
        main()


def log_bytes(name):
    with contextlib.closing(sqlite3.connect(FOLDER / name / "log.sqlite3")) as log:
        return log.execute("SELECT coalesce(sum(length(value)), 0) FROM oplog").fetchone()[0]


def replay(name):
    return milliseconds(store(name).rebuild) / 1000


def change(what, number):
    scope = store(what).scope("kim")
    if what == "key":
        return milliseconds(lambda: scope.remember(f"build {number}", key="deployed").wait())
    if number == 0:
        scope.act("create", "/old/kept.md")
        scope.act("move", "/old", to="/new").wait()
    return milliseconds(
        lambda: [scope.act(v, "/new/draft.md").wait() for v in ("create", "delete")]
    )


def resend(turns):
    taken = []
    for user, said in {
        "equal": ["ok"] * turns,
        "distinct": [f"ok {n}" for n in range(turns)],
    }.items():
        configure("resend", [user])
        event = {"user": user, "conversation": "c", "messages": said}
        taken.append(min([add("resend", event) for _ in range(3)][1:]))
    return taken[0] / taken[1]


def requests():
    """The median for each kind of call, with the caller's own wait."""
    config = {"index": os.environ["QDRANT_URL"], "index_key": os.environ.get("QDRANT_API_KEY")}
    with (
        memstream.connect(FOLDER / "served", config=config) as client,
        patch.object(httpx.Client, "send", autospec=True, side_effect=httpx.Client.send) as sent,
    ):
        kim, counts = client.scope("kim", conversation="chat"), []
        kim.add("I live in Lisbon.").wait()
        for city in ("Berlin", "Oslo", "Rome", "Graz", "Porto"):
            calls = (
                lambda city=city: kim.add(f"How far away is {city}?").wait(),
                lambda city=city: kim.add(f"I moved to {city}.").wait(),
                lambda: kim.recall("how far away is it?"),
                lambda: kim.context("how far away is it?"),
            )
            counts.append([])
            for call in calls:
                sent.reset_mock()
                milliseconds(call)
                counts[-1].append(sent.call_count)
    return [sorted(column)[2] for column in zip(*counts, strict=True)]


for called, *arguments in map(json.loads, sys.stdin):
    print(json.dumps(globals()[called](*arguments)), flush=True)
