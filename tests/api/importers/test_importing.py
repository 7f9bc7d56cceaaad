import io
import json
import signal
import subprocess

import pytest

import memstream
from memstream.importers.files import Contents, Options
from memstream.importers.items import Skipped
from support.scopes import locations
from support.services import MEMSTREAM, cli, environment, eventually, shared

LINES = [
    '{"type": "message", "user": "kim", "messages": "Grüße aus Köln"}',
    '{"type": "action", "user": "kim", "action": "create", "target": "/a.txt"}',
]


def read(raw, **defaults):
    return list(Contents(io.BytesIO(raw), Options(**defaults)).events())


def message(number):
    fields = {"type": "message", "id": f"m{number}", "user": f"user{number % 5}"}
    said = {"role": "tool" if number % 10 else "user", "content": f"Line {number} of the import"}
    return json.dumps({**fields, "messages": [said]})


def stored_ids(client):
    scopes = [client.scope(f"user{number}") for number in range(5)]
    episodes = [m.sources[0] for scope in scopes for m in scope.memories(kinds="episode")]
    assert sorted(episodes) == sorted(op.event_id for scope in scopes for op in scope.log())
    return episodes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r", "\n\n  \n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    assert read(newline.join(LINES).encode(encoding)) == read("\n".join(LINES).encode())


def test_a_file_that_grew_keeps_its_ids_and_equal_lines_get_their_own():
    before = read(LINES[0].encode())
    after = read("\n".join([LINES[0], LINES[0]]).encode())
    assert after[0] == before[0]
    assert after[1].id != after[0].id


def test_a_default_user_fills_in_but_never_overrides():
    raw = b'{"type": "message", "messages": "Hi"}\n' + LINES[0].encode()
    assert [event.scope.user for event in read(raw, user="lee")] == ["lee", "kim"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{broken", "not JSON"),
        (b'{"colour": "red"}', "not an event"),
        (b'{"type": "message", "messages": "Hi"}', "user"),
        (b'{"type": "message", "user": "k", "tennant": "a", "messages": "Hi"}', "tennant"),
        (LINES[0].encode("cp1252"), "UTF-8"),
        (b'{"a":' * 50_000, "nested"),
    ],
    ids=range(6),
)
def test_a_bad_line_is_named_and_its_neighbours_are_read(line, cause):
    first, bad, last = read(b"\n".join([LINES[0].encode(), line, LINES[1].encode()]))
    assert (bad.line, isinstance(first, Skipped), isinstance(last, Skipped)) == (2, False, False)
    assert cause in bad.cause


@pytest.mark.long
def test_locomo_is_imported_once_and_answers_questions(store):
    files = sorted(shared("data/locomo").glob("*.events.jsonl"))
    files = files[: 1 if store["url"].startswith("kafka") else 2]
    total = sum(len(file.read_text().splitlines()) for file in files)
    users = [f"locomo-{file.name.partition('.')[0]}" for file in files]

    def state():
        with memstream.connect(config=store) as client:
            return [(list(client.scope(u).memories()), client.scope(u).log()) for u in users]

    first = cli(store, "import", *files)
    assert (first.returncode, first.stdout) == (0, f"Imported {total:,} events; skipped 0 lines.\n")
    assert "Importing" in first.stderr
    before = state()
    assert sum(len(log) for _, log in before) == total

    assert cli(store, "import", *files).returncode == 0
    assert state() == before

    question = "When did Caroline go to the LGBTQ support group?"
    found = json.loads(cli(store, "recall", question, "--user", users[0], "--json").stdout)
    assert "D1:3" in [source for memory in found[:3] for source in memory["sources"]]


@pytest.mark.long
def test_a_repositorys_history_leaves_exactly_its_files(tmp_path):
    store = {"url": tmp_path}
    assert cli(store, "import", shared("data/actions/httpx.events.jsonl")).returncode == 0

    with memstream.connect(config=store) as client:
        listed = shared("data/actions/httpx.files.txt").read_text().splitlines()
        assert locations(client.scope("httpx")) == sorted(listed)


def test_a_killed_import_loses_no_acknowledged_event_and_doubles_none(store, tmp_path):
    """The index is flushed all the time here, so some kills land inside a flush."""
    total = 1500
    file = tmp_path / "events.jsonl"
    file.write_text("\n".join(map(message, range(total))))
    code = """if True:
        import sys, memstream
        from memstream.importers.files import Contents, Options
        from memstream.importers.publishing import publish_all
        events = Contents(open(sys.argv[1], "rb"), Options()).events()
        publish_all(memstream.connect()._connection, events, lambda n: print(n, flush=True))
    """
    for chunks, flush_seconds in ((2, 10), (5, 0.01), (9, 0.1)):
        settings = environment({**store, "flush_seconds": flush_seconds})
        command = [MEMSTREAM[0], "-c", code, file]
        with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE) as importer:
            acknowledged = sum(int(importer.stdout.readline()) for _ in range(chunks))
            importer.kill()
        assert importer.returncode == -signal.SIGKILL

        with memstream.connect(config=store) as client:
            for number in range(5):  # on Kafka, a write of one's own shows that the rest are done
                client.scope(f"user{number}").add("Line", id=f"m{number}")
            found = stored_ids(client)
        assert len(found) == len(set(found))
        assert set(found) >= {f"m{number}" for number in range(acknowledged)}

    assert cli(store, "import", file).returncode == 0
    with memstream.connect(config=store) as client:
        assert sorted(stored_ids(client)) == sorted(f"m{number}" for number in range(total))


@pytest.mark.long
def test_a_worker_killed_during_an_import_loses_and_doubles_nothing(broker, tmp_path, start_worker):
    store = broker.new_store(tmp_path)
    file = tmp_path / "events.jsonl"
    file.write_text("\n".join(map(message, range(1500))))
    worker = start_worker(store)

    command = [*MEMSTREAM, "import", file]
    with (
        memstream.connect(config=store) as client,
        subprocess.Popen(command, env=environment(store)) as importer,
    ):
        eventually(lambda: len(client.scope("user0").log()) > 30)
        worker.stop()
        assert importer.poll() is None
        start_worker(store)
        assert importer.wait() == 0
        assert sorted(stored_ids(client)) == sorted(f"m{number}" for number in range(1500))
