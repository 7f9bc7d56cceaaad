"""Commands that read."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memstream.cli import options as o
from memstream.cli.output import print_json, print_memories, print_operations, print_table, when

if TYPE_CHECKING:
    from memstream import Entity, Scope

commands = typer.Typer()


@o.on_scope(commands, "kinds as_of where also after")
def recall(
    scope: "Scope",
    as_json: bool,
    query: Annotated[str, typer.Argument(help="A question, or some words.")],
    limit: Annotated[int, typer.Option(help="The most to show.")] = 10,
    since: Annotated[str | None, typer.Option(help="Only what began at or after this.")] = None,
    until: Annotated[str | None, typer.Option(help="Only what began at or before this.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show each signal's share.")] = False,
    agent: o.ByAgent = None,
    conversation: o.ByConversation = None,
    **shared: Any,
) -> None:
    """Find the memories that best answer a query."""
    shared.update(agent=agent, conversation=conversation)
    found = scope.recall(query, limit=limit, since=since, until=until, explain=explain, **shared)
    print_memories(found, as_json=as_json, scored=True)


@o.on_scope(commands, "also after")
def context(
    scope: "Scope",
    as_json: bool,
    query: Annotated[str | None, typer.Argument(help="What the prompt asks, if known.")] = None,
    budget: Annotated[int, typer.Option(help="The most tokens.")] = 1000,
    documents: Annotated[bool, typer.Option("--documents", help="Search those too.")] = False,
    extra: Annotated[str | None, typer.Option(help="A JSON object to show, not store.")] = None,
    agent: o.ByAgent = None,
    conversation: o.ByConversation = None,
    **shared: Any,
) -> None:
    """Print the block of memory for a prompt."""
    shared.update(budget=budget, documents=documents, extra=extra)
    block = scope.context(query, agent=agent, conversation=conversation, **shared)
    print(json.dumps(block.model_dump(mode="json")) if as_json else block)


@o.on_scope(commands, "kinds as_of where after")
def memories(
    scope: "Scope",
    as_json: bool,
    about: Annotated[str | None, typer.Option(help="A subject, by name or relation.")] = None,
    known_at: Annotated[str | None, typer.Option(help="What was believed at this time.")] = None,
    agent: o.ByAgent = None,
    conversation: o.ByConversation = None,
    **shared: Any,
) -> None:
    """List current memories."""
    shared.update(agent=agent, conversation=conversation)
    print_memories(scope.memories(about=about, known_at=known_at, **shared), as_json=as_json)


@o.on_scope(commands, "after")
def entities(scope: "Scope", as_json: bool, **shared: Any) -> None:
    """List the people, pets, places, organisations and things that are mentioned."""
    found = scope.entities(**shared)
    if as_json:
        print_json([one.model_dump(mode="json") for one in found])
    else:
        _print_entities(found)


@o.on_scope(commands, "after")
def entity(
    scope: "Scope",
    as_json: bool,
    name: Annotated[str, typer.Argument(help='A name, or a relation such as "my sister".')],
    **shared: Any,
) -> None:
    """Show one of them, with its links and the memories that mention it."""
    found = scope.entity(name, **shared)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        _print_entities([found])
        print()
        print_memories(found.memories, as_json=False)


def _print_entities(found: "list[Entity]") -> None:
    rows = (
        [
            e.name,
            ", ".join(e.aliases),
            "; ".join(f"{link.relation} {link.name}" for link in e.links),
        ]
        for e in found
    )
    print_table(["name", "also", "links"], rows, empty="No one and nothing is mentioned yet.")


@o.on_scope(commands, "after")
def get(scope: "Scope", as_json: bool, memory_id: str, **shared: Any) -> None:
    """Show one memory in full."""
    fields = scope.get(memory_id, **shared).model_dump(mode="json")
    if as_json:
        print_json(fields)
    else:
        rows = ([name, value] for name, value in fields.items() if value not in (None, {}))
        print_table(["field", "value"], rows, empty="")


@o.on_scope(commands, "after")
def history(scope: "Scope", as_json: bool, memory_id: str, **shared: Any) -> None:
    """Show the values that a memory's key has had, and the operations that changed them."""
    found = scope.history(memory_id, **shared)
    if as_json:
        values = [memory.model_dump(mode="json") for memory in found]
        operations = [operation.model_dump(mode="json") for operation in found.operations]
        print_json({"memories": values, "operations": operations})
    else:
        print_memories(found, as_json=False)
        print()
        print_operations(found.operations, as_json=False)


@o.on_scope(commands, "after")
def log(
    scope: "Scope",
    as_json: bool,
    since: Annotated[str | None, typer.Option(help="ISO 8601 or epoch time.")] = None,
    limit: Annotated[int | None, typer.Option(help="The most to show.")] = None,
    agent: o.ByAgent = None,
    conversation: o.ByConversation = None,
    **shared: Any,
) -> None:
    """List past operations, newest first."""
    shared.update(agent=agent, conversation=conversation)
    print_operations(scope.log(since=since, limit=limit, **shared), as_json=as_json)


@o.on_scope(commands)
def watch(
    scope: "Scope",
    as_json: bool,
    after: Annotated[str | None, typer.Option(help="An operation's id to start after.")] = None,
) -> None:
    """Print operations as they are decided, one to a line, until Ctrl-C."""
    for op in scope.watch(after=after):
        line = f"{when(op.recorded_at)}  {op.id}  {op.kind}  {op.reason}"
        print(op.model_dump_json() if as_json else line, flush=True)
