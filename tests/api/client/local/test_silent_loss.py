import pytest
from qdrant_client.http.exceptions import ResponseHandlingException

import memstream
from support.scopes import files_holding, texts
from support.services import free_port


def test_a_write_during_an_index_outage_is_durable_and_shows_later(local_engine_client, qdrant):
    kim = local_engine_client.scope("kim")

    def down(_):
        raise ResponseHandlingException(ConnectionError("connection refused"))

    qdrant.fault = down
    receipt = kim.add("Said in the outage")
    with pytest.raises(memstream.Unavailable, match="durable, but not visible"):
        receipt.wait()

    qdrant.fault = None
    assert texts(kim, "episode") == ["Said in the outage"]


def test_a_write_without_a_model_waits_for_a_client_that_has_one(tmp_path):
    with memstream.connect(tmp_path, config={"embedder_path": tmp_path / "none"}) as client:
        receipt = client.scope("kim").add("Kept for later")
        with pytest.raises(memstream.Error, match="embedder_path"):
            receipt.wait()

    with memstream.connect(tmp_path) as client:
        assert texts(client.scope("kim"), "episode") == ["Kept for later"]


def test_a_broker_that_is_not_there_is_named():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(memstream.Unavailable, match=address):
        memstream.connect(f"kafka://{address}", config={"timeout": 0.5})


def test_a_write_with_no_worker_is_durable_and_shows_once_one_runs(broker, tmp_path, start_worker):
    store = broker.new_store(tmp_path)
    with memstream.connect(config=store) as client:
        receipt = client.scope("kim").add("Said before any worker ran")
        with pytest.raises(memstream.Unavailable, match="memstream worker"):
            receipt.wait(timeout=0.2)

        start_worker(store)
        assert receipt.wait(timeout=90).event_id == receipt.id


def test_a_secret_reaches_no_file(tmp_path):
    key = "sk-" + "a1B2" * 8
    # With no model the event stays as the client first wrote it.
    with memstream.connect(tmp_path, config={"embedder_path": tmp_path / "none"}) as client:
        client.scope("kim").add(f"Use {key} for walrus", metadata={"auth": [key]})
        assert files_holding(tmp_path, "for walrus")
        assert not files_holding(tmp_path, key)
