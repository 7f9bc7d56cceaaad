"""Producers and two workers on a real broker, while processes are killed, stalled and restarted."""

import itertools
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import memstream
from support.services import Broker, Worker, eventually

PARTITIONS = 4
CITIES = ["Oslo", "Rome", "Lima", "Kyiv", "Pune"]


class Run:
    def __init__(self, folder):
        self.broker = Broker(folder)
        self.store = self.broker.new_store(folder, PARTITIONS)
        self.workers = [Worker(self.store), Worker(self.store)]

    def settle(self):
        eventually(
            lambda: [len(w.partitions()) for w in self.workers] == [PARTITIONS // 2] * 2, 180
        )

    def kill_worker(self, number):
        self.workers[number].stop()
        self.workers[number] = Worker(self.store)

    def stall_worker(self, number):
        self.workers[number].process.send_signal(signal.SIGSTOP)
        eventually(lambda: len(self.workers[1 - number].partitions()) == PARTITIONS, 180)
        self.workers[number].process.send_signal(signal.SIGCONT)

    def restart_broker(self, _):
        self.broker.stop()
        self.broker.start()

    def close(self):
        for worker in self.workers:
            worker.stop()
        self.broker.stop()


def produce(store, name, at_least, pause, over):
    """A write that raises is sent again under the same id, as the docs say to."""
    acknowledged = []
    with memstream.connect(config=store) as client:
        for number in itertools.count():
            if number >= at_least and over.is_set():
                return acknowledged
            user = f"{name}-{number % 40}"
            while True:
                try:
                    text = f"I live in {CITIES[number // 40 % 5]}."
                    acknowledged.append((user, client.scope(user).add(text, id=number).id))
                    break
                except memstream.Unavailable:
                    time.sleep(0.2)
            time.sleep(pause)
    return None


def run_faults(folder, events, faults, pause, seed=0):
    """`faults` counts each kind. Returns how many events were acknowledged, and what went wrong."""
    run, over, chance = Run(folder), threading.Event(), random.Random(seed)
    plan = list(Counter(faults).elements())
    chance.shuffle(plan)
    try:
        run.settle()
        with ThreadPoolExecutor(3) as pool:
            producers = [
                pool.submit(produce, run.store, n, events // 3 + 1, pause, over) for n in "abc"
            ]
            try:
                for fault in plan:
                    time.sleep(0.5 + chance.random())
                    getattr(run, fault)(chance.randrange(2))
                    run.settle()
            finally:
                over.set()
        acknowledged = Counter(pair for producer in producers for pair in producer.result())

        with memstream.connect(config={**run.store, "timeout": 120}) as client:
            applied, episodes = Counter(), Counter()
            for user in {user for user, _ in acknowledged}:
                scope = client.scope(user)
                scope.configure(implicit=True).wait()  # behind all of the scope's other events
                applied.update((user, op.event_id) for op in scope.log() if op.kind == "message")
                episodes.update((user, m.sources[0]) for m in scope.memories(kinds="episode"))
            problems = client.verify().problems
            problems += [
                f"dead letter: {d.cause}" for d in client._connection.parts.log.dead_letters()
            ]
        for name, found in (("operation", applied), ("episode", episodes)):
            problems += [f"lost {name} {pair}" for pair in acknowledged - found]
            problems += [f"doubled {name} {pair}" for pair in found - acknowledged]
        return acknowledged.total(), problems
    finally:
        run.close()
