"""The long fault run. `tests/consumers/test_faults.py` has its short form."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.faults import KINDS, run_faults


def progress(kind, seconds):
    print(f"{kind}: {seconds:.1f} s", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=50, help="faults of each kind")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = dict.fromkeys(options.only, options.each)
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_faults(Path(folder), faults, options.seed, progress)
    for kind, times in sorted(outcome.recoveries.items()):
        middle, worst = statistics.median(times), max(times)
        print(f"{len(times)} x {kind}: recovered in {middle:.1f} s, at worst {worst:.1f} s")
    print(f"{outcome.events:,} events, {outcome.reads:,} reads, {len(outcome.problems)} problems")
    print(*outcome.problems[:20], sep="\n")
    sys.exit(bool(outcome.problems))
