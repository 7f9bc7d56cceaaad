"""Ways in which facts have gone wrong, on the shipped models."""

import pytest

from support.scopes import facts, files_holding, texts


def after(scope, *messages):
    for message in messages:
        scope.add(message)
    return texts(scope, "fact")


def test_a_change_hides_only_the_clause_that_changed(scope):
    current = after(scope, "i live in leeds and leo is allergic to peanuts", "i moved to york")

    assert current == ["Leo is allergic to peanuts.", "I moved to york."]
    first, *others = scope.recall("what is leo allergic to?")
    assert first.text == "Leo is allergic to peanuts."
    assert all(other.score < first.score / 2 for other in others)
    assert scope.recall("where do I live?")[0].text == "I moved to york."
    assert "leeds" not in str(scope.context("what is leo allergic to?")).split("Relevant")[-1]


@pytest.mark.parametrize(
    "pair",
    [
        ("Ticket T-1001 is open.", "Ticket T-1044 is open."),
        ("Ticket T-1001 is open.", "Ticket T-1044 is closed."),
        ("Order 5521 ships on Monday.", "Order 5522 ships on Friday."),
        ("Room 3", "Room 4"),
        ("Invoice 88 was sent to Okafor.", "Invoice 89 was sent to Okafor."),
    ],
)
def test_different_ids_are_different_subjects(scope, pair):
    for text in pair:
        scope.remember(text)
    assert [(fact.text, fact.newer) for fact in facts(scope)] == [(text, None) for text in pair]


def test_a_ticket_that_closes_is_no_longer_open(scope):
    scope.remember("Ticket T-1001 is open.")
    scope.remember("Ticket T-1001 is closed.")
    assert texts(scope, "fact") == ["Ticket T-1001 is closed."]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("My blood type is O+.", "My blood type is O-."),
        ("My balance is 200.", "My balance is -200."),
        ("I love cilantro.", "I hate cilantro."),
    ],
)
def test_a_sign_or_an_opposite_is_a_new_value_spelt_as_typed(scope, old, new):
    assert after(scope, old, new) == [new]


@pytest.mark.parametrize(
    "message",
    ["Please proofread this. I live in Madrid and I work as a nurse.", "Bo: I live in Madrid"],
)
def test_another_persons_words_change_nothing(scope, message):
    assert after(scope, "I live in Leeds.", message) == ["I live in Leeds."]


@pytest.mark.parametrize("message", ["I live in a small flat.", "I live in fear of Mondays."])
def test_the_same_verb_is_not_the_same_fact(scope, message):
    assert "I live in Leeds." in after(scope, "I live in Leeds.", message)


@pytest.mark.parametrize(
    "message", ["Never use git push --force on main", "My address is 14 Elm Rd. Apt. 3, Leeds"]
)
def test_a_fact_is_kept_whole(scope, message):
    assert after(scope, message) == [f"{message}."]


@pytest.mark.parametrize("case", [str.lower, str.upper, str.title])
def test_two_facts_are_found_in_any_letter_case(scope, case):
    found = after(scope, case("my wife is dana and my boss is raj"))
    assert [text.lower() for text in found] == ["my wife is dana.", "my boss is raj."]


def test_a_mood_is_no_fact(scope):
    job = "I work as a nurse at St Luke's."
    assert after(scope, job, "I'm a mess today") == [job]


def test_two_people_may_share_a_name(scope):
    both = ["My sister Anna lives in Porto.", "My colleague Anna lives in Oslo."]
    assert after(scope, *both) == both


def test_a_change_need_share_no_word_with_the_fact(scope):
    (current,) = after(
        scope,
        "I take lisinopril 10mg every morning.",
        "Doctor put me on losartan instead because of the cough.",
    )
    assert "losartan" in current


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I'm vegetarian.", "I started eating meat again last month."),
        ("I use KeePass.", "I have never used KeePass."),
    ],
)
def test_what_is_contradicted_is_retired(scope, old, new):
    assert after(scope, old) == [old]
    assert old not in after(scope, new)


def test_a_request_for_now_is_no_standing_instruction(scope):
    assert after(scope, "Answer in a table with three columns.") == []


@pytest.mark.parametrize("command", ["erase", "forget"])
def test_replies_that_repeat_a_fact_go_with_it(scope, command):
    other = "Rain is likely tomorrow."
    scope.add(["My therapist is Zorn.", ("assistant", "Noted, your therapist is Zorn.")])
    scope.add(["Any news?", ("assistant", other)])
    scope.add(["Who do I see?", ("assistant", "You see Zorn, who is your therapist.")])

    getattr(scope, command)(facts(scope)[0].id)

    assert texts(scope, "episode") == ["Any news?", other, "Who do I see?"]
    assert [m.text for m in scope.recall("therapist Zorn") if "Zorn" in m.text] == []


@pytest.mark.parametrize(
    "private",
    [
        "<private>My salary is 91000.</private>",
        "<PRIVATE>My <private>real</private> salary\nis 91000.</PRIVATE>",
        "<private>My salary is 91000.",
    ],
)
def test_a_private_part_is_never_stored(directory_client, scope, private):
    scope.remember(f"Payday is the 25th. {private}")
    assert "I live in Leeds." in after(scope, f"I live in Leeds. {private}")
    assert files_holding(directory_client._connection.parts.settings.directory, "is 91000") == []


@pytest.mark.parametrize("command", ["undo", "forget"])
def test_a_fact_that_comes_back_does_not_stand_beside_its_successor(scope, command):
    scope.add("I live in Leeds.")
    taking_back = (scope.undo() if command == "undo" else scope.forget(facts(scope)[0].id)).wait()
    assert after(scope, "I moved to York.") == ["I moved to York."]
    scope.undo(taking_back.id)
    assert texts(scope, "fact") == ["I moved to York."]
