"""The console's routes on operations, each with the words of what it changed, before and after."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from fastapi import APIRouter

from memstream.pipeline.read.view import written_by
from memstream.pipeline.store.scoped import EVERY_OPERATION, Store
from memstream.pipeline.store.selection import select
from memstream.schemas import reads
from memstream.schemas.entries import PLACES, AnyMemory, Entry, Reversal
from memstream.schemas.errors import NO_SUCH_OPERATION, NotFound, error_named
from memstream.schemas.events import RollbackEvent
from memstream.schemas.fields import Text
from memstream.schemas.memories import notable_changes
from memstream.schemas.oplog import OperationRecord
from memstream.server.access import Granted, Viewer, permitted

router = APIRouter()

Json = dict[str, Any]

_FEED = 40
_IN_A_ROW = 4
_IN_FULL = 2000
_EXCERPT = 300


class OperationRead(reads.Read):
    operation_id: Text


@router.post("/feed")
def feed(asked: reads.UsersRead, store: Viewer, grant: Granted) -> list[Json]:
    """The latest operations of every user that the key may read."""
    tenant, index = grant.tenant_for(asked.tenant), store.parts.index
    if grant.user:
        own = store.open(reads.Read(tenant=tenant, user=grant.user).scope)
        return [described(own, record) for record in islice(own.operations(), _FEED)]
    store.catch_up()
    return [
        described(Store(index, scope), OperationRecord.model_validate_json(body))
        for scope, body in index.latest(tenant, EVERY_OPERATION, _FEED)
    ]


@router.post("/log")
def log(read: reads.LogRead, store: Viewer, grant: Granted) -> Json:
    read = permitted(grant, read)
    opened = store.open(read.scope).within(read.project)
    wanted = written_by(EVERY_OPERATION, read.agent, read.conversation).between(
        "order", None, read.place
    )
    found = list(islice(opened.operations(wanted, page=read.limit + 1), read.limit + 1))
    following = str(found[read.limit - 1].seq) if len(found) > read.limit else None
    return {
        "items": [described(opened, record) for record in found[: read.limit]],
        "next": following,
    }


@router.post("/operation")
def operation(read: OperationRead, store: Viewer, grant: Granted) -> Json:
    opened = store.open(permitted(grant, read).scope)
    if (record := opened.operation(read.operation_id)) is None:
        raise NotFound(NO_SUCH_OPERATION)
    return described(opened, record, _IN_FULL)


@router.post("/preview")
def preview(event: RollbackEvent, store: Viewer, grant: Granted) -> Json:
    event = permitted(grant, event)
    *changes, record = store.would_decide(event)
    assert isinstance(record, OperationRecord)
    if record.refusal:
        raise error_named(record.refusal, record.operation.reason.removeprefix("refused: "))
    planned = {change.entry.id: change.entry for change in changes if change.type == "change"}
    return described(store.open(event.scope), record, _IN_FULL, planned)


def described(
    store: Store,
    record: OperationRecord,
    most: int = _IN_A_ROW,
    planned: Mapping[str, Entry] | None = None,
) -> Json:
    """`planned` holds the entries of an operation that is only rehearsed."""
    operation = record.operation
    telling = notable_changes(operation.changes) or operation.changes
    changes = sorted(telling, key=lambda change: change.kind == "episode")
    stored = {entry.id: entry for entry in store.entries([c.memory_id for c in changes[:most]])}
    lines = []
    for change in changes[:most]:
        versions = [stored[change.memory_id]] if change.memory_id in stored else []
        if planned:
            versions.append(planned[change.memory_id])
        elif change.kind == "artifact":  # no other kind changes its words
            versions = [*store.past_versions(change.memory_id), *versions]
            versions = [v for v in versions if v.revised // PLACES <= record.seq]
        *before, after = _texts(versions[-2:], most) or [None]
        lines.append(
            {
                **change.model_dump(),
                "text": after,
                "before": next((t for t in before if t != after), None),
            }
        )
    reversals = store.find(select(undoes=record.seq))
    return {
        **operation.model_dump(exclude={"changes"}),
        "user": store.scope.user,
        "changes": lines,
        "more": len(changes[most:]),
        "undone": any(isinstance(entry, Reversal) and entry.live for entry in reversals),
        "took_back": _took_back(store, record, planned or {}),
    }


def _texts(versions: Sequence[Entry], most: int) -> list[str | None]:
    length = _EXCERPT if most == _IN_A_ROW else None
    return [v.text[:length] or None for v in versions if isinstance(v, AnyMemory)]


def _took_back(store: Store, record: OperationRecord, planned: Mapping[str, Entry]) -> Json | None:
    """For an undo or a rollback: how many operations it reverses, and whose the latest were."""
    if record.operation.kind not in ("undo", "rollback"):
        return None
    own = store.scope.id("reversal", record.operation.event_id)
    reversal = planned.get(own) or next(iter(store.entries([own])), None)
    if not isinstance(reversal, Reversal) or not (targets := {*reversal.targets}):
        return None
    between = EVERY_OPERATION.between("order", min(targets) - 1, max(targets) + 1)
    latest = islice(store.operations(between, page=256), _IN_FULL)
    agents = {r.operation.agent or "" for r in latest if r.seq in targets}
    return {"operations": len(targets), "agents": sorted(agents)}
