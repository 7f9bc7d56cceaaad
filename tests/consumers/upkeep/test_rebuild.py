import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

import memstream
from memstream.client.local.dead_letters import retry_all
from memstream.client.local.exporting import restore_all
from memstream.pipeline.adapters.models.model_files import locate
from support.scopes import facts, files_holding, locations, texts
from support.services import cli

NO_MODEL = {"embedder_path": "/nonexistent"}


def live_a_little(client):
    kim = client.scope("kim", conversation="chat")
    kim.add("I live in Lisbon.")
    kim.add("I work at Zanzibar Mills.")
    middle = kim.act("create", "/a.pptx").wait()
    kim.add("I moved to Berlin.")
    kim.erase(facts(kim)[0].id)
    client.scope("kim", tenant="other").add("I live in Hobart.").wait()
    return kim, middle


def state(scope):
    return list(scope.memories()), scope.log(), [m.id for m in scope.recall("Berlin slides")]


def test_a_rebuild_switches_in_while_writes_go_on(store):
    with memstream.connect(config=store) as client, ThreadPoolExecutor(1) as pool:
        kim, _ = live_a_little(client)
        before, lee = state(kim), client.scope("lee")

        def write():
            for number in range(60):
                lee.add(f"Line {number}")
                assert len(texts(lee, "episode")) == number + 1

        writing, reported = pool.submit(write), []
        client.rebuild(progress=reported.append)
        writing.result()
        assert (state(kim), client.verify().problems, reported[-1] > 0) == (before, [], True)


def test_an_interrupted_rebuild_leaves_the_old_index_serving_and_resumes(tmp_path):
    def interrupt(records):
        if records >= 2000:
            raise KeyboardInterrupt

    with memstream.connect(tmp_path) as client:
        kim = client.scope("kim")
        for _ in range(800):
            kim.add("Hello")
        with pytest.raises(KeyboardInterrupt):
            client.rebuild(progress=interrupt)
        assert len(kim.log()) == 800

    with memstream.connect(tmp_path, config=NO_MODEL) as client:
        reported = []
        client.rebuild(progress=reported.append)
        assert (reported[-1] < 2000, client.verify().problems) == (True, [])


def test_a_writer_in_mid_batch_survives_another_clients_alias_switch(qdrant, tmp_path):
    with (
        memstream.connect(tmp_path, index="http://127.0.0.1") as writer,
        memstream.connect(tmp_path, index="http://127.0.0.1") as operator,
    ):
        # The operator's own writer would wait for the switch, and hold the log while it waits.
        # It is stopped before there is any event, as later it could be in mid-batch already.
        operator._connection.parts.visibility._writer.write = lambda arrivals: time.sleep(0.01)
        kim, _ = live_a_little(writer)
        (alias,) = qdrant.get_aliases().aliases

        def write_just_before_the_switch(name):
            if name == "update_collection_aliases":
                qdrant.fault = None
                kim.add("I moved to Oslo.").wait()  # reaches the old collection only
                kim.add("I moved to Rome.")

        qdrant.fault = write_just_before_the_switch
        operator.rebuild()
        names = [
            c.name.removeprefix(alias.alias_name) for c in qdrant.get_collections().collections
        ]
        assert sorted(names) == ["-b", "-b-cold", "-b-documents", "-b-hot"]
        assert texts(kim, "fact") == ["I moved to Rome."]
        assert writer.verify().problems == []


def test_a_rebuild_to_an_earlier_time_leaves_out_what_was_erased_since(store, tmp_path):
    with memstream.connect(config=store) as client:
        _, middle = live_a_little(client)
        client.rebuild(to=middle.recorded_at, into=tmp_path / "then")

    assert files_holding(tmp_path / "then", "Zanzibar") == []
    with memstream.connect(tmp_path / "then") as then:
        kim = then.scope("kim")
        assert (texts(kim, "fact"), locations(kim), kim.log()[0]) == (
            ["I live in Lisbon."],
            ["/a.pptx"],
            middle,
        )
        assert kim.recall("where do I live?")[0].text == "I live in Lisbon."


def test_another_embedder_is_refused_until_the_store_is_rebuilt_with_it(tmp_path, directory_client):
    settings = directory_client._connection.parts.settings
    folder = settings.embedder_path or locate(settings.embedder).tokenizer.parent
    other = {"embedder": "another-name", "embedder_path": folder}
    with memstream.connect(tmp_path / "old") as client:
        before = state(live_a_little(client)[0])
    with pytest.raises(memstream.Conflict, match="memstream rebuild --into"):
        memstream.connect(tmp_path / "old", config=other)

    flags = ["--into", tmp_path / "new", "--embedder", "another-name", "--embedder-path", folder]
    assert cli({"url": tmp_path / "old"}, "rebuild", *flags).stdout == "Rebuilt.\n"
    with memstream.connect(tmp_path / "new", config=other) as client:
        assert state(client.scope("kim"))[:2] == before[:2]
        assert client.scope("kim").recall("slides")[0].location == "/a.pptx"


def test_better_rules_apply_to_stored_messages(tmp_path):
    with memstream.connect(tmp_path) as client:
        kim = client.scope("kim")
        kim.add("I moor at Hamble.")
        second = kim.add("I moor at Cowes.", id="second").wait()
        kim.remember("Tide tables are in the locker")
        assert len(facts(kim)) == 3

    (table := tmp_path / "attributes.toml").write_text('[berth]\nverbs = "moor at"\n')
    with memstream.connect(tmp_path, config={"attributes": table}) as client:
        client.rebuild(extract=True)
        client.rebuild(extract=True)
        kim = client.scope("kim")
        assert [(f.text, f.key) for f in facts(kim)][1:] == [("I moor at Cowes.", "berth")]
        assert facts(kim)[1].sources == ["second"]
        kim.undo(second.id)
        assert texts(kim, "fact")[1:] == ["I moor at Hamble."]


def test_an_export_moves_a_directory_to_any_store_with_its_history(store, tmp_path):
    source = {"url": tmp_path / "source"}
    with memstream.connect(source["url"]) as client:
        kim, _ = live_a_little(client)
        kim.add([("tool", "One long message. " * 20_000 + " ".join(map(str, range(40_000))))])
        before = state(kim)
        assert "Hobart" not in "".join(client.export(user="kim"))
    assert cli(source, "export", tmp_path / "backup").returncode == 0
    assert b"Zanzibar" not in (tmp_path / "backup").read_bytes()

    for _ in range(2):
        assert cli(store, "import", tmp_path / "backup").returncode == 0
    with memstream.connect(config=store) as client:
        kim = client.scope("kim")
        assert state(kim) == before
        kim.undo(before[1][2].id)
        assert texts(kim, "fact") == ["I live in Lisbon."]
        assert texts(client.scope("kim", tenant="other"), "fact") == ["I live in Hobart."]


def test_an_export_neither_overwrites_another_history_nor_undoes_an_erasure(tmp_path):
    with memstream.connect(tmp_path / "one") as one, memstream.connect(tmp_path / "two") as two:
        one.scope("kim").add("I live in Lisbon.")
        two.scope("kim").add("I live in Hobart.")
        records = list(one.export())[1:]
        with pytest.raises(memstream.Conflict, match="history of its own"):
            restore_all(two._connection, records, print)
        assert texts(two.scope("kim"), "fact") == ["I live in Hobart."]

        one.scope("kim").erase(everything=True)
        restore_all(one._connection, records, print)
        assert list(one.scope("kim").memories()) == []


@pytest.mark.parametrize("damage", ["missing", "emptied", "garbled"])
def test_a_damaged_index_is_rebuilt_unasked(tmp_path, damage):
    with memstream.connect(tmp_path) as client:
        before = state(live_a_little(client)[0])
    if damage == "missing":
        shutil.rmtree(tmp_path / "index")
    for file in tmp_path.glob("index/*/*/segments/**/*"):
        if file.is_file():
            file.write_bytes(b"" if damage == "emptied" else b"\xa5" * 4096)

    with memstream.connect(tmp_path) as client:
        assert state(client.scope("kim")) == before


def test_a_dead_letter_is_processed_once_its_cause_is_gone(tmp_path, monkeypatch):
    with memstream.connect(tmp_path) as client:
        with monkeypatch.context() as patch:
            patch.setattr("memstream.pipeline.write.actions.follow", None)
            with pytest.raises(memstream.Error, match="dead letters"):
                client.scope("kim").act("create", "/a.txt").wait()
            assert retry_all(client._connection) == (0, 1)
        assert "TypeError" in cli({"url": tmp_path}, "dead-letters").stdout

        assert retry_all(client._connection) == (1, 0)
        assert locations(client.scope("kim")) == ["/a.txt"]
        assert list(client._connection.parts.log.dead_letters()) == []


@pytest.mark.parametrize(
    "change",
    ["PRAGMA user_version=3", """INSERT INTO oplog (key, value) VALUES ('k', '{"format": 3}')"""],
)
def test_a_later_format_is_refused_by_name(tmp_path, change):
    memstream.connect(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "log.sqlite3", isolation_level=None)) as database:
        database.execute(change)
    with pytest.raises(memstream.Conflict, match="format version 3"):
        memstream.connect(tmp_path)


def test_a_full_disk_gives_an_error_and_no_false_receipt(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted without root")
    try:
        acknowledged = []
        with memstream.connect(tmp_path / "store") as client:
            kim = client.scope("kim")
            acknowledged.append(kim.add("Before").wait().event_id)
            (tmp_path / "ballast").write_bytes(bytes(shutil.disk_usage(tmp_path).free - 200_000))

            def fill():
                for number in range(1000):
                    acknowledged.append(kim.add(f"Line {number}", at=datetime.now(UTC)).id)

            with pytest.raises(memstream.Unavailable, match="full"):
                fill()
        (tmp_path / "ballast").unlink()

        with memstream.connect(tmp_path / "store") as client:
            assert [op.event_id for op in reversed(client.scope("kim").log())] == acknowledged
            assert client.verify()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
