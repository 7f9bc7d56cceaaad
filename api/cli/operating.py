"""The command that runs a Kafka store's writer."""

import logging
from typing import Annotated

import typer

import memstream

commands = typer.Typer()

_METRICS_PORT = 9464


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
    from memstream.consumers.worker import run_worker

    settings = context.obj.settings(metrics_port=metrics_port)
    if settings.mode != "kafka":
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
