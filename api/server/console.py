"""What the console reads beyond the public routes. These may change with any release."""

import heapq
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Request

from memstream.client.local import dead_letters
from memstream.client.local import reads as handlers
from memstream.client.local.store import Local
from memstream.pipeline.read import history
from memstream.pipeline.store import scoped
from memstream.pipeline.store.selection import select
from memstream.schemas import reads
from memstream.schemas.entries import AnyMemory
from memstream.schemas.events import RollbackEvent
from memstream.schemas.memories import Kind, Operation, notable_changes
from memstream.schemas.oplog import DeadLetter, OperationRecord
from memstream.schemas.scope import CANARY_TENANT, ScopeKey
from memstream.server.access import Granted, Opened, check_admin, permitted
from memstream.server.keys import Grant
from memstream.server.reads import users as list_users

router = APIRouter(prefix="/console/api", include_in_schema=False)

Json = dict[str, Any]

_FEED = 40
_LETTERS = 100
_PREVIEWED = 50
_EXCERPT = 300
_PAYLOAD = 2000


async def _viewer(request: Request) -> Local:
    """A link to the store that waits for no one's writes, so it works while no worker does."""
    store: Local = request.app.state.viewer
    return store


Viewer = Annotated[Local, Depends(_viewer)]


class Browse(reads.MemoriesRead):
    query: reads.Query = ""


@router.post("/session")
def session(grant: Granted) -> Json:
    return grant.model_dump(include={"tenant", "user", "read_only", "admin"})


@router.post("/tenants")
def tenants(store: Viewer, grant: Granted) -> list[str]:
    if grant.tenant:
        return [grant.tenant]
    store.catch_up()
    found = {scope.tenant for scope in store.parts.index.scopes(scoped.EVERY_USER)}
    return sorted(found - {CANARY_TENANT})


@router.post("/users")
def users(asked: reads.UsersRead, store: Viewer, grant: Granted) -> reads.UserPage:
    return list_users(store, grant, asked)


@router.post("/feed")
def feed(asked: reads.UsersRead, store: Viewer, grant: Granted) -> list[Json]:
    """The latest operations of every user that the key may read."""
    tenant, index = grant.tenant_for(asked.tenant), store.parts.index
    if grant.user:
        own = reads.LogRead(tenant=tenant, user=grant.user, limit=_FEED)
        return [_described(store, own.scope, operation) for operation in store.read(own).items]
    store.catch_up()
    return [
        _described(store, scope, OperationRecord.model_validate_json(body).operation)
        for scope, body in index.latest(tenant, scoped.EVERY_OPERATION, _FEED)
    ]


@router.post("/log")
def log(read: reads.LogRead, store: Viewer, grant: Granted) -> Json:
    page = store.read(read := permitted(grant, read))
    return {
        "items": [_described(store, read.scope, item) for item in page.items],
        "next": page.next,
    }


@router.post("/memories")
def memories(read: Browse, store: Viewer, grant: Granted) -> reads.MemoryPage:
    read = permitted(grant, read)
    if not read.query.strip():
        return handlers.memories(read, store, newest_first=True)
    fields = read.model_dump(include={*reads.Filtered.model_fields, "query", "limit"})
    _, hits = handlers.search(reads.checked(reads.RecallRead, **fields), store)
    return reads.MemoryPage(items=[hit.shown for hit in hits])


@router.post("/span")
def span(read: reads.Read, store: Viewer, grant: Granted) -> dict[str, datetime | None]:
    """Where the time slider begins, for what was true and for what was believed."""
    opened = store.open(permitted(grant, read).scope)
    earliest = opened.lowest(select(*get_args(Kind)).without(flag="forgotten"), 1, "start")
    first = next(opened.operations_after(0, page=1), None)
    return {
        "as_of": earliest[0].valid_from if earliest else None,
        "known_at": first.operation.recorded_at if first else None,
        "now": store.now(),
    }


@router.post("/explain")
def explain(read: reads.MemoryRead, store: Viewer, grant: Granted) -> Json:
    read = permitted(grant, read)
    view = handlers.view_for(read, store)
    timeline = history.timeline(view, read.memory_id)
    explained = {read.memory_id, *(memory.id for memory in timeline.memories[-_PREVIEWED:])}
    return {
        "memory": store.read(read),
        "timeline": timeline.memories,
        "evidence": {id_: history.evidence(view, id_) for id_ in explained},
        "operations": [
            _described(store, read.scope, o) for o in timeline.operations[: -_FEED - 1 : -1]
        ],
    }


@router.post("/preview")
def preview(event: RollbackEvent, store: Viewer, grant: Granted) -> Json:
    event = permitted(grant, event)
    return _described(store, event.scope, store.rehearse(event).wait(), _PREVIEWED)


@router.post("/dead_letters")
def letters(store: Viewer, grant: Granted) -> list[Json]:
    """The latest that the key may know of."""
    found = store.parts.log.dead_letters()
    listed = (letter for letter in found if _may_list(grant, letter))
    latest = heapq.nlargest(_LETTERS, listed, key=lambda letter: letter.recorded_at)
    return [_letter(store, grant, letter) for letter in latest]


@router.post("/retry")
def retry(store: Opened, grant: Granted) -> dict[str, int]:
    check_admin(grant)
    return dict(zip(("processed", "left"), dead_letters.retry_all(store), strict=True))


def _owns(grant: Grant, owner: ScopeKey | None) -> bool:
    if grant.tenant is None:
        return True
    return owner is not None and owner.tenant == grant.tenant and grant.user in (None, owner.user)


def _may_list(grant: Grant, letter: DeadLetter) -> bool:
    return grant.admin or _owns(grant, dead_letters.owner_of(letter))


def _letter(store: Local, grant: Grant, letter: DeadLetter) -> Json:
    """A dead letter as this key may see it. Of another tenant's, that is only where it is."""
    owner = dead_letters.owner_of(letter)
    told = letter.model_dump(include={"partition", "offset", "recorded_at"})
    if not _owns(grant, owner):
        return {**told, "withheld": "It is not known to be this tenant's."}
    told |= owner._asdict() if owner else {}
    likely = dead_letters.owner_of(letter, "default")
    if likely and dead_letters.erased_since(store, likely, letter):
        return {**told, "withheld": "Something of this user's has been erased since."}
    return {**told, "cause": letter.cause, "payload": letter.payload[:_PAYLOAD]}


def _described(store: Local, scope: ScopeKey, operation: Operation, most: int = 4) -> Json:
    """The operation, with the words that the memories which it changed have now."""
    telling = notable_changes(operation.changes) or operation.changes
    changes = sorted(telling, key=lambda change: change.kind == "episode")
    texts = _texts(scoped.Store(store.parts.index, scope), (c.memory_id for c in changes[:most]))
    return {
        **operation.model_dump(exclude={"changes"}),
        "user": scope.user,
        "changes": [{**c.model_dump(), "text": texts.get(c.memory_id)} for c in changes[:most]],
        "more": len(changes[most:]),
    }


def _texts(store: scoped.Store, ids: Iterable[str]) -> dict[str, str]:
    found = store.entries(list(ids))
    return {e.id: e.text[:_EXCERPT] for e in found if isinstance(e, AnyMemory) and e.text}
