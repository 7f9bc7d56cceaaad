"""Turn the oplog into the lines of an export, and back, for `export`, `import` and `rebuild`."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime

import orjson

from memstream.client.backend import Outgoing
from memstream.client.local.connection import Connection
from memstream.pipeline.adapters.log.protocol import Log
from memstream.pipeline.store.kinds import embedded_text
from memstream.schemas import oplog
from memstream.schemas.entries import StoredMemory
from memstream.schemas.errors import Conflict, InvalidInput
from memstream.schemas.events import MAX_EVENT_BYTES
from memstream.schemas.scope import CANARY_TENANT, ScopeKey

_CHUNK_BYTES = MAX_EVENT_BYTES // 2


def lines(
    log: Log,
    user: str | None,
    tenant: str | None,
    until: datetime | None = None,
    *,
    with_erased: bool = False,
) -> Iterator[str]:
    """The lines of an export. An erasure counts even when it comes after `until`.

    `with_erased` keeps what is left of erased users, so that an earlier copy learns of it.
    """
    tenant = tenant or ("default" if user else None)
    partitions = (
        [log.partition_of(ScopeKey(tenant, user))] if user and tenant else range(log.partitions)
    )
    # A private database on disk, which compacts and sorts in bounded memory.
    with (
        closing(sqlite3.connect("", check_same_thread=False)) as spool,
        closing(log.reopened()) as reader,
    ):
        spool.execute("CREATE TABLE records (key TEXT PRIMARY KEY, scope, seq, place, value)")
        stops: dict[bytes, int] = {}
        erased: set[bytes] = set()
        for partition in partitions:
            for _, record in reader.read(partition, 0):
                if (
                    isinstance(record, oplog.OffsetRecord | oplog.ArchiveRecord)
                    or tenant not in (None, record.tenant)
                    or (tenant is None and record.tenant == CANARY_TENANT)
                    or user not in (None, record.user)
                ):
                    continue
                if record.type == "operation":
                    place = "~"  # after the changes, each of which is followed by its vector
                    if record.vacant and not with_erased:
                        erased.add(record.scope.key)
                    else:
                        erased.discard(record.scope.key)
                    if until and record.operation.recorded_at > until:
                        stops.setdefault(record.scope.key, record.seq)
                elif record.type == "change":
                    record = _as_original(record)
                    place = f"{record.entry.id}0"
                else:
                    place = f"{record.memory_id}{1 if record.type == 'vector' else 2}"
                value = (
                    None
                    if record.type == "vector" and not record.vector
                    else oplog.encode_record(record)
                )
                row = record.key, record.scope.key, record.seq, place, value
                spool.execute("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", row)
        yield orjson.dumps({"type": "memstream export", "format": oplog.FORMAT}).decode()
        query = (
            "SELECT scope, seq, value FROM records WHERE value NOTNULL ORDER BY scope, seq, place"
        )
        for scope, seq, value in spool.execute(query):
            if scope not in erased and seq < stops.get(scope, seq + 1):
                yield value.decode()


def _as_original(record: oplog.ChangeRecord) -> oplog.ChangeRecord:
    """Back in its place, a rewritten record is an ordinary one, and may need a vector again."""
    entry = record.entry
    if record.rewritten and isinstance(entry, StoredMemory) and embedded_text(entry):
        entry = entry.model_copy(update={"embedded": entry.version})
    return record.model_copy(update={"rewritten": False, "entry": entry})


def restore_all(
    connection: Connection, records: Iterable[str], progress: Callable[[int], None]
) -> int:
    """Send an export's records through the writer, and return how many operations they hold."""
    count = operations = 0
    for scope, follows, chunk, decided in _chunks(records):
        fields = {"type": "restore", **scope._asdict(), "follows": follows, "records": chunk}
        connection.wait_for(connection.publish([Outgoing("", scope, orjson.dumps(fields))]))
        if decided and not connection.open(scope).operation(decided[-1]):
            raise Conflict(
                f"{scope.key.decode()} has a history of its own here; an export is restored only "
                "into a scope that is empty, or that holds an earlier part of it"
            )
        count, operations = count + len(chunk), operations + len(decided)
        progress(count)
    return operations


def _chunks(
    records: Iterable[str],
) -> Iterator[tuple[ScopeKey, str | None, list[orjson.Fragment], list[str]]]:
    """Each has its scope, the operation before it, its records, and the operations among them."""
    scope, follows, size = ScopeKey("", ""), None, 0
    chunk: list[orjson.Fragment] = []
    decided: list[str] = []
    unfinished = False
    for number, line in enumerate(records, 2):
        try:
            record = oplog.decode_record(line.encode())
        except Conflict as error:
            raise InvalidInput(f"line {number} of the export: {error}") from None
        if isinstance(record, oplog.OffsetRecord):
            continue
        if chunk and (record.scope != scope or (size > _CHUNK_BYTES and record.type != "vector")):
            yield scope, follows, chunk, decided
            follows = decided[-1] if decided else follows
            chunk, decided, size = [], [], 0
        if record.scope != scope:
            scope, follows = record.scope, None
        chunk.append(orjson.Fragment(line))
        size += len(line.encode())
        unfinished = record.type != "operation"
        decided += [record.operation.id] if record.type == "operation" else []
    if unfinished:
        raise InvalidInput("the export is cut short: it ends inside an operation")
    if chunk:
        yield scope, follows, chunk, decided
