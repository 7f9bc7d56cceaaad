"""The long fault run. `tests/consumers/worker/test_faults.py` has its short form."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.faults import run_faults

# The kinds that take longest to repair are the fewest.
FAULTS = {
    "kill_worker": 15,
    "stall_worker": 25,
    "lose_leader": 12,
    "fill_disk": 10,
    "lose_index": 28,
    "step_clock": 210,
}


def progress(kind, seconds):
    print(f"{kind}: {seconds:.1f} s", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for kind, count in FAULTS.items():
        parser.add_argument(f"--{kind.replace('_', '-')}", type=int, default=count, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = {kind: getattr(options, kind) for kind in FAULTS}
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_faults(Path(folder), faults, options.seed, progress)
    for kind, times in sorted(outcome.recoveries.items()):
        middle, worst = statistics.median(times), max(times)
        print(f"{len(times)} x {kind}: recovered in {middle:.1f} s, at worst {worst:.1f} s")
    print(f"{outcome.events:,} events, {outcome.reads:,} reads, {len(outcome.problems)} problems")
    print(*outcome.problems[:20], sep="\n")
    sys.exit(bool(outcome.problems))
