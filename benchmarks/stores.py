"""Large stores, made by copying a small one's log. Embedding each text anew would take minutes."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import memstream
from memstream.schemas.entries import PLACES


def rows(folder, kind):
    files = sorted(Path(folder).glob(f"*.{kind}.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def load(client, events):
    for event in events:
        scope = client.scope(event["user"], conversation=event["conversation"])
        receipt = scope.add(event["messages"], id=event["id"], at=event["at"])
    receipt.wait()


def multiply(folder, times, *, one_scope=False):
    """Repeat the default tenant's records with other ids: as t1, t2 and so on, or after its own."""
    with closing(sqlite3.connect(Path(folder, "log.sqlite3"))) as log, log:
        records = log.execute("SELECT key, value FROM oplog ORDER BY position").fetchall()
        last = max(json.loads(value).get("seq", 0) for _, value in records)
        for copy in range(1, times):
            log.executemany(
                "INSERT INTO oplog (key, value) VALUES (?, ?)",
                ((f"{copy}/{k}", _copied(v, copy, last * one_scope)) for k, v in records),
            )


def _copied(record, copy, later):
    record = re.sub(rb'"[0-9a-f]{4}([0-9a-f]{28}|[0-9a-f]{8})"', b'"%04d\\1"' % copy, record)
    if not later:
        return record.replace(b'"default"', b'"t%d"' % copy)

    def shifted(match):
        step = copy * later * (1 if match[1] == b"seq" else PLACES)
        return b'"%s":%d' % (match[1], int(match[2]) + step)

    record = record.replace(b'"conversation":"', b'"conversation":"%d/' % copy)
    record = record.replace(b'"project":"', b'"project":"%d/' % copy)
    return re.sub(rb'"(seq|order|revised)":(\d+)', shifted, record)


def hundred_scopes(data, folder):
    """A hundred tenants, each with one user, kim, who has 1,000 messages. Returns her questions."""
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
