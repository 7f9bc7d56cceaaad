"""Large stores, made by copying a small one's log. Embedding each text anew would take minutes."""

import json
import re
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path


def rows(folder, kind):
    files = sorted(Path(folder).glob(f"*.{kind}.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def load(client, events):
    for event in events:
        scope = client.scope(event["user"], conversation=event["conversation"])
        receipt = scope.add(event["messages"], id=event["id"], at=event["at"])
    receipt.wait()


def multiply(folder, times):
    """Repeat the default tenant's records under the tenants t1, t2 and so on, with other ids."""
    with closing(sqlite3.connect(Path(folder, "log.sqlite3"))) as log, log:
        records = log.execute("SELECT key, value FROM oplog ORDER BY position").fetchall()
        for copy in range(1, times):
            other_id = partial(
                re.compile(rb'"[0-9a-f]{4}([0-9a-f]{28}|[0-9a-f]{8})"').sub, b'"%04d\\1"' % copy
            )
            log.executemany(
                "INSERT INTO oplog (key, value) VALUES (?, ?)",
                (
                    (f"{copy}/{k}", other_id(v).replace(b'"default"', b'"t%d"' % copy))
                    for k, v in records
                ),
            )


def hundred_scopes(data, folder):
    """A hundred tenants, each with one user, kim, who has 1,000 messages. Returns her questions."""
    import memstream

    events = rows(data, "events")[:1000]
    if not Path(folder, "log.sqlite3").exists():
        with memstream.connect(folder) as client:
            ours = (
                {
                    "user": "kim",
                    "id": f"{e['user']}/{e['id']}",
                    "conversation": f"{e['user']}/{e['conversation']}",
                }
                for e in events
            )
            load(client, [event | changed for event, changed in zip(events, ours, strict=True)])
        multiply(folder, 100)
        memstream.connect(folder).close()
    told = {(event["user"], event["id"]) for event in events}
    return [q["question"] for q in rows(data, "questions") if (q["user"], q["evidence"][0]) in told]
