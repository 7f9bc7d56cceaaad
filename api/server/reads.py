"""The routes that read: one for each read request, and those on a whole tenant or store."""

import inspect
from collections.abc import Iterator
from itertools import islice
from typing import Any

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from memstream.client.connect import Client
from memstream.client.scope import Scope
from memstream.schemas import reads
from memstream.schemas.memories import Sweep, Verification
from memstream.schemas.status import Status
from memstream.server.access import Granted, Opened, check_admin, permitted

router = APIRouter()

_EXPORTS = {"jsonl": "application/x-ndjson", "markdown": "text/markdown", "csv": "text/csv"}


def _add_route(name: str, model: type[reads.ReadRequest[Any]]) -> None:
    def read(request: Any, store: Opened, grant: Granted) -> Any:
        return store.read(permitted(grant, request))

    read.__annotations__ |= {"request": model, "return": model.answer}  # FastAPI reads these
    router.post(f"/{name}", name=name, description=inspect.getdoc(getattr(Scope, name, model)))(
        read
    )


for _name, _model in reads.REQUESTS.items():
    _add_route(_name, _model)


@router.post("/users", description=inspect.getdoc(Client.users))
def users(store: Opened, grant: Granted, asked: reads.UsersRead | None = None) -> reads.UserPage:
    asked = asked or reads.UsersRead()
    found = store.users(grant.tenant_for(asked.tenant))
    later = [user for user in found if grant.user in (None, user) and user > (asked.cursor or "")]
    following = later[asked.limit - 1] if len(later) > asked.limit else None
    return reads.UserPage(items=later[: asked.limit], next=following)


@router.post(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {} for kind in _EXPORTS.values()}}},
)
def export(store: Opened, grant: Granted, asked: reads.Selector | None = None) -> StreamingResponse:
    """The key's tenant, or one user of it, as lines for `memstream import` or to be read."""
    asked = asked or reads.Selector()
    user = asked.user or grant.user
    grant.check(user)
    tenant = grant.tenant_for(asked.tenant) if grant.tenant else asked.tenant
    return StreamingResponse(
        _chunks(store.export(reads.Selector(tenant=tenant, user=user, format=asked.format))),
        media_type=_EXPORTS[asked.format or "jsonl"],
    )


@router.post("/status")
def status(store: Opened, grant: Granted) -> Status:
    """Whether memory is fresh. An admin key also gets the whole store's counts."""
    return store.status() if grant.admin else store.status().for_anyone()


@router.post("/sweep", description=inspect.getdoc(Client.sweep))
def sweep(store: Opened, grant: Granted, asked: reads.Moment | None = None) -> Sweep:
    check_admin(grant)
    return store.sweep(asked.now if asked else None)


@router.post("/verify", description=inspect.getdoc(Client.verify))
def verify(store: Opened, grant: Granted) -> Verification:
    check_admin(grant)
    return store.verify()


@router.post("/rebuild")
def rebuild(store: Opened, grant: Granted, asked: reads.Rebuilding | None = None) -> dict[str, str]:
    """Replay the oplog into a new index, and switch to it."""
    check_admin(grant)
    store.rebuild(bool(asked and asked.extract), lambda records: None)
    return {}


def _chunks(lines: Iterator[str]) -> Iterator[str]:
    while chunk := list(islice(lines, 256)):
        yield "\n".join(chunk) + "\n"
