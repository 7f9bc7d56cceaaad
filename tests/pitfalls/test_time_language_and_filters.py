from datetime import UTC, datetime

import pytest

import memstream
from support.doors import through
from support.scopes import facts, texts
from support.services import cli


@through("add", but="hook")
def test_tomorrow_is_the_next_day_in_the_speakers_zone_however_late_it_is_imported(kim):
    kim.add("My dentist appointment is tomorrow.", at="2024-03-01T23:30:00-08:00")
    kim.add("Quite a queue at the bakery.", at="2024-03-03T09:00:00-08:00")

    assert "2024-03-02" in texts(kim, "fact")[0]
    assert "dentist" in kim.recall("what was on March 2, 2024?")[0].text


@through("add", but="hook")
def test_a_time_is_read_one_way_in_every_spelling(kim):
    naive = "2024-03-01T09:00:00"
    spellings = [naive, datetime.fromisoformat(naive), 1709283600, 1709283600000, "1709283600"]
    for number, at in enumerate(spellings):
        kim.add(f"Ping {number}", at=at)

    assert {m.valid_from for m in kim.memories()} == {datetime(2024, 3, 1, 9, tzinfo=UTC)}
    for at in spellings:
        assert len(kim.recall("ping", since=at, until=at)) == len(spellings)
    assert kim.recall("ping", since=1709283601) == kim.recall("ping", until=1709283599) == []


@through("add", "recall")
def test_a_word_is_found_inside_text_that_has_no_spaces(kim):
    cases = {
        "烤鸭": "我上个星期在北京吃了很好吃的烤鸭",
        "猫": "我的猫喜欢在窗台上睡觉",
        "タワー": "先週は家族と東京タワーに行きました",
        "ข้าวผัด": "ฉันชอบกินข้าวผัดตอนเย็น",
        "서울": "주말에 서울에서 친구를 만났어요",
    }
    kim.say("今日は雨が降っています", *cases.values(), "วันนี้อากาศร้อนมาก")
    assert {word: kim.recall(word)[0].text for word in cases} == cases


@through("memories", but="console")
def test_two_conditions_both_apply_and_an_unknown_one_is_refused_by_name(kim):
    for stars in (1, 3, 5):
        kim.add(f"Hotel {stars}", metadata={"stars": stars})

    for read in (kim.memories, lambda **given: kim.recall("hotel", **given)):
        assert {m.text.rstrip(".") for m in read(where={"stars": {"gt": 1, "lt": 5}})} == {
            "Hotel 3"
        }
        with pytest.raises(memstream.InvalidInput, match="near"):
            read(where={"stars": {"near": 3}})


@pytest.fixture(scope="module")
def crowded():
    """The clients whose stores have been given the thousand, and under which tenant."""
    return {}


@through("memories", but="server_index")  # the local engine takes minutes; its contract has paging
def test_a_thousand_memories_of_one_timestamp_are_each_listed_once(door, crowded, tenant):
    rows = [f"row {number}" for number in range(1000)]
    if door.client not in crowded:
        kim = door.client.scope("kim", tenant=crowded.setdefault(door.client, tenant))
        kim.add([("tool", row) for row in rows], at="2024-03-01T09:00:00Z").wait()

    assert texts(door.scope("kim", tenant=crowded[door.client]), "episode") == rows


@through("add", "remember", but="langgraph")
def test_metadata_and_pin_outlive_an_update_and_a_supersession(kim):
    kim.remember("I live in Lisbon.", pin=True, metadata={"from": "form"})
    kim.update(facts(kim)[0].id, text="I live in Porto.")
    kim.say("I moved to Berlin.")

    (home,) = kim.recall("where do I live?", where={"from": "form"})
    assert ("Berlin" in home.text, home.pinned) == (True, True)


@pytest.mark.parametrize("command", ["recall home -u kim", "serve --port 0", "mcp -u kim"])
def test_another_embedder_is_refused_with_the_command_that_rebuilds(tmp_path, command):
    with memstream.connect(tmp_path) as client:
        client.scope("kim").add("I live in Lisbon.").wait()
    refused = cli(
        {"url": tmp_path, "embedder": "another/model"}, *command.split(), input="", timeout=120
    )
    assert (refused.returncode, "memstream rebuild" in refused.stderr) == (1, True)
