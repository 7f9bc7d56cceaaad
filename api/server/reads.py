"""Routes that read, and those on a whole tenant or store."""

import inspect
from collections.abc import Iterator
from itertools import islice

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from memstream import rebuilding
from memstream.client import Client
from memstream.schemas import reads
from memstream.schemas.memories import Context, Memory, Sweep, Verification
from memstream.schemas.status import Status
from memstream.scope import Scope
from memstream.server.access import Granted, Store, check_admin, permitted

router = APIRouter()


@router.post("/recall", description=inspect.getdoc(Scope.recall))
def recall(read: reads.RecallRead, store: Store, grant: Granted) -> reads.MemoryPage:
    return reads.MemoryPage(items=store.recall(permitted(grant, read)))


@router.post("/context", description=inspect.getdoc(Scope.context))
def context(read: reads.ContextRead, store: Store, grant: Granted) -> Context:
    return store.context(permitted(grant, read))


@router.post("/memories", description=inspect.getdoc(Scope.memories))
def memories(read: reads.MemoriesRead, store: Store, grant: Granted) -> reads.MemoryPage:
    return store.memories(permitted(grant, read))


@router.post("/get", description=inspect.getdoc(Scope.get))
def get(read: reads.MemoryRead, store: Store, grant: Granted) -> Memory:
    return store.get(permitted(grant, read))


@router.post("/history", description=inspect.getdoc(Scope.history))
def history(read: reads.MemoryRead, store: Store, grant: Granted) -> reads.Timeline:
    return store.history(permitted(grant, read))


@router.post("/log", description=inspect.getdoc(Scope.log))
def log(read: reads.LogRead, store: Store, grant: Granted) -> reads.OperationPage:
    return store.log(permitted(grant, read))


@router.post("/users", description=inspect.getdoc(Client.users))
def users(store: Store, grant: Granted, asked: reads.UsersRead | None = None) -> reads.UserPage:
    asked = asked or reads.UsersRead()
    found = store.users(grant.tenant_for(asked.tenant))
    later = [user for user in found if grant.user in (None, user) and user > (asked.cursor or "")]
    following = later[asked.limit - 1] if len(later) > asked.limit else None
    return reads.UserPage(items=later[: asked.limit], next=following)


@router.post(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/x-ndjson": {}}}},
)
def export(store: Store, grant: Granted, asked: reads.Selector | None = None) -> StreamingResponse:
    """The key's tenant, or one user of it, as lines for `memstream import`."""
    asked = asked or reads.Selector()
    user = asked.user or grant.user
    grant.check(user)
    tenant = grant.tenant_for(asked.tenant) if grant.tenant else asked.tenant
    return StreamingResponse(
        _chunks(store.export(reads.Selector(tenant=tenant, user=user))),
        media_type="application/x-ndjson",
    )


@router.post("/status")
def status(store: Store, grant: Granted) -> Status:
    """Whether memory is fresh. An admin key also gets the whole store's counts."""
    return store.status() if grant.admin else store.status().for_anyone()


@router.post("/sweep", description=inspect.getdoc(Client.sweep))
def sweep(store: Store, grant: Granted, asked: reads.Moment | None = None) -> Sweep:
    check_admin(grant)
    return store.sweep(asked.now if asked else None)


@router.post("/verify", description=inspect.getdoc(Client.verify))
def verify(store: Store, grant: Granted) -> Verification:
    check_admin(grant)
    return store.verify()


@router.post("/rebuild")
def rebuild(store: Store, grant: Granted, asked: reads.Rebuilding | None = None) -> dict[str, str]:
    """Replay the oplog into a new index, and switch to it."""
    check_admin(grant)
    rebuilding.in_place(store, bool(asked and asked.extract), lambda records: None)
    return {}


def _chunks(lines: Iterator[str]) -> Iterator[str]:
    while chunk := list(islice(lines, 256)):
        yield "\n".join(chunk) + "\n"
