from datetime import UTC, datetime

import pytest

import memstream
from support.doors import Import, through
from support.scopes import facts, files_holding, texts
from support.services import eventually

LISBON = "I live in Lisbon."


@through("erase")
def test_erasing_a_user_leaves_the_others(door, tenant, kim):
    lee = door.scope("lee", tenant=tenant)
    lee.add(LISBON)
    kim.add([LISBON, *(f"Note {number}" for number in range(20))])
    kim.erase(everything=True)

    assert (kim.memories(), texts(lee, "fact")) == ([], [LISBON])


@through("erase")
def test_a_fact_goes_with_its_last_source(door, tenant, kim):
    door.scope("kim", tenant=tenant, conversation="one").add("I work for Acme.")
    door.scope("kim", tenant=tenant, conversation="two").add("My employer is Acme.", id="second")

    kim.erase(conversation="one")
    (fact,) = facts(kim)
    assert (fact.text, fact.sources) == ("My employer is Acme.", ["second"])
    assert kim.recall("Acme")[0].id == fact.id
    kim.erase(conversation="two")
    assert kim.memories() == []
    with pytest.raises(memstream.NotFound):
        kim.get(fact.id)


@through("add", "undo", "memories")
def test_nothing_erased_returns_by_undo_rollback_redelivery_or_resend(chat):
    chat.add("Hello there")
    chat.add("I live in Zanzibar.", id="secret")
    chat.erase(facts(chat)[0].id)
    erasure, _, start = chat.log()

    with pytest.raises(memstream.Error, match="permanent"):
        chat.undo(erasure.id)
    chat.rollback(start.id)
    chat.undo(chat.log()[0].id)
    chat.add("I live in Zanzibar.", id="secret")
    chat.add(["Hello there", "I live in Zanzibar.", "Anything else?"])
    assert [memory.text for memory in chat.memories()] == ["Hello there", "Anything else?"]


@through("erase", but="async kafka server_index wire")  # the others have a directory at hand
def test_erased_text_leaves_every_file(door, kim, tenant, directory_client, server):
    folder = server.directory if door.url else directory_client._connection.parts.settings.directory
    kim.add(f"I live in Zanzibar {(word := tenant[::-1])}.")
    assert files_holding(folder, word)
    kim.erase(everything=True)
    if type(door) is Import:  # it awaits no outcome, so the server purges at its next flush
        eventually(lambda: not files_holding(folder, word))
    assert files_holding(folder, word) == []


@pytest.mark.parametrize("how", ["forget", "erase"])
@through("undo", "memories")
def test_without_berlin_there_is_no_home_and_only_an_undo_brings_lisbon_back(kim, how):
    kim.add(LISBON)
    kim.add("I moved to Berlin and I have a dog called Rex.")
    move = kim.log()[0]
    getattr(kim, how)(facts(kim)[0].id)

    assert texts(kim, "fact") == ["I have a dog called Rex."]
    everything = [
        *kim.recall("Berlin"),
        *kim.memories(as_of=datetime.now(UTC)),
        *kim.memories(known_at=move.recorded_at),
    ]
    assert not any("Berlin" in memory.text for memory in everything)
    kim.undo(move.id)
    assert texts(kim, "fact") == [LISBON]


@through("forget", "recall", but="langgraph")
def test_a_forgotten_fact_leaves_recall_and_the_block_with_its_message(kim):
    kim.add("Well, I'm allergic to peanuts.")
    assert "peanuts" in kim.context("allergy")
    kim.forget(facts(kim)[0].id)

    assert kim.recall("peanuts") == []
    assert "peanuts" not in kim.context("allergy") + kim.context()
