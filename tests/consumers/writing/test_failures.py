"""The rule in `consumers/failures.py`, and indexes that heal from the log."""

import shutil
import subprocess
import uuid

import pytest
from qdrant_client.http.exceptions import UnexpectedResponse

import memstream
from memstream.client.connect import Client
from memstream.client.local.store import Local
from memstream.consumers.monitoring.metrics import Metrics
from memstream.consumers.wiring import open_parts
from memstream.consumers.writing.failures import Retries
from memstream.pipeline.store.points import ENTRIES, Watermark
from memstream.pipeline.store.selection import ANY
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from support.scopes import files_holding, texts
from support.services import eventually

KIM = ScopeKey("default", "kim")
SERVER = "http://127.0.0.1"


def note(client, text):
    return client.scope("kim").add([("tool", text)]).wait(90)


def notes(client):
    """None while the index cannot answer."""
    try:
        return texts(client.scope("kim"), "episode")
    except memstream.Unavailable:
        return None


def test_pauses_grow_to_a_limit_and_start_again_after_a_success(caplog):
    retries = Retries("a loop", lambda: None, longest_pause=0.3)
    pauses = [retries.failed(KeyError("a user's words")) for _ in range(5)]
    assert (pauses, retries.problem) == (
        [0.05, 0.1, 0.2, 0.3, 0.3],
        "a loop will try again: KeyError",
    )
    assert len(caplog.records) == 1
    retries.succeeded()
    assert (retries.problem, retries.failed(KeyError())) == (None, 0.05)


def test_an_outage_shows_in_the_status_and_the_metrics_until_it_ends(tmp_path, monkeypatch):
    def down(texts):
        raise memstream.Unavailable("the embedder is down")

    metrics = Metrics()
    with Client(Local(open_parts(load_settings(url=tmp_path), metrics=metrics))) as client:
        status = client._backend.status
        with monkeypatch.context() as patch:
            patch.setattr(client._connection.parts.embedder, "embed", down)
            receipt = client.scope("kim").add("Said in the outage")
            assert "the embedder is down" in eventually(lambda: status().problem)
            assert metrics.registry.get_sample_value("memstream_writer_retries_total") > 0
        assert receipt.wait().changes
        eventually(lambda: status().fresh)


def test_a_wrong_setting_is_named_and_is_blamed_on_no_event(tmp_path):
    with memstream.connect(tmp_path, config={"embedder_dimensions": 7}) as client:
        receipt = client.scope("kim").add("I live in Leeds.")
        with pytest.raises(memstream.InvalidInput, match="embedder_dimensions to 384"):
            receipt.wait()
    with memstream.connect(tmp_path) as client:
        assert texts(client.scope("kim"), "fact") == ["I live in Leeds."]


def test_a_wrong_setting_stops_a_worker_at_its_start(broker, tmp_path, start_worker):
    worker = start_worker(broker.new_store(tmp_path) | {"embedder_dimensions": 7})
    assert worker.process.wait(120) == 2
    assert "embedder_dimensions to 384" in worker.output.read_text()


def test_bytes_that_change_in_an_index_file_are_never_served(tmp_path):
    with memstream.connect(tmp_path) as client:
        note(client, "qwertzuiop")
        note(client, "the last")
    changed = files_holding(tmp_path / "index", "qwertzuiop")
    for path in changed:
        path.write_bytes(path.read_bytes().replace(b"qwertzuiop", b"qwertXuiop"))

    with memstream.connect(tmp_path) as client:
        assert (bool(changed), notes(client)) == (True, None)
        assert eventually(lambda: notes(client)) == ["qwertzuiop", "the last"]
        assert client.verify().problems == []


@pytest.mark.parametrize(("collection", "harm"), [("entries", "emptied"), ("hot", "removed")])
def test_no_file_of_an_index_is_needed(tmp_path, collection, harm):
    with memstream.connect(tmp_path / "whole") as client:
        note(client, "kept")
    index = tmp_path / "whole/index/0"
    parts = sorted({*index.glob(f"{collection}/segments/*/*"), index / "checkpoint.json"})
    for number, part in enumerate(parts):
        # Not `copytree`, which would fill in the holes of sparse files.
        copy = tmp_path / str(number)
        subprocess.run(["cp", "-R", tmp_path / "whole", copy], check=True)
        target = copy / part.relative_to(tmp_path / "whole")
        for file in [path for path in (target, *target.rglob("*")) if path.is_file()]:
            file.write_bytes(b"") if harm == "emptied" else file.unlink()
        with memstream.connect(copy) as client:
            assert eventually(lambda: notes(client)) == ["kept"], part
            assert [hit.text for hit in client.scope("kim").recall("kept")] == ["kept"], part
            assert client.verify().problems == [], part
    assert len(parts) > 5


def test_a_damaged_point_on_a_server_is_found_by_verify_and_healed_by_a_write(tmp_path, qdrant):
    with memstream.connect(tmp_path, index=SERVER) as client:
        operation = note(client, "one")
        records = client._connection.parts.index._named(ENTRIES)
        qdrant.set_payload(records, {"body": "{"}, [str(uuid.UUID(operation.id))])
        assert client.verify().problems == ['["default","kim"]: its points are damaged']

        client._connection.parts.visibility._writer._drafts.clear()  # or it would not read that
        operation = note(client, "two")
        assert (notes(client), client.verify().problems) == (["one", "two"], [])
        qdrant.set_payload(records, {"body": "{"}, [str(uuid.UUID(operation.id))])

    with memstream.connect(tmp_path, index=SERVER) as client:  # it reads that as it opens
        assert (notes(client), client.verify().problems) == (["one", "two"], [])


def test_a_server_that_comes_back_empty_is_filled_again(tmp_path, qdrant):
    with memstream.connect(tmp_path, index=SERVER) as client:
        note(client, "one")

        def missing_once(name):
            qdrant.fault, qdrant.client = None, type(qdrant.client)(":memory:")
            raise UnexpectedResponse(404, "", b"{}", {})

        qdrant.fault = missing_once
        assert eventually(lambda: qdrant.fault is None and notes(client)) == ["one"]


def test_the_index_of_another_store_is_not_used(tmp_path):
    for name in ("ours", "theirs"):
        with memstream.connect(tmp_path / name) as client:
            note(client, name)
    shutil.rmtree(tmp_path / "ours/index")
    (tmp_path / "theirs/index").rename(tmp_path / "ours/index")
    with memstream.connect(tmp_path / "ours") as client:
        assert (notes(client), client.verify().problems) == (["ours"], [])


def test_a_reader_whose_index_lost_a_scope_heals_it_at_anothers_write(store):
    with memstream.connect(config=store) as reader:
        note(reader, "one")
        reader._connection.parts.index.drop(KIM, ANY)
        with memstream.connect(config=store) as other:
            note(other, "two")
        assert notes(reader) == ["one", "two"]


def test_an_index_that_is_ahead_of_kafka_is_built_again(broker, tmp_path, start_worker):
    store = broker.new_store(tmp_path, partitions=1)
    start_worker(store)
    with memstream.connect(config=store) as client:
        note(client, "one")
        client._connection.parts.index.advance(0, Watermark(1000, 1000))
        assert client.verify().problems == ["the index is ahead of the log"]
    with memstream.connect(config=store) as client:
        note(client, "two")
        assert notes(client) == ["one", "two"]


def test_verify_finds_a_shared_index_that_stays_behind(broker, tmp_path, start_worker, qdrant):
    store = broker.new_store(tmp_path, partitions=1)
    worker = start_worker(store)  # it writes an index of its own, and not the server's
    with memstream.connect(config=store) as client:
        note(client, "one")
    worker.stop()
    with memstream.connect(config=store | {"index": SERVER, "timeout": 3}) as client:
        assert client.verify().problems == ["the index is behind the log in partition 0"]
