"""The console's routes on a whole tenant or store: its tenants, users and dead letters."""

import heapq
from typing import Any

from fastapi import APIRouter

from memstream.client.local import dead_letters
from memstream.client.local.store import Local
from memstream.pipeline.store import scoped
from memstream.schemas import reads
from memstream.schemas.oplog import DeadLetter
from memstream.schemas.scope import CANARY_TENANT, ScopeKey
from memstream.server.access import Granted, Opened, Viewer, check_admin
from memstream.server.keys import Grant

router = APIRouter()

Json = dict[str, Any]

_LETTERS = 100
_PAYLOAD = 2000


class Filter(reads.UsersRead):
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
def users(asked: Filter, store: Viewer, grant: Granted) -> Json:
    """The first of those whose id holds the query, and how many there are."""
    known = [
        user for user in store.users(grant.tenant_for(asked.tenant)) if grant.user in (None, user)
    ]
    matching = [user for user in known if asked.query.strip().casefold() in user.casefold()]
    return {"items": matching[: asked.limit], "matching": len(matching), "known": len(known)}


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
