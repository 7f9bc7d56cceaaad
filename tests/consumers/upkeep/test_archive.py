import gzip
import shutil
import signal
import subprocess
import sys

import pytest

import memstream
from memstream.pipeline.store.selection import ANY
from memstream.schemas.scope import ScopeKey
from support.scopes import facts, in_days, texts, tiers
from support.services import S3, environment, free_port

KIM = ScopeKey("default", "kim")


def live(client):
    kim = client.scope("kim")
    kim.add("I live in Lisbon.", at=in_days(-50))
    kim.add("I moved to Berlin.", at=in_days(-40))
    kim.add("The quokka bit me", at=in_days(-40))
    kim.remember("Never book before 9am", pin=True)
    kim.add_document("A wombat manual", source="m")
    return kim


def state(kim):
    every = ["episode", "fact", "artifact", "document"]
    history = kim.history(facts(kim)[0].id)
    return list(kim.memories(kinds=every)), kim.log(), history, history.operations


def points(client):
    return client._connection.parts.index.count(KIM, ANY)


def test_an_idle_scope_leaves_the_index_and_comes_back_on_a_read_or_a_write(
    opened, tmp_path, caplog
):
    client = opened(archive=tmp_path / "archive")
    kim = live(client)
    assert client.sweep(in_days(89)).archived == 0
    before = state(kim)

    assert client.sweep(in_days(91)).archived == 1
    assert (points(client), client.users(), client.verify().ok) == (2, ["kim"], True)
    assert state(kim) == before
    assert kim.recall("an animal attack")[0].text == "The quokka bit me"

    assert client.sweep(in_days(200)).archived == 1
    client.rebuild()
    assert points(client) == 2
    kim.add("I moved to Rome.")
    assert [fact.text[-5:] for fact in kim.history(facts(kim)[-1].id)] == [
        "sbon.",
        "rlin.",
        "Rome.",
    ]
    assert client.verify()
    assert "oplog instead" not in caplog.text


@pytest.mark.parametrize("harm", ["lost", "cut short", "another user's"])
def test_the_oplog_stands_in_for_a_file_that_is(tmp_path, harm):
    with memstream.connect(tmp_path, config={"archive": tmp_path / "archive"}) as client:
        kim = live(client)
        client.scope("lee").add("Lee's secret")
        client.sweep(in_days(60))
        before = state(kim)
        client.sweep(in_days(100))
        (own,) = tmp_path.glob(f"archive/*/{KIM.id()}*")
        if harm == "lost":
            own.unlink()
        elif harm == "cut short":
            own.write_bytes(own.read_bytes()[:-3000])
        else:
            shutil.copy(next(f for f in own.parent.iterdir() if f != own), own)

        assert state(kim) == before
        assert client.verify()


def test_a_second_process_without_the_setting_follows_and_erases(tmp_path):
    archiving = {"archive": tmp_path / "archive"}
    with (
        memstream.connect(tmp_path, config=archiving) as client,
        memstream.connect(tmp_path) as other,
    ):
        live(client).log()
        assert len(facts(other.scope("kim"))) == 2
        client.sweep(in_days(100))
        other.scope("kim").erase(other.scope("kim").recall("quokka")[0].id)

        assert list(tmp_path.glob("archive/*/*")) == []
        assert "quokka" not in str(list(client.scope("kim").memories()))
        assert client.verify()


def test_an_expiry_reaches_an_archived_scope(tmp_path):
    rules = {"document": {"ttl": "1y", "on_expiry": "erase"}}
    with memstream.connect(
        tmp_path, config={"archive": tmp_path / "a", "retention": rules}
    ) as client:
        live(client)
        assert client.sweep(in_days(100)).archived == 1
        assert client.sweep(in_days(300)) == memstream.Sweep()

        assert client.sweep(in_days(400)) == memstream.Sweep(expired=1, archived=1)
        (held,) = (gzip.decompress(file.read_bytes()) for file in tmp_path.glob("a/*/*"))
        assert (b"quokka" in held, b"wombat" in held) == (True, False)


def test_on_s3_a_scope_is_archived_restored_and_erased(tmp_path_factory, tmp_path, request, caplog):
    s3 = S3(tmp_path_factory.mktemp("s3"))
    request.addfinalizer(s3.stop)
    config = {"archive": "s3://bucket/memory", "archive_options": s3.options}
    with memstream.connect(tmp_path, config=config) as client:
        kim = live(client)
        assert client.sweep(in_days(100)).archived == 1
        (name,) = s3.files.find("bucket")
        assert b"quokka" in gzip.decompress(s3.files.cat(name))

        kim.erase(kim.recall("quokka")[0].id)
        assert s3.files.find("bucket") == []
        assert texts(kim, "document") == ["A wombat manual"]
        assert caplog.text == ""


def test_a_scope_stays_while_the_archive_is_out_of_reach(tmp_path, caplog):
    options = {"endpoint_url": f"http://127.0.0.1:{free_port()}", "key": "a", "secret": "b"}
    options["config_kwargs"] = {"retries": {"total_max_attempts": 1}}
    with memstream.connect(
        tmp_path, config={"archive": "s3://b", "archive_options": options}
    ) as client:
        kim = live(client)
        assert client.sweep(in_days(100)).archived == 0
        assert "stays in the index" in caplog.text
        assert kim.add("Writes go on").changes


# The index is saved just before the kill, so that it holds half of the step.
KILLED_SWEEP = """
import importlib, os, sys, memstream
module, owner, method = sys.argv[1].split(":")
owner = getattr(importlib.import_module(f"memstream.pipeline.adapters.{module}"), owner)
original = getattr(owner, method)
def then_die(*arguments):
    original(*arguments)
    client._connection.parts.index.flush()
    os.kill(os.getpid(), 9)
client = memstream.connect()
setattr(owner, method, then_die)
client.sweep(sys.argv[2])
client.scope("kim").log()
"""


@pytest.mark.parametrize(
    "step",
    [
        "log.sqlite:_Tail:append",
        "index.edge:EdgeIndex:upsert",
        "index.edge:EdgeIndex:delete",
        "archive:ArchiveFiles:write",
        "index.edge:EdgeIndex:drop",
        "archive:ArchiveFiles:read",
    ],
)
def test_a_kill_in_the_middle_of_a_move_or_an_archive_loses_and_doubles_nothing(tmp_path, step):
    settings, later = {"url": tmp_path, "archive": tmp_path / "archive"}, in_days(100)
    with memstream.connect(config=settings) as client:
        before = [memory.id for memory in live(client).memories()]
    command = [sys.executable, "-c", KILLED_SWEEP, step, str(later)]
    assert subprocess.run(command, env=environment(settings)).returncode == -signal.SIGKILL

    with memstream.connect(config=settings) as client:
        kim = client.scope("kim")
        assert [memory.id for memory in kim.memories()] == before
        assert client.verify()
        client.sweep(in_days(60))
        found = tiers(kim)
        assert [text for text, tier in found.items() if tier == "hot"] == ["Never book before 9am"]
        client.rebuild()
        assert tiers(kim) == found
        assert [m.text for m in kim.recall("an animal attack")].count("The quokka bit me") == 1
