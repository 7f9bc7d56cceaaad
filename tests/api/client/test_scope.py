from datetime import UTC, datetime, timedelta

import pytest

import memstream
from support.scopes import facts, locations, texts


def test_the_example_of_the_interface(kim):
    kim.add("We're a team of five engineers.")
    kim.add("Actually we're up to seven engineers now.")
    kim.act("create", "/decks/draft.pptx", note="Q3 sales deck")
    kim.act("move", "/decks/draft.pptx", to="/shared/q3.pptx")

    assert "seven" in kim.recall("how many engineers?")[0].text
    assert kim.recall("where is the PPT?")[0].location == "/shared/q3.pptx"
    kim.undo()
    assert kim.recall("where is the PPT?")[0].location == "/decks/draft.pptx"


def test_a_receipt_gives_the_operation_that_the_log_lists(kim):
    receipt = kim.add("I live in Lisbon.", id="m1", at="2026-03-01T09:00:00+01:00")
    operation = receipt.wait(timeout=60)

    assert (receipt.id, operation.event_id, operation.kind) == ("m1", "m1", "message")
    assert operation.at.isoformat() == "2026-03-01T09:00:00+01:00"
    assert kim.log() == [operation]
    assert {kim.get(change.memory_id).kind for change in operation.changes} == {"episode", "fact"}
    assert "Lisbon" not in operation.model_dump_json()


def test_the_log_is_newest_first_and_can_be_bounded(kim):
    operations = [kim.add(f"Note {number}").wait() for number in range(4)]

    assert kim.log(limit=2) == operations[:1:-1]
    assert kim.log(since=operations[1].recorded_at) == operations[:0:-1]


def test_a_repeated_id_changes_nothing(kim):
    first = kim.add("I live in Lisbon.", id="m1").wait()

    assert kim.add("I live in Berlin.", id="m1").wait() == first
    assert texts(kim, "episode") == ["I live in Lisbon."]
    assert len(kim.log()) == 1


def test_keywords_find_what_meaning_does_not_and_the_reverse(kim):
    for text in ("Ticket ZX-4471 is open", "Ticket ZX-9920 is open", "The puppy chewed a shoe"):
        kim.add(text)

    assert kim.recall("9920")[0].text.startswith("Ticket ZX-9920 is open")
    assert kim.recall("young dog damaging footwear")[0].text.startswith("The puppy chewed a shoe")


def test_a_later_fact_with_the_same_key_supersedes_and_keeps_metadata_and_pin(kim):
    kim.remember("Deploy on Fridays", key="deploy day", pin=True, metadata={"team": "core"})
    (old,) = facts(kim)
    kim.remember("Deploy on Tuesdays", key="deploy day")

    (new,) = facts(kim)
    assert (new.text, new.key, new.pinned) == ("Deploy on Tuesdays", "deploy day", True)
    assert new.metadata == {"team": "core"}
    assert (kim.get(old.id).state, kim.get(old.id).valid_to) == ("superseded", new.valid_from)


def test_a_fact_past_its_ttl_leaves_reads(kim):
    hour_ago = datetime.now(UTC) - timedelta(hours=1)
    gone = kim.remember("The door code is 1234", key="door", ttl=60, at=hour_ago).wait()
    kim.remember("The desk is number 7", key="desk", ttl=timedelta(days=1), at=hour_ago)

    assert [memory.text for memory in kim.recall("door code")] == ["The desk is number 7"]
    assert kim.get(gone.changes[0].memory_id).state == "expired"


def test_a_folder_move_carries_its_files(kim):
    kim.act("create", "/work/budget.xlsx")
    kim.act("create", "/work/old/notes.md")
    kim.act("create", "/workshop/plan.pdf")
    kim.act("move", "/work", to="/archive/2026")

    assert locations(kim) == [
        "/archive/2026/budget.xlsx",
        "/archive/2026/old/notes.md",
        "/workshop/plan.pdf",
    ]
    assert kim.recall("that spreadsheet")[0].location == "/archive/2026/budget.xlsx"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.recall("  "), "query"),
        (lambda s: s.recall("x", limit=0), "limit"),
        (lambda s: s.recall("x", kinds=["fct"]), "'fct' is not one of"),
        (lambda s: s.recall("x", after="soon"), "after"),
        (lambda s: s.recall("x", after=f"{'0' * 16}-0-1"), "another store"),
        (lambda s: s.log(since="last week"), "since"),
        (lambda s: s.add([]), "empty"),
        (lambda s: s.add(None), "must be text or an object"),
        (lambda s: s.add("x" * 2_000_000), "limit"),
        (lambda s: s.add("x", metadata={"a": object()}), "metadata"),
        (lambda s: s.add("x", at="01/02/2026"), "ISO 8601"),
        (lambda s: s.act("move", "/a"), "destination"),
        (lambda s: s.remember(" "), "text"),
        (lambda s: s.remember("x", ttl=-1), "ttl"),
    ],
)
def test_bad_input_is_refused_by_name_and_writes_nothing(scope, call, cause):
    with pytest.raises(memstream.InvalidInput, match=cause):
        call(scope)
    assert scope.log() == []


def test_a_text_of_several_statements_is_kept_whole_and_retires_what_it_contradicts(scope):
    scope.add(["I live in Lisbon.", "I work at Acme."])
    scope.remember("I moved to Berlin and I work at Acme.")

    assert texts(scope, "fact") == ["I work at Acme.", "I moved to Berlin and I work at Acme."]
    scope.undo()
    assert texts(scope, "fact") == ["I live in Lisbon.", "I work at Acme."]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("I live in Lisbon and I work at Acme.", ["I live in Lisbon.", "I work at Acme."]),
        ("I live in Lisbon. I work at Acme. Maybe ask about the zebra?", None),
        ("Deploys fail when the cache is cold, so warm it first and retry.", None),
        (
            "I live in Lisbon and I no longer own a Vespa.",
            ["I live in Lisbon.", "I no longer own a Vespa."],
        ),
    ],
)
def test_a_text_is_split_only_if_nothing_is_lost(scope, text, kept):
    scope.remember(text, split=True, pin=True)
    assert [(fact.text, fact.pinned) for fact in facts(scope)] == [
        (t, True) for t in kept or [text]
    ]
