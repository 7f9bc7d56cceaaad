"""Score the fast lane on short conversations, by kind, through the public API.

    python benchmarks/reconcile.py CASES.jsonl... [--show]

`docs/facts.md` gives the format and the scoring.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import memstream


def holds(marker: str, text: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(marker)}(?!\w)", text, re.IGNORECASE) is not None


def play(client: memstream.Client, user: str, case: dict[str, Any]) -> tuple[list[str], bool, str]:
    """Return the lists that fail, whether a true fact was retired, and the facts for a reader."""
    scope = client.scope(user, conversation="case")
    given = []
    for message in case["messages"]:
        changes = scope.add(message).wait().changes
        added = [c.memory_id for c in changes if (c.kind, c.effect) == ("fact", "added")]
        given.append((json.dumps(message, ensure_ascii=False), added))
    ever = {id_: scope.get(id_) for _, added in given for id_ in added}
    current = [fact.text for fact in ever.values() if fact.state == "current"]

    def count(marker: str) -> int:
        return sum(holds(marker, text) for text in current)

    def was_stated(marker: str) -> bool:
        return any(holds(marker, fact.text) for fact in ever.values())

    def is_stale(marker: str) -> bool:
        first = next(added for said, added in given if holds(marker, said))
        return any(holds(marker, ever[id_].text) for id_ in first) and not count(marker)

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
    return failed, retired, " | ".join(f"[{f.state[0]} {f.key}] {f.text}" for f in ever.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--show", action="store_true", help="print each case that fails")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, memstream.connect(folder) as client:
        for file in options.files:
            total: Counter[str] = Counter()
            right: Counter[str] = Counter()
            wrongly_retired = 0
            for number, line in enumerate(file.read_text().splitlines()):
                case = json.loads(line)
                failed, retired, facts = play(client, f"{file.name}:{number}", case)
                total[case["kind"]] += 1
                right[case["kind"]] += not failed
                wrongly_retired += retired and case["kind"] == "coexist"
                if failed and options.show:
                    print(f"{'!' * retired}{failed} {json.dumps(case['messages'])}\n      {facts}")
            scores = ", ".join(f"{kind} {right[kind]}/{count}" for kind, count in total.items())
            print(f"{file.name}: {scores}; true fact retired {wrongly_retired}/{total['coexist']}")


if __name__ == "__main__":
    main()
