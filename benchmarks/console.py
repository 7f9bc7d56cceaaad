"""How long each page of the console takes to open, on 10,000 users and one of 100,000 memories.

    python benchmarks/console.py LOCOMO_FOLDER [--store DIR]

A page is open once it has drawn the answer to each of its requests.
"""

import argparse
import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from stores import load, multiply, rows

import memstream

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.browser import chromium
from support.services import Server

TABS = "fact doubts people episode conversations artifact open record lessons block forgotten log"
OPEN = "!/Connecting|Loading…/.test(document.querySelector('main')?.textContent ?? 'Connecting')"


def build(data, folder):
    events = rows(data, "events")[:900]
    with memstream.connect(folder) as client:
        labels = ({"user": "kim", "id": f"{e['user']}/{e['id']}"} for e in events)
        load(client, [event | own for event, own in zip(events, labels, strict=True)])
    multiply(folder, 100, one_scope=True)
    # Events that wait in the log are decided by the next client to open it.
    others = ({"type": "put", "user": f"user{n}", "key": "plan", "value": n} for n in range(9999))
    with closing(sqlite3.connect(Path(folder, "log.sqlite3"))) as log, log:
        waiting = ((time.time(), json.dumps(event).encode()) for event in others)
        log.executemany("INSERT INTO events (written_at, value) VALUES (?, ?)", waiting)
    with memstream.connect(folder, config={"sweep_seconds": 0}) as client:
        print(f"{len(client.users()):,} users")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--store", help="a directory to keep the store in, between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        store = options.store or scratch
        if not Path(store, "log.sqlite3").exists():
            build(options.folder, store)
        server = Server({"url": store, "sweep_seconds": 0, "canary_seconds": 0})
        try:
            with memstream.connect(server.url) as client:
                fact = next(client.scope("kim").memories(kinds="fact")).id
            own = "view=memories&user=kim"
            places = ["view=live", "view=memories", "view=letters"]
            places += [f"{own}&tab={tab}" for tab in TABS.split()]
            for place in (*places, f"{own}&query=a support group", f"{own}&memory={fact}"):
                print(
                    f"| {place} | {median(opening(browser, server, place) for _ in '123'):.2f} s |",
                    flush=True,
                )
        finally:
            server.stop()


def opening(browser, server, place):
    with closing(browser.new_page()) as page:
        began = time.perf_counter()
        page.goto(f"{server.url}/console/#tenant=default&{place}")
        while not page.evaluate(OPEN):
            time.sleep(0.02)
        taken = time.perf_counter() - began
        assert not page.get_by_role("alert").count()
        return taken


if __name__ == "__main__":
    main()
