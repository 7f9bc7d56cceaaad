from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.pipeline.tables import table
from memstream.pipeline.text.dates import with_dates

WEDNESDAY = datetime.fromisoformat("2026-03-04T12:00:00+01:00")
GRAMMAR = table("text/words")
WORDS = [
    *(
        GRAMMAR["words"][name].split()
        for name in (
            "determiners",
            "pronouns",
            "prepositions",
            "auxiliaries",
            "adverbs",
            "conjunctions",
        )
    ),
    "I|I|my|My|'s|,|.|?|:|and|sister|name|car|"
    "Berlin|Priya|7|moved to|live in|sold|is|Remember that|Forget that|"
    "she|his|(|)|-|1.|\n|no longer".split("|"),
]
SENTENCES = st.lists(
    st.one_of(*map(st.sampled_from, [*WORDS, *[WORDS[-1]] * 8])), min_size=1, max_size=9
).map(" ".join)


@pytest.mark.parametrize(
    ("said", "past", "meant"),
    [
        ("yesterday", True, "2026-03-03"),
        ("last Wednesday", True, "2026-02-25"),
        ("on Friday", True, "2026-02-27"),
        ("on Friday", False, "2026-03-06"),
        ("two weeks ago", True, "week of 2026-02-16"),
        ("in 10 months", False, "2027-01"),
        ("last year", True, "2025"),
    ],
)
def test_relative_dates_are_resolved(said, past, meant):
    assert with_dates(said, WEDNESDAY, past=past) == f"{said} ({meant})"


@settings(max_examples=150)
@given(st.lists(SENTENCES.filter(str.strip), min_size=4, max_size=4))
def test_no_run_of_words_breaks_the_code_around_the_models(directory_client, caplog, sentences):
    scope = directory_client.scope("word salad", conversation="one")
    for text in sentences:
        assert "added 1 episode" in (reason := scope.add(text).wait().reason) or "resent" in reason
    assert caplog.text == ""
