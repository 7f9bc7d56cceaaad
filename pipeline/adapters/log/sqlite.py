"""The `Log` of one machine: a SQLite file that any number of processes share."""

import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from memstream.pipeline.adapters.log.protocol import Address, Arrival, Backlog
from memstream.pipeline.adapters.log.sqlite_hold import holding
from memstream.schemas.errors import InvalidInput, Unavailable
from memstream.schemas.oplog import (
    FORMAT,
    DeadLetter,
    OffsetRecord,
    OperationRecord,
    Record,
    check_format,
    decode_record,
    encode_record,
)
from memstream.schemas.scope import ScopeKey

_PAGE = 1000
# AUTOINCREMENT, because a position must never be used again after its row is deleted.
_TABLES = (
    "CREATE TABLE store (id TEXT NOT NULL)",
    "CREATE TABLE events (offset INTEGER PRIMARY KEY AUTOINCREMENT,"
    " written_at REAL NOT NULL, value BLOB NOT NULL)",
    "CREATE TABLE oplog (position INTEGER PRIMARY KEY AUTOINCREMENT,"
    " key TEXT NOT NULL UNIQUE, value BLOB NOT NULL)",
    "CREATE TABLE dead_letters (offset INTEGER PRIMARY KEY, value BLOB NOT NULL)",
)
# Each scope's last sequence number. A store that lacks this table gets it from its oplog.
_HEADS = (
    "CREATE TABLE heads (tenant TEXT, user TEXT, seq INTEGER NOT NULL, PRIMARY KEY (tenant, user))"
    " WITHOUT ROWID",
    "INSERT INTO heads SELECT json_extract(record, '$.tenant'), json_extract(record, '$.user'),"
    " max(json_extract(record, '$.seq')) FROM (SELECT CAST(value AS TEXT) AS record FROM oplog"
    " WHERE key GLOB 'operation/*') GROUP BY 1, 2",
)


class SqliteLog:
    partitions = 1
    events_id = None
    max_record_bytes = None

    def __init__(self, directory: Path, *, timeout: float) -> None:
        self._path = directory / "log.sqlite3"
        self._timeout = timeout
        # Reads have a connection of their own, so they see only what is committed.
        self._read_lock = threading.Lock()
        self._write_lock = threading.Lock()
        # SQLite's own lock on writing can be dropped in mid-transaction, as `sqlite_hold` says.
        self._turn = FileLock(directory / "write.lock", timeout=timeout, thread_local=False)
        self._hold = ExitStack()
        with self._reporting():
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite does not wait its turn to switch a new file to WAL mode.
            with FileLock(directory / "open.lock", timeout=timeout):
                self._writer = self._connect()
                self.store_id = self._open_store()
                self._hold.enter_context(holding(self._path))
            self._reader = self._connect()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=self._timeout, isolation_level=None, check_same_thread=False
        )
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _open_store(self) -> str:
        (found,) = self._writer.execute("PRAGMA user_version").fetchone()
        check_format(found)
        if not found:
            with self._transaction():
                for statement in _TABLES:
                    self._writer.execute(statement)
                self._writer.execute("INSERT INTO store VALUES (?)", (uuid.uuid4().hex[:16],))
                self._writer.execute(f"PRAGMA user_version={FORMAT}")
        elif found < FORMAT:  # an older release must now refuse it, as it cannot read what follows
            self._writer.execute(f"PRAGMA user_version={FORMAT}")
        if not self._writer.execute("SELECT 1 FROM sqlite_master WHERE name = 'heads'").fetchone():
            with self._transaction():
                for statement in _HEADS:
                    self._writer.execute(statement)
        return str(self._writer.execute("SELECT id FROM store").fetchone()[0])

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"cannot use the log at {self._path}: {error}") from error

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._write_lock, self._reporting(), self._turn.acquire(poll_interval=0.001):
            self._writer.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._writer.execute("COMMIT")
            finally:
                if self._writer.in_transaction:
                    self._writer.execute("ROLLBACK")

    def _select(self, query: str, *values: int | str) -> list[sqlite3.Row]:
        with self._read_lock, self._reporting():
            return self._reader.execute(query, values).fetchall()

    def partition_of(self, scope: ScopeKey) -> int:
        return 0

    def publish(
        self, events: Sequence[tuple[ScopeKey, bytes]], *, written_at: datetime
    ) -> list[Address]:
        insert = "INSERT INTO events (written_at, value) VALUES (?, ?)"
        with self._transaction():
            rows = [self._writer.execute(insert, (written_at.timestamp(), e)) for _, e in events]
        return [Address(0, row.lastrowid or 0) for row in rows]

    def forward(
        self, events: Sequence[tuple[ScopeKey, bytes]], written_at: datetime
    ) -> list[Address]:
        return self.publish(events, written_at=written_at)

    def events(self, partition: int, start: int, limit: int) -> list[Arrival]:
        query = "SELECT offset, value, written_at FROM events WHERE offset >= ? ORDER BY 1 LIMIT ?"
        return [
            Arrival(offset, raw, datetime.fromtimestamp(at, UTC))
            for offset, raw, at in self._select(query, start, limit)
        ]

    def last_waiting(self) -> int:
        """The offset of the newest event that is not decided yet, or -1."""
        return int(self._select("SELECT coalesce(max(offset), -1) FROM events")[0][0])

    def backlog(self, done: Sequence[int] | None = None) -> dict[int, Backlog]:
        """A decided event is gone, so `done` can tell nothing more."""
        ((first, events, at),) = self._select(
            "SELECT min(offset), count(*), written_at FROM events"
        )
        return {0: Backlog(first, events, datetime.fromtimestamp(at, UTC))} if events else {}

    def workers(self) -> None:
        return None

    def end(self, partition: int = 0) -> int:
        return int(self._select("SELECT coalesce(max(position) + 1, 0) FROM oplog")[0][0])

    def read(self, partition: int, start: int, *, wait: float = 0) -> Iterator[tuple[int, Record]]:
        deadline = time.monotonic() + wait
        while (end := self.end()) <= start and time.monotonic() < deadline:
            time.sleep(0.002)
        query = "SELECT position, value FROM oplog WHERE position >= ? ORDER BY 1 LIMIT ?"
        while start < end:
            rows = self._select(query, start, _PAGE)
            for position, raw in rows:
                start = position + 1
                record = decode_record(raw)
                yield start, record
                # Each append replaces the offset record, so a read that the log has outgrown
                # goes on until it meets the new one.
                if start >= end and not isinstance(record, OffsetRecord):
                    end = start + 1
            if not rows:
                return

    def last_seq(self, scope: ScopeKey) -> int:
        found = self._select("SELECT seq FROM heads WHERE tenant = ? AND user = ?", *scope)
        return int(found[0][0]) if found else 0

    def operation_before(self, position: int) -> OperationRecord | None:
        """The last operation that a reader who has come this far has seen."""
        query = (
            "SELECT value FROM oplog NOT INDEXED WHERE position < ? AND key GLOB 'operation/*'"
            " ORDER BY position DESC LIMIT 1"
        )
        found = self._select(query, position)
        return OperationRecord.model_validate_json(found[0][0]) if found else None

    def backup(self, directory: Path) -> None:
        """Copy the log as it is at one moment, with the events that still wait in it."""
        target = directory / self._path.name
        staged = target.with_suffix(".partial")
        if target.exists():
            raise InvalidInput(f"{directory} holds a store already; name a new folder")
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            staged.unlink(missing_ok=True)
            with closing(self._connect()) as source, closing(sqlite3.connect(staged)) as copy:
                source.backup(copy)
            staged.replace(target)
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"cannot write a backup to {directory}: {error}") from error

    def reopened(self) -> "SqliteLog":
        return SqliteLog(self._path.parent, timeout=self._timeout)

    def tail(self, partition: int) -> "_Tail":
        return _Tail(self)

    def _append(self, records: Sequence[Record], dead_letters: Sequence[DeadLetter]) -> int:
        decided = records[-1]
        assert isinstance(decided, OffsetRecord)
        assert self._writer.in_transaction
        self._writer.executemany(
            "REPLACE INTO oplog (key, value) VALUES (?, ?)",
            [(record.key, encode_record(record)) for record in records],
        )
        self._writer.executemany(
            "REPLACE INTO dead_letters VALUES (?, ?)",
            [(letter.offset, encode_record(letter)) for letter in dead_letters],
        )
        self._writer.executemany(
            "REPLACE INTO heads VALUES (?, ?, ?)",
            [(r.tenant, r.user, r.seq) for r in records if r.type == "operation"],
        )
        self._writer.execute("DELETE FROM events WHERE offset <= ?", (decided.offset,))
        return int(self._writer.execute("SELECT max(position) + 1 FROM oplog").fetchone()[0])

    def drop_dead_letters(self, to_remove: Callable[[DeadLetter], bool]) -> None:
        offsets = [letter.offset for letter in self.dead_letters() if to_remove(letter)]
        with self._transaction():
            delete = "DELETE FROM dead_letters WHERE offset = ?"
            self._writer.executemany(delete, [(offset,) for offset in offsets])
        # `secure_delete` has zeroed the old rows, but earlier frames of the WAL still hold them.
        with self._write_lock, self._reporting():
            for _ in range(100):
                if not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return
                time.sleep(0.01)  # another process is making a checkpoint
        raise Unavailable(f"cannot truncate the WAL of {self._path}, which may hold erased text")

    def dead_letters(self) -> Iterator[DeadLetter]:
        for (raw,) in self._select("SELECT value FROM dead_letters ORDER BY offset"):
            yield DeadLetter.model_validate_json(raw)

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._hold.close()  # first, so that the last to close can tidy the WAL away
            self._reader.close()
            self._writer.close()


class _Tail:
    """Every process may hold one: `BEGIN IMMEDIATE` decides whose turn it is."""

    def __init__(self, log: SqliteLog) -> None:
        self._log = log

    def exclusive(self) -> AbstractContextManager[None]:
        return self._log._transaction()

    def read(self, start: int) -> Iterator[tuple[int, Record]]:
        return self._log.read(0, start)

    def append(self, records: Sequence[Record], dead_letters: Sequence[DeadLetter]) -> int:
        return self._log._append(records, dead_letters)

    def last_seq(self, scope: ScopeKey, indexed: int) -> int:
        return self._log.last_seq(scope)

    def close(self) -> None:
        pass
