"""Speed against its floors and against Mem0. Linux only.

    python benchmarks/speed LOCOMO_FOLDER --out DIR [--only PART,...] [--mem0 PYTHON]

It writes results.json, table.md and speed.png. With --only, the other parts keep their results.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parents[1] / "tests")]

import parts  # noqa: E402
import report  # noqa: E402
from stores import rows  # noqa: E402

PARTS = "embedded,mem0,profile,static,kafka,startup,scale,recalling,soak"


def mem0_python(out):
    if not (python := out / "mem0/bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", out / "mem0"], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "mem0ai==2.2.1", "fastembed"], check=True
        )
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", default=PARTS)
    parser.add_argument("--mem0", help="a Python that has mem0ai and fastembed; else one is made")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    data = rows(options.folder, "events"), rows(options.folder, "questions")
    saved = options.out / "results.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    for name in options.only.split(","):
        print(f"Measuring {name}", file=sys.stderr, flush=True)
        more = [options.mem0 or mem0_python(options.out)] if name == "mem0" else []
        # A process for each, so that none inherits another's heap.
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as pool,
        ):
            results[name] = pool.submit(getattr(parts, name), *data, folder, *more).result()
        saved.write_text(json.dumps(results))
    (options.out / "table.md").write_text(text := "\n".join(report.table(results)))
    report.plot(results, options.out / "speed.png")
    print(text)


if __name__ == "__main__":
    main()
