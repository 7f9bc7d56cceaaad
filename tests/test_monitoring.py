"""A real Prometheus watches a broker, a worker and a server."""

import json
import math
import re
import signal
import subprocess
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

import pytest

import memstream
from memstream.pipeline.adapters.log.opening import open_log
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from memstream.server.keys import Keys
from support.services import (
    ROOT,
    Prometheus,
    Server,
    Worker,
    cli,
    environment,
    eventually,
    free_port,
    get,
    require,
    samples,
)

AGE = "memstream:oldest_pending_age_seconds"
STALE = 'ALERTS{alertname="MemoryIsStale", alertstate="firing"}'


@pytest.fixture
def watched(broker, tmp_path):
    with ExitStack() as stack:

        def running(process):
            stack.callback(process.stop)
            return process

        store = broker.new_store(tmp_path, partitions=2)
        store |= {
            "freshness_seconds": 3,
            "canary_seconds": 1,
            "log_format": "json",
            "keys_file": tmp_path / "keys",
        }
        key, port = Keys(load_settings(store)).create("acme", admin=True)[1], free_port()
        worker = running(Worker(store))
        eventually(worker.partitions)
        server = running(Server(store, "serve", "--metrics-port", str(port)))
        yield SimpleNamespace(
            store=store,
            key=key,
            worker=worker,
            server=server,
            prometheus=running(Prometheus(tmp_path, worker.url, f"http://127.0.0.1:{port}")),
            client=stack.enter_context(memstream.connect(server.url, key=key)),
        )


def dashboard_queries():
    for file in sorted(ROOT.glob("grafana/dashboards/*.json")):
        for panel in json.loads(file.read_text())["panels"]:
            for target in panel["targets"]:
                yield re.sub(r"\$__rate_interval|\$__range", "1m", target["expr"])


def test_every_dashboard_query_has_data_and_stopping_the_worker_fires_the_alert(watched):
    prometheus, worker, numbers = watched.prometheus, watched.worker, count()
    empty = list(dashboard_queries())
    assert len(empty) > 30
    with closing(open_log(load_settings(watched.store))) as log:
        misspelt = b'{"type": "message", "user": "zoltan", "messages": "Hi", "Zanzibar": 1}'
        log.publish([(ScopeKey("acme", "zoltan"), misspelt)], written_at=datetime.now(UTC))

    def all_have_data():
        scope = watched.client.scope(f"zoltan{next(numbers)}")
        for text in ("I live in Lisbon.", "I moved to Zanzibar."):
            scope.add(text)
        assert "Zanzibar" in scope.recall("home")[0].text
        scope.context("home")
        empty[:] = [q for q in empty if all(map(math.isnan, prometheus.values(q)))]
        return not empty

    try:
        eventually(all_have_data)
    finally:
        print("No data from:", empty)
    require("jq", "deploy/smoke reads answers with it")
    addresses = {"API": watched.server.url, "PROMETHEUS": prometheus.url, "NO_PROXY": "127.0.0.1"}
    subprocess.run(
        ROOT / "deploy/smoke", env=environment({"key": watched.key}) | addresses, check=True
    )
    eventually(lambda: not prometheus.values(STALE))
    assert "zoltan" not in worker.metrics()

    worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(60) == 0
    eventually(lambda: prometheus.values(STALE))
    told = cli({"url": watched.server.url, "key": watched.key}, "status")
    assert (told.returncode, "NOT fresh" in told.stdout, "no worker" in told.stdout) == (
        1,
        True,
        True,
    )
    eventually(lambda: prometheus.values("memstream_canary_failures_total > 0"))

    watched.server.process.send_signal(signal.SIGTERM)
    assert watched.server.process.wait(60) == 0
    eventually(lambda: prometheus.values("sum(up)") == [0])
    (before,) = prometheus.values(AGE)
    eventually(lambda: prometheus.values(f"{AGE} > {before + 1}"))
    assert prometheus.values(STALE)

    printed = worker.output.read_text() + watched.server.printed()
    assert all(json.loads(line)["message"] for line in printed.splitlines())
    assert "Dead letter" in printed
    assert not re.search("Zanzibar|Lisbon|zoltan", printed)


def test_the_histogram_agrees_with_the_window_seen_from_outside(broker, tmp_path, start_worker):
    """A stalled worker spreads the windows over the buckets. The order of events bounds each."""
    store = broker.new_store(tmp_path, partitions=1)
    worker = start_worker(store)
    with memstream.connect(config=store) as client:
        kim = client.scope("kim")
        kim.add("First").wait(90)
        eventually(lambda: samples(worker.metrics())["write_to_visible_seconds_count"])
        before = samples(worker.metrics())
        worker.process.send_signal(signal.SIGSTOP)
        writes = []
        for number in range(15):
            writes.append((time.time(), kim.add(f"Note {number}"), time.time()))
            time.sleep(0.1)
        asked, stalled = time.time(), client._backend.status()
        assert (stalled.lag, stalled.workers) == (15, 1)
        assert asked - writes[0][2] <= stalled.oldest_pending <= time.time() - writes[0][0] + 0.001
        resumed = time.time()
        worker.process.send_signal(signal.SIGCONT)
        writes[-1][1].wait(90)
    after = eventually(
        lambda: (s := samples(worker.metrics()))["write_to_visible_seconds_count"] == 16 and s
    )
    seen = time.time()

    least = [resumed - returned for _, _, returned in writes]
    most = [seen - called for called, _, _ in writes]
    grown = {name: value - before[name] for name, value in after.items()}
    for name, counted in grown.items():
        if bound := re.fullmatch(r'write_to_visible_seconds_bucket{le="(.*)"}', name):
            assert (
                sum(t <= float(bound[1]) for t in most)
                <= counted
                <= sum(t <= float(bound[1]) for t in least)
            )
    assert sum(least) <= grown["write_to_visible_seconds_sum"] <= sum(most)
    stages = [value for name, value in grown.items() if name.startswith("stage_seconds_sum")]
    assert sum(stages) == pytest.approx(grown["write_to_visible_seconds_sum"])
    assert [get(f"{worker.url}/{path}").status_code for path in ("healthz", "readyz")] == [200, 200]


def test_every_metric_is_documented(server):
    served = re.findall(r"# TYPE (memstream_\w+)", get(f"{server.url}/metrics").text)
    documented = re.findall(
        r"^\| `(memstream_\w+)", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE
    )
    assert sorted(name for name in served if not name.endswith("_created")) == sorted(documented)
