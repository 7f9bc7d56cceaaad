"""The options that commands share, and how a command gets its store and scope from them."""

import inspect
import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import memstream
from memstream.cli.output import report

if TYPE_CHECKING:
    from memstream.schemas.settings import Settings

User = Annotated[str, typer.Option("--user", "-u", envvar="MEMSTREAM_USER", help="Whose memory.")]
Tenant = Annotated[str, typer.Option(envvar="MEMSTREAM_TENANT", help="The user's tenant.")]
Project = Annotated[
    str | None, typer.Option(envvar="MEMSTREAM_PROJECT", help="The project to work in.")
]
ByAgent = Annotated[str | None, typer.Option("--agent", help="Only what this agent wrote.")]
ByConversation = Annotated[
    str | None, typer.Option("--conversation", help="Only what was written in this conversation.")
]
Agent = Annotated[str | None, typer.Option(help="The agent that writes.")]
Conversation = Annotated[str | None, typer.Option(help="The conversation that it belongs to.")]
EventId = Annotated[str | None, typer.Option("--id", help="An id that makes a retry harmless.")]
At = Annotated[str | None, typer.Option(help="When it happened: ISO 8601 or epoch time.")]
Metadata = Annotated[str | None, typer.Option(help="A JSON object to keep with it.")]
After = Annotated[str | None, typer.Option(help="The token of a write to wait for.")]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kinds", "--kind", help="episode, fact, artifact, document, plan or record; or several."
    ),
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
    context: typer.Context, user: str, tenant: str, project: str | None, **labels: str | None
) -> Iterator["memstream.Scope"]:
    with context.obj.connect() as client:
        yield client.scope(user, tenant=tenant, project=project or None, **labels)


def open_file(path: Path) -> io.BufferedReader:
    try:
        return cast(io.BufferedReader, sys.stdin.buffer) if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise memstream.InvalidInput(f"cannot read {path}: {error.strerror}") from None


def parse_object(option: str, text: str | bytes | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise memstream.InvalidInput(f"{option} is not JSON: {error}") from None


def split_kinds(given: list[str] | None) -> list[str] | None:
    if not given:
        return None
    return [kind.strip().lower().removesuffix("s") for item in given for kind in item.split(",")]


# Options that many commands have. The first five choose the scope, and the rest go to the command.
_SHARED: dict[str, tuple[Any, Any]] = {
    "user": (User, Parameter.empty),
    "tenant": (Tenant, "default"),
    "project": (Project, None),
    "agent": (Agent, None),
    "conversation": (Conversation, None),
    "metadata": (Metadata, None),
    "id": (EventId, None),
    "at": (At, None),
    "kinds": (Kinds, None),
    "as_of": (AsOf, None),
    "where": (Where, None),
    "also": (Also, None),
    "after": (After, None),
    "as_json": (AsJson, False),
}


def on_scope(commands: typer.Typer, options: str = "") -> Callable[[Callable[..., Any]], None]:
    """Make a command of a function that takes a user's `Scope`, and then its own arguments.

    It also gets --user, --tenant, --project, --json and the shared `options` named. A function
    that writes returns its receipt, which is reported. One that reads takes `as_json`, and prints.
    """

    def register(function: Callable[..., Any]) -> None:
        parameters = inspect.signature(function).parameters
        names = ["user", "tenant", "project", *options.split(), "as_json"]
        own = [p for p in list(parameters.values())[1:] if p.name not in (*names, "shared")]
        labels = [name for name in ("project", "agent", "conversation") if name in names]

        def run(context: typer.Context, user: str, tenant: str, **given: Any) -> None:
            as_json = given["as_json"] if "as_json" in parameters else given.pop("as_json")
            for name in given.keys() & {"metadata", "where", "extra"}:
                given[name] = parse_object(f"--{name}", given[name])
            if "kinds" in given:
                given["kinds"] = split_kinds(given["kinds"])
            with open_scope(context, user, tenant, **{n: given.pop(n) for n in labels}) as scope:
                if receipt := function(scope, **given):
                    report(receipt, as_json)

        keyword = Parameter.KEYWORD_ONLY
        added = (
            Parameter(n, keyword, annotation=_SHARED[n][0], default=_SHARED[n][1]) for n in names
        )
        first = Parameter("context", Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
        run.__signature__ = inspect.Signature([first, *own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {}
        commands.command(function.__name__.strip("_").replace("_", "-"), help=function.__doc__)(run)

    return register
