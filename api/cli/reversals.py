"""Commands that take something back."""

from typing import Annotated

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.output import print_json, print_table
from memstream.cli.writes import report

commands = typer.Typer()

MemoryId = Annotated[str | None, typer.Argument(help="The memory.")]
Within = Annotated[str | None, typer.Option(help="A whole conversation.")]


@commands.command()
def forget(
    context: typer.Context,
    user: o.User,
    memory_id: MemoryId = None,
    conversation: Within = None,
    tenant: o.Tenant = "default",
    agent: o.Agent = None,
    as_json: o.AsJson = False,
) -> None:
    """Hide a memory or a conversation. It can be undone."""
    with o.open_scope(context, user, tenant, agent) as scope:
        report(scope.forget(memory_id, conversation=conversation), as_json)


@commands.command()
def erase(
    context: typer.Context,
    memory_id: MemoryId = None,
    conversation: Within = None,
    everything: Annotated[bool, typer.Option("--everything", help="All of the user's.")] = False,
    whole_tenant: Annotated[
        str | None, typer.Option(help="Erase every user of this tenant.")
    ] = None,
    user: Annotated[str | None, typer.Option("--user", "-u", envvar="MEMSTREAM_USER")] = None,
    tenant: o.Tenant = "default",
    as_json: o.AsJson = False,
) -> None:
    """Remove a memory, a conversation, a user or a tenant, for good."""
    if whole_tenant is None:
        with o.open_scope(context, user or "", tenant) as scope:
            receipt = scope.erase(memory_id, conversation=conversation, everything=everything)
            if everything and receipt.token and not receipt.changes:
                raise memstream.NotFound(f"No such user in tenant {tenant!r}: {user!r}")
            report(receipt, as_json)
        return
    if memory_id or conversation or everything:
        raise memstream.InvalidInput("--whole-tenant takes no other selector")
    with context.obj.connect() as client:
        users = client.users(whole_tenant)
        for name in users:
            client.scope(name, tenant=whole_tenant).erase(everything=True)
    if as_json:
        print_json({"users": users})
    else:
        print(f"Erased {len(users):,} users.")


@commands.command()
def undo(
    context: typer.Context,
    user: o.User,
    operation_id: Annotated[str | None, typer.Argument(help="Default: the agent's latest.")] = None,
    tenant: o.Tenant = "default",
    agent: o.Agent = None,
    as_json: o.AsJson = False,
) -> None:
    """Take back an operation."""
    with o.open_scope(context, user, tenant, agent) as scope:
        report(scope.undo(operation_id), as_json)


@commands.command()
def rollback(
    context: typer.Context,
    user: o.User,
    to: Annotated[str | None, typer.Option(help="All after this operation's id, or time.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    conversation: Annotated[str | None, typer.Option(help="Only this conversation's.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change.")] = False,
    tenant: o.Tenant = "default",
    as_json: o.AsJson = False,
) -> None:
    """Undo all the operations that match."""
    from memstream.schemas.memories import worth_telling

    with o.open_scope(context, user, tenant) as scope:
        receipt = scope.rollback(to=to, agent=agent, conversation=conversation, dry_run=dry_run)
        if dry_run and not as_json:
            changes = worth_telling(receipt.changes)
            rows = ([c.effect, c.kind, _text(scope, c.memory_id)] for c in changes)
            print_table(["would be", "kind", "text"], rows, empty="Nothing would change.")
        else:
            report(receipt, as_json)


def _text(scope: "memstream.Scope", memory_id: str) -> str:
    try:
        return scope.get(memory_id).text
    except memstream.NotFound:
        return "(derived anew)"
