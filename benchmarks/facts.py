"""Measure how well facts are found and retired, through the public API.

    python benchmarks/facts.py [SHARED] [--only PART...] [--show]

SHARED holds `cases/` and `data/`. `docs/benchmarks.md` gives the scoring. With --show it prints
each case that fails, and for real chats a seeded sample of 100 facts and every retirement.
"""

import argparse
import json
import random
import re
import tempfile
from collections import Counter
from pathlib import Path

from stores import load, rows

import memstream

UNCOUNTED = set("a an the of in on at to for from with by about as into over".split())


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def holds(marker, text):
    return re.search(rf"(?<!\w){re.escape(marker)}(?!\w)", text, re.IGNORECASE) is not None


def added_facts(operation):
    return [c.memory_id for c in operation.changes if (c.kind, c.effect) == ("fact", "added")]


def shown(facts):
    return " | ".join(f"[{'doubted' if f.newer else f.state}] {f.text}" for f in facts)


def share(right, total):
    return f"{right}/{total} ({right / total:.0%})"


def play(scope, case):
    """Return the lists that fail, whether a true fact was retired, and every fact."""
    given = [
        (json.dumps(message, ensure_ascii=False), added_facts(scope.add(message).wait()))
        for message in case["messages"]
    ]
    ever = {id_: scope.get(id_) for _, added in given for id_ in added}

    def count(marker):
        return sum(holds(marker, f.text) for f in ever.values() if f.state == "current")

    def was_stated(marker):
        return any(holds(marker, fact.text) for fact in ever.values())

    def is_stale(marker):
        first = next(added for said, added in given if holds(marker, said))
        states = [ever[id_].state for id_ in first if holds(marker, ever[id_].text)]
        return bool(states) and "current" not in states

    checks = {
        "current": lambda marker: count(marker) > 0,
        "stale": is_stale,
        "once": lambda marker: count(marker) == 1,
        "absent": lambda marker: not was_stated(marker),
    }
    failed = [
        f"{name}:{m}" for name, check in checks.items() for m in case.get(name, []) if not check(m)
    ]
    retired = any(was_stated(marker) and not count(marker) for marker in case.get("current", []))
    return failed, retired, list(ever.values())


def cases(client, name, listed, show):
    total, right, wrongly_retired = Counter(), Counter(), 0
    for number, case in enumerate(listed):
        failed, retired, facts = play(client.scope(f"{name}:{number}", conversation="case"), case)
        total[case["kind"]] += 1
        right[case["kind"]] += not failed
        wrongly_retired += retired and case["kind"] == "coexist"
        if failed and show:
            mark = "RETIRED " if retired else ""
            print(f"  {mark}{case['kind']} {failed} {json.dumps(case['messages'])}")
            print(f"      {shown(facts)}")
    scores = ", ".join(f"{kind} {share(right[kind], total[kind])}" for kind in sorted(total))
    print(f"{name}: {scores}; a true fact retired in {wrongly_retired}/{total['coexist']}")


def add_sessions(client, user, case):
    for number, session in enumerate(case["sessions"]):
        scope = client.scope(user, conversation=str(number))
        scope.add(session["messages"], at=session["at"]).wait()
    return scope


def longmemeval(client, folder, show):
    def words(text):
        return set(re.findall(r"\w+", str(text).lower())) - UNCOUNTED

    stated, updates = lines(folder / "stated.jsonl"), lines(folder / "updates.jsonl")
    in_a_fact = newer_first = 0
    for case in stated:
        facts = list(add_sessions(client, f"stated:{case['id']}", case).memories(kinds=["fact"]))
        answer = words(case["answer"])
        found = any(len(answer & words(fact.text)) >= 0.6 * len(answer) for fact in facts)
        in_a_fact += found
        if show and not found:
            print(f"  {case['question']} {case['answer']}\n      {shown(facts)}")
    for case in updates:
        scope = add_sessions(client, f"update:{case['id']}", case)
        hits = [hit for hit in scope.recall(case["question"]) if hit.role != "assistant"]
        found = bool(hits) and hits[0].conversation == "1"
        newer_first += found
        if show and not found:
            print(f"  {case['question']} {case['answer']}")
            print(f"      {shown(scope.memories(kinds=['fact']))}")
    print(
        f"longmemeval: the answer is in a fact {share(in_a_fact, len(stated))}, "
        f"the new value comes first {share(newer_first, len(updates))}"
    )


def chats(client, folder, show):
    events = rows(folder, "events")
    load(client, events)
    facts, endings = [], []
    for user in sorted({event["user"] for event in events}):
        scope = client.scope(user)
        operations = reversed(scope.log(limit=len(events)))
        own = [scope.get(id_) for operation in operations for id_ in added_facts(operation)]
        for fact in (fact for fact in own if fact.state != "current"):
            reason = next(m.reason for m in scope.history(fact.id) if m.id == fact.id)
            endings.append(f"  {fact.state}: {fact.text}\n      by: {reason}")
        facts += own
    if show:
        sample = random.Random(1).sample(facts, min(100, len(facts)))
        print(*(f"  {n}. {fact.text}" for n, fact in enumerate(sample, 1)), *endings, sep="\n")
    print(
        f"{folder.name}: {len(events)} turns, {100 * len(facts) / len(events):.1f} facts for each "
        f"100; {len(endings)} retirements, {1000 * len(endings) / len(events):.1f} for each 1,000; "
        f"{sum(bool(fact.newer) for fact in facts)} facts doubted"
    )


def main():
    parts = ["typed", "tidy", "own", "longmemeval", "realtalk", "locomo"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, nargs="?", default=Path("../shared"))
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    files = {
        "typed": [options.shared / "cases/typed.jsonl"],
        "tidy": [options.shared / "cases/reconcile.jsonl"],
        "own": sorted(Path(__file__).with_name("cases").glob("*.jsonl")),
    }
    for part in options.only:
        with tempfile.TemporaryDirectory() as folder, memstream.connect(folder) as client:
            if part in files:
                cases(client, part, [c for file in files[part] for c in lines(file)], options.show)
            else:
                measure = longmemeval if part == "longmemeval" else chats
                measure(client, options.shared / "data" / part, options.show)


if __name__ == "__main__":
    main()
