"""memstream on a Kafka that other producers use, and that other people administer."""

import json
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

import memstream
from memstream.pipeline.adapters.log.kafka import cluster as kafka_cluster
from memstream.pipeline.adapters.log.kafka.log import KafkaLog
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.scopes import texts
from support.services import cli, eventually

KEPT = {"events": {"retention.ms": "-1"}, "oplog": {"cleanup.policy": "compact"}}


def note(text):
    message = {"role": "tool", "content": text}
    return json.dumps({"type": "message", "user": "kim", "messages": [message]})


@pytest.fixture
def store(broker, tmp_path):
    return broker.new_store(tmp_path, partitions=1)


@pytest.fixture
def admin(broker):
    return AdminClient({"bootstrap.servers": broker.address, "log_level": 0})


def topic(store, role):
    return f"{store['topic_prefix']}.{role}"


def create(admin, store, role, config):
    name = topic(store, role)
    admin.create_topics([NewTopic(name, 1, 1, config=config)])[name].result()


def test_every_codec_is_read_and_only_committed_transactions_count(broker, store, start_worker):
    def producer(**options):
        return Producer({"bootstrap.servers": broker.address, "log_level": 0, **options})

    events, codecs = topic(store, "events"), ["gzip", "snappy", "lz4", "zstd"]
    eventually(start_worker(store | {"batch_size": 2}).partitions)
    aborted, committed = (producer(**{"transactional.id": f"{events}{n}"}) for n in (1, 2))
    for transactional, text in ((aborted, "aborted"), (committed, "committed")):
        transactional.init_transactions(60)
        transactional.begin_transaction()
        transactional.produce(events, note(text))
        assert transactional.flush(30) == 0
    # More than a lane can hold wait behind the open transactions.
    plain = [f"line {number}" for number in range(40)]
    for codec, lines in zip(codecs, (plain[n : n + 10] for n in range(0, 40, 10)), strict=True):
        packing = producer(**{"compression.type": codec, "linger.ms": 200})
        for line in lines:
            packing.produce(events, note(line) + " " * 500)  # or it is not worth packing
        assert packing.flush(30) == 0
    with memstream.connect(config=store | {"freshness_seconds": 0.5}) as client:
        eventually(lambda: not client._backend.status().fresh)
        assert client._backend.status().lag >= 42
    aborted.abort_transaction(30)
    committed.commit_transaction(30)

    with memstream.connect(config=store) as client:
        client.scope("kim").add([("tool", "last")]).wait(90)
        assert texts(client.scope("kim"), "episode") == ["committed", *plain, "last"]


@pytest.mark.parametrize(
    ("role", "config", "named"),
    [
        ("events", {}, "retention.ms=-1"),
        ("events", {"retention.ms": "-1", "retention.bytes": "1000000"}, "retention.bytes=-1"),
        ("events", {"retention.ms": "-1", "cleanup.policy": "compact"}, "cleanup.policy=delete"),
        ("oplog", {}, "cleanup.policy=compact"),
        ("oplog", {"cleanup.policy": "compact,delete"}, "cleanup.policy=compact on"),
    ],
)
def test_a_topic_that_would_delete_the_truth_is_refused(admin, store, role, config, named):
    create(admin, store, role, config)
    with pytest.raises(memstream.Conflict, match=f"{topic(store, role)} has .* set {named}"):
        memstream.connect(config=store)


def test_an_event_that_is_too_large_for_a_topic_is_refused_alone(admin, store, start_worker):
    for role, most in (("events", 40_000), ("oplog", 14_000), ("dead-letters", 9_000)):
        create(admin, store, role, {**KEPT.get(role, {}), "max.message.bytes": str(most)})
    start_worker(store)
    with memstream.connect(config=store) as client:
        kim = client.scope("kim")
        with pytest.raises(memstream.InvalidInput, match=r"max\.message\.bytes"):
            kim.add("word " * 9000)
        kim.remember("basic", key="plan", metadata={"a": "x" * 6000}).wait(90)
        with pytest.raises(memstream.InvalidInput, match="dead letters"):
            kim.remember("pro", key="plan", metadata={"b": "x" * 6000}).wait()  # it inherits "a"
        kim.add([("tool", f"line {number}") for number in range(120)]).wait()

        assert (texts(kim, "fact"), len(texts(kim, "episode"))) == (["basic"], 120)
        (letter,) = client._connection.parts.log.dead_letters()
        assert "the log takes" in letter.cause
        kim.erase(everything=True)
        assert list(kim.memories()) == []


def test_settings_that_a_managed_broker_refuses_are_left_out(store, monkeypatch, caplog):
    class Managed(AdminClient):
        def create_topics(self, topics, **options):
            (asked,) = topics
            if not {"segment.ms", "max.message.bytes"} & {*asked.config}:
                return super().create_topics(topics, **options)
            refusal = Future()
            refusal.set_exception(KafkaException(KafkaError(KafkaError.POLICY_VIOLATION)))
            return {asked.topic: refusal}

    monkeypatch.setattr(kafka_cluster, "AdminClient", Managed)
    with closing(KafkaLog(load_settings(store))) as log:
        assert 1_000_000 < log.max_record_bytes < 1_100_000
    assert "own max.message.bytes, segment.ms" in caplog.text


def test_a_timeout_past_the_brokers_limit_on_transactions_works(store):
    with closing(KafkaLog(load_settings(store, timeout=3000))) as log, closing(log.tail(0)) as tail:
        assert tail.last_seq(ScopeKey("a", "b"), 0) == 0


@pytest.mark.parametrize("answer", ["an offset of -1", "an error"])
def test_a_question_to_a_dead_broker_is_asked_again_of_a_live_one(store, monkeypatch, answer):
    class Outdated(AdminClient):
        """It asks a broker that is gone, until it is made to read the cluster's metadata."""

        lost = False

        def list_topics(self, *arguments, **options):
            Outdated.lost = False
            return super().list_topics(*arguments, **options)

        def list_offsets(self, places, **options):
            if not Outdated.lost:
                return super().list_offsets(places, **options)
            assert options["request_timeout"] < 5
            late = Future()
            if answer == "an error":
                late.set_exception(KafkaException(KafkaError(KafkaError._TIMED_OUT)))
            else:
                late.set_result(SimpleNamespace(offset=-1))
            return dict.fromkeys(places, late)

    monkeypatch.setattr(kafka_cluster, "AdminClient", Outdated)
    with closing(KafkaLog(load_settings(store))) as log:
        Outdated.lost = True
        assert log.end(0) == 0
        Outdated.lost = True
        assert log.backlog() == {}


def moved(store, tmp_path):
    """Take the way out that the refusal names, and give what the new store holds."""
    assert cli(store, "export", tmp_path / "export").returncode == 0
    assert cli({"url": tmp_path / "new"}, "import", tmp_path / "export").returncode == 0
    with memstream.connect(tmp_path / "new") as client:
        return texts(client.scope("kim"), "episode")


def test_a_recreated_events_topic_refuses_writes(admin, store, start_worker, tmp_path):
    worker, events = start_worker(store), topic(store, "events")
    with memstream.connect(config=store) as client:
        client.scope("kim").add([("tool", "kept")]).wait(90)
        admin.delete_topics([events])[events].result()
        eventually(lambda: events not in admin.list_topics().topics)
        create(admin, store, "events", KEPT["events"])

        with pytest.raises(memstream.Error):
            client.scope("kim").add("Never acknowledged")
    assert worker.process.wait(60) == 1
    assert "was deleted" in worker.output.read_text()

    with memstream.connect(config=store) as client:
        with pytest.raises(memstream.Conflict, match=r"was deleted.*memstream export"):
            client.scope("kim").add("Never acknowledged")
        assert "was deleted" in client._backend.status().problem
    assert moved(store, tmp_path) == ["kept"]


def test_added_partitions_refuse_writes_and_lose_none(admin, store, start_worker, tmp_path):
    worker = start_worker(store)
    with memstream.connect(config=store) as client:
        client.scope("kim").add([("tool", "decided")]).wait(90)
        worker.stop()
        waiting = client.scope("kim").add([("tool", "waiting")])

    for name in (topic(store, "events"), topic(store, "oplog")):
        admin.create_partitions([NewPartitions(name, 3)])[name].result()
        eventually(lambda name=name: len(admin.list_topics(name).topics[name].partitions) == 3)
        refusal = pytest.raises(memstream.Conflict, match=r"cannot change.*memstream export")
        with memstream.connect(config=store) as client, refusal:
            client.scope("kim").add("Never acknowledged")
    start_worker(store)
    with memstream.connect(config=store) as client:
        client.scope("kim").recall("waiting", after=waiting.token)
        client.rebuild(into=tmp_path / "rebuilt")

    assert moved(store, tmp_path) == ["decided", "waiting"]
    with memstream.connect(tmp_path / "rebuilt") as client:
        assert texts(client.scope("kim"), "episode") == ["decided", "waiting"]


def test_a_new_tail_reads_sequence_numbers_from_the_oplog(store, start_worker):
    worker = start_worker(store)
    with memstream.connect(config=store) as client:
        for text in ("one", "two"):
            client.scope("kim").add([("tool", text)]).wait(90)
    worker.stop()
    with closing(KafkaLog(load_settings(store))) as log, closing(log.tail(0)) as tail:
        assert [tail.last_seq(ScopeKey("default", user), 0) for user in ("kim", "lee")] == [2, 0]
