"""Run an app on a socket, until SIGINT or SIGTERM."""

import ipaddress
import logging
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from memstream.schemas.errors import InvalidInput, Unavailable
from memstream.server.keys import Keys

_logger = logging.getLogger("memstream.server")

_DRAIN_SECONDS = 10
Stopping = Callable[[], bool]


def bind(host: str, port: int, keys: Keys) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not keys.required and not ipaddress.ip_address(address[0]).is_loopback:
            raise InvalidInput(
                f"without keys a server listens on loopback only, not {host}; "
                "run `memstream keys create --tenant NAME` first"
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"cannot listen on {host}:{port}: {error}") from None
    # Connections inherit this. Without it each answer waits for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(build: Callable[[Stopping], ASGIApp], listener: socket.socket, path: str = "") -> None:
    config = uvicorn.Config(
        build(lambda: server.should_exit),
        log_level="warning",
        log_config=None,
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=30,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server: uvicorn.Server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, which must not keep the store open.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    host, port = listener.getsockname()[:2]
    _logger.info("Listening on http://%s:%d%s", f"[{host}]" if ":" in host else host, port, path)
    server.run([listener])
