"""What follows from a judge that is unsure. Its verdicts are set here, so that it always is."""

import pytest

from memstream.pipeline.adapters.models.fact_models import OnnxFactModels
from memstream.pipeline.facts.judge import DOUBTFUL, SURE
from memstream.pipeline.facts.models import Judgement, Pointed
from support.scopes import facts, texts

OLD, NEW = "I swim at the Kingsway pool on Mondays.", "I go to the lido."


@pytest.fixture
def judged(monkeypatch):
    def set_(**chances):
        verdict = Judgement(**chances, words=[Pointed(0, 1, 1.0)])
        monkeypatch.setattr(OnnxFactModels, "judge", lambda *_: verdict)

    monkeypatch.setattr("memstream.pipeline.facts.judge._STATING", (2, 0))
    return set_


@pytest.fixture
def doubt(scope, judged):
    judged(replaces=(DOUBTFUL + SURE) / 2)
    scope.add(OLD)
    return scope.add(NEW).wait()


@pytest.mark.parametrize(
    ("chance", "current", "marked"),
    [(SURE, [NEW], False), (DOUBTFUL, [OLD, NEW], True), (DOUBTFUL - 0.01, [OLD, NEW], False)],
)
def test_there_are_three_outcomes(scope, judged, chance, current, marked):
    judged(replaces=chance)
    scope.add(OLD)
    scope.add(NEW)
    assert (texts(scope, "fact"), facts(scope)[0].newer is not None) == (current, marked)


def test_the_newer_comes_first_and_the_block_says_so(scope, doubt):
    old, new = facts(scope)
    assert (old.newer, new.newer) == (new.id, None)
    assert [m.text for m in scope.recall("Kingsway pool on Mondays")] == [NEW, OLD]
    assert f"fact, may have changed since] {OLD}" in str(scope.context())


def test_a_doubt_goes_with_an_undo_and_returns_with_its_undo(scope, doubt):
    undone = scope.undo(doubt.id).wait()
    assert [fact.newer for fact in facts(scope)] == [None]
    scope.undo(undone.id)
    assert facts(scope)[0].newer == facts(scope)[1].id


@pytest.mark.parametrize("command", ["forget", "erase"])
def test_a_doubt_goes_with_the_newer_fact(scope, doubt, command):
    getattr(scope, command)(facts(scope)[1].id)
    assert [(fact.text, fact.newer) for fact in facts(scope)] == [(OLD, None)]


def test_to_say_the_old_fact_again_lifts_the_doubt(scope, doubt, judged):
    judged()
    scope.add(OLD)
    assert [(fact.text, fact.newer) for fact in facts(scope)] == [(OLD, None), (NEW, None)]


def test_code_overrules_a_judge_that_finds_two_numbers_the_same(scope, judged):
    judged(same=1.0)
    for text in ("I swim 40 lengths.", "I swim 60 lengths.", "I do sixty lengths."):
        scope.add(text)
    assert [len(fact.sources) for fact in facts(scope)] == [1, 2]


def test_no_verdict_reaches_a_keyed_fact_or_another_speakers(scope, judged):
    judged(replaces=1.0)
    scope.remember(OLD, key="pool")
    scope.add({"role": "user", "name": "Lee", "content": OLD})
    scope.add({"role": "user", "name": "Ada", "content": NEW})
    scope.add(NEW)
    assert texts(scope, "fact") == [OLD, f"Lee: {OLD}", f"Ada: {NEW}", NEW]
