import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import memstream
from memstream.client.local.dead_letters import retry_all
from support.scopes import facts, texts
from support.services import eventually

SPANISH = "Vivo en Sevilla desde enero."


def change(effect, text="", memory=None, turns=("T1",)):
    return {
        "effect": effect,
        "turns": turns,
        "memory": memory,
        "subject": "user",
        "key": "home",
        "text": text,
    }


def answer(*changes):
    return json.dumps({"changes": changes, "summary": "They spoke of home."})


GOOD = answer(change("add", "Vive en Sevilla."))


class Model(ThreadingHTTPServer):
    """Gives its replies in turn, and the last one for ever. A reply is text, a status or a stop."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.requests = [GOOD], []
        self.gate = threading.Event()
        self.gate.set()
        self.settings = {
            "refiner_model": "test",
            "refiner_url": f"http://127.0.0.1:{self.server_port}/v1",
            "refiner_key": "secret",
            "refiner_delay": 0,
            "refiner_attempts": 2,
        }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model.requests.append({"path": self.path, "headers": self.headers, **body})
        reply = model.replies.pop(0) if len(model.replies) > 1 else model.replies[0]
        if reply == "hang":
            threading.Event().wait(1)
            return
        model.gate.wait(60)
        text = GOOD if reply in ("refusal", "cut off") else reply
        if self.path.endswith("/messages"):
            stop = {"refusal": "refusal", "cut off": "max_tokens"}.get(reply, "end_turn")
            out = {"content": [{"type": "text", "text": text}], "stop_reason": stop}
        else:
            message = {"content": text, "refusal": "No." if reply == "refusal" else None}
            stop = "length" if reply == "cut off" else "stop"
            usage = {"prompt_tokens": 100, "completion_tokens": 7}
            out = {"choices": [{"message": message, "finish_reason": stop}], "usage": usage}
        if isinstance(reply, tuple):
            reply, out = reply[0], {"error": reply[1]}
        self.send_response(reply if isinstance(reply, int) else 200)
        self.end_headers()
        self.wfile.write(json.dumps(out).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def refined(model, tmp_path):
    @contextmanager
    def connect(**settings):
        with memstream.connect(tmp_path, config={**model.settings, **settings}) as client:
            yield client.scope("kim", conversation="chat"), client._connection.parts.log

    return connect


def proposals(scope, count=1):
    def decided():
        found = [op for op in scope.log() if op.kind == "proposal"]
        return found if len(found) >= count else None

    return eventually(decided, 60)


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_another_language_gives_a_fact_that_cites_its_message(refined, model, api):
    instructions = {"default": "Keep places.", "other": "Keep secrets."}
    with refined(refiner_api=api, refiner_instructions=instructions) as (kim, _):
        kim.add(SPANISH, id="m1", at="2026-02-01")
        proposals(kim)
        assert [(f.text, f.sources, f.valid_from.month) for f in facts(kim)] == [
            ("Vive en Sevilla.", ["m1"], 2)
        ]

    (request,) = model.requests
    assert "Keep places." in str(request)
    assert "Keep secrets." not in str(request)
    if api == "openai":
        assert request["response_format"]["json_schema"]["strict"]
        assert request["headers"]["authorization"] == "Bearer secret"
    else:
        assert request["output_config"]["format"]["type"] == "json_schema"
        assert request["headers"]["x-api-key"] == "secret"


def test_one_call_serves_several_turns_none_small_talk_and_none_a_replay(refined, model):
    with refined(refiner_turns=3, refiner_delay=600) as (kim, _):
        for text in ("Hi!", "Uno, dos.", "ok thanks", "Tres, cuatro.", "Cinco, seis."):
            kim.add(text)
        proposals(kim)
        kim.add(["Siete.", "Ocho.", "Nueve."])
        proposals(kim, 2)
        kim.add("Thanks, bye!").wait()
        with refined() as (replayed, _):  # in an index of its own
            assert list(replayed.memories()) == list(kim.memories())
            threading.Event().wait(0.6)

    assert len(model.requests) == 2
    assert "They spoke of home." in model.requests[1]["messages"][1]["content"]


@pytest.mark.parametrize(
    "fault", ['{"changes": [', '{"facts": []}', "refusal", "cut off", "hang", 429, 500]
)
def test_a_bad_answer_is_retried_and_a_fenced_one_repaired(refined, model, fault):
    model.replies = [fault, f"Here you are:\n```json\n{GOOD}\n```"]
    with refined(refiner_timeout=0.5) as (kim, log):
        kim.add(SPANISH)
        proposals(kim)
        assert (texts(kim, "fact"), list(log.dead_letters())) == (["Vive en Sevilla."], [])


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_an_answer_that_stays_bad_is_a_dead_letter_not_an_empty_result(refined, model, api):
    model.replies = ["refusal"]
    with refined(refiner_api=api) as (kim, log):
        kim.add(SPANISH)
        assert "failed" in proposals(kim)[0].reason
        assert [d.cause for d in log.dead_letters()] == [
            "the refiner failed: refusal, after 2 attempts"
        ]


def test_a_retry_of_its_dead_letter_asks_the_model_again(model, tmp_path):
    model.replies = [500, 500, GOOD]
    with memstream.connect(tmp_path, config=model.settings) as client:
        kim = client.scope("kim")
        kim.add(SPANISH)
        proposals(kim)
        assert retry_all(client._connection) == (1, 0)
        proposals(kim, 3)
        assert texts(kim, "fact") == ["Vive en Sevilla."]


@pytest.mark.parametrize(
    "refusal",
    [
        401,
        402,
        (429, {"type": "insufficient_quota", "code": "insufficient_quota"}),
        (400, {"type": "invalid_request_error", "message": "Your credit balance is too low."}),
    ],
    ids=str,
)
def test_a_refused_key_or_an_empty_account_loses_no_work(refined, model, refusal):
    model.replies = [refusal, refusal, GOOD]
    with refined(refiner_attempts=1) as (kim, _):
        kim.add(SPANISH)
        proposals(kim)
        assert texts(kim, "fact") == ["Vive en Sevilla."]


def test_the_model_can_correct_the_fast_lane(refined, model):
    with refined() as (kim, _):
        model.replies = [answer(change("retract", "It was a joke.", "M1"))]
        kim.add("I live in Narnia.")
        proposals(kim)
        assert facts(kim) == []

        model.replies = [answer()]
        kim.add("I own a Vespa.")
        proposals(kim, 2)
        model.replies = [answer(change("repeat", memory="M1", turns=["T2"]))]
        kim.add("Sold the Vespa.")
        proposals(kim, 3)
        assert texts(kim, "fact") == ["I own a Vespa."]


@pytest.mark.parametrize("how", ["forget", "erase"])
def test_a_result_that_comes_after_its_message_has_gone_is_dropped(refined, model, how):
    model.gate.clear()
    model.replies = [answer(change("add", "Lives by the Spree in Berlin.")), answer()]
    with refined() as (kim, _):
        kim.add("I live in Berlin.")
        eventually(lambda: model.requests)
        getattr(kim, how)(conversation="chat")
        model.gate.set()
        assert proposals(kim)[0].reason.startswith("dropped")
        assert facts(kim) == []


def test_a_worker_rejects_and_counts_ids_that_the_model_was_not_shown(
    broker, tmp_path, start_worker, model
):
    ungrounded = [change("retract", memory="M9"), change("add", "Invented.", turns=["T9"])]
    model.replies = [500, answer(*ungrounded, change("add", "Vive en Sevilla."))]
    store = broker.new_store(tmp_path, partitions=1)
    worker = start_worker({**store, **model.settings})
    with memstream.connect(config=store) as client:
        kim = client.scope("kim")
        kim.add(SPANISH).wait(90)
        assert "rejected 2 of 3" in proposals(kim)[0].reason
        assert texts(kim, "fact") == ["Vive en Sevilla."]

    served = worker.metrics()
    assert "memstream_refiner_rejected_total 2.0" in served
    assert 'memstream_refiner_tokens_total{direction="out"} 7.0' in served
    assert 'memstream_refiner_failures_total{cause="http 5xx"} 1.0' in served
