"""What writes and reads during a fault run, and the check of what came of it."""

import itertools
import json
import time
from collections import Counter
from contextlib import suppress

from confluent_kafka import KafkaException, Producer

import memstream
from memstream.schemas.scope import ScopeKey

CITIES = ["Oslo", "Rome", "Lima", "Kyiv", "Pune"]
USERS = 20


def until_it_works(call, seconds=300):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except (memstream.Unavailable, KafkaException):
            assert time.monotonic() < deadline, "the store never came back"
            time.sleep(0.1)


class Ours:
    """A client of one tenant. A write that raises is sent again with its id, as the docs say."""

    def __init__(self, client, tenant):
        self._client, self.tenant = client, tenant
        self.acknowledged = []  # each with its scope, its id, and whether it is a message
        self.counts = {}  # the last value that each scope's "count" was given
        self._numbers = itertools.count()

    def _next(self):
        number = next(self._numbers)
        scope = ScopeKey(self.tenant, f"user {number % USERS}")
        return number, scope, {"owner": scope.key.decode()}

    def send(self):
        number, scope, metadata = self._next()
        writing, turn = self._client.scope(scope.user, tenant=scope.tenant), number // USERS
        own = {"id": number, "metadata": metadata}
        if turn % 2:
            until_it_works(lambda: writing.remember(str(number), key="count", **own))
            self.counts[scope] = str(number)
        else:
            until_it_works(lambda: writing.add(f"I live in {CITIES[turn % 5]}.", **own))
        self.acknowledged.append((scope, str(number), not turn % 2))


class Foreign(Ours):
    """Not our client: it packs with lz4, gives no key, and aborts every fourth transaction."""

    def __init__(self, address, topic):
        super().__init__(None, "foreign")
        self._address, self._topic, self._producer = address, topic, None

    def send(self):
        number, scope, metadata = self._next()
        event = {"type": "message", "id": str(number), **scope._asdict(), "metadata": metadata}
        raw = json.dumps(event | {"messages": [{"role": "tool", "content": f"row {number}"}]})
        committing = bool((number + number // USERS) % 4)
        until_it_works(lambda: self._transact(raw, committing))
        if committing:
            self.acknowledged.append((scope, str(number), True))

    def _transact(self, raw, committing):
        producer, self._producer = self._producer, None  # one that fails is not used again
        if producer is None:
            options = {"transactional.id": "foreign", "compression.type": "lz4", "log_level": 0}
            producer = Producer({"bootstrap.servers": self._address, **options})
            producer.init_transactions(30)
        producer.begin_transaction()
        producer.produce(self._topic, raw)
        producer.flush(30)
        producer.commit_transaction(30) if committing else producer.abort_transaction(30)
        self._producer = producer


def strays_in_a_read(client, scope):
    """How many of another scope's memories a recall gives, or None if it cannot answer now."""
    with suppress(memstream.Unavailable):
        hits = client.scope(scope.user, tenant=scope.tenant).recall("where do I live, row, count")
        return sum(hit.metadata.get("owner") != scope.key.decode() for hit in hits)
    return None


def problems_with(client, producers):
    sent = [event for producer in producers for event in producer.acknowledged]
    counts = {scope: count for producer in producers for scope, count in producer.counts.items()}
    operations, episodes, problems = Counter(), Counter(), []
    for scope in {scope for scope, _, _ in sent}:
        reading = client.scope(scope.user, tenant=scope.tenant)
        operations.update((scope, operation.event_id) for operation in reading.log())
        memories = list(reading.memories())
        episodes.update((scope, m.sources[0]) for m in memories if m.kind == "episode")
        if next((m.text for m in memories if m.key == "count"), None) != counts.get(scope):
            problems.append(f"the count of {scope} is not the last one written")
    for name, found, wanted in (
        ("operation", operations, Counter((scope, id_) for scope, id_, _ in sent)),
        ("episode", episodes, Counter((scope, id_) for scope, id_, said in sent if said)),
    ):
        problems += [f"lost {name} {pair}" for pair in wanted - found]
        problems += [f"doubled or aborted {name} {pair}" for pair in found - wanted]
    problems += [f"dead letter: {d.cause}" for d in client._connection.parts.log.dead_letters()]
    return problems + client.verify().problems
