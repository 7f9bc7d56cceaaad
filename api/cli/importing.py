"""The command that imports files."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.output import complain, print_json
from memstream.cli.progress import progress_bar

if TYPE_CHECKING:
    from memstream.client.backend import Outgoing
    from memstream.importers.files import Contents, Options, Source
    from memstream.importers.items import Skipped

commands = typer.Typer()


class Order(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


@commands.command("import")
def import_(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(help="Files, zips or folders; - is standard input.")
    ],
    user: Annotated[str | None, typer.Option("--user", "-u", help="For what names none.")] = None,
    tenant: Annotated[str | None, typer.Option(help="For what names none.")] = None,
    project: Annotated[str | None, typer.Option(help="For all that is imported.")] = None,
    date_order: Annotated[Order | None, typer.Option(help="How to read 01/02/2026.")] = None,
    encoding: Annotated[str | None, typer.Option(help="If not Unicode; such as cp1252.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Import ChatGPT, Claude, Claude Code, OpenAI, Mem0, CSV or memstream files.

    Importing one again changes nothing.
    """
    from memstream.importers.files import Options, sources

    if missing := [path for path in files if str(path) != "-" and not path.exists()]:
        raise memstream.InvalidInput(f"cannot read {missing[0]}: there is no such file")
    options = Options(user, tenant, date_order.value if date_order else None, encoding, project)
    with context.obj.connect() as client, progress_bar("Importing", None) as show:
        run = _Import(client, options, show)
        for source in sources(files):
            run.take(source)
    if as_json:
        print_json({"events": run.events, "skipped": run.skipped})
    else:
        print(f"Imported {run.events:,} events; skipped {run.skipped:,} lines.")
    raise typer.Exit(1 if run.skipped else 0)


class _Import:
    def __init__(
        self, client: "memstream.Client", options: "Options", show: Callable[[int, str], None]
    ) -> None:
        self._client = client
        self._options = options
        self._show = show
        self.events = self.skipped = 0

    def take(self, source: "Source") -> None:
        from memstream.importers.files import Contents
        from memstream.importers.publishing import publish_all

        try:
            contents = Contents(source.file, self._options)
            if (records := contents.export_lines()) is None:
                publish_all(
                    self._client._backend, self._events(source.name, contents), self._stored
                )
                return
            from memstream.client.local.exporting import restore_all

            restored = restore_all(
                self._client._connection, records, lambda n: self._show(n, f"{n:,} records")
            )
            self._stored(restored)
        except memstream.InvalidInput as error:
            raise memstream.InvalidInput(f"{source.name}: {error}") from None

    def _events(self, name: str, contents: "Contents") -> Iterator["Outgoing"]:
        from memstream.importers.files import NO_USER
        from memstream.importers.items import Skipped

        # If nothing at all names a user, that is said once and not for every line.
        unowned: list[Skipped] | None = []
        for item in contents.events():
            if isinstance(item, Skipped) and item.cause == NO_USER and unowned is not None:
                unowned.append(item)
                continue
            if not isinstance(item, Skipped):
                for earlier in unowned or ():
                    self._skip(name, earlier)
                unowned = None
                yield item
            else:
                self._skip(name, item)
        if unowned:
            raise memstream.InvalidInput(NO_USER)

    def _skip(self, name: str, item: "Skipped") -> None:
        self.skipped += 1
        complain(f"{name}:{item.line}: skipped: {item.cause}")

    def _stored(self, count: int) -> None:
        self.events += count
        self._show(self.events, f"{self.events:,} events stored")
