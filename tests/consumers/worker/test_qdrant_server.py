"""What only a real Qdrant server can show. These run when QDRANT_PROGRAM names its program."""

import json
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest

import memstream
from memstream.pipeline.adapters.index.server import ServerIndex, qdrant_at
from memstream.pipeline.store.points import ENTRIES, Point
from memstream.pipeline.store.selection import ANY
from memstream.schemas.scope import ScopeKey, digest
from memstream.schemas.settings import load_settings
from support.clusters import QdrantServer
from support.scopes import texts
from support.services import MEMSTREAM, environment, eventually
from support.traffic import until_it_works


@pytest.fixture
def start_qdrant(tmp_path):
    with ExitStack() as stack:

        def start(name="qdrant", **options):
            server = QdrantServer(tmp_path / name, **options)
            stack.callback(server.stop)
            return server

        yield start


def test_an_upsert_past_the_limit_of_one_request_is_stored(start_qdrant):
    settings = load_settings(start_qdrant().settings)
    points = [Point(digest(number), 1, body="é" * 1_000_000) for number in range(40)]
    with closing(ServerIndex(qdrant_at(settings), "store", settings)) as index:
        index.upsert(ScopeKey("a", "b"), ENTRIES, points)
        assert index.get(ScopeKey("a", "b"), [points[-1].id]) == [points[-1].body]
        assert index.size(ENTRIES, ANY.where(user="b")) == 40


@pytest.mark.parametrize("disk", ["kept", "lost"])
def test_a_server_killed_in_mid_import_loses_nothing(
    start_qdrant, broker, start_worker, tmp_path, disk
):
    server, lines = start_qdrant(), [f"line {number}" for number in range(150)]
    store = broker.new_store(tmp_path, partitions=2) | server.settings
    said = ([{"role": "tool", "content": line}] for line in lines)
    events = ({"type": "message", "user": "kim", "messages": messages} for messages in said)
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    eventually(start_worker(store).partitions)
    command = [*MEMSTREAM, "import", tmp_path / "events.jsonl"]
    with memstream.connect(config=store) as client:
        kim = client.scope("kim")
        with subprocess.Popen(command, env=environment(store)) as importer:
            eventually(lambda: len(kim.log()) > 10)
            server.stop()
            if disk == "lost":
                shutil.rmtree(server.folder / "storage")
            server.start()
        if importer.returncode:  # it says that it could not wait, and is run again
            subprocess.run(command, env=environment(store), check=True)
        assert until_it_works(lambda: texts(kim, "episode")) == lines
        assert client.verify().problems == []


@pytest.mark.parametrize("down", [0, 1], ids=["the first", "the second"])
def test_reads_go_on_with_one_of_two_replicas_down(start_qdrant, tmp_path, down):
    first = start_qdrant("first", replicas=2)
    nodes = [first, start_qdrant("second", replicas=2, joining=first)]
    with memstream.connect(tmp_path / "store", config=nodes[1 - down].settings) as client:
        kim = client.scope("kim")
        kim.add("I live in Leeds.").wait()
        nodes[down].stop()
        assert kim.recall("where do I live?")[0].text == "I live in Leeds."

        receipt = kim.add("I moved to York.")
        nodes[down].start()
        until_it_works(receipt.wait)
        assert texts(kim, "fact") == ["I moved to York."]
        assert until_it_works(client.verify).problems == []
