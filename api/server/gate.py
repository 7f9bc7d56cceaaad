"""What every request must pass: its host or key, the rate, and the limits on its body."""

import asyncio
import re
import time
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memstream.client.remote.transport import LOOPBACK
from memstream.schemas import errors
from memstream.schemas.fields import well_formed
from memstream.server.keys import Grant, Keys

MAX_BODY_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 32
_BURST_SECONDS = 2
_DRAIN_SECONDS = 0.5

_STATUS: dict[type[errors.Error], int] = {
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Denied: 403,
}
_STRING = re.compile(rb'"[^"]*"')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class Unauthorised(errors.Denied):
    pass


class TooMany(errors.Unavailable):
    pass


def answer_for(error: errors.Error) -> JSONResponse:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
    headers = {}
    if isinstance(error, Unauthorised):
        status, headers = 401, {"www-authenticate": "Bearer"}
    elif isinstance(error, TooMany):
        status, headers = 429, {"retry-after": "1"}
    body = {"error": errors.name_of(error), "message": well_formed(str(error))}
    return JSONResponse(body, status, headers)


def grant_for(keys: Keys, headers: Headers) -> Grant:
    scheme, _, secret = headers.get("authorization", "").strip().partition(" ")
    if keys.required:
        if scheme.lower() != "bearer" or not (key := keys.grant(secret.strip())):
            raise Unauthorised("this needs a valid API key, as `Authorization: Bearer KEY`")
        return key
    if secret:
        # Its holder expects to be kept to one tenant, and here would not be.
        raise Unauthorised("this server has no keys; see `memstream keys create`")
    _check_local(headers)
    return Grant(admin=True)


def _check_local(headers: Headers) -> None:
    """With no keys, only this machine is trusted, and not the web pages that it has open."""
    host = headers.get("host", "")
    try:
        local = urlsplit(f"//{host}").hostname in LOOPBACK and "@" not in host
    except ValueError:
        local = False
    if not local or "forwarded" in headers or "x-forwarded-for" in headers:
        raise errors.Denied("a server without keys answers only to localhost")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        raise errors.Denied("a server without keys takes no requests from other origins")


@dataclass
class Gate:
    """It leaves the request's `Grant` in its state. `admit` may refuse a grant.

    Anyone may get the `open_paths`, which must show nothing that is stored.
    """

    app: ASGIApp
    keys: Keys
    rate: float
    admit: Callable[[Grant], None] = lambda grant: None
    open_paths: Container[str] = ()
    _buckets: dict[str, tuple[float, float]] = field(default_factory=dict)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (
            scope["method"] in ("GET", "HEAD") and scope["path"] in self.open_paths
        ):
            await self.app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        try:
            public = scope["path"] == "/openapi.json" and self.keys.required
            grant = Grant(id="public") if public else grant_for(self.keys, headers)
            self.admit(grant)
            self._spend(grant.id)
            body = await _body(headers, receive)
        except errors.Error as error:
            await answer_for(error)(scope, receive, send)
            return
        scope.setdefault("state", {})["grant"] = grant
        # Every body is JSON, whatever `curl -d` calls it.
        others = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)

    def _spend(self, key_id: str) -> None:
        now, most = time.monotonic(), max(1, self.rate * _BURST_SECONDS)
        left, then = self._buckets.get(key_id, (most, now))
        left = min(most, left + (now - then) * self.rate)
        if left < 1:
            raise TooMany(f"over the limit of {self.rate:g} requests a second")
        self._buckets[key_id] = left - 1, now


async def _body(headers: Headers, receive: Receive) -> bytes:
    declared = headers.get("content-length", "")
    body, more = bytearray(), True
    while more:
        if len(body) > MAX_BODY_BYTES or (declared.isdecimal() and int(declared) > MAX_BODY_BYTES):
            break
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)
    if more or len(body) > MAX_BODY_BYTES:
        if more and "expect" not in headers:
            await _drain(receive)
        raise errors.TooLarge(f"the request is over the limit of {MAX_BODY_BYTES:,} bytes")
    if _too_deep(bytes(body)):
        raise errors.InvalidInput(f"the JSON is nested more than {MAX_DEPTH} deep")
    return bytes(body)


async def _drain(receive: Receive) -> None:
    """Most clients read no answer until they have sent all, and would see only a broken pipe."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            while (await receive()).get("more_body"):
                pass


def _too_deep(body: bytes) -> bool:
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = _STRING.sub(b"", unescaped).translate(None, _NOT_BRACKETS)
    depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
    return any(depth > MAX_DEPTH for depth in depths)
