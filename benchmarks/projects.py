"""Reads in one of a user's 100 projects, against the same project alone in another store.

    python benchmarks/projects.py LOCOMO_FOLDER

Each project has 300 messages, a plan and a record. The two stores take turns on each read.
"""

import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from stores import multiply, rows

import memstream

MESSAGES, PROJECTS = 300, 100


def fill(folder, events):
    with memstream.connect(folder) as client:
        for event in events:
            scope = client.scope("kim", project="own", conversation=event["conversation"])
            scope.add(event["messages"], at=event["at"])
        scope.plan("release", ["Tag", "Build", "Upload"])
        scope.put("cursor", 7).wait()


def without_what_is_shared(folder):
    """Put the personal facts in the project too, or each copy would add them to every read."""
    with closing(sqlite3.connect(Path(folder, "log.sqlite3"))) as log, log:
        log.execute(
            "UPDATE oplog SET value = CAST(json_set(CAST(value AS TEXT), '$.entry.project', 'own',"
            " '$.entry.shared', json('false')) AS BLOB) WHERE key LIKE 'change/%'"
        )


def main():
    events = rows(sys.argv[1], "events")[:MESSAGES]
    questions = [q["question"] for q in rows(sys.argv[1], "questions")[:60]]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        fill(Path(scratch, "first"), events)
        without_what_is_shared(Path(scratch, "first"))
        scopes = []
        for count in (1, PROJECTS):
            folder = Path(scratch, str(count))
            folder.mkdir()
            shutil.copy(Path(scratch, "first", "log.sqlite3"), folder)
            multiply(folder, count, one_scope=True)
            memstream.connect(folder).close()
            client = stack.enter_context(memstream.connect(folder, config={"sweep_seconds": 0}))
            scopes.append(client.scope("kim", project="own"))
        reads = {
            "recall": lambda scope, query: scope.recall(query),
            "context": lambda scope, query: scope.context(query),
            "memories": lambda scope, _: list(scope.memories(kinds="fact")),
            "plans": lambda scope, _: scope.plans(),
            "fetch": lambda scope, _: scope.fetch("cursor"),
            "log": lambda scope, _: scope.log(limit=20),
        }
        for name, read in reads.items():
            times = [], []
            for query in questions * 2:
                for scope, taken in zip(scopes, times, strict=True):
                    scope._backend.parts.embedder.clear()
                    start = time.perf_counter()
                    read(scope, query)
                    taken.append(time.perf_counter() - start)
            alone, among = map(median, times)
            print(f"{name}: {1000 * alone:.1f} ms alone, {among / alone:.2f} among {PROJECTS}")


if __name__ == "__main__":
    main()
