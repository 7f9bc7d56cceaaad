"""Commands on a whole store."""

import io
import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.output import complain, print_json
from memstream.cli.progress import progress_bar

commands = typer.Typer()

_METRICS_PORT = 9464


@commands.command("import")
def import_(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(help="JSON Lines of events; - is standard input.")],
    user: Annotated[str | None, typer.Option("--user", "-u", help="For events with none.")] = None,
    tenant: Annotated[str | None, typer.Option(help="For events with none.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Publish files of events, or restore exports. Importing one again changes nothing."""
    from memstream.connection import Sealed
    from memstream.exporting import restore_all
    from memstream.importing import export_lines, publish_all, read_events

    defaults = {name: v for name, v in (("user", user), ("tenant", tenant)) if v is not None}
    counts = {"events": 0, "skipped": 0}
    with ExitStack() as stack:
        opened = [(path, stack.enter_context(o.open_file(path))) for path in files]
        seekable = all(file.seekable() for _, file in opened)
        sizes = [_size(file) if seekable else 0 for _, file in opened]
        client = stack.enter_context(context.obj.connect())
        show = stack.enter_context(progress_bar("Importing", sum(sizes) or None))

        def events() -> Iterator[Sealed]:
            for path, file in opened:
                if (records := export_lines(file)) is not None:
                    counts["events"] += restore_all(client._connection, records, on_restored)
                    continue
                for item in read_events(file, defaults):
                    if isinstance(item, Sealed):
                        yield item
                    else:
                        counts["skipped"] += 1
                        complain(f"{path}:{item.line}: skipped: {item.cause}")

        def on_restored(records: int) -> None:
            show(sum(file.tell() for _, file in opened) if seekable else 0, f"{records:,} records")

        def on_durable(count: int) -> None:
            counts["events"] += count
            done = sum(file.tell() for _, file in opened) if seekable else 0
            show(done, f"{counts['events']:,} events stored")

        publish_all(client._connection, events(), on_durable)
    if as_json:
        print_json(counts)
    else:
        print(f"Imported {counts['events']:,} events; skipped {counts['skipped']:,} lines.")
    raise typer.Exit(1 if counts["skipped"] else 0)


def _size(file: io.BufferedReader) -> int:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return size


@commands.command()
def worker(
    context: typer.Context,
    metrics_port: Annotated[
        int | None,
        typer.Option(help=f"For Prometheus. Default: {_METRICS_PORT}, or any if that is taken."),
    ] = None,
) -> None:
    """Turn a Kafka store's events into memories. Run several to share the partitions."""
    from memstream.consumers.metrics import Metrics
    from memstream.consumers.opening import is_kafka
    from memstream.consumers.worker import run_worker
    from memstream.schemas.settings import load_settings

    target: o.Target = context.obj
    settings = load_settings(
        target.config, url=target.url, index=target.index, metrics_port=metrics_port
    )
    if not is_kafka(settings.url):
        raise memstream.InvalidInput(
            "a worker needs --url kafka://host:port; on a directory, each client is its own writer"
        )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logger = logging.getLogger("memstream.worker")
    logger.setLevel(logging.INFO)
    metrics = Metrics()
    chosen = settings.metrics_port
    try:
        port = metrics.serve(settings.metrics_host, _METRICS_PORT if chosen is None else chosen)
    except memstream.Unavailable:
        if chosen is not None:
            raise
        port = metrics.serve(settings.metrics_host, 0)
    logger.info("Metrics at http://%s:%d/metrics", settings.metrics_host, port)
    run_worker(settings, metrics)
