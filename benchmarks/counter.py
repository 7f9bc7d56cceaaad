"""Eight processes each add one to a record 50 times, by compare-and-set. It must end at 400.

    python benchmarks/counter.py

It runs on a directory, on Kafka with a worker, and over HTTP, and starts each itself.
"""

import multiprocessing
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import memstream

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.services import Broker, Server, Worker

PROCESSES, EACH = 8, 50


def count(settings):
    """Return how many times another process came first."""
    added = conflicts = 0
    with memstream.connect(config=settings) as client:
        kim = client.scope("kim")
        while added < EACH:
            record = kim.fetch("count")
            value, version = (record.value, record.version) if record else (0, 0)
            try:
                kim.put("count", value + 1, if_version=version)
                added += 1
            except memstream.Conflict:
                conflicts += 1
    return conflicts


def race(name, settings):
    start = time.monotonic()
    with multiprocessing.get_context("spawn").Pool(PROCESSES) as pool:
        conflicts = sum(pool.map(count, [settings] * PROCESSES, chunksize=1))
    with memstream.connect(config=settings) as client:
        record = client.scope("kim").fetch("count")
    taken = time.monotonic() - start
    print(f"{name}: {record.value}, after {conflicts:,} conflicts, in {taken:.0f} s", flush=True)
    return record.value == PROCESSES * EACH


def main():
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folders = [Path(scratch, name) for name in ("directory", "http", "broker", "kafka")]
        for folder in folders:
            folder.mkdir()
        held = [race("directory", {"url": folders[0]})]
        server = Server({"url": folders[1], "rate_limit": 100_000})
        stack.callback(server.stop)
        held.append(race("http", {"url": server.url}))
        broker = Broker(folders[2])
        stack.callback(broker.stop)
        store = broker.new_store(folders[3])
        stack.callback(Worker(store).stop)
        held.append(race("kafka", store))
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
