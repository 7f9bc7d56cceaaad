"""Turn the writer's reports into Prometheus metrics. Every label has a fixed set of values."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from typing import TypeVar, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from memstream.consumers.monitoring.monitor import Monitor
from memstream.consumers.writing.report import STAGES, Report
from memstream.schemas.events import TYPES, RestoreEvent, SweepEvent, TouchEvent
from memstream.schemas.memories import Effect, Kind

M = TypeVar("M", Counter, Histogram)

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.035, 0.05, 0.075, 0.1, 0.25, 0.5)
_BUCKETS = (*_SECONDS, 1, 2.5, 5, 10, 30, 60, 300)
_CAUSES = "malformed,refusal,cut off,timeout,connection,http 429,http 4xx,http 5xx".split(",")
_RECENT = 1000


class Metrics:
    """`docs/monitoring.md` describes each."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        # The latest windows, each after the time at which it closed, for `status`.
        self.recent: deque[tuple[float, float]] = deque(maxlen=_RECENT)
        histogram, counter, gauge = self._histogram, self._counter, self._gauge

        self._window = histogram(
            "write_to_visible_seconds",
            "Time from an event's write until the writer's index can answer from it.",
        )
        self._stages = histogram("stage_seconds", "That time, by stage.", stage=STAGES)
        self._operations = counter(
            "operations", "Operations decided.", kind=TYPES, outcome=("done", "refused")
        )
        self._changes = counter(
            "changes", "Changes to memories.", kind=get_args(Kind), effect=get_args(Effect)
        )
        self._duplicates = counter(
            "duplicates", "What was not stored again.", kind=("event", "message", "fact")
        )
        self._doubts = counter("doubts", "Facts that a later one may have replaced. Both are kept.")
        self._fact_models = histogram(
            "fact_model_seconds", "Time for one run of a fact model.", model=("tagger", "judge")
        )
        self._dead_letters = counter("dead_letters", "Events that could not be processed.")
        self.retries = counter("writer_retries", "Steps that a writer tried again in an outage.")
        self.partitions = gauge("owned_partitions", "Partitions that this worker writes.")
        self.reads = histogram("recall_seconds", "Time to answer.", call=("recall", "context"))

        self.canary = histogram("canary_seconds", "Time from the canary's write until its recall.")
        self.canary_failures = counter("canary_failures", "Canaries that did not come back.")

        self.rebuilding = gauge("rebuild_running", "Rebuilds under way in this process.")
        self.rebuilt = gauge("rebuild_progress_ratio", "How much of the oplog the latest has read.")

        self.refiner_tokens = counter(
            "refiner_tokens", "Tokens that its model read and wrote.", direction=("in", "out")
        )
        self.refiner_failures = counter(
            "refiner_failures", "Calls that gave no usable answer.", cause=_CAUSES
        )
        self.refiner_rejected = counter(
            "refiner_rejected", "Proposed changes that cited what the model was not shown."
        )

    def _histogram(self, name: str, meaning: str, **labels: Iterable[str]) -> Histogram:
        made = Histogram(
            name, meaning, list(labels), "memstream", buckets=_BUCKETS, registry=self.registry
        )
        return _from_zero(made, labels)

    def _counter(self, name: str, meaning: str, **labels: Iterable[str]) -> Counter:
        return _from_zero(
            Counter(name, meaning, list(labels), "memstream", registry=self.registry), labels
        )

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(name, meaning, namespace="memstream", registry=self.registry)

    def watch(self, monitor: Monitor, objective: float) -> None:
        self._gauge("freshness_objective_seconds", "The most that an event should wait.").set(
            objective
        )
        self.registry.register(_Freshness(monitor))

    def time_fact_model(self, model: str, seconds: float) -> None:
        self._fact_models.labels(model).observe(seconds)

    def record(self, report: Report) -> None:
        decided = self._count_operations(report)
        rejected = {letter.offset for letter in report.dead_letters}
        self._dead_letters.inc(len(rejected))
        for arrival, prepared in report.events:
            moments = min(arrival.written_at, report.ends[0]), *report.ends
            spans = [max(0.0, (end - start).total_seconds()) for start, end in pairwise(moments)]
            for stage, seconds in zip(STAGES, spans, strict=True):
                self._stages.labels(stage).observe(seconds)
            self._window.observe(sum(spans))
            self.recent.append((time.monotonic(), sum(spans)))
            silent = isinstance(prepared.event, TouchEvent | SweepEvent | RestoreEvent)
            if not (silent or arrival.offset in decided or arrival.offset in rejected):
                self._duplicates.labels("event").inc()

    def _count_operations(self, report: Report) -> set[int]:
        """Count the report's operations, and return the offsets of their events."""
        if any(isinstance(prepared.event, RestoreEvent) for _, prepared in report.events):
            return set()  # they were decided elsewhere
        records = [record for record in report.records if record.type == "operation"]
        for record in records:
            operation = record.operation
            self._operations.labels(operation.kind, "refused" if record.refusal else "done").inc()
            self._duplicates.labels("message").inc(record.resent or 0)
            for change in operation.changes:
                self._changes.labels(change.kind, change.effect).inc()
                self._duplicates.labels("fact").inc(change.effect == "reinforced")
        claims = (r.entry for r in report.records if r.type == "change" and not r.rewritten)
        self._doubts.inc(sum(len(c.doubts) for c in claims if c.kind == "claim" and c.version == 1))
        return {record.offset for record in records}


def _from_zero(metric: M, labels: dict[str, Iterable[str]]) -> M:
    """Start each series at 0, or Prometheus would miss its first increase."""
    for values in product(*labels.values()) if labels else ():
        metric.labels(*values)
    return metric


class _Freshness(Collector):
    """The gauges that the monitor is asked for at each scrape."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[GaugeMetricFamily]:
        sample = self._monitor.look()
        yield GaugeMetricFamily(
            "memstream_oldest_pending_age_seconds",
            "The age of the oldest event that is not known to be visible.",
            sample.age,
        )
        yield GaugeMetricFamily(
            "memstream_visible_through_timestamp_seconds",
            "Every event written before this time is visible.",
            sample.visible_through,
        )
        yield GaugeMetricFamily(
            "memstream_store_reachable",
            "1 if the log and the index answered.",
            sample.problem is None,
        )
        yield _family(
            "lag_events", "Events that are not visible yet.", "partition", sample.lag.items()
        )
        yield _family(
            "tier_memories", "Current memories in the index.", "tier", sample.tiers.items()
        )


def _family(
    name: str, meaning: str, label: str, values: Iterable[tuple[object, int]]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"memstream_{name}", meaning, labels=[label])
    for key, value in values:
        family.add_metric([str(key)], value)
    return family
