import sqlite3
from contextlib import closing

import pytest

import memstream
from support.doors import DOORS, through
from support.scopes import texts
from support.services import Server


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    server = Server({"url": tmp_path_factory.mktemp("locked"), "timeout": 0.2})
    yield server
    server.stop()


@pytest.mark.parametrize("name", ["python", "remote", "http", "cli", "import", "mcp", "langgraph"])
def test_a_write_to_a_store_that_is_down_is_no_success(impatient, name):
    target = impatient.directory if name == "python" else impatient.url
    with (
        memstream.connect(target, config={"timeout": 0.2 if name == "python" else 30}) as client,
        closing(
            sqlite3.connect(impatient.directory / "log.sqlite3", isolation_level=None)
        ) as other,
    ):
        kim = DOORS[name][0](client, impatient.url).scope("kim", tenant=name)
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(memstream.Error, match="locked"):
            kim.say("Never stored")
        other.execute("ROLLBACK")
        assert kim.log() == []


@through("add", "recall", but="langgraph")
def test_the_last_sentence_of_a_200_kb_message_is_found(kim, request):
    filler = "The committee reviewed the minutes and noted nothing new. " * 3500
    if "[python]" not in request.node.name:
        filler = f"```\n{filler}\n```\n"  # the tagger passes over it, which saves most of the time
    kim.add(filler + "The spare key is under the blue flowerpot.")

    assert "blue flowerpot" in kim.recall("where is the spare key?")[0].text


@through("add", "recall")
def test_any_text_is_stored_and_searchable(kim):
    cases = [
        ("broken \ud83d zebra", "broken \ufffd zebra", "zebra \ud83d"),
        ("before\0walrus", "before\0walrus", "walrus"),
        ("party time 🎉🦒", "party time 🎉🦒", "party 🦒"),
        ("אני גר בחיפה", "אני גר בחיפה", "בחיפה"),
        ("أسكن في القاهرة", "أسكن في القاهرة", "القاهرة"),
    ]
    kim.say(*(said for said, _, _ in cases))

    assert [kim.recall(query)[0].text for _, _, query in cases] == [kept for _, kept, _ in cases]


@through("add", but="cli hook")  # these take one text
def test_parts_and_tool_calls_are_read_and_the_rest_is_counted(kim):
    call = {"type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "x"}}]
    kim.add(
        [
            {"role": "user", "content": parts},
            {"role": "assistant", "content": None, "tool_calls": [call]},
        ]
    )

    assert texts(kim, "episode") == ["Look", 'Called weather({"city": "Oslo"})']
    assert "skipped 1 part without text" in kim.log()[0].reason
