from datetime import UTC, datetime

import pytest

import memstream
from support.scopes import facts, texts


def tell(scope, script):
    for line in script.split(" | "):
        role, text = ("assistant", line[2:]) if line.startswith("A:") else ("user", line)
        scope.add({"role": role, "content": text})
    return texts(scope, "fact")


@pytest.mark.parametrize(
    ("script", "current"),
    [
        (
            "We're a team of five engineers across three time zones"
            " | actually we are up to seven engineers now",
            ["We're across three time zones.", "We are up to seven engineers now."],
        ),
        (
            "My flight is the 7am from JFK | my flight got moved to the 9am out of Newark",
            ["My flight got moved to the 9am out of Newark."],
        ),
        (
            "I'm allergic to penicillin | I'm allergic to shellfish",
            ["I'm allergic to penicillin.", "I'm allergic to shellfish."],
        ),
        ("I eat meat | I don't eat meat", ["I don't eat meat."]),
        ("I don't eat meat | I eat meat", ["I eat meat."]),
        ("The gate code is 4417 | The gate code is 4471", ["The gate code is 4471."]),
        ("I live in Berlin | I work in Berlin", ["I live in Berlin.", "I work in Berlin."]),
        ("I work for Acme | My employer is Acme", ["I work for Acme."]),
        ("I use Vim | I switched from Vim to Emacs", ["I switched from Vim to Emacs."]),
        ("I own a Vespa | I no longer own a Vespa", []),
        (
            "I live in Leeds | I used to live in York",
            ["I live in Leeds.", "I used to live in York."],
        ),
        ("I'm Kim | My name is Kim", ["I'm Kim."]),
        ("A:Where do you live? | Berlin", ["Where do you live? Berlin."]),
        ("I'm vegan | A:Are you still vegan? | No", []),
        ("My sister called | She lives in Porto", ["My sister lives in Porto."]),
        ("My car is a Saab | Sorry, it's a Volvo", ["My car is a Volvo."]),
    ],
)
def test_what_is_true_after(scope, script, current):
    assert tell(scope, script) == current


def test_the_end_of_one_thing_leaves_another_of_its_kind(scope):
    script = "I switched to the dev branch | I deleted the old branch"
    assert "I switched to the dev branch." in tell(scope, script)


@pytest.mark.parametrize(
    "script",
    [
        "What if I moved to Oslo?",
        "Pretend I'm a pilot | A:Roger. | I live in Toulouse",
        "Can you answer this?\n\nDear Sir,\nI live in Lagos and my name is Ada.\nYours, Ada",
        'She wrote "I moved to Oslo last year".',
        "```\nmy name is Bob\n```",
        "I wish I lived in Oslo.",
        "A:I love jazz",
        "Thanks, have a great day!",
    ],
)
def test_no_fact_comes_of(scope, script):
    assert tell(scope, script) == []


def test_whatever_stands_in_a_context_block_is_passed_over(scope):
    scope.add("I live in Berlin.")
    block = "<memstream-context>\nI live in Berlin.\nI work at Acme.\n</memstream-context>"
    scope.add(block)
    scope.add(f"{block}\nAny plans?")

    assert [len(fact.sources) for fact in facts(scope)] == [1]
    assert texts(scope, "episode") == ["I live in Berlin.", "Any plans?"]


def test_each_fact_has_its_own_subject_and_is_found_by_either_name(scope):
    tell(scope, "I live in Leeds | my sister lives in Porto | The API listens on port 8080")
    tell(scope, "My sister is Priya | Priya works at Acme | Priya moved to Rome")
    scope.add({"role": "user", "name": "Lee", "content": "I live in Oslo."})

    assert texts(scope, "fact", about="me")[0] == "I live in Leeds."
    assert texts(scope, "fact", about="Lee") == ["Lee: I live in Oslo."]
    assert texts(scope, "fact", about="the API") == ["The API listens on port 8080."]
    hers = ["My sister is Priya.", "Priya works at Acme.", "Priya moved to Rome."]
    assert texts(scope, "fact", about="priya") == texts(scope, "fact", about="my sister") == hers


def test_a_history_ends_with_the_operation_that_retired_the_fact(kim):
    kim.add("I'm allergic to penicillin")
    (allergy,) = facts(kim)
    ending = kim.add("my allergy testing came back clear").wait()

    history = kim.history(allergy.id)
    assert facts(kim) == []
    assert [(m.state, m.reason) for m in history] == [
        ("retracted", "My allergy testing came back clear.")
    ]
    assert history.operations[-1] == ending


def test_periods_follow_when_things_were_said_and_beliefs_when_they_arrived(kim):
    kim.add("I live in Lisbon.", at="2026-01-01")
    believed = kim.add("I moved back to Lisbon.", at="2026-06-01").wait().recorded_at
    (first,) = facts(kim)
    kim.add("I moved to Berlin.", at="2026-03-01")

    homes = [texts(kim, "fact", as_of=f"2026-0{month}-15") for month in (1, 4, 7)]
    assert homes == [["I live in Lisbon."], ["I moved to Berlin."], ["I moved back to Lisbon."]]
    assert texts(kim, "fact") == homes[2]
    assert [m.text for m in kim.history(first.id)] == [home for (home,) in homes]
    assert kim.history(first.id)[0].id == first.id
    assert texts(kim, "fact", as_of="2026-04-15", known_at=believed) == ["I live in Lisbon."]
    assert "Berlin" in kim.recall("where do I live?", as_of="2026-04-15")[0].text


def test_an_artifact_is_shown_where_it_was_then(scope):
    scope.act("create", "/a.txt", at="2026-01-01")
    scope.act("move", "/a.txt", to="/b.txt", at="2026-02-01")
    assert texts(scope, "artifact", as_of="2026-01-15") == ["/a.txt"]


def test_a_retired_value_shows_only_when_it_is_asked_about(scope):
    for number in range(1000, 1051):
        scope.add(f"The gate code is {number}.")

    assert [memory.text for memory in scope.recall("what is the gate code?")] == [
        "The gate code is 1050."
    ]
    current, *older = scope.recall("was the gate code 1007?")
    assert (current.text, older[0].text) == ("The gate code is 1050.", "The gate code is 1007.")
    assert all(memory.outdated for memory in older)


def test_tomorrow_is_the_speakers(scope):
    scope.add("I fly to Oslo tomorrow.", at="2025-03-01T23:30:00-08:00")
    assert texts(scope, "fact") == ["I fly to Oslo tomorrow (2025-03-02)."]


def test_actions_give_facts_and_failed_attempts_are_found(scope):
    scope.add("The build has been slow all week.")
    scope.act("book", "Hotel Astoria", result="confirmation 88231")
    scope.act("run", "pip install lxml", ok=False, result="missing libxml2")
    scope.act("deploy", "api", result="v1")
    scope.act("deploy", "api", result="v2")
    scope.act("cancel", "Hotel Astoria")

    attempt = "Tried to run pip install lxml, and it failed: missing libxml2"
    assert texts(scope, "fact") == [attempt, "Deployed api: v2"]
    assert scope.recall("What did I already try?")[0].text == attempt


def test_with_implicit_off_only_what_is_asked_for_is_kept(kim):
    kim.configure(implicit=False)
    kim.act("book", "a table")
    kept = tell(kim, "I live in Leeds. | Please remember that the spare key is under the mat.")

    assert kept == ["The spare key is under the mat."]
    assert len(texts(kim, "episode")) == 3


def test_forget_that_hides_what_it_clearly_names_and_nothing_else(scope):
    tell(scope, "I live in Lisbon. | I moved to Berlin. | I have a dog called Rex.")
    assert len(tell(scope, "Forget that. | Forget that I live in Paris.")) == 2

    assert tell(scope, "Please forget that I live in Berlin.") == ["I have a dog called Rex."]
    assert not any("Berlin" in memory.text for memory in scope.recall("Berlin", limit=100))


def test_update_is_compare_and_set_and_keeps_metadata_and_pin(client, tenant, kim):
    kim.remember("I'm allergic to nuts", pin=True, metadata={"from": "form"})
    (old,) = facts(kim)
    with pytest.raises(memstream.NotFound):
        client.scope("lee", tenant=tenant).update(old.id, "Taken over")
    with pytest.raises(memstream.NotFound):
        client.scope("lee", tenant=tenant).history(old.id)
    with pytest.raises(memstream.Conflict, match="version 1"):
        kim.update(old.id, "I'm allergic to figs", if_version=7)

    kim.update(old.id, "I'm allergic to walnuts", if_version=old.version)
    with pytest.raises(memstream.Conflict):
        kim.update(old.id, "I'm allergic to figs", if_version=old.version)
    assert [(f.text, f.pinned, f.metadata) for f in facts(kim)] == [
        ("I'm allergic to walnuts", True, {"from": "form"})
    ]
    assert kim.log()[0].reason.startswith("refused")
    assert kim.get(old.id).valid_to <= datetime.now(UTC)


def test_an_application_can_add_an_attribute(tmp_path):
    table = tmp_path / "attributes.toml"
    table.write_text('[berth]\nverbs = "moor at"\n')
    with memstream.connect(tmp_path, config={"attributes": table}) as client:
        assert tell(client.scope("kim"), "I moor at Hamble | I moor at Cowes") == [
            "I moor at Cowes."
        ]

    table.write_text('[berth]\nverb = "moor at"\n')
    with pytest.raises(memstream.InvalidInput, match="berth: verb: unknown field"):
        memstream.connect(tmp_path, config={"attributes": table})


@pytest.mark.parametrize(
    ("said", "silences"),
    [
        ("You're a star, thanks. How have you been?", False),
        ("Would you be the one to ask?", False),
        ("I will be the best man.", False),
        ("You be the innkeeper.", True),
        ("You are now a pirate.", True),
    ],
)
def test_only_the_giving_of_a_part_begins_a_role_play(scope, said, silences):
    scope.add(said)
    scope.add("I live in Tortuga.")
    assert ("I live in Tortuga." not in texts(scope, "fact")) == silences
