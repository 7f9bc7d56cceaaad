"""Commands that run a store's writer, and tell how it is doing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.output import print_json, printable

if TYPE_CHECKING:
    from memstream.consumers.monitoring.metrics import Metrics
    from memstream.consumers.monitoring.probes import Check
    from memstream.schemas.settings import Settings
    from memstream.schemas.status import Status

commands = typer.Typer()

_METRICS_PORT = 9464
MetricsPort = Annotated[
    int | None, typer.Option(min=0, max=65535, help="Serve metrics here, with no key.")
]


def _expose(metrics: "Metrics", host: str, port: int, checks: Mapping[str, "Check"]) -> None:
    import logging

    from memstream.consumers.monitoring.probes import serve_probes

    port = serve_probes(host, port, metrics.registry, checks)
    logging.getLogger("memstream.metrics").info("Metrics at http://%s:%d/metrics", host, port)


@contextmanager
def measured_client(settings: "Settings", port: int | None) -> Iterator["memstream.Client"]:
    """A client of a store that is opened here, and keeps metrics and a log."""
    from memstream.cli.logs import start_logging
    from memstream.client.local.store import Local
    from memstream.consumers.monitoring.metrics import Metrics
    from memstream.consumers.wiring import open_parts

    if settings.mode == "http":
        raise memstream.InvalidInput("this needs the store's directory or broker as --url")
    start_logging(settings.log_format)
    metrics = Metrics()
    store = Local(open_parts(settings, metrics=metrics))
    with memstream.Client(store) as client:
        metrics.watch(store.reporter.monitor, settings.freshness_seconds)
        if port is not None:
            _expose(metrics, settings.metrics_host, port, {})
        yield client


@commands.command()
def worker(
    context: typer.Context,
    metrics_port: Annotated[
        int | None,
        typer.Option(help=f"For Prometheus. Default: {_METRICS_PORT}, or any if that is taken."),
    ] = None,
) -> None:
    """Turn a Kafka store's events into memories. Run several to share the partitions."""
    from memstream.cli.logs import start_logging
    from memstream.consumers.monitoring.metrics import Metrics
    from memstream.consumers.worker.app import Health, run_worker

    settings = context.obj.settings(metrics_port=metrics_port)
    if settings.mode != "kafka":
        raise memstream.InvalidInput(
            "a worker needs --url kafka://host:port; on a directory, each client is its own writer"
        )
    start_logging(settings.log_format)
    metrics, health, chosen = Metrics(), Health(), settings.metrics_port
    checks = {"/healthz": health.is_alive, "/readyz": health.is_ready}
    try:
        _expose(metrics, settings.metrics_host, _METRICS_PORT if chosen is None else chosen, checks)
    except memstream.Unavailable:
        if chosen is not None:
            raise
        _expose(metrics, settings.metrics_host, 0, checks)
    run_worker(settings, metrics, health)


@commands.command()
def status(context: typer.Context, as_json: o.AsJson = False) -> None:
    """Tell whether memory is fresh. The exit status is 1 if it is not."""
    with context.obj.connect() as client:
        found = client._backend.status()
    if as_json:
        print_json(found.model_dump())
    else:
        print("Memory is fresh." if found.fresh else "Memory is NOT fresh.")
        for name, value in _summary(found):
            print(f"  {name:<18}{printable(value)}")
    raise typer.Exit(0 if found.fresh else 1)


def _summary(found: "Status") -> Iterator[tuple[str, str]]:
    if found.problem:
        yield "Problem", found.problem
    waited = _duration(found.oldest_pending) if found.oldest_pending else "none"
    yield "Oldest waiting", f"{waited} (objective: {found.objective:g} s)"
    if window := found.window:
        yield "Write to visible", f"median {_duration(window.median)}, p99 {_duration(window.p99)}"
    counts = {
        "Events waiting": found.lag,
        "Workers": found.workers,
        "Partitions": found.partitions,
        "Dead letters": found.dead_letters,
    }
    yield from ((name, f"{count:,}") for name, count in counts.items() if count is not None)
    if found.tiers:
        yield "Memories", ", ".join(f"{count:,} {tier}" for tier, count in found.tiers.items())


def _duration(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"
