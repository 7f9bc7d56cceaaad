"""A store that the first release wrote, index and all, with what that release read from it."""

import json
import shutil

import pytest
from qdrant_client import models
from qdrant_client.http.exceptions import ResponseHandlingException

import memstream
from support.scopes import facts, texts
from support.services import ROOT, cli

FIXTURE = ROOT / "tests/fixtures/format-1"


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(FIXTURE / "store.tar.xz", tmp_path / "store", filter="data")
    yield tmp_path / "store"
    shutil.rmtree(tmp_path / "store")  # unpacked, its sparse files are large


def test_it_opens_with_its_memories_as_they_were_and_they_can_change(folder):
    then = [json.loads(line) for line in (FIXTURE / "memories.jsonl").read_text().splitlines()]
    with memstream.connect(folder) as client:
        kim = client.scope("kim")
        assert [m.model_dump(mode="json", include=set(then[0])) for m in kim.memories()] == then
        assert client.verify().problems == []
        assert "My sister Priya lives in Porto." in texts(kim, "fact", about="my sister")

        kim.add("I moved to Madrid.")
        kim.add({"role": "user", "name": "Lee", "content": "I moved to Bergen."})
        kim.remember("The boiler is serviced each May.", key="boiler")

        now = " ".join(texts(kim, "fact"))
        assert [word for word in ("Berlin", "Oslo", "March") if word in now] == []
        (madrid,) = (fact for fact in facts(kim) if "Madrid" in fact.text)
        assert [m.text for m in kim.history(madrid.id)] == [
            "I live in Lisbon.",
            "I moved to Berlin.",
            "I moved to Madrid.",
        ]


def test_the_new_reading_is_offered_then_taken_then_undone(folder):
    shown = cli({"url": folder}, "rebuild", "--extract", "--dry-run")
    assert "tortoise" in shown.stdout, shown.stderr

    with memstream.connect(folder) as client:
        kim = client.scope("kim")
        before, operations = facts(kim), kim.log()
        (offer,) = client.rebuild(extract=True, dry_run=True)
        assert (facts(kim), kim.log()) == (before, operations)

        client.rebuild(extract=True)
        old, new = {fact.text for fact in before}, {*texts(kim, "fact")}
        assert (offer.added, offer.removed) == (sorted(new - old), sorted(old - new))
        assert {"I moved to Berlin.", "The boiler is serviced each March."} <= new
        assert [text for text in new if "Zorn" in text or "Lisbon" in text] == []

        kim.undo(kim.log()[0].id)
        assert [(f.id, f.text) for f in facts(kim)] == [(f.id, f.text) for f in before]


def test_a_dry_run_is_only_for_finding_facts_again(directory_client):
    with pytest.raises(memstream.InvalidInput, match="dry_run needs extract"):
        directory_client.rebuild(dry_run=True)


def test_an_earlier_layout_on_a_server_goes_only_once_the_new_one_is_whole(folder, qdrant):
    with memstream.connect(folder) as client:
        before = list(client.scope("kim").memories())
        older = f"memstream-{client._connection.parts.log.store_id}-1"
    for suffix in ("", "-hot", "-cold", "-documents"):
        qdrant.create_collection(f"{older}-a{suffix}", {})
    alias = models.CreateAlias(collection_name=f"{older}-a", alias_name=older)
    qdrant.update_collection_aliases([models.CreateAliasOperation(create_alias=alias)])

    def left():
        return [c.name for c in qdrant.get_collections().collections if c.name.startswith(older)]

    def cut_off(name):
        if name == "batch_update_points" and qdrant.count(f"{older[:-1]}2-a-hot").count:
            raise ResponseHandlingException(ConnectionError())

    qdrant.fault = cut_off
    with pytest.raises(memstream.Unavailable):
        memstream.connect(folder, index="http://127.0.0.1")
    assert len(left()) == 4

    qdrant.fault = None
    with memstream.connect(folder, index="http://127.0.0.1") as client:
        assert (left(), list(client.scope("kim").memories())) == ([], before)
        assert client.verify().problems == []
