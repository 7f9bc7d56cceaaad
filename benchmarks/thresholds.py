"""What the judge's bar does on the training data's held-out files, through the whole pipeline.

    python benchmarks/thresholds.py [BAR...]

A history is played into one scope, so that each message meets all the facts before it.
"""

import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import memstream
from memstream.pipeline.adapters.models.fact_models import OnnxFactModels
from memstream.pipeline.facts import judge as reconcile
from training.marks import Split

OnnxFactModels.judge = cache(OnnxFactModels.judge)  # each bar asks much the same


def retired_by(scope, text, id_):
    changes = scope.add(text, id=id_).changes
    ended = (c for c in changes if c.kind == "fact" and c.effect in ("superseded", "retracted"))
    return [scope.get(change.memory_id) for change in ended]


def play_history(scope, lines, counts):
    stated_in = {}  # for each fact's number, the lines that state it
    for place, line in enumerate(lines):
        links = [link for mark in line.marks for link in mark.links]
        changed = [stated_in.pop(n) for sign, n in links if sign in ">!" and n in stated_in]
        sources = [{*map(int, fact.sources)} for fact in retired_by(scope, line.text, place)]
        counts["changes"] += len(changed)
        counts["found"] += sum(any(own & places for own in sources) for places in changed)
        counts["wrong"] += sum(not any(own & places for places in changed) for own in sources)
        for number in (number for sign, number in links if sign != "!"):
            stated_in.setdefault(number, set()).add(place)
    counts["turns"] += len(lines)


def measure(client, bar):
    reconcile.SURE, counts, split = bar, Counter(), Split("held-out")
    for number, lines in enumerate(split.chats()):
        play_history(client.scope(f"{bar} history {number}", conversation="c"), lines, counts)
    pairs = [(group.first, *later) for group in split.groups() for later in group.later]
    for number, (first, letter, line) in enumerate(pairs):
        scope = client.scope(f"{bar} pair {number}", conversation="c")
        scope.add(first.text)
        kind = "changing" if letter in "RE" else "keeping"
        counts[kind] += 1
        counts[f"{kind} retired"] += bool(retired_by(scope, line.text, "later"))
    print(
        f"{bar}: in {counts['turns']} turns of history, {counts['found']}/{counts['changes']} "
        f"changes retire their fact, and {counts['wrong']} retirements are wrong; in pairs, "
        f"{counts['changing retired']}/{counts['changing']} changes retire a fact, and "
        f"{counts['keeping retired']}/{counts['keeping']} other messages do"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, memstream.connect(folder) as client:
        for bar in [*map(float, sys.argv[1:])] or [reconcile.SURE]:
            measure(client, bar)
