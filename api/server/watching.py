"""`watch`, as server-sent events."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from memstream.client.local.store import WATCH_SECONDS, Local
from memstream.schemas import reads
from memstream.schemas.errors import Error
from memstream.schemas.memories import is_seen_in
from memstream.schemas.oplog import OperationRecord
from memstream.schemas.scope import ScopeKey
from memstream.server.access import Granted, Opened, permitted
from memstream.server.gate import TooMany, grant_for

router = APIRouter()

MAX_WATCHES = 100  # for each key
_HEARTBEAT_SECONDS = 1
_SLOWEST_POLL = 0.1


@router.get(
    "/watch",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
def watch(
    request: Request,
    store: Opened,
    grant: Granted,
    user: str,
    tenant: str | None = None,
    project: str | None = None,
    after: Annotated[str | None, Query(description="An operation's id, or `start`.")] = None,
    last_event_id: Annotated[str | None, Header()] = None,
) -> StreamingResponse:
    """Operations as they are decided: from now, or after the one named.

    Each event's id is its operation's. The first has no data, and says where the stream begins.
    """
    named = {} if tenant is None else {"tenant": tenant}
    scope = permitted(grant, reads.checked(reads.Read, user=user, project=project, **named)).scope
    if request.app.state.watches[grant.id] >= MAX_WATCHES:
        raise TooMany(f"over the limit of {MAX_WATCHES} watches at once")
    start = store.position(scope, last_event_id or after)
    return StreamingResponse(
        _events(request, store, scope, project, start),
        media_type="text/event-stream",
        headers={"cache-control": "no-store", "x-accel-buffering": "no"},
    )


async def _events(
    request: Request,
    store: Local,
    scope: ScopeKey,
    project: str | None,
    start: OperationRecord | None,
) -> AsyncIterator[str]:
    """It ends if its key is revoked or the store fails. The client's next request learns why."""
    state = request.app.state
    watches: Counter[str] = state.watches
    watches[request.state.grant.id] += 1
    seq, sent_at, pause = start.seq if start else 0, time.monotonic(), WATCH_SECONDS
    try:
        yield f"id: {start.operation.id if start else reads.START}\n\n"
        with suppress(Error):
            while not state.stopping():
                records = await run_in_threadpool(store.operations_after, scope, seq)
                grant_for(state.keys, request.headers)
                for record in records:
                    seq, sent_at, pause = record.seq, time.monotonic(), WATCH_SECONDS
                    operation = record.operation
                    if is_seen_in(project, operation.project):
                        yield f"id: {operation.id}\ndata: {operation.model_dump_json()}\n\n"
                if time.monotonic() - sent_at >= _HEARTBEAT_SECONDS:
                    sent_at, pause = time.monotonic(), _SLOWEST_POLL
                    yield ": waiting\n\n"
                await asyncio.sleep(0 if records else pause)
    finally:
        watches[request.state.grant.id] -= 1
