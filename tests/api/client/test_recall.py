from datetime import UTC, date, datetime, timedelta, timezone

import pytest

import memstream
from memstream.pipeline.text import days

NOW = datetime.now(UTC)
CHATTER = [
    "The bus was late again because of roadworks.",
    "That thriller had a ridiculous ending.",
    "Tomatoes need more sun than the balcony gets.",
    "The neighbours are repainting their fence.",
]


def ago(**length):
    return NOW - timedelta(**length)


def said(found):
    return [memory.text for memory in found]


def test_an_answer_is_found_through_the_question_before_it(kim):
    kim.add(CHATTER)
    kim.add(
        [
            ("assistant", "Which restaurant did you pick for the anniversary?"),
            ("user", "Probably Nopa, downtown."),
        ]
    )

    found = kim.recall("anniversary restaurant", kinds="episode", limit=2)
    assert "Probably Nopa, downtown." in said(found)


def test_the_named_speaker_wins_in_any_case(scope):
    scope.add({"name": "Ana", "content": "The marathon wore me out completely."})
    scope.add({"name": "Ben", "content": "The marathon wore me out a little."})

    assert scope.recall("How did Ana find the marathon?")[0].subject == "Ana"
    assert scope.recall("how was ben's marathon")[0].subject == "Ben"


def test_a_fact_and_its_episode_take_one_place(scope):
    scope.add("I'm allergic to penicillin.")
    scope.add(
        "Long story, but after the whole saga with the landlord and the leak, I live in Porto."
    )

    for query in ("allergies", "where do I live?", "the saga with the leak"):
        sources = [source for memory in scope.recall(query) for source in memory.sources]
        assert sources
        assert len(sources) == len(set(sources))
    assert "leak" in scope.recall("the saga with the leak")[0].text


def test_recency_and_importance_break_ties_and_never_bury_an_exact_answer(scope):
    scope.add("The spare key hides under the blue flowerpot.", at=ago(days=900))
    for n in range(30):
        scope.remember(
            f"Key takeaway {n} from the planning meeting.", importance=1, at=ago(hours=n)
        )
    scope.remember("The attic code is 1111.", importance=0.1, at=ago(days=1))
    scope.remember("The attic code is 2222.", subject="Lee", importance=1, at=ago(days=1))

    assert "flowerpot" in scope.recall("where is the spare key?")[0].text
    signals = {m.text[-5:-1]: m.signals for m in scope.recall("attic code", explain=True)}
    assert signals["2222"]["importance"] > 5 * signals["1111"]["importance"]


def test_the_signals_add_up_to_the_score(scope):
    scope.add([*CHATTER, "I moved to Berlin."])
    found = scope.recall("did I move to Berlin today?", explain=True)

    assert {"meaning", "keywords", "time"} <= {*found[0].signals}
    assert [sum(m.signals.values()) for m in found] == pytest.approx([m.score for m in found])
    assert [m.score for m in found] == sorted((m.score for m in found), reverse=True)
    assert scope.recall("Berlin")[0].signals is None


def test_a_query_that_nothing_answers_gets_no_confident_strangers(scope):
    scope.add([f"{line} ({n})" for n in range(15) for line in CHATTER])

    for query in (
        "What is the capital of Mongolia?",
        "kubernetes ingress certificates",
        "my blood type",
    ):
        assert [m for m in scope.recall(query) if m.score > 0.3] == []
    assert scope.recall("quantum chromodynamics") == []
    assert scope.recall("why was the bus late?")[0].score > 0.7


def test_a_time_in_the_query_picks_among_like_memories(kim):
    kim.configure(implicit=False)  # or each round would be read as replacing the last
    for n in range(60):
        kim.add(f"Notes from the planning meeting, round {n}.", at=ago(days=n))
    kim.add("Notes from the planning meeting, on pricing.", at="2021-03-10T10:00:00Z")

    assert "round 1." in kim.recall("yesterday's notes")[0].text
    assert "round 41." in kim.recall(f"planning notes from {ago(days=41):%B %d, %Y}")[0].text
    assert "pricing" in kim.recall("the planning notes in March 2021")[0].text
    assert "round 1." in kim.recall("what happened yesterday?")[0].text


def test_the_deck_made_earlier_is_the_latest(scope):
    scope.act("create", "/a/deck.pptx", note="A deck made for sales", at=ago(days=200))
    scope.act("create", "/a/board.pptx", note="Board update", at=ago(minutes=30))

    assert scope.recall("the deck you made earlier")[0].location == "/a/board.pptx"


@pytest.mark.parametrize(
    ("query", "first", "last"),
    [
        ("yesterday's notes", "2026-03-03", "2026-03-03"),
        ("Monday's notes", "2026-03-02", "2026-03-02"),
        ("last week", "2026-02-23", "2026-03-01"),
        ("in the past 3 days", "2026-03-01", "2026-03-04"),
        ("in March", "2026-03-01", "2026-03-31"),
        ("in may", "2025-05-01", "2025-05-31"),
        ("the 3rd of Feb.", "2026-02-03", "2026-02-03"),
        ("on 2025-07-09", "2025-07-09", "2025-07-09"),
        ("Aug 15th, 2023", "2023-08-15", "2023-08-15"),
        ("during 2022", "2022-01-01", "2022-12-31"),
    ],
)
def test_times_in_a_query(query, first, last):
    now = datetime(2026, 3, 4, 23, tzinfo=timezone(timedelta(hours=-8)))
    surest = max(days.asked(query, now), key=lambda span: span.weight)
    assert surest[:2] == (date.fromisoformat(first), date.fromisoformat(last))


@pytest.mark.parametrize(
    "query", ["May I ask April?", "port 2022", "February 30, 2024", "2024-13-45"]
)
def test_words_that_only_look_like_times(query):
    assert days.asked(query, NOW) == []


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"stars": {"gte": 2, "lt": 4}}, "bc"),
        ({"stars": {"$gt": 1, "$ne": 3}, "city": "Oslo"}, "b"),
        ({"stars": 2.0}, "b"),
        ({"stars": True}, ""),
        ({"stars": "2"}, ""),
        ({"city": {"in": ["Rome", "Lima"]}}, "c"),
        ({"city": {"nin": ["Oslo"]}}, "cd"),
        ({"city": {"exists": False}}, "d"),
        ({"city": {"contains": "sl"}}, "ab"),
        ({"tags": "x"}, "a"),
        ({"tags": ["x", "y"]}, "a"),
        ({"seen": {"lt": datetime(2024, 1, 1, 9, tzinfo=UTC)}}, "d"),
        ({"user": "lee", "tenant": "other"}, "d"),
    ],
)
def test_where_applies_every_condition(scope, where, expected):
    for name, metadata in {
        "a": {"stars": 1, "city": "Oslo", "tags": ["x", "y"]},
        "b": {"stars": 2, "city": "Oslo"},
        "c": {"stars": 3, "city": "Rome"},
        "d": {"stars": 4, "seen": "2024-01-01T10:00:00+02:00", "user": "lee", "tenant": "other"},
    }.items():
        scope.add(f"Hotel review {name}", metadata=metadata)

    for found in (scope.recall("hotel review", where=where), scope.memories(where=where)):
        assert "".join(sorted(memory.text[-1] for memory in found)) == expected


@pytest.mark.parametrize(
    ("where", "named"),
    [
        ({"n": {"gte": 1, "like": 2}}, "'like'"),
        ({"$or": []}, r"'\$or'"),
        ({"n": {"in": 3}}, "takes a list"),
        ("n=1", "object"),
    ],
)
def test_a_condition_that_cannot_be_applied_is_refused_by_name(scope, where, named):
    with pytest.raises(memstream.InvalidInput, match=f"where: .*{named}"):
        scope.recall("anything", where=where)


def test_a_filter_reaches_past_better_matches(kim):
    kim.add([f"Hotel review {n}" for n in range(150)], metadata={"stars": 1})
    kim.add("The hotel had a lovely roof terrace.", metadata={"stars": 5})

    for where in ({"stars": 5}, {"stars": {"gt": 4}}):
        assert said(kim.recall("hotel review", where=where)) == [
            "The hotel had a lovely roof terrace."
        ]


def test_also_reads_the_named_users_of_this_tenant_only(client, kim, tenant):
    kim.add("My standup notes are in the wiki.")
    client.scope("team", tenant=tenant).remember("Standup is at 9:30.")
    client.scope("lee", tenant=tenant).remember("Standup bores Lee.")
    client.scope("team", tenant=f"{tenant}2").remember("Standup is at noon.")

    found = kim.recall("when is standup?", also=["team", "kim", "nobody"])
    assert [(m.user, "9:30" in m.text) for m in found] == [("team", True), (None, False)]
    assert "shared by team] Standup is at 9:30." in str(kim.context("standup", also="team"))
    assert len(kim.recall("when is standup?")) == 1
    with pytest.raises(memstream.InvalidInput, match=r"also\.0: must not be empty"):
        kim.recall("standup", also=[""])


def test_an_unknown_signal_is_refused_by_name(tmp_path):
    with pytest.raises(memstream.InvalidInput, match="neighbors is not one of"):
        memstream.connect(tmp_path, config={"ranking": {"neighbors": 0}})
