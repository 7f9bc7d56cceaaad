"""The console's files. They hold nothing that is stored, so they need no key."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from memstream.schemas.errors import NotFound

router = APIRouter(include_in_schema=False)

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {file.name: file for file in files(__package__).joinpath("static").iterdir()}
_HEADERS = {
    # With trusted types, the browser refuses any script that would turn text into markup.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}
PATHS = {"/", "/console", "/console/", *(f"/console/{name}" for name in _FILES)}


@router.get("/")
@router.get("/console")
async def to_the_console() -> Response:
    return RedirectResponse("console/")  # relative, so it works under a proxy's prefix


@router.get("/console/")
def front_page() -> Response:
    return page("index.html")


@router.get("/console/{name}")
def page(name: str) -> Response:
    if name not in _FILES:
        raise NotFound("the console has no such file")
    kind = _TYPES.get(PurePath(name).suffix)
    return Response(_FILES[name].read_bytes(), headers=_HEADERS, media_type=kind)
