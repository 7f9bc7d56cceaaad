"""OpenTelemetry spans for one write, from its caller to the index. They hold no user's text.

An event carries its caller's span as `traceparent`, so a trace crosses any log. Until the program
has set up an SDK, nothing here imports anything.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memstream.consumers.writing.report import Report

# One for each of the writer's stages, in the order of `report.STAGES`.
_STAGES = ("log", "decide", "embed", "append", "index")


def _tracer() -> Any:
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return None
    return trace.get_tracer("memstream")


def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


@contextmanager
def publishing(event_type: str) -> Iterator[str | None]:
    """The span of a write until it is durable. It gives the event's `traceparent`."""
    if (tracer := _tracer()) is None:
        yield None
        return
    from opentelemetry.trace import SpanKind, StatusCode

    # An error's message may quote the write, so only its class is recorded.
    with tracer.start_as_current_span(
        "memstream.publish",
        kind=SpanKind.PRODUCER,
        attributes={"memstream.event.type": event_type},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        carrier: dict[str, str] = {}
        _propagator().inject(carrier)
        try:
            yield carrier.get("traceparent")
        except Exception as error:
            span.set_status(StatusCode.ERROR, type(error).__name__)
            raise


def written(partition: int, report: "Report") -> None:
    """Record each traced event's stages, from the times that the writer took anyway."""
    if (tracer := _tracer()) is None:
        return
    from opentelemetry.trace import SpanKind, set_span_in_context

    for arrival, prepared in report.events:
        if not prepared.event.traceparent:
            continue
        times = [_nanoseconds(t) for t in (min(arrival.written_at, report.ends[0]), *report.ends)]
        attributes = {
            "memstream.event.type": prepared.event.type,
            "memstream.partition": partition,
            "memstream.offset": arrival.offset,
            "memstream.batch.size": len(report.events),
        }
        caller = _propagator().extract({"traceparent": prepared.event.traceparent})
        whole = tracer.start_span(
            "memstream.write", caller, SpanKind.CONSUMER, attributes, start_time=times[0]
        )
        for stage, start, end in zip(_STAGES, times, times[1:], strict=False):
            tracer.start_span(
                f"memstream.{stage}", set_span_in_context(whole), start_time=start
            ).end(end)
        whole.end(times[-1])


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
