"""The command line. Each command imports what it needs, so that `--help` loads nothing else."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from memstream.cli import (
    demo,
    importing,
    maintaining,
    operating,
    reads,
    reversals,
    serving,
    work,
    writes,
)
from memstream.cli.options import Target

app = typer.Typer(
    name="memstream",
    help="A streaming memory for AI agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (demo, writes, reversals, reads, work, importing, operating, serving, maintaining):
    app.add_typer(group.commands)


@app.callback()
def _target(
    context: typer.Context,
    url: Annotated[
        str | None, typer.Option(help="A directory, kafka:// or http:// address. Or MEMSTREAM_URL.")
    ] = None,
    index: Annotated[str | None, typer.Option(help="A Qdrant server's URL.")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    key: Annotated[str | None, typer.Option(help="A server's API key. Or MEMSTREAM_KEY.")] = None,
) -> None:
    context.obj = Target(url, index, config, key)


def _tune_interpreter() -> None:
    """A library must leave these alone, but a command has its process to itself."""
    gc.set_threshold(20_000)  # the default collects hundreds of times during imports
    atexit.register(gc.freeze)  # and once more, over everything, at exit
    sys.setswitchinterval(0.001)  # each hop between threads may wait this long for the GIL


def main() -> None:
    _tune_interpreter()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # whatever the terminal's encoding
    try:
        app(prog_name="memstream")
    except Exception as error:
        from memstream.cli.output import complain
        from memstream.schemas.errors import Error, InvalidInput

        if not isinstance(error, Error):
            raise
        complain(str(error))
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
