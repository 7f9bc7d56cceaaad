import threading
from contextlib import closing
from datetime import UTC, datetime

from memstream.consumers.worker.lane import Delivery, Lane
from memstream.pipeline.adapters.log.kafka.log import KafkaLog
from memstream.pipeline.store.points import Watermark
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.services import eventually


class RecordingWriter:
    def __init__(self):
        self.offsets = []

    def catch_up(self):
        return Watermark(position=1, offset=0)

    def write(self, arrivals):
        self.offsets += [arrival.offset for arrival in arrivals]


def test_events_that_the_group_drops_or_repeats_are_each_written_once(broker, tmp_path):
    writer, acknowledged, failures = RecordingWriter(), [], []
    with closing(KafkaLog(load_settings(broker.new_store(tmp_path, partitions=1)))) as log:

        def publish(count):
            log.publish([(ScopeKey("a", "b"), b"{}")] * count, written_at=datetime.now(UTC))

        publish(3)
        lane = Lane(log, 0, lambda _: writer, batch_size=4, on_failure=failures.append)
        eventually(lambda: writer.offsets == [1, 2])

        publish(7)
        arrivals = log.events(0, 0, 10)
        for offset in (2, 3, 3, 9):
            lane.offer(Delivery(arrivals[offset], lambda: acknowledged.append(True)))
        eventually(lambda: len(acknowledged) == 4)
        lane.revoke()
        lane.join(30)

    assert (writer.offsets, failures) == (list(range(1, 10)), [])


def test_a_full_lane_never_blocks_its_feeder_and_fetches_what_it_let_go(broker, tmp_path):
    writer, failures, busy = RecordingWriter(), [], threading.Lock()
    record = writer.write

    def write(arrivals):
        with busy:
            record(arrivals)

    writer.write = write
    with closing(KafkaLog(load_settings(broker.new_store(tmp_path, partitions=1)))) as log:
        events = [(ScopeKey("a", "b"), b"{}")]
        log.publish(events * 2, written_at=datetime.now(UTC))
        lane = Lane(log, 0, lambda _: writer, batch_size=1, on_failure=failures.append)
        eventually(lambda: writer.offsets == [1])

        log.publish(events * 40, written_at=datetime.now(UTC))
        with busy:
            for arrival in log.events(0, 2, 40):
                lane.offer(Delivery(arrival, lambda: None))
        eventually(lambda: len(writer.offsets) >= 41)
        lane.revoke()
        lane.join(30)

    assert (writer.offsets, failures) == (list(range(1, 42)), [])
