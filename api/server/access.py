"""For each route: the store, the key's grant, and the check of a request against that grant."""

from typing import Annotated, TypeVar

from fastapi import Depends, Request

from memstream.client.local.store import Local
from memstream.schemas.errors import Denied
from memstream.schemas.events import Envelope
from memstream.schemas.reads import Read
from memstream.server.keys import Grant

A = TypeVar("A", bound=Envelope | Read)


async def _grant(request: Request) -> Grant:
    grant: Grant = request.state.grant
    return grant


async def _store(request: Request) -> Local:
    store: Local = request.app.state.store
    return store


async def _viewer(request: Request) -> Local:
    """A link to the store that waits for no one's writes, so it works while no worker does."""
    store: Local = request.app.state.viewer
    return store


Viewer = Annotated[Local, Depends(_viewer)]
Granted = Annotated[Grant, Depends(_grant)]
Opened = Annotated[Local, Depends(_store)]


def permitted(grant: Grant, asked: A) -> A:
    """The request under the key's tenant. One that names another is refused, not redirected."""
    tenant = grant.tenant_for(asked.tenant if "tenant" in asked.model_fields_set else None)
    for user in (asked.user, *getattr(asked, "also", ())):
        grant.check(user, writing=isinstance(asked, Envelope))
    placed: A = asked.model_copy(update={"tenant": tenant})  # type: ignore[assignment]
    return placed


def check_admin(grant: Grant) -> None:
    if not grant.admin:
        raise Denied("this acts on the whole store, and needs a key made with --admin")
