"""Two writers on one real log, in one thread, while any call to the log or an index may fail.

A seed fixes everything: the events, who writes when, and which call fails in which way.
"""

import json
import random
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from types import SimpleNamespace

from memstream.consumers.upkeep.archive import Archive
from memstream.consumers.upkeep.verify import differences
from memstream.consumers.wiring import open_rules
from memstream.consumers.writing.projector import Projector
from memstream.consumers.writing.writer import Writer
from memstream.pipeline.adapters.index.edge import EdgeIndex
from memstream.pipeline.adapters.index.server import ServerIndex
from memstream.pipeline.adapters.log.sqlite import SqliteLog
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import ANY, select
from memstream.schemas.errors import Unavailable
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.services import LocalQdrant

SCOPES = [ScopeKey("acme", "kim"), ScopeKey("acme", "lee"), ScopeKey("other", "kim")]
CITIES = ["Oslo", "Rome", "Lima"]
# The calls that change something can also fail afterwards. The rarer ones fail more readily.
WEIGHTS = {"upsert": 1, "delete": 2, "drop": 2, "publish": 2, "advance": 2, "append": 3}
WEIGHTS["drop_dead_letters"] = 5


@cache
def models():
    """The real ones, but each text is read once for all seeds."""
    settings = load_settings()
    real = Embedder(settings)
    idle = {"prepare": lambda texts: None, "clear": lambda: None}
    embedder = SimpleNamespace(name=real.name, embed=real.embed, **idle)
    rules = open_rules(settings, real)
    facts = SimpleNamespace(tag=cache(rules.models.tag), judge=cache(rules.models.judge), **idle)
    return embedder, replace(rules, models=facts)


class Failing:
    """Stands in front of a log, a tail or an index."""

    def __init__(self, real, world):
        self._real, self._world = real, world

    def __getattr__(self, name):
        found = getattr(self._real, name)
        if not callable(found) or name == "partition_of":
            return found

        def call(*arguments, **options):
            world = self._world
            world.maybe_stall()
            world.maybe_fail(f"before {name}", WEIGHTS.get(name, 0.3))
            if name == "upsert" and len(arguments[2]) > 1 and world.strikes("in mid-upsert"):
                points = sorted(arguments[2], key=lambda point: point.version)
                found(*arguments[:2], points[: world.chance.randrange(len(points))])
                raise Unavailable("cut off")
            result = found(*arguments, **options)
            world.maybe_fail(f"after {name}", WEIGHTS.get(name, 0))
            return self._cut_off(result) if name == "read" else result

        return call

    def _cut_off(self, records):
        for record in records:
            self._world.maybe_fail("in mid-read", 0.1)
            yield record

    @contextmanager
    def exclusive(self):
        self._world.maybe_stall()
        with self._real.exclusive(), self._world.uninterrupted():
            yield
            self._world.maybe_fail("before the commit", 3)
        self._world.maybe_fail("after the commit", 3)


class World:
    def __init__(self, seed, folder, stack):
        self.chance, self.faults, self.rate = random.Random(seed), Counter(), 0.0
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self.acknowledged = {scope: [] for scope in SCOPES}
        self._stack, self._folder, self._alone = stack, folder, False
        self._settings = load_settings(url=folder, flush_seconds=3600)
        self.log = stack.enter_context(closing(SqliteLog(folder, timeout=5)))
        if seed % 4:
            self.indexes = [self.own_index(), self.own_index()]
        else:
            engine = LocalQdrant()
            self.indexes = [ServerIndex(engine, self.log.store_id, self._settings) for _ in "ab"]
        self.writers = [self._writer(index) for index in self.indexes]
        self._at_work = None

    def own_index(self):
        index = EdgeIndex(self._folder / "index", self.log.store_id, self._settings)
        return self._stack.enter_context(closing(index))

    def projector(self, index):
        return Projector(index, Archive(self.log, self._settings), models()[0].name)

    def _writer(self, index):
        log, tail, index = (Failing(part, self) for part in (self.log, self.log.tail(0), index))
        return Writer(log, 0, tail, self.projector(index), *models(), clock=self.clock)

    def clock(self):
        self.now += timedelta(milliseconds=1)
        return self.now

    def strikes(self, fault, weight=1.0):
        struck = self.chance.random() < self.rate * weight
        self.faults[fault] += struck
        return struck

    def maybe_fail(self, fault, weight=1.0):
        if self.strikes(fault, weight):
            raise Unavailable(fault)

    @contextmanager
    def uninterrupted(self):
        was, self._alone = self._alone, True
        try:
            yield
        finally:
            self._alone = was

    def maybe_stall(self):
        """The writer at work stands still, and the other overtakes it."""
        if self._at_work is not None and not self._alone and self.strikes("a stall", 0.2):
            with self.uninterrupted():
                self.write(1 - self._at_work)

    def write(self, number):
        before, self._at_work = self._at_work, number
        with suppress(Unavailable):
            self.writers[number].write(self.log.events(0, 0, self.chance.randint(1, 6)))
            self.writers[number].catch_up()
        self._at_work = before

    def publish(self, scope, fields):
        """As a client does, it sends the same id again until that is acknowledged."""
        sent = self.acknowledged[scope]
        event = {"id": str(len(sent)), **scope._asdict(), **fields}
        while not sent or sent[-1] is not event:
            with suppress(Unavailable):
                events = [(scope, json.dumps(event).encode())]
                Failing(self.log, self).publish(events, written_at=self.clock())
                sent.append(event)

    def any_event(self, scope):
        pick, number = self.chance.choice, len(self.acknowledged[scope])
        own = {"conversation": pick("ab"), "metadata": {"owner": scope.key.decode()}}
        ordinary = [
            {"type": "message", "messages": f"I live in {pick(CITIES)}. Line {number}.", **own},
            {"type": "remember", "key": "count", "text": str(number)},
            {"type": "action", "action": pick(["create", "delete"]), "target": "/a.txt", **own},
        ]
        return pick([*ordinary * 6, {"type": "erase", "conversation": pick("ab")}])

    def step(self):
        scope, number = self.chance.choice(SCOPES), self.chance.randrange(2)
        if len(self.log.events(0, 0, 6)) < 6:
            self.publish(scope, self.any_event(scope))
        if self.strikes("a clock step"):
            self.now += timedelta(hours=self.chance.choice([-1, 1]))
        if self.strikes("a scope's points are lost"):
            self.indexes[number].drop(scope, ANY)
        if self.strikes("a whole index is lost", 0.2):
            self.indexes[number].clear()
        if self.chance.random() < 0.6:
            self.write(number)
        for memory in Store(self.indexes[number], scope).highest(select(flag="current"), 5):
            assert memory.metadata.get("owner") in (None, scope.key.decode()), "a read crossed"

    def settle(self):
        """Each writer meets each scope once more, which is when it notices points that are lost."""
        self.rate = 0
        for number in (0, 1):
            for scope in SCOPES:
                self.publish(scope, {"type": "configure", "implicit": True})
            while self.log.events(0, 0, 1):
                self.write(number)
        self.writers[0].catch_up()

    def check(self):
        assert list(self.log.dead_letters()) == []
        rebuilt = self.own_index()
        self.projector(rebuilt).catch_up(0, self.log.tail(0).read)
        operations = [record for _, record in self.log.read(0, 0) if record.type == "operation"]
        for scope, sent in self.acknowledged.items():
            decided = [(r.seq, r.operation.event_id) for r in operations if r.scope == scope]
            assert decided == [(seq, event["id"]) for seq, event in enumerate(sent, 1)]
            store = Store(rebuilt, scope)
            for index in self.indexes:
                assert list(filter(None, differences(Store(index, scope), store))) == []
            said = [e.sources[0] for e in store.find(select("episode", flag="current"))]
            assert said == _not_erased(sent)
            counts = [f.text for f in store.find(select("fact", flag="current")) if f.explicit]
            assert counts == [event["text"] for event in sent if event["type"] == "remember"][-1:]


def _not_erased(sent):
    kept = []
    for event in sent:
        if event["type"] == "erase":
            kept = [other for other in kept if other["conversation"] != event["conversation"]]
        elif event["type"] in ("message", "action"):
            kept.append(event)
    return [event["id"] for event in kept]


def simulate(seed, folder, faults=100):
    """Returns how often each fault struck. A failure names its seed."""
    try:
        with ExitStack() as stack:
            world = World(seed, folder, stack)
            world.rate = world.chance.choice([0.03, 0.05, 0.08])
            while world.faults.total() < faults:
                world.step()
            world.settle()
            world.check()
            return +world.faults
    except Exception as error:
        command = f"python benchmarks/faults/simulation.py --seed {seed} --seeds 1"
        error.add_note(f"To repeat it: {command}")
        raise
