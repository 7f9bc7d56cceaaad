"""For `Client.rebuild` and for repairs: replay the oplog into a new index, and switch to it."""

from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from memstream.consumers.upkeep.periodic import Periodic
from memstream.consumers.writing.projector import Projector
from memstream.pipeline.adapters.log.protocol import Log
from memstream.schemas.oplog import Record

if TYPE_CHECKING:
    from memstream.consumers.monitoring.metrics import Metrics

_REPORT_EVERY = 1000
_REPAIR_SECONDS = 1


def repairing(log: Log, live: Projector, gauges: "Metrics | None") -> Periodic:
    """Rebuild a private index as soon as it is found to be damaged."""

    def repair() -> None:
        if live.index.damaged:
            rebuild(log, live, gauges, lambda count: None)

    return Periodic("repair of the index", _REPAIR_SECONDS, repair)


def rebuild(
    source: Log, live: Projector, gauges: "Metrics | None", progress: Callable[[int], None]
) -> None:
    """The live index serves until the switch, so an interruption costs nothing."""
    count = 0
    with (
        gauges.rebuilding.track_inprogress() if gauges else nullcontext(),
        closing(source.reopened()) as log,
        closing(live.index.successor()) as successor,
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

        # 1. Replay into the successor, which goes on from wherever an earlier try stopped.
        building = Projector(successor, live.archive, live.model)
        catch_up(building)
        # 2. Hold this process's writes, apply what came meanwhile, and switch.
        with live.paused(log.partitions):
            catch_up(building)
            live.index.adopt(successor)
            # 3. Writers elsewhere may have reached only the old index since.
            catch_up(live)
    report(sum(ends))
