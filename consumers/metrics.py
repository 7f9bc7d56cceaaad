"""What a worker tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Histogram, start_http_server

from memstream.schemas.errors import Unavailable

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.write_to_visible = Histogram(
            "memstream_write_to_visible_seconds",
            "Time from an event's write until the writer's index can answer from it.",
            buckets=_SECONDS,
            registry=self.registry,
        )
        self.refiner_tokens = Counter(
            "memstream_refiner_tokens",
            "Tokens that the refiner's model read and wrote.",
            ["direction"],
            registry=self.registry,
        )
        self.refiner_failures = Counter(
            "memstream_refiner_failures",
            "Calls to the refiner's model that gave no usable answer.",
            ["cause"],
            registry=self.registry,
        )
        self.refiner_rejected = Counter(
            "memstream_refiner_rejected",
            "Proposed changes that cited what the model was not shown.",
            registry=self.registry,
        )

    def serve(self, host: str, port: int) -> int:
        """Serve from a background thread, and return the port."""
        try:
            server, _ = start_http_server(port, host, self.registry)
        except OSError as error:
            raise Unavailable(
                f"cannot serve metrics on {host}:{port} ({error}); choose another --metrics-port"
            ) from error
        return server.server_port
