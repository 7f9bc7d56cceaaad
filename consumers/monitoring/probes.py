"""Serve metrics and health checks on a port of their own, for a worker or a command."""

import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, make_wsgi_app

from memstream.schemas.errors import Unavailable

Check = Callable[[], bool]


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Server6(_Server):
    address_family = socket.AF_INET6


class _Quiet(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve_probes(
    host: str, port: int, registry: CollectorRegistry, checks: Mapping[str, Check]
) -> int:
    """Serve each check at its path and the metrics at any other, and return the port."""
    metrics = make_wsgi_app(registry)

    def answer(request: dict[str, Any], start: Callable[..., Any]) -> Iterable[bytes]:
        if (check := checks.get(request["PATH_INFO"])) is None:
            return metrics(request, start)  # type: ignore[no-any-return]
        passed = check()
        start("200 OK" if passed else "503 Service Unavailable", [("content-type", "text/plain")])
        return [b"yes\n" if passed else b"no\n"]

    try:
        server = (_Server6 if ":" in host else _Server)((host, port), _Quiet)
    except OSError as error:
        raise Unavailable(
            f"cannot serve metrics on {host}:{port} ({error}); choose another --metrics-port"
        ) from error
    server.set_app(answer)
    threading.Thread(target=server.serve_forever, name="memstream-probes", daemon=True).start()
    return server.server_port
