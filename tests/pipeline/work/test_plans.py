import pytest

import memstream
from memstream.client.backend import outgoing
from memstream.schemas.events import parse_event


def steps(plan):
    return [(step.text, step.status) for step in plan.steps]


def test_a_plan_is_replaced_by_name_leads_the_block_and_closes(kim):
    kim.remember("I am allergic to penicillin.", pin=True)
    kim.plan("release", [{"text": "Tag it", "status": "done"}, "Build wheels", "Upload"])
    kim.plan("docs", [{"text": "Write the guide", "status": "failed"}])

    assert [plan.key for plan in kim.plans()] == ["docs", "release"]
    for query in (None, "What am I allergic to?"):
        lines = str(kim.context(query)).splitlines()
        assert lines[2] == "Open plans:"
        assert "1 of 3 done. Left: [todo] Build wheels; [todo] Upload" in lines[3]

    kim.plan("docs", [{"text": "Write the guide", "status": "dropped"}])
    assert [plan.key for plan in kim.plans()] == ["release"]
    assert len(kim.plans(open=False)) == 2
    assert "guide" not in str(kim.context())
    kim.undo()
    assert steps(kim.plans()[0]) == [("Write the guide", "failed")]


def test_a_plan_takes_its_own_steps_back_masks_secrets_and_can_be_recalled(scope):
    scope.plan("move house", ["Book a van", "Tell <private>Ann</private> the date"])
    (plan,) = scope.plans()

    assert scope.plan("move house", plan.steps).wait().reason == "the plan is unchanged"
    assert "Ann" not in plan.model_dump_json()
    assert scope.recall("Did I plan to book a van?")[0].id == plan.id


def test_a_long_plan_still_shows_its_next_step_in_a_small_block(scope):
    done = [{"text": f"Migrate table number {n}", "status": "done"} for n in range(150)]
    scope.plan("migration", [*done, "Drop the old schema"])
    assert "Drop the old schema" in str(scope.context("anything", budget=150))


def test_a_merge_changes_single_steps_of_its_own_conversations_plan(directory_client, tenant):
    def merge(conversation, **step):
        fields = {"tenant": tenant, "user": "kim", "conversation": conversation, "name": "tasks"}
        event = parse_event({"type": "plan", "merge": True, "steps": [step], **fields})
        directory_client._backend.publish([outgoing(event)])
        return steps(directory_client.scope("kim", tenant=tenant).plans(open=False)[0])

    merge("a", id=1, text="First")
    merge("a", id=2, text="Second")
    assert merge("b", id=1, text="Other") == [("Other", "todo")]
    assert merge("a", id=1, status="done") == [("First", "done"), ("Second", "todo")]
    assert merge("a", id=7, status="done") == [("First", "done"), ("Second", "todo")]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("one step", "valid list"),
        ([{"text": "a", "status": "finished"}], "'todo', 'doing'"),
        ([" "], "steps.0: has no text"),
        (["a"] * 201, "at most 200"),
    ],
)
def test_bad_steps_are_refused(scope, given, cause):
    with pytest.raises(memstream.InvalidInput, match=cause):
        scope.plan("p", given)
