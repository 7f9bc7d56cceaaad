"""Apply oplog records to an index and move its watermark, for the writer and for any reader."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from memstream.consumers.upkeep.archive import Archive
from memstream.pipeline.adapters.index.protocol import Index
from memstream.pipeline.store.points import ENTRIES, Watermark
from memstream.pipeline.store.projection import Projected, activity_points, archive_point, project
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import ANY
from memstream.schemas import oplog
from memstream.schemas.errors import Conflict
from memstream.schemas.scope import ScopeKey

_logger = logging.getLogger("memstream.index")

_PAGE = 1000

Reader = Callable[[int], Iterable[tuple[int, oplog.Record]]]


class Projector:
    def __init__(self, index: Index, archive: Archive, model: str) -> None:
        self.archive = archive
        self.index = index
        self.model = model
        self._locks: defaultdict[int, threading.RLock] = defaultdict(threading.RLock)
        self._guard = threading.Lock()

    def _lock(self, partition: int) -> threading.RLock:
        with self._guard:
            return self._locks[partition]

    def catch_up(self, partition: int, read: Reader) -> Watermark:
        """Apply all that `read` has from the index's own checkpoint on."""
        with self._lock(partition):
            while True:
                watermark = self.index.watermark(partition)
                for page, position in _pages(read(watermark.position)):
                    if lost := self._missing_history(page):
                        break
                    watermark = self._apply(partition, page, position, watermark)
                else:
                    return watermark
                self.heal(partition, lost, read)

    def _missing_history(self, page: Sequence[oplog.Record]) -> list[ScopeKey]:
        """The scopes whose next operation here does not follow the index's last."""
        firsts = {r.scope: r.seq for r in reversed(page) if r.type == "operation"}
        return [
            scope
            for scope, seq in firsts.items()
            if seq > 1 and Store(self.index, scope).last_seq() < seq - 1
        ]

    def apply(
        self,
        partition: int,
        records: Sequence[oplog.Record],
        start: int,
        end: int,
        *,
        present: bool = False,
    ) -> bool:
        """Apply what a writer has just appended, if the index stands right before it.

        With `present`, the writer has seen that none of their scopes is in the archive.
        """
        with self._lock(partition):
            watermark = self.index.watermark(partition)
            if watermark.position == start:
                self._apply(partition, records, end, watermark, present)
            return watermark.position == start

    def heal(self, partition: int, scopes: Sequence[ScopeKey], read: Reader) -> None:
        """Apply these scopes' whole histories afresh, as their points are lost or damaged."""
        _logger.warning("The index lacks sound points for a user; restoring them from the log")
        with self._lock(partition):
            histories: dict[ScopeKey, list[Projected | oplog.ArchiveRecord]] = {
                s: [] for s in scopes
            }
            for _, record in read(0):
                if not isinstance(record, oplog.OffsetRecord) and record.scope in histories:
                    histories[record.scope].append(record)
            for scope, history in histories.items():
                # Damaged points may claim any version, so all go first.
                self.index.drop(scope, ANY)
                # Operations give the scope its head, which vouches for the rest, so they come last.
                contents = oplog.ChangeRecord | oplog.VectorRecord | oplog.UsageRecord
                project(self.index, scope, [r for r in history if isinstance(r, contents)])
                self._apply_to(Store(self.index, scope), history)

    @contextmanager
    def paused(self, partitions: int) -> Iterator[None]:
        """Keep this process from applying anything, in any partition."""
        with ExitStack() as stack:
            for partition in range(partitions):
                stack.enter_context(self._lock(partition))
            yield

    def _apply(
        self,
        partition: int,
        records: Sequence[oplog.Record],
        position: int,
        before: Watermark,
        present: bool = False,
    ) -> Watermark:
        """Write the records' points, and only then move the watermark past them."""
        offset = before.offset
        by_scope: dict[ScopeKey, list[Projected | oplog.ArchiveRecord]] = {}
        for record in records:
            if isinstance(record, oplog.OffsetRecord):
                offset = max(offset, record.offset)
                continue
            if isinstance(record, oplog.VectorRecord) and record.model != self.model:
                raise Conflict(
                    f"this store was embedded with {record.model}, "
                    f"but the embedder setting is {self.model}; to change it, open the store with "
                    f"the old one and run `memstream rebuild --into NEW --embedder {self.model}`"
                )
            by_scope.setdefault(record.scope, []).append(record)
        for scope, scoped in by_scope.items():
            self._apply_to(Store(self.index, scope), scoped, present)
        if any(record.type == "change" and record.rewritten for record in records):
            self.index.note_erasure()
        watermark = Watermark(position, offset)
        self.index.advance(partition, watermark)
        return watermark

    def _apply_to(
        self,
        store: Store,
        records: Sequence[Projected | oplog.ArchiveRecord],
        present: bool = False,
    ) -> None:
        plain = [record for record in records if record.type != "archive"]
        move = next((record for record in reversed(records) if record.type == "archive"), None)
        away = move is not None and move.archived and move is records[-1]
        stored = None if present else store.archive()
        # 1. A scope comes back from the archive before anything more is applied to it.
        if stored and stored.archived and (plain or not away):
            self.archive.bring_back(self.index, stored)
        if plain:
            project(self.index, store.scope, plain)
        # 2. Note its last move, unless the index knows of a later one.
        if move is None or move.archived != away or (stored and stored.revision > move.revision):
            return
        wanted = activity_points(store.scope, filter(None, [move.wanted_at]))
        self.index.upsert(store.scope, ENTRIES, [*wanted, archive_point(move)])
        if away:  # 3. Let go of its points.
            self.index.drop(store.scope, ANY.without(kind=("head", "archive")))
            if not store.archived:  # this process stalled, and a new owner has brought it back
                self.archive.bring_back(self.index, move)


def _pages(records: Iterable[tuple[int, oplog.Record]]) -> Iterator[tuple[list[oplog.Record], int]]:
    """Runs of records, each with the position after it. None splits a change from its vector."""
    page: list[oplog.Record] = []
    for position, record in records:
        page.append(record)
        if len(page) >= _PAGE and record.type in ("operation", "usage"):
            yield page, position
            page = []
    if page:
        yield page, position
