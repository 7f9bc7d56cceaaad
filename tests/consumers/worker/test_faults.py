import uuid
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime

import pytest

from memstream.consumers.upkeep.archive import Archive
from memstream.consumers.wiring import open_rules
from memstream.consumers.writing.projector import Projector
from memstream.consumers.writing.writer import Writer
from memstream.pipeline.adapters.index.edge import EdgeIndex
from memstream.pipeline.adapters.log.kafka.cluster import Cluster
from memstream.pipeline.adapters.log.kafka.log import KafkaLog
from memstream.pipeline.adapters.log.protocol import Fenced
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.faults import KINDS, run_faults
from support.simulation import simulate


@pytest.mark.timeout(900)
def test_no_acknowledged_event_is_lost_or_doubled_on_kafka(tmp_path):
    outcome = run_faults(tmp_path, dict.fromkeys(KINDS, 1))
    assert (outcome.events > 40, outcome.reads > 0, outcome.problems) == (True, True, [])


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_lost_when_any_step_may_fail(seed, tmp_path):
    assert simulate(seed, tmp_path).total() >= 100


def test_the_simulation_catches_an_index_that_does_not_heal(tmp_path, monkeypatch):
    monkeypatch.setattr(Writer, "_heal", lambda *_: None)
    with pytest.raises(AssertionError, match="--seed "):  # noqa: PT012 - the first to fail ends it
        for seed in range(8):
            (folder := tmp_path / str(seed)).mkdir()
            simulate(seed, folder)


@pytest.mark.parametrize(("fencing", "times_applied"), [(True, 1), (False, 2)])
def test_only_fencing_stops_a_stalled_former_owner(
    broker, tmp_path, monkeypatch, fencing, times_applied
):
    if not fencing:
        producer = Cluster.producer

        def unfenced(cluster, **extra):
            own = {"transactional.id": uuid.uuid4().hex} if extra else {}
            return producer(cluster, **extra | own)

        monkeypatch.setattr(Cluster, "producer", unfenced)
    settings = load_settings(broker.new_store(tmp_path, partitions=1))
    embedder = Embedder(settings)
    with ExitStack() as stack:
        log = stack.enter_context(closing(KafkaLog(settings)))

        def take_partition():
            index = stack.enter_context(closing(EdgeIndex(tmp_path, log.store_id, settings)))
            tail = stack.enter_context(closing(log.tail(0)))
            rules = open_rules(settings, embedder)
            writer = Writer(
                log,
                0,
                tail,
                Projector(index, Archive(log, settings), embedder.name),
                embedder,
                rules,
            )
            writer.catch_up()
            return writer

        event = b'{"type": "message", "id": "m1", "user": "kim", "messages": "Hello"}'
        log.publish([(ScopeKey("default", "kim"), event)], written_at=datetime.now(UTC))
        arrivals = log.events(0, 0, 1)
        stalled = take_partition()
        successor = take_partition()
        successor.write(arrivals)
        with suppress(Fenced):
            stalled.write(arrivals)

        written = [record for _, record in (successor if fencing else stalled).tail.read(0)]
        assert sum(record.type == "operation" for record in written) == times_applied
