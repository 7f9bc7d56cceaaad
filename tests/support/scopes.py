"""Short ways to say what a scope holds."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path


def texts(scope, kind, **options):
    return [memory.text for memory in scope.memories(kinds=[kind], **options)]


def facts(scope, **options):
    return list(scope.memories(kinds=["fact"], **options))


def locations(scope):
    return sorted(memory.location for memory in scope.memories(kinds=["artifact"]))


def files_holding(folder, text):
    """Sparse files are read only where they have data."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return [path for path in paths if text.encode() in _data(path)]


def _data(path):

    chunks = []
    try:
        with path.open("rb", buffering=0) as file:
            end = 0
            while True:
                start = os.lseek(file.fileno(), end, os.SEEK_DATA)
                end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
                chunks.append(os.pread(file.fileno(), end - start, start))
    except OSError:  # no more data, or the file has just been removed
        return b"".join(chunks)


def tiers(scope):
    return {memory.text: memory.tier for memory in scope.memories()}


def in_days(count):
    return datetime.now(UTC) + timedelta(days=count)
