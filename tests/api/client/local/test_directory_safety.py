"""Ways in which a directory, or the index beside it, could lose an acknowledged write."""

import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import memstream
from memstream.client.connect import Client
from memstream.client.local.store import Local
from memstream.consumers.wiring import open_parts
from memstream.pipeline.adapters.index.edge_shard import Shard
from memstream.pipeline.store.selection import ANY
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.scopes import texts
from support.services import cli, get

FORKING = """
import os, sys, memstream
folder = sys.argv[1]
parent = memstream.connect(folder)
parent.scope("kim").add([("tool", "parent")]).wait()
(opened, tell_opened), (closed, tell_closed) = os.pipe(), os.pipe()
if (child := os.fork()) == 0:
    kim = memstream.connect(folder).scope("kim")
    kim.add([("tool", "child 0")]).wait()
    os.write(tell_opened, b".")
    os.read(closed, 1)
    for number in range(1, 7):
        kim.add([("tool", f"child {number}")]).wait()
    os._exit(0)
os.read(opened, 1)
parent.close()
os.write(tell_closed, b".")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
POOLING = """
import multiprocessing, sys, memstream
def write(number):
    memstream.connect(sys.argv[1]).scope("kim").add([("tool", f"child {number}")]).wait()
parent = memstream.connect(sys.argv[1])
parent.scope("kim").add([("tool", "parent")]).wait()
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(write, range(3))
    parent.close()
    pool.map(write, range(3, 7))
"""
COPYING = """
import os, shutil, subprocess, sys, memstream
folder = sys.argv[1]
kim = memstream.connect(folder).scope("kim")
kim.add([("tool", "before")]).wait()
shutil.copytree(folder, folder + "-copy", ignore=shutil.ignore_patterns("index"))
other = "import sys, memstream; memstream.connect(sys.argv[1]).close()"
subprocess.run([sys.executable, "-c", other, folder], check=True)
for number in range(7):
    kim.add([("tool", f"after {number}")]).wait()
os._exit(0)
"""
PRELOADED = """
import functools, os, memstream
folder = os.environ["STORE"]
inherited = memstream.connect(folder)
inherited.scope("kim").add([("tool", "master")]).wait()
own = functools.cache(lambda: memstream.connect(folder))
def app(request, start):
    start("200 OK", [])
    try:
        client = inherited if request["PATH_INFO"] == "/inherited" else own()
        client.scope("kim").add([("tool", request["PATH_INFO"])]).wait()
    except memstream.Unavailable as error:
        return [str(error).encode()]
    return [b"stored"]
"""


def note(scope, text):
    return scope.add([("tool", text)]).wait()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the locks that make it safe")
@pytest.mark.parametrize("program", [FORKING, POOLING, COPYING], ids=["a fork", "a pool", "a copy"])
def test_no_write_is_lost_to(tmp_path, program):
    subprocess.run([sys.executable, "-c", program, tmp_path / "store"], check=True, timeout=200)
    shutil.rmtree(tmp_path / "store/index")
    with memstream.connect(tmp_path / "store") as client:
        assert len(texts(client.scope("kim"), "episode")) == 8


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the locks that make it safe")
def test_gunicorns_preload_loses_no_write_as_its_workers_come_and_go(tmp_path, monkeypatch):
    monkeypatch.setenv("STORE", str(tmp_path / "store"))
    (tmp_path / "site_app.py").write_text(PRELOADED)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        flags = f"--preload --workers=2 --max-requests=3 --bind=fd://{listener.fileno()}".split()
        command = [sys.executable, "-m", "gunicorn", *flags, "site_app:app"]
        with subprocess.Popen(command, cwd=tmp_path, pass_fds=[listener.fileno()]) as master:
            try:
                assert "call connect() in each process" in get(f"{url}/inherited").text
                assert {get(f"{url}/{number}").text for number in range(7)} == {"stored"}
            finally:
                master.send_signal(signal.SIGTERM)
    shutil.rmtree(tmp_path / "store/index")
    with memstream.connect(tmp_path / "store") as client:
        assert texts(client.scope("kim"), "episode") == ["master", *(f"/{n}" for n in range(7))]


def test_a_backup_taken_during_writes_opens_with_all_that_was_acknowledged(store, tmp_path):
    acknowledged, done = [], threading.Event()
    with memstream.connect(config=store) as client:
        kim = client.scope("kim")

        def write():
            while not done.is_set():
                note(kim, text := f"line {len(acknowledged)}")
                acknowledged.append(text)

        note(kim, "first")
        writer = threading.Thread(target=write)
        writer.start()
        try:
            while len(before := list(acknowledged)) < 3:
                done.wait(0.01)
            client.backup(tmp_path / "backup")
        finally:
            done.set()
            writer.join()
    assert "holds a store already" in cli(store, "backup", tmp_path / "backup").stderr

    with memstream.connect(tmp_path / "backup") as restored:
        first, *kept = texts(restored.scope("kim"), "episode")
        assert (first, kept[: len(before)]) == ("first", before)
        assert kept == acknowledged[: len(kept)]
        assert restored.verify().problems == []


def test_an_index_that_has_lost_a_scope_is_noticed_and_heals(opened):
    client = opened()
    kim = client.scope("kim")
    for text in ("one", "two"):
        note(kim, text)
    parts = client._connection.parts
    parts.index.drop(ScopeKey("default", "kim"), ANY)
    assert client.verify().problems

    if parts.settings.mode == "kafka":  # this client's index is its own, and no writer uses it
        client.rebuild()
    note(kim, "three")

    assert texts(kim, "episode") == ["one", "two", "three"]
    assert [r.seq for _, r in parts.log.read(0, 0) if r.type == "operation"] == [1, 2, 3]
    assert client.verify().problems == []


@pytest.mark.parametrize("index", [None, "http://127.0.0.1"])
@pytest.mark.parametrize("grown", [0, 5], ids=["as it was", "grown again"])
def test_an_older_log_beside_a_newer_index_is_noticed(tmp_path, qdrant, index, grown):
    with memstream.connect(tmp_path / "store", index=index) as client:
        note(client.scope("kim"), "kept")
        client.backup(tmp_path / "older")
        note(client.scope("kim"), "lost with the newer log")
    with memstream.connect(tmp_path / "older") as client:
        for number in range(grown):
            note(client.scope("lee"), f"line {number}")
    shutil.copy(tmp_path / "older/log.sqlite3", tmp_path / "store")

    with memstream.connect(tmp_path / "store", index=index) as client:
        assert texts(client.scope("kim"), "episode") == ["kept"]
        assert client.verify().problems == []


def test_an_index_that_fails_in_use_is_built_again_at_the_next_opening(tmp_path, monkeypatch):
    with memstream.connect(tmp_path) as client:
        note(client.scope("kim"), "kept")
        client._connection.parts.index.drop(ScopeKey("default", "kim"), ANY)
        with monkeypatch.context() as patch:
            patch.setattr(Shard, "scroll", lambda *_: 1 / 0)
            with pytest.raises(memstream.Unavailable, match="built again"):
                texts(client.scope("kim"), "episode")
    with memstream.connect(tmp_path) as client:
        assert texts(client.scope("kim"), "episode") == ["kept"]


def test_verify_finds_a_sequence_number_that_was_given_twice(tmp_path):
    with memstream.connect(tmp_path) as client:
        for text in ("one", "two"):
            note(client.scope("kim"), text)
    with closing(sqlite3.connect(tmp_path / "log.sqlite3")) as log, log:
        log.execute(
            """UPDATE oplog SET value = CAST(replace(value, '"seq":2', '"seq":1') AS BLOB)"""
        )
    with memstream.connect(tmp_path) as client:
        assert any("more than one operation" in problem for problem in client.verify().problems)


@pytest.mark.parametrize("between", [None, "2020-01-01"], ids=["at once", "after a dated write"])
def test_writes_keep_their_order_when_the_clock_steps_back(tmp_path, between):
    now = [datetime.now(UTC)]
    with Client(Local(open_parts(load_settings(url=tmp_path), lambda: now[0]))) as client:
        kim = client.scope("kim")
        first = kim.remember("basic", key="plan").wait()
        if between:
            kim.add("An old note.", at=between).wait()
        now[0] -= timedelta(hours=1)
        second = kim.remember("pro", key="plan").wait()

        assert texts(kim, "fact") == ["pro"]
        assert second.recorded_at >= first.recorded_at
