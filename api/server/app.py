"""Build the FastAPI app for `memstream serve`: every route, behind the gate."""

import warnings
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from memstream.client.local.store import Local
from memstream.schemas.errors import Error, InvalidInput, describe_all
from memstream.schemas.reads import Failure
from memstream.server import console, pages, probing, reads, watching, writes
from memstream.server.gate import Gate, answer_for
from memstream.server.keys import Keys

_FAILURES = {
    401: "The key is missing, unknown or revoked.",
    403: "The key does not allow this.",
    404: "The scope has no such id.",
    409: "The request disagrees with what is stored.",
    413: "The request is too large.",
    422: "The request is malformed, or nested too deeply.",
    429: "Too many requests. See Retry-After.",
    503: "The log, the index or a model is out of reach. A write may still be stored.",
}


def build_app(store: Local, keys: Keys, stopping: Callable[[], bool]) -> FastAPI:
    # FastAPI silences this for the models that are built at import, and ours are built on use.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    app = FastAPI(
        title="memstream",
        version=version("memstream"),
        summary="A streaming memory for AI agents.",
        # FastAPI's own pages would load scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={code: {"model": Failure, "description": d} for code, d in _FAILURES.items()},
        exception_handlers={
            Error: _failed,
            RequestValidationError: _malformed,
            HTTPException: _unrouted,
        },
    )
    app.state.store, app.state.keys, app.state.stopping = store, keys, stopping
    app.state.viewer = Local(store.parts)
    app.state.watches = Counter()
    for routes in (writes, reads, watching):
        app.include_router(routes.router, prefix="/v1")
    for routes in (probing, pages, console):
        app.include_router(routes.router)
    open_paths = {"/healthz", "/readyz", *pages.PATHS}
    app.add_middleware(Gate, keys=keys, rate=store.parts.settings.rate_limit, open_paths=open_paths)
    return app


async def _failed(request: Request, error: Error) -> Response:
    return answer_for(error)


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    problems = [{**found, "loc": found["loc"][1:] or found["loc"]} for found in error.errors()]
    if problems[0]["type"] == "json_invalid":
        cause = f"{problems[0]['ctx']['error']} at character {problems[0]['loc'][0] + 1}"
        return answer_for(InvalidInput(f"not JSON: {cause}"))
    return answer_for(InvalidInput(describe_all(problems)))


async def _unrouted(request: Request, error: HTTPException) -> Response:
    if error.status_code == 400:
        return answer_for(InvalidInput("the body is not JSON in UTF-8"))
    message = f"{error.detail}; the routes are in /openapi.json"
    return JSONResponse(
        {"error": "InvalidInput", "message": message}, error.status_code, error.headers
    )
