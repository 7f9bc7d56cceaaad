import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import Producer

import memstream
from memstream.consumers.monitoring import monitor
from memstream.consumers.monitoring.monitor import Monitor
from memstream.pipeline.adapters.index.edge import EdgeIndex
from memstream.pipeline.adapters.log.opening import open_log
from memstream.schemas.oplog import OffsetRecord, encode_record
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.services import eventually

KIM = ScopeKey("default", "kim")


@pytest.fixture(autouse=True)
def _never_reuse(monkeypatch):
    monkeypatch.setattr(monitor, "_REUSE_SECONDS", 0)


@pytest.fixture(params=["directory", "kafka"])
def log(request, tmp_path):
    """One with no writer."""
    kafka = request.param == "kafka" and request.getfixturevalue("broker").new_store(tmp_path, 1)
    with closing(open_log(load_settings(kafka or {"url": tmp_path}))) as log:
        yield log


@pytest.fixture
def look(log, tmp_path):
    with closing(EdgeIndex(tmp_path / "index", log.store_id, load_settings())) as index:
        watcher = Monitor(log, index)
        yield lambda patience=60: watcher.look(patience)


def publish(log, seconds_ago):
    written_at = datetime.now(UTC) - timedelta(seconds=seconds_ago)
    return log.publish([(KIM, b"{}")], written_at=written_at)[0].offset


def decide(log, offset):
    with closing(log.tail(0)) as tail, tail.exclusive():
        tail.append([OffsetRecord(partition=0, offset=offset)], [])


def test_the_age_is_that_of_the_oldest_undecided_event(log, look):
    first, second = publish(log, 3000), publish(log, 1000)
    assert (look().lag, round(look().age, -3)) == ({0: 2}, 3000)
    decide(log, first)
    eventually(lambda: (look().lag, round(look().age, -3)) == ({0: 1}, 1000))
    decide(log, second)
    eventually(lambda: (look().lag, look().age) == ({0: 0}, 0))


@pytest.mark.parametrize("seconds_ago", [-1000, 1000])
def test_a_producers_wrong_clock_neither_hides_a_wait_nor_inflates_it(log, look, seconds_ago):
    started = time.time()
    look()
    publish(log, seconds_ago)
    assert look().age < look().age <= time.time() - started


def test_the_age_rises_while_the_log_fails_or_hangs(log, look, monkeypatch):
    assert look().age == 0
    released = threading.Event()

    def failing(done):
        released.wait(60)
        raise memstream.Unavailable("down")

    monkeypatch.setattr(log, "backlog", failing)
    hanging = look(0.01)
    released.set()
    assert ("slow" in hanging.problem, look().problem) == (True, "down")
    assert 0 < hanging.age < look().age


@pytest.mark.parametrize("log", ["kafka"], indirect=True)
def test_an_aborted_append_and_a_producers_own_markers_count_for_nothing(log, look):
    producer = Producer(
        {"bootstrap.servers": log.cluster.servers, "transactional.id": log.store_id}
    )
    producer.init_transactions(30)
    decide(log, publish(log, 0))
    producer.begin_transaction()
    producer.produce(log.cluster.events, b"{}", partition=0)
    producer.commit_transaction(30)
    producer.begin_transaction()
    for _ in range(50):
        record = OffsetRecord(partition=0, offset=1)
        producer.produce(log.cluster.oplog, encode_record(record), record.key, partition=0)
    producer.flush(30)
    producer.abort_transaction(30)
    eventually(lambda: log.end(0) > 52)

    assert log.backlog()[0].first == 1
    decide(log, 1)
    eventually(lambda: look().lag == {0: 0})


def test_with_a_shared_index_an_event_waits_until_that_holds_it(broker, tmp_path, qdrant):
    store = {**broker.new_store(tmp_path, 1), "index": "http://127.0.0.1"}
    with memstream.connect(config=store) as client:
        log = client._connection.parts.log
        decide(log, publish(log, 1000))
        status = client._backend.status()
    assert (status.fresh, status.lag, status.workers, round(status.oldest_pending, -3)) == (
        False,
        1,
        0,
        1000,
    )
