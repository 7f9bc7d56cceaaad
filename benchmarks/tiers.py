"""Resident memory and latency for 100,000 messages, all hot against 90% cold. Linux only.

    python benchmarks/tiers.py LOCOMO_FOLDER [STORE]

The oldest nine tenths of each of a hundred scopes go cold. A fresh process opens each store and
asks 300 questions across ten of the scopes.
"""

import re
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import quantiles

from recall import unchanging
from stores import hundred_scopes

import memstream

QUIET = {"sweep_seconds": 0}


def measure(data, folder):
    questions = hundred_scopes(data, folder)
    with unchanging(folder, {}) as client:
        times = []
        for number, query in enumerate(islice(cycle(questions), 300)):
            client._connection.parts.embedder.clear()
            start = time.perf_counter()
            assert client.scope("kim", tenant=f"t{1 + number % 10}").recall(query)
            times.append(1000 * (time.perf_counter() - start))
        sizes = dict(re.findall(r"Rss(Anon|File):\s+(\d+)", Path("/proc/self/status").read_text()))
    cuts = quantiles(times, n=100)
    heap, mapped = int(sizes["Anon"]) // 1024, int(sizes["File"]) // 1024
    print(
        f"{heap + mapped} MB ({heap} heap, {mapped} mapped); "
        f"{cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms"
    )


def main():
    data = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch:
        hot, cold = sys.argv[2] if sys.argv[2:] else f"{scratch}/hot", f"{scratch}/cold"
        hundred_scopes(data, hot)
        subprocess.run(["cp", "-a", hot, cold], check=True)
        with memstream.connect(hot, config=QUIET) as client:
            budget = len(list(client.scope("kim").memories())) // 10
        rules = {"cold_after": "never", "hot_budget": budget}
        with memstream.connect(cold, config={**QUIET, "retention": rules}) as client:
            for name in ("first sweep", "next sweep"):
                start = time.perf_counter()
                print(
                    f"{name}: {client.sweep()} in {time.perf_counter() - start:.3f} s", flush=True
                )
        for name, folder in (("all hot", hot), ("90% cold", cold)):
            print(name, end=": ", flush=True)
            subprocess.run([sys.executable, __file__, "--measure", data, folder], check=True)


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        measure(*sys.argv[2:])
    else:
        main()
