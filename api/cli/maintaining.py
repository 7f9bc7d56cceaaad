"""Commands that copy, check and repair a store."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.operating import MetricsPort, measured_client
from memstream.cli.output import complain, print_json, print_json_list, print_table, when
from memstream.cli.progress import progress_bar

commands = typer.Typer()


@commands.command()
def export(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Default: standard output.")] = None,
    user: Annotated[str | None, typer.Option("--user", "-u", help="Only this user.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant.")] = None,
    format: Annotated[
        str | None, typer.Option(help="markdown or csv: one user's memory, for a person to read.")
    ] = None,
) -> None:
    """Write out the store with its history, as a backup or for another store to import."""
    with context.obj.connect() as client:
        exported = client.export(user=user, tenant=tenant, format=format)
        lines = (f"{line}\n".encode() for line in exported)
        if file is None:
            sys.stdout.buffer.writelines(lines)
            return
        # An earlier backup of the same name stays whole until this one is.
        staged = file.with_name(f"{file.name}.partial")
        try:
            with staged.open("wb") as output:
                output.writelines(lines)
                output.flush()
                os.fsync(output.fileno())
            staged.replace(file)
        except OSError as error:
            raise memstream.Unavailable(f"cannot write {file}: {error.strerror}") from error


@commands.command()
def backup(
    context: typer.Context, directory: Annotated[Path, typer.Argument(help="A new folder.")]
) -> None:
    """Copy the store into a directory that opens as a store. Writes may go on."""
    with context.obj.connect() as client:
        client.backup(directory)
    print(f"Backed up to {directory}.")


@commands.command()
def rebuild(
    context: typer.Context,
    into: Annotated[str | None, typer.Option(help="Replay into this store instead.")] = None,
    to: Annotated[str | None, typer.Option(help="With --into: stop at this time.")] = None,
    embedder: Annotated[
        str | None, typer.Option(help="With --into: embed with this model.")
    ] = None,
    embedder_path: Annotated[Path | None, typer.Option(help="The folder that holds it.")] = None,
    embedder_dimensions: Annotated[int, typer.Option(help="The length of its vectors.")] = 384,
    extract: Annotated[bool, typer.Option("--extract", help="Find facts again too.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --extract: only show what would change.")
    ] = False,
    metrics_port: MetricsPort = None,
) -> None:
    """Replay the oplog into a new index, and switch to it."""
    if metrics_port is None:
        opened = context.obj.connect()
    else:
        opened = measured_client(context.obj.settings(), metrics_port)
    with opened as client, progress_bar("Rebuilding", None) as show:
        config = embedder and {
            **client._connection.parts.settings.model_dump(),
            "embedder": embedder,
            "embedder_path": embedder_path,
            "embedder_dimensions": embedder_dimensions,
        }
        offered = client.rebuild(
            to=to,
            into=into,
            config=config,
            extract=extract,
            dry_run=dry_run,
            progress=lambda n: show(n, f"{n:,} records"),
        )
    if offered is None:
        print("Rebuilt.")
        return
    rows = (
        [change.tenant, change.user, effect, text]
        for change in offered
        for effect, texts in (("remove", change.removed), ("add", change.added))
        for text in texts
    )
    print_table(["tenant", "user", "would", "fact"], rows, empty="No fact would change.")


@commands.command()
def sweep(
    context: typer.Context,
    now: Annotated[str | None, typer.Option(help="Act as if it were this time.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Run retention once: expire, move to the cold tier, and archive."""
    with context.obj.connect() as client:
        done = client.sweep(now)
    if as_json:
        print_json(done.model_dump())
    else:
        print(
            f"Expired {done.expired:,} and cooled {done.cooled:,} memories; "
            f"archived {done.archived:,} scopes."
        )


@commands.command()
def verify(context: typer.Context, as_json: o.AsJson = False) -> None:
    """Compare the index with a replay of the oplog."""
    with context.obj.connect() as client:
        found = client.verify()
    if as_json:
        print_json({"ok": found.ok, **found.model_dump()})
    else:
        for problem in found.problems:
            complain(problem)
        print(f"Compared {found.compared:,} records; {len(found.problems):,} problems.")
    raise typer.Exit(0 if found.ok else 1)


@commands.command("dead-letters")
def dead_letters(
    context: typer.Context,
    retry: Annotated[bool, typer.Option("--retry", help="Send them again.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """List the events that could not be processed, with their causes."""
    from memstream.client.local.dead_letters import retry_all

    with context.obj.connect() as client:
        if retry:
            done, left = retry_all(client._connection)
            if as_json:
                print_json({"processed": done, "left": left})
            else:
                print(f"Processed {done:,}; {left:,} still cannot be.")
            return
        letters = list(client._connection.parts.log.dead_letters())
    if as_json:
        print_json_list(letters)
    else:
        rows = (
            [when(d.recorded_at), f"{d.partition}:{d.offset}", d.cause, d.payload[:80]]
            for d in letters
        )
        print_table(["when", "at", "cause", "event"], rows, empty="No dead letters.")
