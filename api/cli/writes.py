"""Commands that write. Each waits until its write is visible, and says what it did."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.output import report

if TYPE_CHECKING:
    from memstream import Receipt, Scope

commands = typer.Typer()


_EVENT = "agent conversation metadata id at"


@o.on_scope(commands, _EVENT)
def add(
    scope: "Scope",
    text: Annotated[str, typer.Argument(help="What was said, or - for standard input.")],
    role: Annotated[str, typer.Option(help="user, assistant or tool.")] = "user",
    name: Annotated[str | None, typer.Option(help="The speaker's name.")] = None,
    **shared: Any,
) -> "Receipt":
    """Record a message."""
    content = sys.stdin.read() if text == "-" else text
    return scope.add({"role": role, "name": name, "content": content}, **shared)


@o.on_scope(commands, _EVENT)
def act(
    scope: "Scope",
    action: Annotated[str, typer.Argument(help="create, edit, copy, move, delete or any verb.")],
    target: Annotated[str, typer.Argument(help="The file or other thing.")],
    to: Annotated[str | None, typer.Option(help="Where it was moved or copied.")] = None,
    note: Annotated[str | None, typer.Option(help="What it is, or why.")] = None,
    result: Annotated[str | None, typer.Option(help="What came of it.")] = None,
    ok: Annotated[bool, typer.Option("--ok/--failed", help="Whether it worked.")] = True,
    **shared: Any,
) -> "Receipt":
    """Record an action."""
    return scope.act(action, target, to=to, note=note, result=result, ok=ok, **shared)


@o.on_scope(commands, _EVENT)
def remember(
    scope: "Scope",
    text: Annotated[str, typer.Argument(help="The fact.")],
    key: Annotated[str | None, typer.Option(help="A later fact with this key replaces it.")] = None,
    subject: Annotated[str | None, typer.Option(help="Whom or what it is about.")] = None,
    ttl: Annotated[float | None, typer.Option(help="Seconds until it expires.")] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Never let it fade or go cold.")] = False,
    split: Annotated[bool, typer.Option("--split", help="A fact for each statement.")] = False,
    importance: Annotated[float | None, typer.Option(help="From 0 to 1.")] = None,
    **shared: Any,
) -> "Receipt":
    """Record an explicit fact."""
    shared.update(key=key, subject=subject, ttl=ttl, pin=pin, split=split, importance=importance)
    return scope.remember(text, **shared)


@commands.command()
def add_document(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A text or Markdown file, or - for standard input.")],
    user: o.User,
    tenant: o.Tenant = "default",
    project: o.Project = None,
    source: Annotated[str | None, typer.Option(help="Its name. Default: the file's path.")] = None,
    metadata: o.Metadata = None,
    event_id: o.EventId = None,
    at: o.At = None,
    as_json: o.AsJson = False,
) -> None:
    """Keep reference text apart from memory. It replaces the last of the same source."""
    from memstream.schemas.events import MAX_EVENT_BYTES, check_size
    from memstream.schemas.text_files import decode_text

    if str(file) == "-" and source is None:
        raise memstream.InvalidInput("a document on standard input needs --source")
    with o.open_file(file) as opened:
        raw = opened.read(4 * MAX_EVENT_BYTES + 1)
    check_size(len(raw), 4 * MAX_EVENT_BYTES)
    text, extra = decode_text(raw, file), o.parse_object("--metadata", metadata)
    with o.open_scope(context, user, tenant, project) as scope:
        named = source or file.absolute()
        report(scope.add_document(text, source=named, metadata=extra, id=event_id, at=at), as_json)


@o.on_scope(commands, "agent id at")
def update(
    scope: "Scope",
    memory_id: str,
    text: Annotated[str, typer.Argument(help="What the fact should say.")],
    if_version: Annotated[int | None, typer.Option(help="Refuse if it has changed since.")] = None,
    **shared: Any,
) -> "Receipt":
    """Correct a fact."""
    return scope.update(memory_id, text, if_version=if_version, **shared)


@o.on_scope(commands, "agent")
def pin(scope: "Scope", memory_id: str) -> "Receipt":
    """Keep a memory from fading or going cold."""
    return scope.pin(memory_id)


@o.on_scope(commands, "agent")
def unpin(scope: "Scope", memory_id: str) -> "Receipt":
    """Let a pinned memory fade again."""
    return scope.unpin(memory_id)


@o.on_scope(commands)
def configure(
    scope: "Scope",
    implicit: Annotated[bool, typer.Option(help="Whether messages and actions give facts.")],
) -> "Receipt":
    """Choose what is kept for a user."""
    return scope.configure(implicit=implicit)
