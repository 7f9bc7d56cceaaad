"""Three brokers, two workers and a shared index, with a fault in the midst of each burst of writes.

The index is a Qdrant server if QDRANT_PROGRAM names one, and otherwise the local engine.
"""

import itertools
import os
import random
import resource
import signal
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest
from qdrant_client.http.exceptions import ResponseHandlingException

from memstream.client.connect import Client
from memstream.client.local.store import Local
from memstream.consumers.wiring import open_parts
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support import stepped_clock, traffic
from support.clusters import KafkaCluster, QdrantServer
from support.services import ROOT, LocalQdrant, Worker, eventually
from support.shared_engine import sharing

KINDS = ("kill_worker", "stall_worker", "lose_leader", "fill_disk", "lose_index", "step_clock")
PARTITIONS = 4
BURST = 3  # events from each producer, for each fault
OUTAGE_SECONDS = 2


@dataclass
class Outcome:
    events: int = 0
    reads: int = 0
    problems: list = field(default_factory=list)
    recoveries: dict = field(default_factory=lambda: defaultdict(list))  # seconds, by kind


class Run:
    """Each fault is a context. Inside it the damage stands, and on leaving it is repaired."""

    def __init__(self, folder, stack, chance):
        self._chance, self._step = chance, timedelta()
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
        self._step_file = folder / "clock"
        self._step_file.touch()
        patch.setenv(stepped_clock.STEP_FILE, str(self._step_file))
        self.kafka = KafkaCluster(folder)
        stack.callback(self.kafka.stop)
        eventually(self.kafka.is_whole, 240)
        self.store = {
            "url": f"kafka://{self.kafka.address}",
            "partitions": PARTITIONS,
            "replication": 3,
            "cache_dir": folder,
            "session_timeout": 4,
            "sweep_seconds": 0,
            **self._start_index(folder, stack, patch),
        }
        parts = open_parts(load_settings(self.store), lambda: datetime.now(UTC) + self._step)
        self.client = stack.enter_context(Client(Local(parts)))
        probes = (ScopeKey("probe", str(number)) for number in range(100))
        self._probes = {parts.log.partition_of(scope): scope for scope in probes}.values()
        self._rounds = itertools.count()
        self.workers = [self._worker(), self._worker()]
        stack.callback(lambda: [worker.stop() for worker in self.workers])

    def _start_index(self, folder, stack, patch):
        if os.environ.get("QDRANT_PROGRAM"):
            self._qdrant = QdrantServer(folder / "qdrant")
            stack.callback(self._qdrant.stop)
            return self._qdrant.settings
        self._qdrant = engine = LocalQdrant()
        stack.enter_context(sharing(engine, patch))
        patch.setattr("memstream.pipeline.adapters.index.server.qdrant_at", lambda _: engine)
        return {"index": "http://127.0.0.1"}

    def _worker(self):
        return Worker(self.store, [sys.executable, "-m", stepped_clock.__name__])

    def settle(self):
        eventually(self.kafka.is_whole, 240)
        shares = [PARTITIONS // 2] * 2
        eventually(lambda: [len(worker.partitions()) for worker in self.workers] == shares, 240)

    def probe(self):
        """Return once a new write to each partition is visible."""
        id_ = next(self._rounds)
        scopes = [self.client.scope(scope.user, tenant=scope.tenant) for scope in self._probes]
        receipts = [
            traffic.until_it_works(lambda scope=scope: scope.configure(implicit=True, id=id_))
            for scope in scopes
        ]
        for receipt in receipts:
            traffic.until_it_works(receipt.wait)

    @contextmanager
    def kill_worker(self):
        number = self._chance.randrange(2)
        self.workers[number].stop()
        yield
        self.workers[number] = self._worker()

    @contextmanager
    def stall_worker(self):
        worker = self._chance.choice(self.workers)
        worker.process.send_signal(signal.SIGSTOP)
        yield
        worker.process.send_signal(signal.SIGCONT)

    def _a_leader(self):
        topic = self._chance.choice(["memstream.events", "memstream.oplog"])
        return self.kafka.leader(topic, self._chance.randrange(PARTITIONS))

    @contextmanager
    def lose_leader(self):
        (broker := self._a_leader()).stop()
        yield
        broker.start()

    @contextmanager
    def fill_disk(self):
        """No file of a leader can grow, so its appends fail as they do on a full disk."""
        broker = self._a_leader()
        resource.prlimit(broker.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        yield
        broker.stop()
        broker.start()

    @contextmanager
    def lose_index(self):
        """Nothing can be visible without the index, so recovery is counted from its return."""
        if isinstance(self._qdrant, QdrantServer):
            self._qdrant.stop()
            time.sleep(OUTAGE_SECONDS)
            self._qdrant.start()
        else:
            self._qdrant.fault = _refuse
            time.sleep(OUTAGE_SECONDS)
            self._qdrant.fault = None
        yield

    @contextmanager
    def step_clock(self):
        """The workers' clock and the client's each jump, by amounts of their own."""
        theirs, ours = self._chance.sample([-3600, -60, 0, 60, 1800], 2)
        self._step_file.write_text(str(theirs))
        self._step = timedelta(seconds=ours)
        yield


def _refuse(name):
    raise ResponseHandlingException(ConnectionRefusedError())


def run_faults(folder, faults, seed=0, progress=lambda kind, seconds: None):
    """`faults` says how many there are of each kind."""
    chance, outcome = random.Random(seed), Outcome()
    plan = list(Counter(faults).elements())
    chance.shuffle(plan)
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(4))
        run = Run(folder, stack, chance)
        producers = [traffic.Ours(run.client, tenant) for tenant in ("acme", "zenith")]
        producers.append(traffic.Foreign(run.kafka.address, "memstream.events"))

        def burst(producer):
            for _ in range(BURST):
                producer.send()
                time.sleep(0.05)

        def read(user):
            return [
                traffic.strays_in_a_read(run.client, ScopeKey(p.tenant, user)) for p in producers
            ]

        run.settle()
        run.probe()
        for kind in plan:
            bursts = [pool.submit(burst, producer) for producer in producers]
            reads = pool.submit(read, f"user {chance.randrange(traffic.USERS)}")
            time.sleep(chance.uniform(0.05, 0.35))
            with getattr(run, kind)():
                began = time.monotonic()
                run.probe()
                outcome.recoveries[kind].append(seconds := time.monotonic() - began)
            run.settle()
            for done in bursts:
                done.result()
            answered = [strays for strays in reads.result() if strays is not None]
            outcome.reads += len(answered)
            outcome.problems += ["a read crossed a scope"] * sum(answered)
            progress(kind, seconds)
        run.probe()
        run.probe()  # the first may have overtaken an event that was being forwarded
        outcome.events = sum(len(producer.acknowledged) for producer in producers)
        outcome.problems += traffic.problems_with(run.client, producers)
    return outcome
