import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.scopes import locations


def play(scope, script):
    for step in script.split("; "):
        verb, target, *to = step.split()
        scope.act(verb, target, to=to[0] if to else None)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("create /a.txt; edit /a.txt; edit /a.txt", "/a.txt"),
        ("edit /never-created.txt", "/never-created.txt"),
        ("move /never-created.txt /b.txt", "/b.txt"),
        ("create /a.txt; copy /a.txt /b.txt; delete /a.txt", "/b.txt"),
        ("create /a.txt; create /b.txt; move /a.txt /b.txt", "/b.txt"),
        ("create /a.txt; move /a.txt /a.txt", "/a.txt"),
        ("create /a.txt; move /a.txt /docs/", "/docs/a.txt"),
        ("create /a.txt; create /docs/b.txt; move /a.txt /docs", "/docs/a.txt /docs/b.txt"),
        ("create /d/a; create /d/e/b; create /dd/c; delete /d", "/dd/c"),
        ("create /d/a; copy /d /e", "/d/a /e/a"),
        ("create /d/a; move /d/ /e/", "/e/a"),
        ("create /d/a; move /d /d/old", "/d/old/a"),
        ("create ./d//a; edit d/x/../a", "d/a"),
        (r"create C:\Docs\A.txt; move c:/docs D:\Old", r"D:\Old\A.txt"),
        ("create s3://b/d/a.csv; move s3://b/d s3://c/e", "s3://c/e/a.csv"),
        ("read /a.txt; deploy api; delete /b.txt", ""),
    ],
)
def test_artifacts_follow_actions(scope, script, expected):
    play(scope, script)
    assert locations(scope) == expected.split()


def test_an_artifact_keeps_its_id_through_moves_and_a_reused_path_gets_another(scope):
    scope.act("create", "/a.txt", note="First")
    (first,) = scope.memories(kinds="artifact")
    play(scope, "move /a.txt /b.txt; create /a.txt")

    moved, reused = scope.memories(kinds="artifact")
    assert (moved.id, moved.text, len(moved.sources)) == (first.id, "/b.txt: First", 2)
    assert (reused.id != first.id, reused.text) == (True, "/a.txt")


def test_a_failed_move_leaves_the_artifact_and_is_remembered(scope):
    scope.act("create", "/a.txt")
    scope.act("move", "/a.txt", to="/b.txt", ok=False, result="permission denied")

    assert locations(scope) == ["/a.txt"]
    assert "Tried to move /a.txt" in scope.recall("permission denied")[0].text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("the PPT", "/x/final.pptx"),
        ("the slides", "/x/final.pptx"),
        ("what became of kickoff.pptx?", "/x/final.pptx"),
        ("that spreadsheet", "/x/TravelCosts_v2.xlsx"),
        ("travel costs", "/x/TravelCosts_v2.xlsx"),
        ("the signed lease", "/x/scan001.pdf"),
        ("scan001.pdf", "/x/scan001.pdf"),
    ],
)
def test_an_artifact_is_found_by_name_note_or_everyday_word(scope, query, expected):
    scope.add("Lunch is at noon, and the train leaves at two.")
    scope.act("create", "/x/scan001.pdf", note="Signed lease for the office")
    play(
        scope,
        "create /kickoff.pptx; create /x/TravelCosts_v2.xlsx; move /kickoff.pptx /x/final.pptx",
    )
    play(scope, "; ".join(["edit /x/final.pptx"] * 5))

    assert scope.recall(query)[0].location == expected


PATHS = st.sampled_from(["/a.txt", "/b.txt", "/d", "/d/a.txt", "/e", "/e/d/b.txt"])
ACTIONS = st.tuples(st.sampled_from(["create", "edit", "move", "copy", "delete"]), PATHS, PATHS)


@settings(max_examples=60)
@given(st.lists(ACTIONS, min_size=2, max_size=7), st.randoms())
def test_artifacts_do_not_depend_on_the_order_of_arrival(directory_client, actions, random):
    def outcome(timed):
        scope = directory_client.scope(uuid.uuid4().hex)
        for second, (verb, target, to) in timed:
            to = to if verb in ("move", "copy") else None
            scope.act(verb, target, to=to, at=1_700_000_000 + second, id=second)
        return sorted((m.location, m.sources) for m in scope.memories(kinds="artifact"))

    timed = list(enumerate(actions))
    assert outcome(random.sample(timed, len(timed))) == outcome(timed)
