import pytest

import memstream
from memstream.client.local import backpressure as pacing
from memstream.pipeline.adapters.log.protocol import Address


@pytest.fixture
def paced(monkeypatch):
    """A pacer, its clock, and the offsets that it has waited for."""
    now, waited = [0.0], []
    monkeypatch.setattr(pacing, "monotonic", lambda: now[0])

    def wait(address, timeout):
        waited.append(address.offset)
        if address.offset == 666:
            raise memstream.Unavailable("the writer is down")

    pacer = pacing.Backpressure(100, wait)
    pacer.admit("bulk")
    now[0] = 10
    return pacer, now, waited


def publish(pacer, offsets):
    pacer.published("bulk", [Address(0, offset) for offset in offsets])


def test_alone_a_tenant_runs_a_window_ahead_of_the_writer(paced):
    pacer, _, waited = paced
    publish(pacer, range(50))
    assert (pacer.admit("bulk"), waited) == (50, [])
    publish(pacer, range(50, 100))
    assert (pacer.admit("bulk"), waited) == (50, [49])


def test_another_writers_event_narrows_the_window_for_a_while(paced):
    pacer, now, waited = paced
    publish(pacer, [1, 2, 4, 5])
    assert (pacer.admit("bulk"), waited) == (1, [4])
    now[0] += 60
    assert pacer.admit("bulk") == 50


def test_a_writer_that_is_down_is_waited_for_once_and_stops_no_write(paced):
    pacer, _, waited = paced
    for offsets in ([1, 666, 667], [668, 669]):
        publish(pacer, offsets)
        assert pacer.admit("bulk")
    assert waited == [666]
