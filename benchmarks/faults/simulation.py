"""The long simulation: 100 faults for each seed. The tests run a few of the seeds."""

import argparse
import logging
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.simulation import simulate

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=100, help="how many")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    faults = Counter()
    for seed in range(options.seed, options.seed + options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            faults += simulate(seed, Path(folder))
    print(*(f"{count:6} {fault}" for fault, count in faults.most_common()), sep="\n")
    print(f"Every check held through {faults.total():,} faults")
