"""Replay a store's oplog: into a new index of its own, or into another store."""

from collections.abc import Callable
from datetime import datetime
from itertools import islice

from memstream import exporting
from memstream.backend import seal
from memstream.connection import Connection
from memstream.consumers.rebuild import rebuild
from memstream.pipeline.store import EVERY_SCOPE
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import ReextractEvent

Progress = Callable[[int], None]


def in_place(store: Connection, extract: bool, progress: Progress) -> None:
    store.catch_up()
    rebuild(store.parts, progress)
    if extract:
        _extract_again(store)


def copy(
    store: Connection, other: Connection, until: datetime | None, extract: bool, progress: Progress
) -> None:
    if other.parts.log.store_id == store.parts.log.store_id:
        raise InvalidInput("into: that is this store")
    store.catch_up()
    records = exporting.lines(store.parts.log, None, None, until)
    exporting.restore_all(other, islice(records, 1, None), progress)
    if extract:
        _extract_again(other)


def _extract_again(store: Connection) -> None:
    for scope in store.parts.index.scopes(EVERY_SCOPE):
        store.publish([seal(ReextractEvent(**scope._asdict()))])[0].wait()
