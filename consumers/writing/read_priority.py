"""Let reads pass a busy writer in their process.

Both need the GIL. Each time a read lets go of it, the writer would keep it for 5 ms.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

_LONGEST_WAIT = 0.05


class ReadPriority:
    """The writer never waits for longer than it has worked, so reads cannot starve it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._reads = 0
        self._credit = 0.0
        self._resumed = monotonic()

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
        """The writer calls this between events, and waits while any read runs."""
        with self._changed:
            paused = monotonic()
            self._credit = min(_LONGEST_WAIT, self._credit + paused - self._resumed)
            self._changed.wait_for(lambda: not self._reads, self._credit)
            self._resumed = monotonic()
            self._credit -= self._resumed - paused
