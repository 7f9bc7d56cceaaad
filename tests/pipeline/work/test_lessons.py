from support.scopes import texts

ERROR = "ModuleNotFoundError: No module named 'yaml'"


def fail(scope, error=ERROR):
    return scope.act("run", "make test", ok=False, result=error)


def fix(scope):
    fail(scope)
    edit = scope.act("edit", "/repo/requirements.txt", note="pinned walrus-yaml")
    scope.act("run", "make test", note="the venv was stale")
    return edit


def lessons(scope):
    return [fact for fact in scope.memories(kinds="fact") if fact.key == "lesson"]


def failures(scope):
    return [text for text in texts(scope, "fact") if text.startswith("Tried")]


def test_a_success_closes_a_failure_and_the_error_then_recalls_its_fix(kim):
    edit = fix(kim)

    (lesson,) = lessons(kim)
    assert failures(kim) == []
    assert all(part in lesson.text for part in (ERROR, "requirements.txt", "venv was stale"))
    assert edit.id in lesson.sources
    assert kim.recall(ERROR)[0].id == lesson.id
    assert [m.state for m in kim.history(lesson.id)] == ["superseded", "current"]
    assert "venv was stale" in str(kim.context())


def test_a_repeat_is_counted_and_not_stored_again(scope):
    for seconds in ("1.20s", "0.9s", "31s"):
        fail(scope, f"1 failed in {seconds}")
    assert failures(scope) == ["Tried to run make test, and it failed 3 times: 1 failed in 1.20s"]
    assert len(texts(scope, "episode")) == 1
    assert "Still failing" in str(scope.context())

    scope.undo()
    assert "2 times" in failures(scope)[0]
    fail(scope, "2 failed in 1s")
    assert len(failures(scope)) == 2


def test_each_error_gets_the_changes_that_ended_it(scope):
    fail(scope)
    scope.act("run", "pip install pyyaml")
    fail(scope, "AssertionError: total is 3")
    scope.act("edit", "/repo/total.py")
    scope.act("run", "make test")

    first, second = (lesson.text for lesson in lessons(scope))
    assert ("pyyaml" in first, "total.py" in first) == (True, False)
    assert ("pyyaml" in second, "total.py" in second) == (False, True)


def test_only_a_later_success_of_the_same_action_in_the_same_project_closes(
    directory_client, tenant
):
    a, b = (directory_client.scope("kim", tenant=tenant, project=name) for name in "ab")
    fail(a)
    b.act("run", "make test")
    a.act("read", "make test")
    a.act("run", "make test-fast")
    a.act("run", "make test", at="2026-01-01")
    assert len(failures(a)) == 1


def test_a_lesson_outlives_a_return_of_its_error_and_a_bare_retry(scope):
    fix(scope)
    fail(scope)
    assert (len(failures(scope)), len(lessons(scope))) == (1, 1)
    assert any("venv was stale" in memory.text for memory in scope.recall(ERROR, limit=2))
    scope.act("run", "make test")
    assert failures(scope) == []
    assert "venv was stale" in lessons(scope)[0].text


def test_undoing_the_success_reopens_and_undoing_a_change_drops_only_the_lesson(scope):
    edit = fix(scope)
    undone = scope.undo()
    assert (len(failures(scope)), lessons(scope)) == (1, [])
    scope.undo(undone.wait().id)

    undone = scope.undo(edit.wait().id)
    assert (failures(scope), lessons(scope)) == ([], [])
    scope.undo(undone.wait().id)
    assert len(lessons(scope)) == 1


def test_erasing_anything_that_a_lesson_quotes_erases_it(directory_client, tenant):
    for word, kind in (("walrus", "artifact"), ("NotFoundError", "episode"), ("stale", "episode")):
        scope = directory_client.scope(word.upper(), tenant=tenant)
        fix(scope)
        scope.erase(next(m.id for m in scope.memories(kinds=kind) if word in m.text))
        assert word not in "".join(directory_client.export(tenant=tenant, user=word.upper()))
        assert failures(scope) == []


def test_a_command_that_works_inside_another_is_fixed_by_it(scope):
    scope.act("run", "pytest", ok=False, result="pytest: command not found")
    for unrelated in ("pip download pytest", "pytest tests/one.py", "true && pytest | tail"):
        scope.act("run", unrelated)
    assert len(failures(scope)) == 1
    assert "Still failing" not in str(scope.context())

    scope.act("run", "source env.sh && uv run pytest && git push")
    assert failures(scope) == []
    assert "It worked as: source env.sh && uv run pytest" in lessons(scope)[0].text
