"""Send `Remote`'s HTTP requests, and raise the server's failures as the client's own errors."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from memstream.schemas.errors import InvalidInput, Unavailable, error_named
from memstream.schemas.settings import Settings

LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CONNECT_SECONDS = 3


class Transport:
    def __init__(self, settings: Settings) -> None:
        key = settings.key.get_secret_value().strip() if settings.key else ""
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("key: that is not an API key")
        try:
            url = httpx.URL(settings.url.rstrip("/").removesuffix("/v1") + "/v1/")
        except httpx.InvalidURL as error:
            raise InvalidInput(f"the target is not an address: {error}") from None
        self.address = str(url.copy_with(userinfo=b"")).removesuffix("/v1/")
        self._patience = settings.timeout
        self._http = httpx.Client(
            base_url=url,
            headers={"authorization": f"Bearer {key}"} if key else {},
            # Longer than the server's own wait, whose error says more.
            timeout=httpx.Timeout(
                2 * settings.timeout, connect=min(_CONNECT_SECONDS, settings.timeout)
            ),
            limits=httpx.Limits(max_connections=None),
            verify=url.scheme == "https",  # loading the authorities takes longer than most calls
            trust_env=url.host not in LOOPBACK,
        )

    @contextmanager
    def stream(self, method: str, route: str, **options: Any) -> Iterator[httpx.Response]:
        """It waits out a rate limit for as long as the timeout allows."""
        deadline = time.monotonic() + self._patience
        if self.closed:
            raise Unavailable("the client is closed")
        try:
            while True:
                with self._http.stream(method, route, **options) as answer:
                    if answer.is_success:
                        yield answer
                        return
                    answer.read()
                asked = answer.headers.get("retry-after", "")
                pause = int(asked) if asked.isdecimal() else 1
                if answer.status_code != 429 or time.monotonic() + pause > deadline:
                    raise self._error(answer)
                time.sleep(pause)
        except httpx.HTTPError as error:
            raise Unavailable(f"cannot reach {self.address}: {error!r}") from error

    def post(self, route: str, body: bytes, **options: Any) -> bytes:
        headers = {"content-type": "application/json"}
        with self.stream("POST", route, content=body, headers=headers, **options) as answer:
            if "json" not in answer.headers.get("content-type", ""):  # such as a captive portal
                raise self._error(answer)
            return answer.read()

    def lines(self, method: str, route: str, **options: Any) -> Iterator[str]:
        """Split at line feeds alone. httpx would also split at separators that JSON may hold."""
        rest = b""
        with self.stream(method, route, **options) as answer:
            for chunk in answer.iter_bytes():
                *whole, rest = (rest + chunk).split(b"\n")
                yield from (line.decode() for line in whole if line)

    def _error(self, answer: httpx.Response) -> Exception:
        try:
            answer.read()
            return error_named(answer.json()["error"], answer.json()["message"])
        except (ValueError, LookupError, TypeError):
            return Unavailable(
                f"{self.address} answered {answer.status_code}, not as memstream does"
            )

    @property
    def closed(self) -> bool:
        return self._http.is_closed

    def close(self) -> None:
        self._http.close()
