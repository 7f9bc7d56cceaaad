"""Commands that write. Each waits until its write is visible, and says what it did."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.output import harmless, print_json

commands = typer.Typer()


def report(receipt: "memstream.Receipt", as_json: bool) -> None:
    if receipt.id and not receipt.token:
        print(json.dumps({"id": receipt.id}) if as_json else "kept in the outbox")
        return
    operation = receipt.wait()
    if as_json:
        fields = {"id": receipt.id, "token": receipt.token}
        print_json({**fields, "operation": operation.model_dump(mode="json")})
    else:
        print(harmless(operation.reason))


@commands.command()
def add(
    context: typer.Context,
    text: Annotated[str, typer.Argument(help="What was said, or - for standard input.")],
    user: o.User,
    tenant: o.Tenant = "default",
    role: Annotated[str, typer.Option(help="user, assistant or tool.")] = "user",
    name: Annotated[str | None, typer.Option(help="The speaker's name.")] = None,
    agent: o.Agent = None,
    conversation: o.Conversation = None,
    metadata: o.Metadata = None,
    event_id: o.EventId = None,
    at: o.At = None,
    as_json: o.AsJson = False,
) -> None:
    """Record a message."""
    message = {"role": role, "name": name, "content": sys.stdin.read() if text == "-" else text}
    extra = o.parse_object("--metadata", metadata)
    with o.open_scope(context, user, tenant, agent, conversation) as scope:
        report(scope.add(message, metadata=extra, id=event_id, at=at), as_json)


@commands.command()
def act(
    context: typer.Context,
    action: Annotated[str, typer.Argument(help="create, edit, copy, move, delete or any verb.")],
    target: Annotated[str, typer.Argument(help="The file or other thing.")],
    user: o.User,
    tenant: o.Tenant = "default",
    to: Annotated[str | None, typer.Option(help="Where it was moved or copied.")] = None,
    note: Annotated[str | None, typer.Option(help="What it is, or why.")] = None,
    result: Annotated[str | None, typer.Option(help="What came of it.")] = None,
    ok: Annotated[bool, typer.Option("--ok/--failed", help="Whether it worked.")] = True,
    agent: o.Agent = None,
    conversation: o.Conversation = None,
    metadata: o.Metadata = None,
    event_id: o.EventId = None,
    at: o.At = None,
    as_json: o.AsJson = False,
) -> None:
    """Record an action."""
    extra = o.parse_object("--metadata", metadata)
    with o.open_scope(context, user, tenant, agent, conversation) as scope:
        receipt = scope.act(
            action,
            target,
            to=to,
            note=note,
            result=result,
            ok=ok,
            metadata=extra,
            id=event_id,
            at=at,
        )
        report(receipt, as_json)


@commands.command()
def remember(
    context: typer.Context,
    text: Annotated[str, typer.Argument(help="The fact.")],
    user: o.User,
    tenant: o.Tenant = "default",
    key: Annotated[str | None, typer.Option(help="A later fact with this key replaces it.")] = None,
    subject: Annotated[str | None, typer.Option(help="Whom or what it is about.")] = None,
    ttl: Annotated[float | None, typer.Option(help="Seconds until it expires.")] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Never let it fade or go cold.")] = False,
    split: Annotated[bool, typer.Option("--split", help="A fact for each statement.")] = False,
    importance: Annotated[float | None, typer.Option(help="From 0 to 1.")] = None,
    agent: o.Agent = None,
    conversation: o.Conversation = None,
    metadata: o.Metadata = None,
    event_id: o.EventId = None,
    at: o.At = None,
    as_json: o.AsJson = False,
) -> None:
    """Record an explicit fact."""
    extra = o.parse_object("--metadata", metadata)
    with o.open_scope(context, user, tenant, agent, conversation) as scope:
        receipt = scope.remember(
            text,
            key=key,
            subject=subject,
            ttl=ttl,
            pin=pin,
            split=split,
            importance=importance,
            metadata=extra,
            id=event_id,
            at=at,
        )
        report(receipt, as_json)


@commands.command()
def add_document(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A text or Markdown file, or - for standard input.")],
    user: o.User,
    tenant: o.Tenant = "default",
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
    with o.open_scope(context, user, tenant) as scope:
        named = source or file.absolute()
        report(scope.add_document(text, source=named, metadata=extra, id=event_id, at=at), as_json)


@commands.command()
def update(
    context: typer.Context,
    memory_id: str,
    text: Annotated[str, typer.Argument(help="What the fact should say.")],
    user: o.User,
    tenant: o.Tenant = "default",
    if_version: Annotated[int | None, typer.Option(help="Refuse if it has changed since.")] = None,
    agent: o.Agent = None,
    event_id: o.EventId = None,
    at: o.At = None,
    as_json: o.AsJson = False,
) -> None:
    """Correct a fact."""
    with o.open_scope(context, user, tenant, agent) as scope:
        report(scope.update(memory_id, text, if_version=if_version, id=event_id, at=at), as_json)


@commands.command()
def pin(
    context: typer.Context,
    memory_id: str,
    user: o.User,
    tenant: o.Tenant = "default",
    agent: o.Agent = None,
    as_json: o.AsJson = False,
) -> None:
    """Keep a memory from fading or going cold."""
    with o.open_scope(context, user, tenant, agent) as scope:
        report(scope.pin(memory_id), as_json)


@commands.command()
def unpin(
    context: typer.Context,
    memory_id: str,
    user: o.User,
    tenant: o.Tenant = "default",
    agent: o.Agent = None,
    as_json: o.AsJson = False,
) -> None:
    """Let a pinned memory fade again."""
    with o.open_scope(context, user, tenant, agent) as scope:
        report(scope.unpin(memory_id), as_json)


@commands.command()
def configure(
    context: typer.Context,
    implicit: Annotated[bool, typer.Option(help="Whether messages and actions give facts.")],
    user: o.User,
    tenant: o.Tenant = "default",
    as_json: o.AsJson = False,
) -> None:
    """Choose what is kept for a user."""
    with o.open_scope(context, user, tenant) as scope:
        report(scope.configure(implicit=implicit), as_json)
