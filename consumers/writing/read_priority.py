"""Let reads pass a busy writer in their process, and the threads that run its models.

All need the GIL and the same few cores. Each time a read lets go of the GIL, the writer would keep
it for 5 ms.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

_LONGEST_WAIT = 0.2
_WAIT_FOR_WORK = 4  # seconds that a thread may wait, for each that it has worked


class _Credit(threading.local):
    seconds = 0.0
    resumed = 0.0


class ReadPriority:
    """A thread earns its waits by working, so reads cannot starve it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._reads = 0
        self._credit = _Credit()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Mark a read as under way. Nothing inside may wait for the writer."""
        with self._changed:
            self._reads += 1
        try:
            yield
        finally:
            with self._changed:
                self._reads -= 1
                self._changed.notify_all()

    def yield_to_reads(self) -> None:
        """A writing thread calls this between its steps, and waits while any read runs."""
        credit = self._credit
        with self._changed:
            paused = monotonic()
            earned = _WAIT_FOR_WORK * (paused - credit.resumed)
            credit.seconds = min(_LONGEST_WAIT, credit.seconds + earned)
            self._changed.wait_for(lambda: not self._reads, credit.seconds)
            credit.resumed = monotonic()
            credit.seconds -= credit.resumed - paused
