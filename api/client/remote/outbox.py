"""Keep `Remote`'s events in a file on this device until the server has them."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from memstream.client.backend import Outgoing
from memstream.schemas.errors import Unavailable
from memstream.schemas.reads import Failure, Written
from memstream.schemas.scope import ScopeKey

Send = Callable[[Sequence[Outgoing]], list[Written | Failure]]

_PAGE = 128
_TABLE = (
    "CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY AUTOINCREMENT,"
    " id TEXT, tenant TEXT, user TEXT, raw BLOB, refusal TEXT)"
)


class Outbox:
    """Any number of processes may share one. An event leaves it only once the server has it."""

    def __init__(self, path: Path, *, timeout: float) -> None:
        self._path = path
        self._timeout = timeout
        self._lock = threading.Lock()
        with self._using():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=timeout, check_same_thread=False)
            for pragma in ("synchronous=EXTRA", "fullfsync=ON", "secure_delete=ON"):
                self._db.execute(f"PRAGMA {pragma}")
            with self._db:
                self._db.execute(_TABLE)
                # The key may allow more by now.
                self._db.execute("UPDATE events SET refusal = NULL WHERE refusal NOTNULL")

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"cannot use the outbox at {self._path}: {error}") from error

    def add(self, events: Sequence[Outgoing]) -> list[int]:
        insert = "INSERT INTO events (id, tenant, user, raw) VALUES (?, ?, ?, ?)"
        with self._using(), self._db:
            return [
                self._db.execute(insert, (e.id, *e.scope, e.raw)).lastrowid or 0 for e in events
            ]

    def remove(self, numbers: Sequence[int]) -> None:
        with self._using(), self._db:
            self._db.executemany("DELETE FROM events WHERE number = ?", [(n,) for n in numbers])

    def _waiting(self) -> dict[int, Outgoing]:
        query = "SELECT number, id, tenant, user, raw FROM events WHERE refusal ISNULL ORDER BY 1"
        with self._using():
            rows = self._db.execute(f"{query} LIMIT {_PAGE}").fetchall()
        return {n: Outgoing(id_, ScopeKey(tenant, user), raw) for n, id_, tenant, user, raw in rows}

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One sender at a time keeps the order."""
        lock = FileLock(self._path.with_suffix(".lock"), timeout=self._timeout)
        try:
            lock.acquire(poll_interval=0.005)
        except OSError as error:
            raise Unavailable(f"cannot use the outbox at {self._path}: {error}") from error
        try:
            yield
        finally:
            lock.release()

    def drain(self, send: Send) -> dict[int, Written | Failure]:
        """Call it inside `turn`. What the server refuses stays, and is passed over."""
        results: dict[int, Written | Failure] = {}
        while waiting := self._waiting():
            answers = dict(zip(waiting, send(list(waiting.values())), strict=True))
            refusals = [(a.message, n) for n, a in answers.items() if isinstance(a, Failure)]
            with self._using(), self._db:
                self._db.executemany("UPDATE events SET refusal = ? WHERE number = ?", refusals)
            self.remove([n for n, answer in answers.items() if isinstance(answer, Written)])
            results |= answers
        return results

    def close(self) -> None:
        with self._lock:
            self._db.close()
