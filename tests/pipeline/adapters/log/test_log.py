"""The contract that both logs keep."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from confluent_kafka import Producer

from memstream.pipeline.adapters.log.kafka.log import KafkaLog
from memstream.pipeline.adapters.log.protocol import Fenced
from memstream.pipeline.adapters.log.sqlite import SqliteLog
from memstream.schemas.oplog import DeadLetter, OffsetRecord, VectorRecord
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.services import eventually

NOW = datetime(2026, 3, 1, tzinfo=UTC)
KIM = ScopeKey("acme", "kim")


@pytest.fixture(params=["sqlite", "kafka"])
def open_log(request, tmp_path):
    if request.param == "sqlite":
        return lambda: closing(SqliteLog(tmp_path, timeout=5))
    store = request.getfixturevalue("broker").new_store(tmp_path, partitions=1)
    return lambda: closing(KafkaLog(load_settings(store)))


def vector(seq):
    fields = {"memory_id": str(seq), "version": 1, "model": "m", "vector": bytes([seq, 255])}
    return VectorRecord(tenant="acme", user="kim", seq=seq, **fields)


def append(tail, seq, dead_letters=()):
    with tail.exclusive():
        return tail.append([vector(seq), OffsetRecord(partition=0, offset=seq)], dead_letters)


def vectors(entries):
    return [record for _, record in entries if record.type == "vector"]


def test_published_events_come_back_in_order_after_reopening(open_log):
    with open_log() as log:
        addresses = log.publish([(KIM, b"one"), (KIM, b"two"), (KIM, b"three")], written_at=NOW)
        store_id = log.store_id
    with open_log() as log:
        assert log.store_id == store_id
        assert log.events(0, addresses[1].offset, 10) == [
            (addresses[1].offset, b"two", NOW),
            (addresses[2].offset, b"three", NOW),
        ]
        assert len(log.events(0, 0, 2)) == 2


def test_a_reader_resumes_from_any_position_that_it_was_given(open_log):
    with open_log() as log, closing(log.tail(0)) as tail:
        assert list(log.read(0, 0)) == []
        middle, end = append(tail, 1), append(tail, 2)

        assert vectors(tail.read(0)) == [vector(1), vector(2)]
        assert vectors(log.read(0, middle)) == [vector(2)]
        assert list(log.read(0, middle))[-1] == (end, OffsetRecord(partition=0, offset=2))
        assert list(log.read(0, end, wait=0.01)) == []


def test_an_append_that_fails_midway_leaves_nothing(open_log):
    class Unwritable(OffsetRecord):
        def model_dump_json(self, **_):
            raise RuntimeError

    with open_log() as log:
        with closing(log.tail(0)) as tail, pytest.raises(RuntimeError), tail.exclusive():
            tail.append([vector(1), Unwritable(partition=0, offset=1)], [])
        with closing(log.tail(0)) as tail:
            append(tail, 2)
            assert vectors(tail.read(0)) == [vector(2)]


def test_a_read_never_ends_inside_a_batch(open_log):
    """Or a memory would be applied without the vector that follows it."""
    with open_log() as log, closing(log.tail(0)) as tail, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [append(tail, seq) for seq in range(1, 41)])
        position, seen = 0, []
        while len(seen) < 40:
            if entries := list(log.read(0, position, wait=0.02)):
                position, last = entries[-1]
                assert last.type == "offset"
                seen += vectors(entries)
        assert (seen, position) == ([vector(seq) for seq in range(1, 41)], writing.result()[-1])


def test_dead_letters_are_appended_with_their_batch(open_log):
    letter = DeadLetter(partition=0, offset=1, recorded_at=NOW, cause="not JSON", payload="?")
    with open_log() as log, closing(log.tail(0)) as tail:
        append(tail, 1, [letter])
        assert eventually(lambda: list(log.dead_letters())) == [letter]


def test_a_new_tail_on_kafka_fences_the_old_one(broker, tmp_path):
    with (
        closing(KafkaLog(load_settings(broker.new_store(tmp_path)))) as log,
        closing(log.tail(0)) as old,
        closing(log.tail(0)) as new,
    ):
        with pytest.raises(Fenced):
            append(old, 1)
        append(new, 2)
        assert vectors(new.read(0)) == [vector(2)]


def test_scopes_go_where_the_java_partitioner_sends_their_keys(broker, tmp_path):
    scopes = [ScopeKey("acme", f"用户{number}") for number in range(40)]
    chosen = {}
    with closing(KafkaLog(load_settings(broker.new_store(tmp_path, partitions=12)))) as log:
        producer = Producer({"bootstrap.servers": broker.address, "partitioner": "murmur2_random"})
        for scope in scopes:
            producer.produce(
                log.cluster.events,
                key=f'["acme","{scope.user}"]',
                on_delivery=lambda _, m: chosen.update({m.key(): m.partition()}),
            )
        producer.flush(30)
        assert chosen == {scope.key: log.partition_of(scope) for scope in scopes}
