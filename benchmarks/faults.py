"""The long fault run. `tests/consumers/test_faults.py` is its short form."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.faults import run_faults

FAULTS = {"kill_worker": 14, "stall_worker": 13, "restart_broker": 3}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        events, problems = run_faults(Path(folder), 20_000, FAULTS, pause=0.035)
    print(f"{events:,} events acknowledged through {FAULTS}: {len(problems)} problems")
    print(*problems[:20], sep="\n")
    sys.exit(bool(problems))
