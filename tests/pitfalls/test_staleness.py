from concurrent.futures import ThreadPoolExecutor

from support.doors import CommandLine, through
from support.scopes import facts, locations, texts

stating = through("add", "remember", but="langgraph")
dating = through("add", "recall", but="hook langgraph")  # a hook's time is always now


def holding(scope, *words):
    """For each word, how many current facts hold it."""
    current = texts(scope, "fact")
    return [sum(word in text for text in current) for word in words]


@stating
def test_seven_engineers_replace_five_and_the_time_zones_stay(chat):
    chat.say("We're a team of five engineers across three time zones")
    chat.say("actually we are up to seven engineers now")

    assert holding(chat, "seven", "three time zones", "five") == [1, 1, 0]
    (seven,) = (fact for fact in facts(chat) if "seven" in fact.text)
    assert "five" in chat.history(seven.id)[0].text


@stating
def test_a_moved_flight_is_one_flight(chat):
    chat.say("My flight is the 7am from JFK", "my flight got moved to the 9am out of Newark")
    assert holding(chat, "flight", "Newark") == [1, 1]


@through("add", "history")
def test_a_retired_fact_has_its_reason_in_its_history(chat):
    chat.say("I'm allergic to penicillin")
    (allergy,) = facts(chat)
    chat.say("my allergy testing came back clear")

    (ended,) = chat.history(allergy.id)
    assert holding(chat, "penicillin") == [0]
    assert (ended.state, "testing came back clear" in ended.reason) == ("retracted", True)


@stating
def test_two_allergies_both_hold(chat):
    chat.say("I'm allergic to penicillin", "I'm allergic to shellfish")
    assert holding(chat, "penicillin", "shellfish") == [1, 1]


@dating
def test_a_value_that_comes_back_has_three_periods(kim):
    homes = {1: "I live in Lisbon.", 3: "I moved to Berlin.", 6: "I moved back to Lisbon."}
    for month, text in homes.items():
        kim.add(text, at=f"2026-0{month}-01")

    then = [kim.recall("where do I live?", as_of=f"2026-0{month}-15")[0].text for month in homes]
    assert (then, texts(kim, "fact")) == ([*homes.values()], [homes[6]])


@dating
def test_a_late_message_fills_the_past(kim):
    kim.add("I live in Berlin.", at="2026-06-01")
    kim.add("I live in Lisbon.", at="2026-03-01")

    assert kim.recall("where do I live?")[0].text == "I live in Berlin."
    assert texts(kim, "fact", as_of="2026-04-01") == ["I live in Lisbon."]


@stating
def test_near_opposites_are_not_duplicates(chat):
    chat.say("I eat meat", "I don't eat meat", "The gate code is 4417", "The gate code is 4471")

    assert holding(chat, "eat meat", "t eat meat", "4417", "4471") == [1, 1, 0, 1]
    assert [len(fact.sources) for fact in facts(chat)] == [1, 1]


@through("recall", but="langgraph")
def test_a_value_changed_fifty_times_shows_only_its_last(chat):
    chat.add([f"The gate code is {number}." for number in range(1000, 1050)])
    chat.say("The gate code is 1050.")
    assert [m.text for m in chat.recall("what is the gate code?")] == ["The gate code is 1050."]


@through("add", but="hook")
def test_a_date_in_the_future_does_not_outlast_a_correction(kim):
    kim.add("I live in Lisbon.", at="2099-01-01")
    kim.add("I live in Berlin.")
    assert texts(kim, "fact") == ["I live in Berlin."]


@through("act")
def test_a_failed_move_leaves_the_file_where_it_was(kim):
    kim.act("create", target="/a.txt")
    kim.act("move", target="/a.txt", to="/b.txt", ok=False)
    assert locations(kim) == ["/a.txt"]


@stating
def test_eight_writers_of_one_fact_give_one_fact_with_eight_sources(door, kim):
    # Commands that run inside this process share its standard output.
    with ThreadPoolExecutor(1 if isinstance(door, CommandLine) else 8) as pool:
        list(pool.map(kim.say, ["I live in Berlin."] * 8))

    (fact,) = facts(kim)
    assert sorted(fact.sources) == sorted(operation.event_id for operation in kim.log())
    assert len(fact.sources) == 8
