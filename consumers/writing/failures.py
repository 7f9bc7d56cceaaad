"""The one rule for what a failure means to a writer. Every loop that writes follows it.

- An outage is raised as `Unavailable`. The step is tried again, ever less often, until it works.
- A wrong setting, or a store that does not fit the settings, cannot mend itself. It stops a
  worker, and is raised in a client. The events wait in the log.
- Any other error in deciding an event belongs to that event, which becomes a dead letter while
  the rest go on.
"""

import logging
from collections.abc import Callable

from memstream.schemas.errors import Denied, Error, Unavailable, WrongSetting

_logger = logging.getLogger("memstream.writer")

_FIRST_PAUSE = 0.05


def belongs_to_the_event(error: Exception) -> bool:
    return not isinstance(error, Unavailable | Denied | WrongSetting)


class Retries:
    """Paces one loop's tries, counts them, and keeps the cause for `status`."""

    def __init__(self, who: str, count: Callable[[], None], *, longest_pause: float = 2) -> None:
        self._who = who
        self._count = count
        self._longest_pause = longest_pause
        self._pause = 0.0
        self.problem: str | None = None

    def failed(self, error: Exception) -> float:
        """Returns the seconds to wait before the next try."""
        # Only our own messages are sure to hold no user's text.
        cause = str(error) if isinstance(error, Error) else type(error).__name__
        problem = f"{self._who} will try again: {cause}"
        if problem != self.problem:
            _logger.warning("%s", problem[0].upper() + problem[1:])
        self.problem = problem
        self._count()
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE), self._longest_pause)
        return self._pause

    def succeeded(self) -> None:
        self._pause, self.problem = 0.0, None
