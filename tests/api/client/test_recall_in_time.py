"""Recall that follows time, and a block in which each line earns its place."""

from datetime import UTC, date, datetime

import pytest

import memstream


def at(month, day=1, year=2025):
    return datetime(year, month, day, 15, tzinfo=UTC)


def section(block, heading):
    after = str(block).partition(f"\n{heading}:\n")[2].splitlines()
    return "\n".join(after[: next((n for n, x in enumerate(after) if x[0] != "["), 0)])


@pytest.mark.parametrize("day", ["2026-03-02", date(2026, 3, 2)])
def test_a_date_alone_means_its_whole_day(kim, day):
    for when in (1, 2, 3):
        kim.add(f"We toured the castle, part {when}.", at=at(3, when, 2026))

    found = kim.recall("castle", since=day, until=day, kinds="episode")
    assert [hit.text for hit in found] == ["We toured the castle, part 2."]
    assert kim.recall("castle", since=day, until="2026-03-02T00:00:00Z") == []


@pytest.mark.parametrize(("text", "key"), [("pro", "plan"), ("vegan", "diet"), ("Vim", "tool")])
def test_a_keyed_fact_is_shown_with_its_key_and_found_by_it(scope, text, key):
    scope.add("I live in Berlin.")
    scope.remember(text, key=key)

    assert f"] {key}: {text}\n" in str(scope.context())
    assert scope.recall(key)[0].text == text


@pytest.mark.parametrize("said_at", [at(2), None])
def test_a_past_event_is_not_profile_and_nothing_appears_twice(scope, said_at):
    scope.add("My dentist appointment is on 3 March 2025.", at=said_at)
    scope.add("I was born on 9 July 1990.", at=said_at)
    scope.add("I'm allergic to penicillin.", at=said_at)

    for block in (scope.context(), scope.context("When is my dentist appointment? Any allergy?")):
        assert "appointment" not in section(block, "Profile")
        assert "penicillin" in section(block, "Profile")
        assert (str(block).count("appointment"), str(block).count("penicillin")) == (1, 1)


def test_with_a_query_each_line_earns_its_tokens(directory_client, tenant):
    topics = "sourdough kayaks taxes orchids chess opera mortgages telescopes pottery visas".split()
    for day, topic in enumerate(topics, 1):
        chat = directory_client.scope("kim", tenant=tenant, conversation=topic)
        turns = [
            ("user", f"Could you explain the basics of {topic} for beginners?"),
            ("assistant", f"Great question! Start {topic} with a short course. Hope this helps!"),
            ("user", "Thanks!"),
            ("assistant", "You're welcome! Let me know if you need anything else."),
        ]
        chat.add(turns, at=at(1, day))
    for number in range(40):
        chat.remember(f"size {number}", key=f"shelf {number}")

    text = str(chat.context("How should I start with orchids?"))
    headings = [line for line in text.splitlines() if line.endswith(":")]
    assert len(headings) == len({*headings})
    assert "Start orchids with a short course.\n" in text
    assert not any(s in text for s in ("Recent conv", "Great question", "Thanks", "welcome"))
    assert "visas" in section(chat.context("What did we talk about?"), "Recent conversations")


def test_with_a_multilingual_embedder_the_newer_comes_first(tmp_path):
    pytest.importorskip("sentence_transformers", reason="the model runs on PyTorch")
    config = {"embedder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
    with memstream.connect(tmp_path, config=config) as client:
        kim = client.scope("kim")
        for said in ("Ich wohne in Bonn.", "Ich bin nach Ulm gezogen.", "Ich esse gern Käse."):
            kim.add(said)

        assert "Ulm" in kim.recall("Wo wohne ich?")[0].text


def test_of_two_statements_that_gave_no_fact_the_newer_comes_first(scope):
    scope.configure(implicit=False)
    scope.add("My desk is on the third floor.", at=at(1))
    scope.add("They gave me a desk on the fifth floor.", at=at(6))

    assert "fifth" in scope.recall("Which floor is my desk on?")[0].text
    assert "third" in scope.recall("Which floor was my desk on originally?")[0].text


def test_the_earlier_value_comes_first_only_when_it_is_asked_for(scope):
    scope.add("I live in Lisbon.", at=at(1))
    scope.add("I moved to Berlin.", at=at(6))

    assert "Berlin" in scope.recall("Where do I live?")[0].text
    for question in ("Where did I live before?", "Where did I live before I moved to Berlin?"):
        assert "Lisbon" in scope.recall(question)[0].text


def test_an_event_or_a_season_narrows_a_search(scope):
    scope.add("We had dinner at Tasca, a lovely restaurant.", at=at(4))
    scope.add("I moved to Berlin.", at=at(6))
    scope.add("We had dinner at Kieze, a lovely restaurant.", at=at(10))

    for when, name in {
        "before I moved": "Tasca",
        "after I moved": "Kieze",
        "in spring 2025": "Tasca",
        "in autumn 2025": "Kieze",
    }.items():
        assert name in scope.recall(f"Which restaurant did we have dinner at {when}?")[0].text


def test_a_list_gets_its_different_items(scope):
    scope.configure(implicit=False)
    for said in (
        *("I read Dune.", "I read Dune again.", "I read the book Dune last week."),
        *("I have read Dune twice.", "I read Dune, what a book.", "I finished Emma, a novel."),
        "I read Beloved on holiday.",
    ):
        scope.add(said)

    best = " ".join(hit.text for hit in scope.recall("What books have I read?", limit=3))
    assert all(title in best for title in ("Dune", "Emma", "Beloved"))
