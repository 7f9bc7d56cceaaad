"""Routes for an orchestrator and for Prometheus."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client.exposition import choose_encoder

from memstream.server.access import Granted, Opened, check_admin

router = APIRouter(include_in_schema=False)


@router.api_route("/healthz", methods=["GET", "HEAD"])
async def alive() -> Response:
    return PlainTextResponse("yes\n")


@router.api_route("/readyz", methods=["GET", "HEAD"])
def ready(request: Request, store: Opened) -> Response:
    """A backlog does not make it unready: writes are still durable, and most reads work."""
    able = not request.app.state.stopping() and store.reporter.monitor.look().problem is None
    return PlainTextResponse("yes\n") if able else PlainTextResponse("no\n", 503)


@router.get("/metrics")
def metrics(request: Request, store: Opened, grant: Granted) -> Response:
    check_admin(grant)
    assert store.parts.metrics is not None
    encode, kind = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(store.parts.metrics.registry), media_type=kind)
