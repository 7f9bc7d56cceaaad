"""Apply the oplog to an index."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from memstream.consumers.archive import Archive
from memstream.pipeline.adapters.index import RECORDS, Index, Watermark
from memstream.pipeline.points import (
    ARCHIVE,
    HEAD,
    Projected,
    activity_points,
    archive_point,
    project,
)
from memstream.pipeline.stages.selection import Selection
from memstream.pipeline.store import Store
from memstream.schemas.errors import Conflict
from memstream.schemas.oplog import (
    ArchiveRecord,
    OffsetRecord,
    Record,
    VectorRecord,
)
from memstream.schemas.scope import Scope

_PAGE = 1000

Reader = Callable[[int], Iterable[tuple[int, Record]]]


class Projector:
    def __init__(self, index: Index, archive: Archive, model: str) -> None:
        self.archive = archive
        self.index = index
        self._model = model
        self._locks: defaultdict[int, threading.RLock] = defaultdict(threading.RLock)
        self._guard = threading.Lock()

    def _lock(self, partition: int) -> threading.RLock:
        with self._guard:
            return self._locks[partition]

    def catch_up(self, partition: int, read: Reader) -> Watermark:
        """Apply all that `read` has from the index's own checkpoint on."""
        with self._lock(partition):
            watermark = self.index.watermark(partition)
            page: list[Record] = []
            position = watermark.position
            for position, record in read(watermark.position):
                page.append(record)
                # A page never ends between a change and its vector.
                if len(page) >= _PAGE and record.type in ("operation", "usage"):
                    watermark = self._apply(partition, page, position, watermark)
                    page = []
            return self._apply(partition, page, position, watermark) if page else watermark

    def apply(self, partition: int, records: Sequence[Record], start: int, end: int) -> bool:
        """Apply what a writer has just appended, if the index stands right before it."""
        with self._lock(partition):
            watermark = self.index.watermark(partition)
            if watermark.position == start:
                self._apply(partition, records, end, watermark)
            return watermark.position == start

    def heal(self, partition: int, scope: Scope, read: Reader) -> None:
        """Apply one scope's whole history again, for an index that has lost its points."""
        with self._lock(partition):
            store, page = Store(self.index, scope), list[Projected | ArchiveRecord]()
            for _, record in read(0):
                if not isinstance(record, OffsetRecord) and record.scope == scope:
                    page.append(record)
            # All at once: the scope's head is among the last points written, and vouches for all.
            self._apply_to(store, page)

    @contextmanager
    def paused(self, partitions: int) -> Iterator[None]:
        with ExitStack() as stack:
            for partition in range(partitions):
                stack.enter_context(self._lock(partition))
            yield

    def _apply(
        self, partition: int, records: Sequence[Record], position: int, before: Watermark
    ) -> Watermark:
        offset = before.offset
        by_scope: dict[Scope, list[Projected | ArchiveRecord]] = {}
        for record in records:
            if isinstance(record, OffsetRecord):
                offset = max(offset, record.offset)
                continue
            if isinstance(record, VectorRecord) and record.model != self._model:
                raise Conflict(
                    f"this store was embedded with {record.model}, "
                    f"but the embedder setting is {self._model}; to change it, open the store with "
                    f"the old one and run `memstream rebuild --into NEW --embedder {self._model}`"
                )
            by_scope.setdefault(record.scope, []).append(record)
        for scope, scoped in by_scope.items():
            self._apply_to(Store(self.index, scope), scoped)
        if any(record.type == "change" and record.rewritten for record in records):
            self.index.taint()
        watermark = Watermark(position, offset)
        self.index.advance(partition, watermark)
        return watermark

    def _apply_to(self, store: Store, records: Sequence[Projected | ArchiveRecord]) -> None:
        plain = [record for record in records if record.type != "archive"]
        move = next((record for record in reversed(records) if record.type == "archive"), None)
        away = move is not None and move.archived and move is records[-1]
        stored = store.archive()
        if stored and stored.archived and (plain or not away):
            self.archive.bring_back(self.index, stored)
        if plain:
            project(self.index, store.scope, plain)
        if move is None or move.archived != away or (stored and stored.revision > move.revision):
            return
        wanted = activity_points(store.scope, filter(None, [move.wanted_at]))
        self.index.upsert(store.scope, RECORDS, [*wanted, archive_point(move)])
        if away:
            self.index.drop(store.scope, Selection(none_of=(HEAD, ARCHIVE)))
            if not store.archived:  # this process stalled, and a new owner has brought it back
                self.archive.bring_back(self.index, move)
