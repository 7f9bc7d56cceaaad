import json
import logging
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import memstream
from memstream.cli.logs import _TextFreeFormatter
from memstream.pipeline.adapters.log.opening import open_log
from memstream.schemas.settings import load_settings
from memstream.server.keys import Keys
from support.services import cli, eventually, get, samples


def test_the_counters_count_what_happened(start_server, tmp_path):
    server = start_server({"url": tmp_path})
    with memstream.connect(server.url) as client:
        kim = client.scope("kim", conversation="chat")
        for _ in range(2):
            kim.add("I live in Lisbon.", id="once").wait()
        kim.add(["I live in Lisbon.", "I moved to Berlin."])
        client.scope("kim", conversation="other").add("I live in Berlin.")
        with suppress(memstream.NotFound):
            kim.forget("nothing")
        kim.recall("home")
        client.rebuild()
        client.scope("lee").add("Hello").wait()
        client.scope("lee").erase(everything=True)
    found = samples(get(f"{server.url}/metrics").text)

    expected = {
        'operations_total{kind="message",outcome="done"}': 4,
        'operations_total{kind="forget",outcome="refused"}': 1,
        'changes_total{effect="superseded",kind="fact"}': 1,
        'duplicates_total{kind="event"}': 1,
        'duplicates_total{kind="message"}': 1,
        'duplicates_total{kind="fact"}': 1,
        'recall_seconds_count{call="recall"}': 1,
        'tier_memories{tier="hot"}': 4,
        "rebuild_progress_ratio": 1,
        "rebuild_running": 0,
        "oldest_pending_age_seconds": 0,
    }
    assert {name: found[name] for name in expected} == expected


def test_health_needs_no_key_metrics_need_an_admins_and_the_canary_is_not_exported(
    start_server, tmp_path
):
    store = {"url": tmp_path, "canary_seconds": 0.2}
    keys = Keys(load_settings(store))
    plain, admin = (
        {"authorization": f"Bearer {keys.create('acme', admin=a)[1]}"} for a in (False, True)
    )
    server = start_server(store)

    assert [get(f"{server.url}/{path}").status_code for path in ("healthz", "readyz")] == [200, 200]
    assert [get(f"{server.url}/metrics", headers=h).status_code for h in ({}, plain)] == [401, 403]
    flown = eventually(
        lambda: (
            (s := samples(get(f"{server.url}/metrics", headers=admin).text))["canary_seconds_count"]
            > 1
            and s
        )
    )
    assert flown["canary_failures_total"] == 0
    with memstream.connect(tmp_path) as client:
        assert len(list(client.export())) == 1 < len(list(client.export(tenant="memstream.canary")))


def test_status_tells_a_directorys_state(tmp_path):
    cli({"url": tmp_path}, "add", "I live in Lisbon.", "--user", "kim")
    told = cli({"url": tmp_path}, "status")
    assert (told.returncode, "Memory is fresh" in told.stdout, "2 hot" in told.stdout) == (
        0,
        True,
        True,
    )
    assert json.loads(cli({"url": tmp_path}, "status", "--json").stdout)["lag"] == 0


def test_sigterm_under_load_leaves_every_acknowledged_write_decided(start_server, tmp_path):
    server, acknowledged, busy = start_server({"url": tmp_path}), [], threading.Event()

    def write(user):
        with memstream.connect(server.url) as client, suppress(memstream.Unavailable):
            while True:
                acknowledged.append((user, client.scope(user).add(f"Note {len(acknowledged)}").id))
                if len(acknowledged) > 30:
                    busy.set()

    with ThreadPoolExecutor() as pool:
        writers = pool.map(write, "abc")
        busy.wait(60)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
        list(writers)
    with closing(open_log(load_settings({"url": tmp_path}))) as log:
        decided = {
            (r.user, r.operation.event_id) for _, r in log.read(0, 0) if r.type == "operation"
        }
        assert (log.backlog(), decided >= set(acknowledged), len(decided) > 30) == ({}, True, True)


def test_a_log_line_quotes_neither_an_exception_nor_an_event():
    try:
        raise KeyError("Zanzibar")
    except KeyError as error:
        failure = KeyError, error, error.__traceback__
    record = logging.LogRecord(
        "faust.agents", logging.ERROR, "", 0, "Crashed on %r", ("Zanzibar",), failure
    )

    lines = [_TextFreeFormatter(as_json=as_json).format(record) for as_json in (True, False)]
    assert json.loads(lines[0])["exception"].startswith("KeyError\n")
    assert not any("Zanzibar" in line for line in lines)
