"""Commands that read."""

from typing import Annotated

import typer

from memstream.cli import options as o
from memstream.cli.output import print_json, print_memories, print_operations, print_table, when

commands = typer.Typer()


@commands.command()
def recall(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="A question, or some words.")],
    user: o.User,
    tenant: o.Tenant = "default",
    limit: Annotated[int, typer.Option(help="The most to show.")] = 10,
    kinds: o.Kinds = None,
    as_of: o.AsOf = None,
    since: Annotated[str | None, typer.Option(help="Only what began at or after this.")] = None,
    until: Annotated[str | None, typer.Option(help="Only what began at or before this.")] = None,
    where: o.Where = None,
    also: o.Also = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show each signal's share.")] = False,
    after: o.After = None,
    as_json: o.AsJson = False,
) -> None:
    """Find the memories that best answer a query."""
    with o.open_scope(context, user, tenant) as scope:
        found = scope.recall(
            query,
            limit=limit,
            kinds=o.split_kinds(kinds),
            as_of=as_of,
            since=since,
            until=until,
            where=o.parse_object("--where", where),
            also=also,
            explain=explain,
            after=after,
        )
    print_memories(found, as_json=as_json, scored=True)


@commands.command("context")
def context_(
    context: typer.Context,
    user: o.User,
    query: Annotated[str | None, typer.Argument(help="What the prompt asks, if known.")] = None,
    tenant: o.Tenant = "default",
    budget: Annotated[int, typer.Option(help="The most tokens.")] = 1000,
    documents: Annotated[bool, typer.Option("--documents", help="Search those too.")] = False,
    extra: Annotated[str | None, typer.Option(help="A JSON object to show, not store.")] = None,
    also: o.Also = None,
    after: o.After = None,
    as_json: o.AsJson = False,
) -> None:
    """Print the block of memory for a prompt."""
    shown = o.parse_object("--extra", extra)
    with o.open_scope(context, user, tenant) as scope:
        block = scope.context(
            query, budget=budget, documents=documents, extra=shown, also=also, after=after
        )
    if as_json:
        print_json(block.model_dump(mode="json"))
    else:
        print(block)


@commands.command()
def memories(
    context: typer.Context,
    user: o.User,
    tenant: o.Tenant = "default",
    kinds: o.Kinds = None,
    about: Annotated[str | None, typer.Option(help="A subject, by name or relation.")] = None,
    as_of: o.AsOf = None,
    known_at: Annotated[str | None, typer.Option(help="What was believed at this time.")] = None,
    where: o.Where = None,
    after: o.After = None,
    as_json: o.AsJson = False,
) -> None:
    """List current memories."""
    with o.open_scope(context, user, tenant) as scope:
        found = scope.memories(
            kinds=o.split_kinds(kinds),
            about=about,
            as_of=as_of,
            known_at=known_at,
            where=o.parse_object("--where", where),
            after=after,
        )
        print_memories(found, as_json=as_json)


@commands.command()
def get(
    context: typer.Context,
    memory_id: str,
    user: o.User,
    tenant: o.Tenant = "default",
    after: o.After = None,
    as_json: o.AsJson = False,
) -> None:
    """Show one memory in full."""
    with o.open_scope(context, user, tenant) as scope:
        fields = scope.get(memory_id, after=after).model_dump(mode="json")
    if as_json:
        print_json(fields)
    else:
        rows = ([name, value] for name, value in fields.items() if value not in (None, {}))
        print_table(["field", "value"], rows, empty="")


@commands.command()
def history(
    context: typer.Context,
    memory_id: str,
    user: o.User,
    tenant: o.Tenant = "default",
    after: o.After = None,
    as_json: o.AsJson = False,
) -> None:
    """Show the values that a memory's key has had, and the operations that changed them."""
    with o.open_scope(context, user, tenant) as scope:
        found = scope.history(memory_id, after=after)
    if as_json:
        values = [memory.model_dump(mode="json") for memory in found]
        operations = [operation.model_dump(mode="json") for operation in found.operations]
        print_json({"memories": values, "operations": operations})
    else:
        print_memories(found, as_json=False)
        print()
        print_operations(found.operations, as_json=False)


@commands.command()
def log(
    context: typer.Context,
    user: o.User,
    tenant: o.Tenant = "default",
    since: Annotated[str | None, typer.Option(help="ISO 8601 or epoch time.")] = None,
    limit: Annotated[int | None, typer.Option(help="The most to show.")] = None,
    after: o.After = None,
    as_json: o.AsJson = False,
) -> None:
    """List past operations, newest first."""
    with o.open_scope(context, user, tenant) as scope:
        print_operations(scope.log(since=since, limit=limit, after=after), as_json=as_json)


@commands.command()
def watch(
    context: typer.Context,
    user: o.User,
    tenant: o.Tenant = "default",
    after: Annotated[
        str | None, typer.Option(help="The id of an operation to start after.")
    ] = None,
    as_json: o.AsJson = False,
) -> None:
    """Print operations as they are decided, one to a line, until Ctrl-C."""
    with o.open_scope(context, user, tenant) as scope:
        for op in scope.watch(after=after):
            line = f"{when(op.recorded_at)}  {op.id}  {op.kind}  {op.reason}"
            print(op.model_dump_json() if as_json else line, flush=True)
