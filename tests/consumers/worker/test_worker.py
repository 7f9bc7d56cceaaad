import json
import re
import signal
import subprocess
from contextlib import closing

import pytest
from confluent_kafka import Producer

import memstream
from memstream.pipeline.adapters.log.kafka.log import KafkaLog
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.scopes import texts
from support.services import Broker, eventually, get, require


def event(user, text, **fields):
    return json.dumps({"type": "message", "user": user, "messages": text, **fields})


@pytest.fixture
def log(served_store):
    with closing(KafkaLog(load_settings(served_store))) as log:
        yield log


def produce(log, partition, *values):
    producer = Producer({"bootstrap.servers": log.cluster.servers})
    for value in values:
        producer.produce(log.cluster.events, value, partition=partition)
    assert producer.flush(30) == 0


def test_kcat_events_are_recalled_with_two_workers_sharing_partitions(
    broker, tmp_path, start_worker
):
    require("kcat", "this produces with it")
    store = broker.new_store(tmp_path, partitions=12)
    workers = [start_worker(store), start_worker(store)]
    eventually(lambda: [len(worker.partitions()) for worker in workers] == [6, 6])
    assert workers[0].partitions() | workers[1].partitions() == set(range(12))

    users = [f"user{number}" for number in range(24)]
    lines = "\n".join(event(user, f"I live in {user}ville.") for user in users)
    topic = f"{store['topic_prefix']}.events"
    subprocess.run(
        ["kcat", "-P", "-b", broker.address, "-t", topic], input=lines.encode(), check=True
    )

    with memstream.connect(config=store) as client:
        for user in users:
            scope = client.scope(user)
            found = eventually(lambda scope=scope: scope.recall("where do I live?"))
            assert f"{user}ville" in found[0].text
            assert len(scope.log()) == 1

    def counts():
        pattern = r"memstream_write_to_visible_seconds_count (\S+)"
        return [float(re.search(pattern, worker.metrics())[1]) for worker in workers]

    eventually(lambda: sum(counts()) == 24)
    assert min(counts()) > 0

    workers[0].process.send_signal(signal.SIGTERM)
    assert workers[0].process.wait(60) == 0
    eventually(lambda: len(workers[1].partitions()) == 12)


def test_an_event_on_the_wrong_partition_is_forwarded_to_the_scopes_own(log, kafka_client, tenant):
    home = log.partition_of(ScopeKey(tenant, "kim"))
    for partition in range(log.partitions):
        produce(log, partition, event("kim", f"Sent to {partition}", tenant=tenant))

    kim = kafka_client.scope("kim", tenant=tenant)
    eventually(lambda: len(kim.log()) == log.partitions)
    written = [
        (partition, record.seq)
        for partition in range(log.partitions)
        for _, record in log.read(partition, 0)
        if record.type == "operation" and record.tenant == tenant
    ]
    assert written == [(home, seq) for seq in range(1, log.partitions + 1)]


def test_an_unreadable_record_is_dead_lettered_and_its_neighbours_are_not(
    log, kafka_client, tenant
):
    key = "ghp_" + "x7Y" * 12
    produce(
        log,
        log.partition_of(ScopeKey(tenant, "kim")),
        event("kim", "Before", tenant=tenant),
        f"not JSON {tenant} {key}",
        b"\xff\xfe\xfd" + tenant.encode(),
        None,
        event("", "Nobody's", tenant=tenant),
        event("kim", f"After, with {key}", tenant=tenant),
    )

    kim = kafka_client.scope("kim", tenant=tenant)
    eventually(lambda: len(kim.log()) == 2)
    assert texts(kim, "episode") == ["Before", "After, with [masked key]"]
    letters = eventually(lambda: [d for d in log.dead_letters() if tenant in d.payload])
    assert [letter.cause.partition(":")[0] for letter in letters] == [
        "not JSON",
        "not JSON",
        "user",
    ]
    assert letters[0].payload == f"not JSON {tenant} [masked key]"


def test_a_fenced_worker_rejoins_its_group_and_goes_on(broker, tmp_path, start_worker):
    store = broker.new_store(tmp_path, partitions=1)
    worker = start_worker(store)
    with memstream.connect(config=store) as client, closing(KafkaLog(load_settings(store))) as log:
        kim = client.scope("kim")
        kim.add("Before").wait(90)
        log.tail(0).close()
        kim.add("After").wait(90)

        assert texts(kim, "episode") == ["Before", "After"]
        assert "Rejoining the group" in worker.output.read_text()


@pytest.mark.long
def test_a_write_raises_while_the_broker_is_down_and_works_once_it_is_back(
    tmp_path, start_worker, start_server
):
    broker = Broker(tmp_path)
    try:
        store = broker.new_store(tmp_path, partitions=1)
        start_worker(store)
        server = start_server(store)
        with memstream.connect(config={**store, "timeout": 5}) as client:
            kim = client.scope("kim")
            kim.add("Before").wait(90)
            broker.stop()
            with pytest.raises(memstream.Unavailable, match=broker.address):
                kim.add("During")
            assert [get(f"{server.url}/{p}").status_code for p in ("healthz", "readyz")] == [
                200,
                503,
            ]
            assert server.printed().count("Connection refused") < 30
            broker.start()
        with memstream.connect(config=store) as client:
            kim = client.scope("kim")
            kim.add("After").wait(120)
            assert texts(kim, "episode") == ["Before", "After"]
        eventually(lambda: get(f"{server.url}/readyz").is_success)
    finally:
        broker.stop()
