import threading

from memstream.consumers.writing import read_priority
from memstream.consumers.writing.read_priority import ReadPriority


def test_a_writer_waits_for_a_read_to_end(monkeypatch):
    monkeypatch.setattr(read_priority, "_LONGEST_WAIT", 600)
    way, order = ReadPriority(), []
    monkeypatch.setattr(read_priority._Credit, "seconds", 600)
    writer = threading.Thread(target=lambda: (way.yield_to_reads(), order.append("write")))
    with way.reading():
        writer.start()
        writer.join(0.1)
        order.append("read")
    writer.join()

    assert order == ["read", "write"]


def test_endless_reads_get_a_bounded_share_of_the_writers_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(read_priority, "monotonic", lambda: now[0])
    way = ReadPriority()
    monkeypatch.setattr(way._changed, "wait_for", lambda _, most: now.append(now.pop() + most))
    with way.reading():
        for _ in range(100):
            now[0] += 0.01
            way.yield_to_reads()

    assert round(now[0], 6) == 5
