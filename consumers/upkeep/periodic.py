"""Run a function on a thread of its own, every so many seconds, until it is closed."""

import logging
import threading
from collections.abc import Callable

from memstream.schemas.errors import Error

_logger = logging.getLogger("memstream.chores")


class Periodic:
    def __init__(self, name: str, seconds: float, chore: Callable[[], object]) -> None:
        self._name = name
        self._seconds = seconds
        self._chore = chore
        self._due = threading.Event()
        self.closing = False
        self._thread = threading.Thread(target=self._run, name=f"memstream-{name}", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        while True:
            self._due.wait(self._seconds)
            self._due.clear()
            if self.closing:
                return
            attempt(self._name, self._chore)

    def hurry(self) -> None:
        self._due.set()

    def close(self) -> None:
        self.closing = True
        self._due.set()
        self._thread.join()


def attempt(name: str, chore: Callable[[], object]) -> None:
    """Run a chore, and log its failure instead of raising it."""
    try:
        chore()
    except Error as error:
        _logger.warning("The %s failed, and will run again: %s", name, error)
