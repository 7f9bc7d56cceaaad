"""Other embedders and the reranker, through the client."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import memstream
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.pipeline.adapters.models.model_files import locate
from memstream.schemas.settings import load_settings

ON_TORCH = "the torch extra is not installed"


@pytest.fixture
def endpoint():
    """Speaks OpenAI's protocol, with real vectors squeezed into a narrow cone."""
    model = Embedder(load_settings())

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.seen.append((self.path, self.headers["authorization"], body))
            vectors = model.embed(text.rpartition(": ")[2] for text in body["input"])
            rows = [np.frombuffer(vectors[t.rpartition(": ")[2]], "<f4") for t in body["input"]]
            data = [{"index": n, "embedding": [2, *row.tolist()]} for n, row in enumerate(rows)]
            refused = len(rows) > server.most or any("poison" in text for text in body["input"])
            self.send_response(413 if refused else server.status)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data[::-1]}).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.seen, server.status, server.most = [], 200, 64
    server.config = {
        "embedder": "remote",
        "embedder_url": f"http://127.0.0.1:{server.server_port}",
        "embedder_key": "k",
        "embedder_dimensions": 385,
        "embedder_query_prefix": "query: ",
        "embedder_text_prefix": "passage: ",
    }
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_an_endpoint_that_takes_few_texts_gets_smaller_batches(endpoint, tmp_path):
    endpoint.most = 12
    with memstream.connect(tmp_path, config=endpoint.config) as client:
        kim = client.scope("kim")
        kim.add([("tool", f"line {number}") for number in range(70)]).wait()
        assert len(list(kim.memories())) == 70


def test_a_text_that_an_endpoint_refuses_is_refused_alone(endpoint, tmp_path):
    with memstream.connect(tmp_path, config=endpoint.config) as client:
        kim = client.scope("kim")
        endpoint.status = 503  # so that all three wait, and are decided as one batch
        _, refused, _ = (kim.add([("tool", text)]) for text in ("one", "poison", "two"))
        endpoint.status = 200
        assert [memory.text for memory in kim.memories()] == ["one", "two"]
        with pytest.raises(memstream.InvalidInput, match="dead letters"):
            refused.wait()
        (letter,) = client._connection.parts.log.dead_letters()
        assert "the embedder refuses this text" in letter.cause


@pytest.mark.parametrize("declared", [{"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_both_forms_of_a_pooling_file_are_read(tmp_path, declared):
    graph, tokenizer, _ = locate(load_settings().embedder, load_settings().embedder_path)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(declared))
    (tmp_path / "model.onnx").symlink_to(graph)
    (tmp_path / "tokenizer.json").symlink_to(tokenizer)

    def vector(**given):
        return Embedder(load_settings(given)).embed(["Tides"])

    assert vector(embedder_path=tmp_path) == vector(embedder_pooling="cls") != vector()


def test_the_default_model_is_fetched_at_one_revision(tmp_path, monkeypatch):
    revisions = set()

    def download(name, file, revision=None):
        revisions.add(revision)
        return tmp_path / file

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    locate(load_settings().embedder)
    assert [len(revision or "") for revision in revisions] == [40]


def test_an_endpoint_embeds_and_its_high_cosines_do_not_pass_for_answers(endpoint, tmp_path):
    with memstream.connect(tmp_path, config=endpoint.config) as client:
        kim = client.scope("kim")
        kim.add(["The puppy chewed my slippers.", "Tax returns are due soon."])

        assert [m.text for m in kim.recall("a young dog")] == ["The puppy chewed my slippers."]
        assert kim.recall("quantum chromodynamics") == []
    inputs = [text for _, _, body in endpoint.seen for text in body["input"]]
    assert {"query: a young dog", "passage: Tax returns are due soon."} <= {*inputs}
    assert {(p, key, b["model"]) for p, key, b in endpoint.seen} == {
        ("/v1/embeddings", "Bearer k", "remote")
    }


@pytest.mark.parametrize(
    ("status", "error"),
    [(429, memstream.Unavailable), (400, memstream.Unavailable), (401, memstream.Denied)],
)
def test_a_write_outlasts_a_failing_endpoint(endpoint, tmp_path, status, error):
    with memstream.connect(tmp_path, config=endpoint.config) as client:
        endpoint.status = status
        receipt = client.scope("kim").add("The puppy chewed my slippers.")
        with pytest.raises(error, match="durable"):
            receipt.wait()
        endpoint.status = 200
        assert receipt.wait().changes


def test_a_folder_names_its_own_pooling(tmp_path):
    settings = load_settings()
    graph, tokenizer, _ = locate(settings.embedder, settings.embedder_path)
    (tmp_path / "any name.onnx").symlink_to(graph)
    (tmp_path / "tokenizer.json").symlink_to(tokenizer)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')

    def vector(**given):
        return Embedder(load_settings(given)).embed(["Hello"])

    assert vector(embedder_path=tmp_path) == vector(embedder_pooling="cls") != vector()


def test_a_static_embedder_finds_by_meaning_and_is_not_its_teacher(tmp_path):
    config = {"embedder": "static:Xenova/all-MiniLM-L6-v2", "cache_dir": tmp_path / "cache"}
    with memstream.connect(tmp_path, config=config) as client:
        kim = client.scope("kim")
        kim.add(["The puppy chewed my slippers.", "Tax returns are due soon.", "?!"])
        assert kim.recall("dog")[0].text == "The puppy chewed my slippers."
    with pytest.raises(memstream.Conflict, match="embedded with static:"):
        memstream.connect(tmp_path)


def test_a_device_that_onnxruntime_lacks_is_refused_by_name():
    with pytest.raises(memstream.InvalidInput, match="no DmlExecutionProvider"):
        Embedder(load_settings({"embedder_device": "directml"})).load()


def test_a_multilingual_model_finds_an_english_fact_from_spanish_and_chinese(tmp_path):
    pytest.importorskip("sentence_transformers", reason=ON_TORCH)
    config = {"embedder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
    with memstream.connect(tmp_path, config=config) as client:
        kim = client.scope("kim")
        for said in ("I'm allergic to peanuts.", "I live in Berlin.", "I drive a red Toyota."):
            kim.add(said)

        for question, answer in {
            "¿A qué soy alérgico?": "peanuts",
            "¿En qué ciudad vivo?": "Berlin",
            "我对什么过敏？": "peanuts",
            "我开什么车？": "Toyota",
        }.items():
            best = kim.recall(question)[0]
            assert (best.kind, answer in best.text) == ("fact", True)


def test_a_cross_encoder_with_enough_weight_overrules_the_keywords(tmp_path):
    pytest.importorskip("sentence_transformers", reason=ON_TORCH)
    config = {"reranker": "cross-encoder/ms-marco-MiniLM-L6-v2", "ranking": {"reranker": 0.6}}
    with memstream.connect(tmp_path, config=config) as client:
        kim = client.scope("kim")
        kim.add("Somebody asked how tall the tower is.")
        kim.add("The tower stands 324 metres high.")
        best = kim.recall("How tall is the tower?", explain=True)[0]

        assert "324" in best.text
        assert best.signals["reranker"] > 0
