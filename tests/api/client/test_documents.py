import json

import pytest

import memstream
from support.scopes import facts, files_holding, texts
from support.services import cli

FILLER = "Staff should read every section of this handbook with care. " * 14
HANDBOOK = (
    f"# Welcome\n\nI live in Oslo. {FILLER}\n\n# Refunds\n\nRefunds take thirty days. {FILLER}"
)


def test_a_document_is_searched_only_when_asked_for_and_gives_no_facts(kim):
    kim.add_document(HANDBOOK, source="handbook.md", metadata={"year": 2025})
    kim.add("My refund for the boots arrived.")

    assert "Oslo" not in str(facts(kim))
    assert "document" not in {m.kind for m in (*kim.recall("refunds"), *kim.memories())}
    best = kim.recall("how long do refunds take?", kinds="document", where={"year": 2025})[0]
    assert (best.location, best.text[:9]) == ("handbook.md", "# Refunds")
    assert "handbook" not in str(kim.context("refunds"))
    block = str(kim.context("refunds", documents=True))
    assert (
        block.index("boots")
        < block.index("Reference documents:")
        < block.index("document handbook.md] # Refunds")
    )


def test_a_source_has_one_current_version_through_any_undo(kim):
    first, second, third = (kim.add_document(f"Version {n}", source="a") for n in (1, 2, 3))
    kim.add_document("Another", source="b")
    assert kim.add_document("Version 3", source="a").changes == []

    for undone, current in ((second, "Version 3"), (third, "Version 1")):
        kim.undo(undone.wait().id)
        assert texts(kim, "document") == [current, "Another"]
        assert kim.recall("version", kinds="document")[0].text == current
    kim.undo(first.wait().id)
    assert texts(kim, "document") == ["Another"]


def test_a_passages_id_forgets_or_erases_its_whole_document(tmp_path):
    with memstream.connect(tmp_path) as client:
        kim = client.scope("kim")
        kim.add_document("An old draft about quokkas.", source="quokkas.md")
        passage = kim.add_document(HANDBOOK, source="quokkas.md").changes[0].memory_id
        kim.forget(passage)
        assert texts(kim, "document") == []
        kim.undo()
        assert len(texts(kim, "document")) == 2

        kim.erase(passage)
        assert kim.recall("refunds", kinds="document") == []
        assert files_holding(tmp_path, "quokkas") + files_holding(tmp_path, "Refunds") == []
        assert client.verify()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_command_line_takes_a_file_as_saved_and_explains_a_recall(tmp_path, encoding):
    store = {"url": tmp_path / "store", "user": "kim"}
    (tmp_path / "a.txt").write_bytes("Refunds take\r\nthirty days.".encode(encoding))
    assert cli(store, "add-document", tmp_path / "a.txt").stdout == "added 1 document\n"

    assert (
        "keywords " in cli(store, "recall", "refunds", "--kinds", "documents", "--explain").stdout
    )
    block = json.loads(cli(store, "context", "refunds", "--documents", "--json").stdout)
    assert block["memories"][0]["text"] == "Refunds take\nthirty days."
