"""Sample the log's backlog, for the metrics and `status`, whatever the writers are doing."""

import logging
import threading
import time
from dataclasses import dataclass, field, replace

from memstream.pipeline.adapters.index.protocol import Index
from memstream.pipeline.adapters.log.protocol import Log
from memstream.pipeline.store.points import COLD, DOCUMENTS, HOT
from memstream.pipeline.store.selection import select
from memstream.schemas.errors import Error

_logger = logging.getLogger("memstream.monitor")

_REUSE_SECONDS = 0.5
_CURRENT = select(flag="current")
_PATIENCE = 3  # well within a scrape's timeout


@dataclass(frozen=True)
class Sample:
    visible_through: float  # every event written before this time is visible
    age: float = 0
    lag: dict[int, int] = field(default_factory=dict)
    tiers: dict[str, int] = field(default_factory=dict)
    problem: str | None = None  # why the rest is as it was last seen


class Monitor:
    """Samples on a thread, so it never hangs. While the store is silent, the age keeps rising."""

    def __init__(self, log: Log, index: Index) -> None:
        self._log = log
        self._index = index
        self._started = time.time()
        self._last: Sample | None = None
        self._problem: str | None = None
        self._taken = -_REUSE_SECONDS
        self._first_seen: dict[tuple[int, int], float] = {}
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def look(self, patience: float = _PATIENCE) -> Sample:
        with self._lock:
            busy = self._thread is not None and self._thread.is_alive()
            if self._thread is None or not (
                busy or time.monotonic() < self._taken + _REUSE_SECONDS
            ):
                self._thread = threading.Thread(target=self._refresh, daemon=True)
                self._thread.start()
            thread = self._thread
        thread.join(patience)
        problem = "the log or the index is slow to answer" if thread.is_alive() else self._problem
        last = self._last or Sample(self._started)
        if problem is None:
            return last
        return replace(last, age=time.time() - last.visible_through, problem=problem)

    def _refresh(self) -> None:
        try:
            self._last, self._problem = self._sample(), None
        except Exception as error:  # noqa: BLE001 - no failure may read as fresh
            problem = str(error) if isinstance(error, Error) else type(error).__name__
            if self._problem is None:
                _logger.warning("Cannot tell how fresh memory is: %s", problem)
            self._problem = problem
        self._taken = time.monotonic()

    def _sample(self) -> Sample:
        now, index, partitions = time.time(), self._index, range(self._log.partitions)
        # A private index catches up before each read, so there an event is visible once decided.
        done = [index.watermark(p).offset for p in partitions] if index.shared else None
        backlog = self._log.backlog(done)
        # Producers set the timestamps, so each is held between when it was and was not yet seen.
        self._first_seen = {
            (p, b.first): min(b.written_at.timestamp(), self._first_seen.get((p, b.first), now))
            for p, b in backlog.items()
        }
        through = min(self._first_seen.values(), default=now)
        through = min(now, max(through, self._last.visible_through if self._last else through))
        lag = {p: backlog[p].events if p in backlog else 0 for p in partitions}
        tiers = {tier.name: index.size(tier, _CURRENT) for tier in (HOT, COLD, DOCUMENTS)}
        return Sample(through, now - through, lag, tiers)

    def close(self) -> None:
        if self._thread is not None:
            self._thread.join(_PATIENCE)
