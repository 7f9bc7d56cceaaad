"""Commands for plans and records."""

import json
import re
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.output import print_json, print_json_list, print_table

if TYPE_CHECKING:
    from memstream import Receipt, Scope

commands = typer.Typer()

Key = Annotated[str, typer.Argument(help="The record's key.")]
_WITH_STATUS = re.compile(
    r"\[(?P<status>todo|doing|done|failed|dropped)\] *(?P<text>.*)", re.DOTALL
)


@o.on_scope(commands, "agent conversation id at")
def plan(
    scope: "Scope",
    name: Annotated[str, typer.Argument(help="It replaces the plan of this name.")],
    steps: Annotated[
        list[str],
        typer.Argument(
            help="Each may begin with a status in square brackets, such as doing or done."
        ),
    ],
    **shared: Any,
) -> "Receipt":
    """Record where a task stands."""
    given = [match.groupdict() if (match := _WITH_STATUS.match(step)) else step for step in steps]
    return scope.plan(name, given, **shared)


@o.on_scope(commands, "after")
def plans(
    scope: "Scope",
    as_json: bool,
    open: Annotated[bool, typer.Option("--open/--all", help="Only those with a step left.")] = True,
    **shared: Any,
) -> None:
    """List plans, newest first."""
    found = scope.plans(open=open, **shared)
    if as_json:
        print_json_list(found)
        return
    rows = (
        ["" if number else plan.key, step.status, step.text]
        for plan in found
        for number, step in enumerate(plan.steps or ())
    )
    print_table(["plan", "status", "step"], rows, empty="No plans.")


@o.on_scope(commands, "agent conversation id at")
def put(
    scope: "Scope",
    key: Key,
    value: Annotated[str, typer.Argument(help="JSON, or - for standard input.")],
    ttl: Annotated[float | None, typer.Option(help="Seconds until it expires.")] = None,
    if_version: Annotated[
        int | None, typer.Option(help="Refuse unless it is at this version; 0 for absent.")
    ] = None,
    **shared: Any,
) -> "Receipt":
    """Keep a JSON value exactly."""
    parsed = o.parse_object("the value", sys.stdin.buffer.read() if value == "-" else value)
    return scope.put(key, parsed, ttl=ttl, if_version=if_version, **shared)


@o.on_scope(commands, "as_of after")
def fetch(scope: "Scope", as_json: bool, key: Key, **shared: Any) -> None:
    """Print a record's value. With --json, print the whole record, with its version."""
    if (record := scope.fetch(key, **shared)) is None:
        raise memstream.NotFound("there is no record with that key")
    print_json(record.model_dump(mode="json") if as_json else record.value)


@o.on_scope(commands, "after")
def records(
    scope: "Scope",
    as_json: bool,
    prefix: Annotated[str | None, typer.Option(help="Only keys that begin with this.")] = None,
    where: Annotated[str | None, typer.Option(help="Conditions on the value, as JSON.")] = None,
    **shared: Any,
) -> None:
    """List records, by key."""
    found = scope.records(prefix=prefix, where=where, **shared)  # type: ignore[arg-type]
    if as_json:
        print_json_list(found)
        return
    rows = ([r.key, r.version, json.dumps(r.value, ensure_ascii=False)] for r in found)
    print_table(["key", "version", "value"], rows, empty="No records.")
