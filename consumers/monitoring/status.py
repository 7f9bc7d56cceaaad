"""Turn the monitor's sample and a few counts into the `Status` that a client or server gives."""

import statistics
import time
from itertools import islice

from memstream.consumers.monitoring.monitor import Monitor
from memstream.consumers.wiring import Parts
from memstream.schemas.errors import Error
from memstream.schemas.status import Status, Window

_MAX_LETTERS = 10_000
_RECOUNT_SECONDS = 5
_WINDOW_SECONDS = 900


class StatusReporter:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self.monitor = Monitor(parts.log, parts.index)
        parts.resources.callback(self.monitor.close)
        self.canary_problem: str | None = None
        self._counts: dict[str, int | None] = {}
        self._count_problem: str | None = None
        self._recount_at = 0.0

    def status(self) -> Status:
        parts = self._parts
        settings, serving = parts.settings, parts.metrics is not None
        sample = self.monitor.look() if serving else self.monitor.look(settings.timeout)
        problem = sample.problem or parts.visibility.problem or self._count() or self.canary_problem
        if self._counts.get("workers") == 0 and not sample.problem:
            problem = "no worker is running; start `memstream worker`"
        # On Kafka a command's own index holds only the partitions that it has read before.
        whole = serving or parts.index.shared or settings.mode == "directory"
        return Status(
            fresh=problem is None and sample.age <= settings.freshness_seconds,
            objective=settings.freshness_seconds,
            oldest_pending=sample.age,
            problem=problem,
            window=self._window(),
            lag=sum(sample.lag.values()),
            partitions=parts.log.partitions,
            workers=self._counts.get("workers"),
            dead_letters=self._counts.get("dead_letters"),
            tiers=sample.tiers if whole else None,
        )

    def _count(self) -> str | None:
        """Count workers and dead letters, now and then. Returns what went wrong."""
        if time.monotonic() >= self._recount_at:
            self._recount_at, log = time.monotonic() + _RECOUNT_SECONDS, self._parts.log
            try:
                letters = sum(1 for _ in islice(log.dead_letters(), _MAX_LETTERS))
                self._counts = {"workers": log.workers(), "dead_letters": letters}
                self._count_problem = None
            except Error as error:
                self._count_problem = str(error)
        return self._count_problem

    def _window(self) -> Window | None:
        recent = self._parts.metrics.recent.copy() if self._parts.metrics else ()
        since = time.monotonic() - _WINDOW_SECONDS
        if not (times := sorted(seconds for closed, seconds in recent if closed > since)):
            return None
        p99 = times[int(0.99 * len(times))]
        return Window(median=statistics.median(times), p99=p99, writes=len(times))
