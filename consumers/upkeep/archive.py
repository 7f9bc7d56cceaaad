"""For the writer and the projector: put an idle scope's points in a file, and bring them back.

The file is a view, as an index is. If it is missing, old or damaged, the oplog stands in.
"""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import chain
from typing import Any

from memstream.pipeline.adapters.archive import ArchiveFiles
from memstream.pipeline.adapters.index.protocol import Index
from memstream.pipeline.adapters.log.protocol import Log
from memstream.pipeline.retention.policy import Policy
from memstream.pipeline.store.projection import Projected, project
from memstream.pipeline.store.scoped import EVERY_ENTRY, Store
from memstream.pipeline.store.selection import ANY, FOREVER, NOTHING, Selection, select
from memstream.schemas import oplog
from memstream.schemas.entries import PLACES, AnyMemory, without_usage
from memstream.schemas.errors import Conflict, Error, Unavailable
from memstream.schemas.fields import microseconds
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.archive")

_PAGE = 1000


def idle(policy: Policy, now: datetime) -> Selection:
    """Matches the activity point of a scope that is due to be archived."""
    if math.isinf(policy.archive_after):
        return NOTHING
    return select("activity").up_to("start", microseconds(now) - int(policy.archive_after * 1e6))


class Archive:
    def __init__(self, log: Log, settings: Settings) -> None:
        self._log = log
        self._root = settings.archive
        self._model = settings.embedder
        self._files = ArchiveFiles(settings.archive_options)

    @property
    def configured(self) -> bool:
        return self._root is not None

    def _location(self, scope: ScopeKey) -> str | None:
        return self._root and f"{self._root.rstrip('/')}/{self._log.store_id}/{scope.id()}.jsonl.gz"

    def put_away(self, store: Store, policy: Policy, now: datetime) -> list[oplog.Record]:
        """Write the file, and return the record that lets indexes go of the scope."""
        location, before = self._location(store.scope), store.archive()
        if location is None or not store.count(idle(policy, now)):
            return []
        soonest = store.lowest(ANY.up_to("due", FOREVER), 1, "due")
        record = oplog.ArchiveRecord(
            **store.scope._asdict(),
            seq=store.last_seq(),
            revision=before.revision + 1 if before else 1,
            archived=True,
            location=location,
            due_at=soonest[0].due_at if soonest else None,
        )
        try:
            if before and before.location != location:
                self._files.delete(before.location)
            self._files.write(
                location, map(oplog.encode_record, chain([record], self._records(store)))
            )
        except Unavailable as error:
            _logger.warning("An idle scope stays in the index: %s", error)
            return []
        return [record]

    def _records(self, store: Store) -> Iterator[oplog.Record]:
        for entry in store.find(EVERY_ENTRY):
            header: dict[str, Any] = {**store.scope._asdict(), "seq": entry.revised // PLACES}
            for past in store.past_versions(entry.id) if entry.version > 1 else ():
                # As when an erasure rewrites one, it takes its place without becoming the present.
                yield oplog.ChangeRecord(**header, entry=past, rewritten=True)
            yield oplog.ChangeRecord(**header, entry=without_usage(entry))
            if isinstance(entry, AnyMemory):
                header["memory_id"] = entry.id
                if vector := store.vector(entry):
                    yield oplog.VectorRecord(
                        **header, version=entry.embedded, model=self._model, vector=vector
                    )
                if entry.usage:
                    yield oplog.UsageRecord(**header, usage=entry.usage)
        yield from store.operations_after(0, page=256)

    def bring_back(self, index: Index, record: oplog.ArchiveRecord) -> None:
        try:
            _load(index, record.scope, self._from_file(record))
        except Error as error:
            _logger.warning("Reading an archived scope from the oplog instead: %s", error)
            with closing(self._log.reopened()) as log:
                records = (r for _, r in log.read(log.partition_of(record.scope), 0))
                _load(index, record.scope, records)

    def _from_file(self, wanted: oplog.ArchiveRecord) -> Iterator[oplog.Record]:
        records = map(oplog.decode_record, self._files.read(wanted.location))
        first = next(records, None)
        if not (
            isinstance(first, oplog.ArchiveRecord)
            and first.scope == wanted.scope
            and first.revision >= wanted.revision
            and first.seq >= wanted.seq
        ):
            raise Conflict(f"{wanted.location} is not the file that the oplog names")
        return records

    def erase(self, store: Store) -> None:
        """Delete the scope's file, even one that a writer made just before it died."""
        record = store.archive()
        for location in {self._location(store.scope), record and record.location}:
            if isinstance(location, str):
                self._files.delete(location)


def _load(index: Index, scope: ScopeKey, records: Iterable[oplog.Record]) -> None:
    page: list[Projected] = []
    for record in records:
        if isinstance(record, Projected) and record.scope == scope:
            # Never between a change and its vector.
            if len(page) >= _PAGE and record.type != "vector":
                project(index, scope, page)
                page = []
            page.append(record)
    project(index, scope, page)
