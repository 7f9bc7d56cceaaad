import json
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import memstream
from memstream.schemas.reads import REQUESTS
from memstream.schemas.settings import load_settings
from memstream.server.keys import Keys
from support.scopes import facts, files_holding
from support.services import Server, cli, eventually

SECRET = "I live in Zanzibar."


def http(server, key=None):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=60)


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """A server with keys, on which acme's kim has one fact."""
    store = {"url": tmp_path_factory.mktemp("keyed"), "rate_limit": 100_000}
    keys = Keys(load_settings(store))
    made = {
        "acme": keys.create("acme"),
        "other": keys.create("other"),
        "lee": keys.create("acme", user="lee"),
        "reader": keys.create("acme", read_only=True),
        "admin": keys.create("fuzz", admin=True),
    }
    server = Server(store)
    with memstream.connect(server.url, key=made["acme"][1]) as client:
        receipt = client.scope("kim", conversation="c").add(SECRET, id="said")
        ids = {"memory": facts(client.scope("kim"))[0].id, "operation": receipt.wait().id}
    secrets = {name: secret for name, (_, secret) in made.items()}
    yield SimpleNamespace(server=server, store=store, keys=secrets, token=receipt.token, **ids)
    server.stop()


def requests_for(keyed):
    """For each route, a request that aims at kim's data."""
    memory = {"memory_id": keyed.memory}
    own = {
        "add": {"messages": "I live in Oslo."},
        "act": {"action": "create", "target": "/a"},
        "remember": {"text": "A note"},
        "add_document": {"text": "A text", "source": "s"},
        "plan": {"name": "p", "steps": ["A step"]},
        "put": {"key": "k", "value": 1},
        "fetch": {"key": "k"},
        "configure": {"implicit": True},
        "update": {**memory, "text": "Changed"},
        **dict.fromkeys(["forget", "erase", "pin", "unpin", "get", "history"], memory),
        "undo": {"operation_id": keyed.operation},
        "rollback": {"to": keyed.operation},
        "wait": {"id": "said", "after": keyed.token},
        **{name: {"query": "where do I live?"} for name in ("recall", "context")},
        **{name: {} for name in ("memories", "plans", "records", "entities", "log", "export")},
        "entity": {"name": "my home"},
        "watch": {"after": keyed.operation},
    }
    bodies = {route: {"user": "kim", **fields} for route, fields in own.items()}
    erasure = {"type": "erase", "user": "kim", "everything": True}
    return bodies | {
        "events": {"events": [erasure]},
        "users": {},
        "status": {},
        "sweep": {},
        "verify": {},
        "rebuild": {},
    }


def send(client, route, body):
    if route == "watch":
        return client.get("/v1/watch", params=body)
    return client.post(f"/v1/{route}", json=body)


def is_untouched(keyed):
    with memstream.connect(keyed.server.url, key=keyed.keys["reader"]) as client:
        kim = client.scope("kim")
        return [fact.text for fact in facts(kim)] == [SECRET] and len(kim.log()) == 1


def test_every_route_is_tried_with_another_tenants_key_and_ids(keyed):
    requests = requests_for(keyed)
    with http(keyed.server, keyed.keys["other"]) as other, http(keyed.server) as nobody:
        assert {f"/v1/{route}" for route in requests} == {
            *nobody.get("/openapi.json").json()["paths"]
        }
        for route, body in requests.items():
            assert send(nobody, route, body).status_code == 401, route
            answer = send(other, route, body)
            assert "Zanzibar" not in answer.text, route
            if keyed.memory in str(body) or keyed.operation in str(body):
                unknown = json.loads(
                    json.dumps(body)
                    .replace(keyed.memory, "0" * 32)
                    .replace(keyed.operation, "0" * 32)
                )
                assert (answer.status_code, answer.text) == (
                    404,
                    send(other, route, unknown).text,
                ), route
            named = (
                {"events": [{**body["events"][0], "tenant": "acme"}]}
                if route == "events"
                else {**body, "tenant": "acme"}
            )
            if route not in ("sweep", "rebuild", "status"):
                assert "Denied" in send(other, route, named).text, route
        assert [send(other, route, {}).status_code for route in ("sweep", "verify", "rebuild")] == [
            403
        ] * 3
    assert is_untouched(keyed)


def test_a_key_for_one_user_reaches_no_other(keyed):
    with http(keyed.server, keyed.keys["lee"]) as lee:
        for route, body in requests_for(keyed).items():
            expected = {"users": '"items":[]', "status": '"tiers":null'}.get(route, "Denied")
            assert expected in send(lee, route, body).text, route
        assert (
            send(lee, "recall", {"user": "lee", "query": "live", "also": ["kim"]}).status_code
            == 403
        )
        assert "Zanzibar" not in send(lee, "export", {}).text
    assert is_untouched(keyed)


def test_a_key_for_reading_writes_nothing(keyed):
    reads = {*REQUESTS, "users", "export", "status"}
    with http(keyed.server, keyed.keys["reader"]) as reader:
        for route, body in requests_for(keyed).items():
            if route != "watch":
                assert send(reader, route, body).status_code == (200 if route in reads else 403), (
                    route
                )
    assert is_untouched(keyed)


def test_the_pipelines_own_events_cannot_be_sent(keyed):
    events = [
        {"type": "sweep", "user": "kim", "now": "2999-01-01"},
        {"type": "restore", "user": "kim", "records": []},
    ]
    with http(keyed.server, keyed.keys["acme"]) as acme:
        results = send(acme, "events", {"events": events}).json()["results"]
    assert [result["error"] for result in results] == ["InvalidInput"] * 2


def test_schemathesis_finds_no_server_error(keyed, tmp_path):
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{keyed.server.url}/openapi.json",
        *("--header", f"Authorization: Bearer {keyed.keys['admin']}"),
        *("--checks", "not_a_server_error,response_schema_conformance"),
        *("--phases", "coverage,fuzzing", "--max-examples", "12", "--seed", "1"),
        # One streams for ever, and two replay the whole store.
        *("--exclude-path-regex", "watch|verify|rebuild"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert is_untouched(keyed)


def test_a_key_is_stored_hashed_and_its_revocation_ends_even_a_watch(keyed):
    made = json.loads(cli(keyed.store, "keys", "create", "--tenant", "acme", "--json").stdout)
    assert files_holding(keyed.store["url"], made["key"][-48:]) == []

    with memstream.connect(keyed.server.url, key=made["key"]) as client:
        assert (
            "[masked key]"
            in client.scope("sam")
            .get(client.scope("sam").add(made["key"]).changes[0].memory_id)
            .text
        )
        watch = client.scope("sam").watch()
        with pytest.raises(memstream.Denied, match="another tenant"):
            client.scope("kim", tenant="other").log()
        assert cli(keyed.store, "keys", "revoke", made["id"]).returncode == 0
        for call in (client.scope("kim").log, lambda: next(watch)):
            with pytest.raises(memstream.Denied, match="valid API key"):
                call()
    assert "revoked" in cli(keyed.store, "keys", "list").stdout


def test_an_open_stream_closes_when_its_key_is_revoked(keyed):
    keys = Keys(load_settings(keyed.store))
    key, secret = keys.create("acme")
    with http(keyed.server, secret) as client, client.stream("GET", "/v1/watch?user=kim") as stream:
        keys.revoke(key.id)
        assert "data:" not in stream.read().decode()


def test_without_keys_only_this_machine_is_served(server, tmp_path):
    refused = cli({"url": tmp_path}, "serve", "--host", "0.0.0.0")
    assert (refused.returncode, "loopback only" in refused.stderr) == (2, True)

    with http(server) as client:
        statuses = [
            client.post("/v1/users", headers=headers).status_code
            for headers in (
                {},
                {"origin": server.url},
                {"host": "localhost.example.org"},
                {"origin": "http://example.org"},
                {"origin": "null"},
                {"x-forwarded-for": "192.0.2.1"},
                {"authorization": "Bearer stale"},
            )
        ]
    assert statuses == [200, 200, 403, 403, 403, 403, 401]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"x" * 5_000_000, 413, "4,194,304 bytes"),
        (iter([b"x" * 3_000_000] * 2), 413, "4,194,304 bytes"),
        (json.dumps({"user": "k", "messages": "x" * 1_100_000}), 413, "1,048,576 bytes"),
        (b"[" * 100_000, 422, "nested more than 32"),
        (b'{"user": "k", "messages": ', 422, "not JSON"),
        (b"\xff\xfe\xfd", 422, "JSON"),
        (b'{"user": " ", "messages": "Hi"}', 422, "user: must not be empty"),
        (b'{"user": "k", "messages": "Hi", "tennant\\ud800": 1}', 422, ""),
        (json.dumps({"user": "k", "messages": '\\"' + "[" * 99 + "\ud800"}), 200, "token"),
    ],
    ids=range(9),
)
def test_limits_and_bad_bodies_get_their_status_and_cause(server, body, status, cause):
    with http(server) as client:
        answer = client.post("/v1/add", content=body)
    assert (answer.status_code, cause in answer.text) == (status, True), answer.text


def test_pages_give_each_item_once(server, http_client, tenant):
    kim = http_client.scope("kim", tenant=tenant)
    for n in range(7):
        kim.add(f"row {n}", at="2024-01-01")
    kim.log()
    with http(server) as client:
        for route in ("memories", "log"):
            body, pages = {"user": "kim", "tenant": tenant, "limit": 3}, []
            while not pages or body["cursor"]:
                page = send(client, route, body).json()
                pages.append([item["id"] for item in page["items"]])
                body["cursor"] = page["next"]
            assert [len(page) for page in pages] == [3, 3, 1]
            assert len({id_ for page in pages for id_ in page}) == 7


def test_a_stream_resumes_from_its_last_event_id(server, http_client, tenant):
    first, second = (http_client.scope("kim", tenant=tenant).add(text).wait() for text in "ab")
    asked = {"params": {"user": "kim", "tenant": tenant}, "headers": {"last-event-id": first.id}}
    with http(server) as client, client.stream("GET", "/v1/watch", **asked) as stream:
        lines = filter(None, stream.iter_lines())
        assert [next(lines), next(lines)] == [f"id: {first.id}", f"id: {second.id}"]
        assert json.loads(next(lines).removeprefix("data: "))["event_id"] == second.event_id


def test_the_rate_is_limited_the_client_waits_it_out_and_sigterm_stops_cleanly(
    start_server, tmp_path
):
    server = start_server({"url": tmp_path, "rate_limit": 2})
    with http(server) as client:
        refused = eventually(lambda: (a := client.post("/v1/users")).status_code == 429 and a)
    assert refused.headers["retry-after"] == "1"

    with memstream.connect(server.url) as client:
        client.scope("kim").add("Hello")
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait() == 0
    assert list(tmp_path.glob("index/*/checkpoint.json"))


def test_on_kafka_one_servers_write_is_read_through_another(served_store, start_server, tenant):
    one, two = (start_server(served_store) for _ in range(2))
    with memstream.connect(one.url) as writer, memstream.connect(two.url) as reader:
        receipt = writer.scope("kim", tenant=tenant).add("I moved to Berlin.")
        assert (
            "Berlin"
            in reader.scope("kim", tenant=tenant).recall("home", after=receipt.token)[0].text
        )


def test_the_command_line_and_maintenance_work_over_http(keyed, tmp_path):
    remote = {"url": keyed.server.url, "key": keyed.keys["acme"], "user": "ana"}
    (tmp_path / "a.csv").write_text("role,content\nuser,I moved to Porto\u2028again.\n")
    assert cli(remote, "import", tmp_path / "a.csv", "--user", "ana").returncode == 0
    assert cli(remote, "export", tmp_path / "b.jsonl", "--user", "ana").returncode == 0
    assert "over HTTP" in cli(remote, "import", tmp_path / "b.jsonl").stderr
    assert cli({"url": tmp_path / "copy"}, "import", tmp_path / "b.jsonl").returncode == 0
    with memstream.connect(tmp_path / "copy") as client:
        assert client.users("acme") == ["ana"]

    with memstream.connect(keyed.server.url, key=keyed.keys["admin"]) as client:
        client.rebuild()
        assert client.verify()
