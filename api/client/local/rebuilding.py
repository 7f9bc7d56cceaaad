"""`Client.rebuild`: replay the oplog into a new index of the same store, or into another store."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice

from memstream.client.backend import outgoing
from memstream.client.local import exporting
from memstream.client.local.connection import Connection
from memstream.consumers.upkeep.rebuild import rebuild
from memstream.pipeline.store.scoped import EVERY_USER
from memstream.pipeline.store.selection import select
from memstream.schemas.entries import Entry, Fact
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import ReextractEvent
from memstream.schemas.memories import Reextraction

Progress = Callable[[int], None]


def in_place(store: Connection, extract: bool, progress: Progress) -> None:
    store.catch_up()
    parts = store.parts
    rebuild(parts.log, parts.projector, parts.metrics, progress)
    if extract:
        _extract_again(store)


def copy(
    store: Connection, other: Connection, until: datetime | None, extract: bool, progress: Progress
) -> None:
    if other.parts.log.store_id == store.parts.log.store_id:
        raise InvalidInput("into: that is this store")
    store.catch_up()
    records = exporting.lines(store.parts.log, None, None, until, with_erased=True)
    exporting.restore_all(other, islice(records, 1, None), progress)
    if extract:
        _extract_again(other)


def rehearse_extraction(store: Connection) -> Iterator[Reextraction]:
    """What finding facts again would change, for each user for whom it would change any."""
    store.catch_up()
    for scope in sorted(store.parts.index.scopes(EVERY_USER)):
        before = {fact.id: fact for fact in store.open(scope).find(select("fact", flag="current"))}
        records = store.would_decide(ReextractEvent(**scope._asdict()))
        changed = {record.entry.id: record.entry for record in records if record.type == "change"}
        old, new = (_current_texts(entries.values()) for entries in (before, before | changed))
        if old != new:
            added, removed = sorted(new - old), sorted(old - new)
            yield Reextraction(**scope._asdict(), added=added, removed=removed)


def _current_texts(entries: Iterable[Entry]) -> set[str]:
    return {e.text for e in entries if isinstance(e, Fact) and e.state == "current"}


def _extract_again(store: Connection) -> None:
    for scope in store.parts.index.scopes(EVERY_USER):
        store.publish([outgoing(ReextractEvent(**scope._asdict()))])[0].wait()
