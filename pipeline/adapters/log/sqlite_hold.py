"""Keep other processes from taking a SQLite file for unused while this one has it open.

SQLite tells that a file is in use by POSIX locks, which a process loses without being told: when
it closes any descriptor of the file, as a copy of its own folder does, and across a fork. The next
process to close the file then deletes the write-ahead log, and later commits go to a deleted file.

So the same two locks are taken again here, as Linux's open-file locks, which neither event drops.
"""

import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# By each file's suffix: the start and length of the bytes that SQLite locks to say "in use".
# See "File Locking And Concurrency" and "WAL-mode File Format" in SQLite's documentation.
_IN_USE = {"": (0x40000002, 510), "-shm": (128, 1)}
_FLOCK = "hhqqi4x"  # struct flock: type, whence, start, length, process

_lock = threading.Lock()
# One set of descriptors serves a whole process, since to close one drops SQLite's own locks.
_held: dict[tuple[int, int, int], tuple[list[int], int]] = {}


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def holding(database: Path) -> Iterator[None]:
    """The file must be open in WAL mode already."""
    found = database.stat()
    key = os.getpid(), found.st_dev, found.st_ino
    with _lock:
        descriptors, holders = _held.get(key) or (_take(database), 0)
        _held[key] = descriptors, holders + 1
    try:
        yield
    finally:
        with _lock:
            descriptors, holders = _held.pop(key)
            if holders > 1:
                _held[key] = descriptors, holders - 1
            else:
                for descriptor in descriptors:
                    os.close(descriptor)


def _take(database: Path) -> list[int]:
    descriptors = []
    if sys.platform == "linux":
        import fcntl

        for suffix, (start, length) in _IN_USE.items():
            descriptors.append(os.open(f"{database}{suffix}", os.O_RDONLY))
            wanted = struct.pack(_FLOCK, fcntl.F_RDLCK, os.SEEK_SET, start, length, 0)
            fcntl.fcntl(descriptors[-1], fcntl.F_OFD_SETLKW, wanted)
    return descriptors
