"""A simulated year of one user, on an injected clock, under the default retention rules.

    python benchmarks/year.py DATA_FOLDER PLOT.svg

Each day has 8 LoCoMo turns, 12 file actions from httpx's history, 2 questions about what has been
said so far, and a sweep. One memory is pinned each month. At the end every question is asked.
"""

import json
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

from matplotlib.figure import Figure
from recall import share
from stores import rows

import memstream
from memstream.client.local.store import Local
from memstream.consumers.wiring import open_parts
from memstream.schemas.settings import load_settings

DAYS = 365
START = datetime(2025, 1, 1, 9, tzinfo=UTC)


def part(items, day):
    return items[day * len(items) // DAYS : (day + 1) * len(items) // DAYS]


def live(client, clock, turns, actions, questions):
    kim, chance, told, counts = client.scope("kim"), random.Random(1), set(), []
    for day in range(DAYS):
        clock[0] = START + timedelta(days=day)
        for turn in part(turns, day):
            scope = client.scope("kim", conversation=f"{turn['user']}/{turn['conversation']}")
            receipt = scope.add(turn["messages"], id=f"{turn['user']}/{turn['id']}")
            told.add(receipt.id)
        for action in part(actions, day):
            kim.act(action["action"], action["target"], to=action.get("to"))
        if day % 31 == 0:
            kim.pin(receipt.changes[0].memory_id)
        known = [q for q in questions if {*q["evidence"]} <= told]
        for question in chance.sample(known, min(2, len(known))):
            kim.recall(question["question"])
        client.sweep()
        if day % 7 == 0:
            held = list(kim.memories())
            assert all(memory.tier == "hot" for memory in held if memory.pinned)
            counts.append((day, len(held), sum(memory.tier == "hot" for memory in held)))
    return counts


def found(client, question):
    memories = client.scope("kim").recall(question["question"])
    return share(question, list(dict.fromkeys(s for m in memories for s in m.sources))[:10])


def plot(counts, path):
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Day", ylabel="Current memories", xlim=(0, DAYS))
    days, every, hot = zip(*counts, strict=True)
    axes.stackplot(
        days,
        hot,
        [a - b for a, b in zip(every, hot, strict=True)],
        labels=["Hot", "Cold"],
        colors=["#d95f02", "#a6c8e0"],
    )
    axes.legend(loc="upper left", frameon=False, reverse=True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    data = Path(sys.argv[1])
    turns = rows(data / "locomo", "events")
    actions = [json.loads(line) for line in (data / "actions/httpx.events.jsonl").open()]
    questions = [
        q | {"evidence": [f"{q['user']}/{id_}" for id_ in q["evidence"]]}
        for q in rows(data / "locomo", "questions")
    ]
    clock = [START]
    with tempfile.TemporaryDirectory() as folder:
        settings = load_settings({"url": folder, "sweep_seconds": 0})
        with memstream.Client(Local(open_parts(settings, lambda: clock[0]))) as client:
            counts = live(client, clock, turns, actions, questions)
            pinned = [m.tier for m in client.scope("kim").memories() if m.pinned]
            print("day, memories, hot:", counts[13::13], "pinned:", pinned)
            for user in dict.fromkeys(turn["user"] for turn in turns):
                scores = [found(client, q) for q in questions if q["user"] == user]
                print(f"{user}, oldest first: recall at 10 is {mean(scores):.3f}")
    plot(counts, sys.argv[2])


if __name__ == "__main__":
    main()
