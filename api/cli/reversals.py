"""Commands that take something back."""

from typing import TYPE_CHECKING, Annotated

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.output import print_json, print_table, report

if TYPE_CHECKING:
    from memstream import Receipt, Scope

commands = typer.Typer()

MemoryId = Annotated[str | None, typer.Argument(help="The memory.")]
Within = Annotated[str | None, typer.Option(help="A whole conversation.")]


@o.on_scope(commands, "agent")
def forget(scope: "Scope", memory_id: MemoryId = None, conversation: Within = None) -> "Receipt":
    """Hide a memory or a conversation. It can be undone."""
    return scope.forget(memory_id, conversation=conversation)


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
    project: Annotated[str | None, typer.Option(help="Only within this project.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Remove a memory, a conversation, a user or a tenant, for good."""
    if whole_tenant is None:
        with o.open_scope(context, user or "", tenant, project) as scope:
            receipt = scope.erase(memory_id, conversation=conversation, everything=everything)
            if everything and receipt.token and not receipt.changes:
                if project:
                    raise memstream.NotFound(f"{user!r} has nothing in the project {project!r}")
                raise memstream.NotFound(f"No such user in tenant {tenant!r}: {user!r}")
            report(receipt, as_json)
        return
    if memory_id or conversation or everything or project:
        raise memstream.InvalidInput("--whole-tenant takes no other selector")
    with context.obj.connect() as client:
        users = client.users(whole_tenant)
        for name in users:
            client.scope(name, tenant=whole_tenant).erase(everything=True)
    if as_json:
        print_json({"users": users})
    else:
        print(f"Erased {len(users):,} users.")


@o.on_scope(commands, "agent")
def undo(
    scope: "Scope",
    operation_id: Annotated[str | None, typer.Argument(help="Default: the agent's latest.")] = None,
) -> "Receipt":
    """Take back an operation."""
    return scope.undo(operation_id)


@o.on_scope(commands)
def rollback(
    scope: "Scope",
    as_json: bool,
    to: Annotated[str | None, typer.Option(help="All after this operation's id, or time.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    conversation: Annotated[str | None, typer.Option(help="Only this conversation's.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change.")] = False,
) -> "Receipt | None":
    """Undo all the operations that match."""
    from memstream.schemas.memories import notable_changes

    receipt = scope.rollback(to=to, agent=agent, conversation=conversation, dry_run=dry_run)
    if as_json or not dry_run:
        return receipt
    rows = ([c.effect, c.kind, _text(scope, c.memory_id)] for c in notable_changes(receipt.changes))
    print_table(["would be", "kind", "text"], rows, empty="Nothing would change.")
    return None


def _text(scope: "Scope", memory_id: str) -> str:
    try:
        return scope.get(memory_id).text
    except memstream.NotFound:
        return "(derived anew)"
