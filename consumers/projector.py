"""Apply the oplog to an index."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from memstream.pipeline.adapters.index import Index, Watermark
from memstream.pipeline.points import Projected, project
from memstream.schemas.errors import Conflict
from memstream.schemas.oplog import (
    OffsetRecord,
    OperationRecord,
    Record,
    VectorRecord,
)
from memstream.schemas.scope import Scope

_PAGE = 1000

Reader = Callable[[int], Iterable[tuple[int, Record]]]


class Projector:
    def __init__(self, index: Index, model: str) -> None:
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
                # A page ends with an operation, so that a change is applied with its vector.
                if len(page) >= _PAGE and isinstance(record, OperationRecord):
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
        by_scope: dict[Scope, list[Projected]] = {}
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
            project(self.index, scope, scoped)
        if any(record.type == "change" and record.rewritten for record in records):
            self.index.taint()
        watermark = Watermark(position, offset)
        self.index.advance(partition, watermark)
        return watermark
