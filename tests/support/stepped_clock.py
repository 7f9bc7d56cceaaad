"""Run as a module, this is the `memstream` command with a clock that a file can step."""

import os
from datetime import datetime, timedelta
from pathlib import Path

STEP_FILE = "CLOCK_STEP_FILE"  # it holds the seconds by which the clock is off


class _Stepped(datetime):
    @classmethod
    def now(cls, tz=None):
        seconds = Path(os.environ[STEP_FILE]).read_text() or 0
        return datetime.now(tz) + timedelta(seconds=int(seconds))


if __name__ == "__main__":
    from memstream.cli import main
    from memstream.consumers.writing import writer
    from support import shared_engine

    if shared_engine.SOCKET in os.environ:
        shared_engine.use_it()
    writer.datetime = _Stepped
    main()
