"""The options that commands share."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import memstream

if TYPE_CHECKING:
    from memstream.schemas.settings import Settings

User = Annotated[str, typer.Option("--user", "-u", envvar="MEMSTREAM_USER", help="Whose memory.")]
Tenant = Annotated[str, typer.Option(envvar="MEMSTREAM_TENANT", help="The user's tenant.")]
Agent = Annotated[str | None, typer.Option(help="The agent that writes.")]
Conversation = Annotated[str | None, typer.Option(help="The conversation that it belongs to.")]
EventId = Annotated[str | None, typer.Option("--id", help="An id that makes a retry harmless.")]
At = Annotated[str | None, typer.Option(help="When it happened: ISO 8601 or epoch time.")]
Metadata = Annotated[str | None, typer.Option(help="A JSON object to keep with it.")]
After = Annotated[str | None, typer.Option(help="The token of a write to wait for.")]
Kinds = Annotated[
    list[str] | None,
    typer.Option("--kinds", "--kind", help="episode, fact, artifact or document; or several."),
]
AsOf = Annotated[str | None, typer.Option(help="What was true at this time.")]
Where = Annotated[
    str | None, typer.Option(help='Conditions on metadata, as JSON: {"stars": {"gte": 4}}.')
]
Also = Annotated[list[str] | None, typer.Option(help="Another user of the tenant to read too.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


@dataclass(frozen=True)
class Target:
    url: str | None
    index: str | None
    config: Path | None
    key: str | None

    def settings(self, **given: object) -> "Settings":
        from memstream.schemas.settings import load_settings

        return load_settings(self.config, url=self.url, index=self.index, **given)

    def connect(self) -> "memstream.Client":
        return memstream.connect(self.url, index=self.index, key=self.key, config=self.config)


@contextmanager
def open_scope(
    context: typer.Context,
    user: str,
    tenant: str,
    agent: str | None = None,
    conversation: str | None = None,
) -> Iterator["memstream.Scope"]:
    with context.obj.connect() as client:
        yield client.scope(user, tenant=tenant, agent=agent, conversation=conversation)


def open_file(path: Path) -> io.BufferedReader:
    try:
        return cast(io.BufferedReader, sys.stdin.buffer) if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise memstream.InvalidInput(f"cannot read {path}: {error.strerror}") from None


def parse_object(option: str, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise memstream.InvalidInput(f"{option} is not JSON: {error}") from None


def split_kinds(given: list[str] | None) -> list[str] | None:
    if not given:
        return None
    return [kind.strip().lower().removesuffix("s") for item in given for kind in item.split(",")]
