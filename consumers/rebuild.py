"""Replay the oplog into a new index, and switch to it."""

from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import partial

from memstream.consumers.opening import Parts
from memstream.consumers.projector import Projector
from memstream.schemas.oplog import Record

_REPORT_EVERY = 1000


def rebuild(parts: Parts, progress: Callable[[int], None]) -> None:
    """The live index serves until the switch, so an interruption costs nothing."""
    count, gauges = 0, parts.metrics
    with (
        gauges.rebuilding.track_inprogress() if gauges else nullcontext(),
        closing(parts.log.reopened()) as log,
        closing(parts.index.successor()) as successor,
    ):
        ends = [log.end(partition) for partition in range(log.partitions)]

        def report(reached: int) -> None:
            progress(count)
            if gauges:
                gauges.rebuilt.set(reached / sum(ends) if reached < sum(ends) else 1)

        def read(partition: int, start: int) -> Iterator[tuple[int, Record]]:
            nonlocal count
            for position, record in log.read(partition, start):
                count += 1
                if count % _REPORT_EVERY == 0:
                    report(sum(ends[:partition]) + min(position, ends[partition]))
                yield position, record

        if gauges:
            gauges.rebuilt.set(0)

        def catch_up(projector: Projector) -> None:
            for partition in range(log.partitions):
                projector.catch_up(partition, partial(read, partition))

        building = Projector(successor, parts.projector.archive, parts.embedder.name)
        catch_up(building)
        with parts.projector.paused(log.partitions):
            catch_up(building)
            parts.index.adopt(successor)
            # Writers elsewhere may have reached only the old index since.
            catch_up(parts.projector)
    report(sum(ends))
