import uuid
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memstream
from support.scopes import locations, texts


@pytest.fixture
def scopes(directory_client, tenant):
    """One user in project a, in project b, and in none."""
    return [directory_client.scope("kim", tenant=tenant, project=p) for p in ("a", "b", None)]


def test_projects_are_apart_and_share_what_is_personal(client, tenant):
    a, b, every = (client.scope("kim", tenant=tenant, project=p) for p in ("a", "b", None))
    a.add("We use npm. I live in Lisbon.")
    b.add("We use pnpm.")
    b.add("I moved to Berlin.")

    assert sorted(texts(a, "fact")) == ["I moved to Berlin.", "We use npm."]
    assert sorted(texts(b, "fact")) == ["I moved to Berlin.", "We use pnpm."]
    assert {m.project for m in every.memories(kinds="fact")} == {"a", "b", None}
    assert "pnpm" not in f"{a.recall('package manager')} {a.context('pnpm or npm?')}"
    assert "in b] We use pnpm." in str(every.context())
    assert [len(scope.log()) for scope in (a, b, every)] == [1, 2, 3]


def test_a_projects_own_value_hides_the_shared_one_there_only(scopes):
    a, b, every = scopes
    for scope, port, tool in ((every, 80, "We use npm."), (a, 81, "We switched to pnpm.")):
        scope.remember(f"The port is {port}.", key="port")
        scope.put("port", port)
        scope.plan("ship", [f"Open {port}"])
        scope.act("edit", "/r/x.py", note=f"port {port}")
        scope.add(tool)

    for scope, hidden, shown in ((a, ("80", "use npm"), "81"), (b, ("81", "pnpm"), "80")):
        found = [
            *scope.memories(kinds=["fact", "plan", "record", "artifact"]),
            *scope.recall("Which port and package manager?", kinds=["fact", "plan", "artifact"]),
            *scope.context().memories,
        ]
        assert not [m.text for m in found if any(word in m.text for word in hidden)]
        assert str(scope.fetch("port").value) == shown
    a.rollback(to="2020-01-01")
    assert (a.fetch("port").value, sorted(texts(a, "fact"))) == (80, sorted(texts(b, "fact")))


def test_nothing_of_another_project_can_be_named_by_its_id(scopes):
    a, b, every = scopes
    operation = a.remember("The build takes 4 minutes.", key="build").wait()
    (fact,) = a.memories()
    for call in (b.get, b.history, b.forget, b.erase, b.pin, lambda id_: b.update(id_, "No.")):
        with pytest.raises(memstream.NotFound):
            call(fact.id)
    with pytest.raises(memstream.NotFound):
        b.undo(operation.id)
    with pytest.raises(memstream.Conflict, match="no project"):
        a.undo(every.put("k", 1).wait().id)

    every.update(fact.id, "The build takes 2 minutes.")
    assert (texts(a, "fact"), texts(b, "fact")) == (["The build takes 2 minutes."], [])


def test_erasing_everything_in_a_project_takes_what_was_written_there(
    scopes, directory_client, tenant
):
    a, b, _ = scopes
    a.add("I am allergic to walnuts. We use Redis.")
    b.add("We use Memcached.")
    a.erase(everything=True)

    exported = "".join(directory_client.export(tenant=tenant))
    assert ("walnuts" in exported, "Redis" in exported) == (False, False)
    assert texts(b, "fact") == ["We use Memcached."]
    assert directory_client.users(tenant) == ["kim"]


def test_a_watch_sees_its_own_project(scopes):
    a, b, _ = scopes
    watch = a.watch()
    b.put("k", 1)
    assert a.put("k", 2).wait().id == next(watch).id


def test_reads_by_agent_and_conversation(client, tenant):
    kim = client.scope("kim", tenant=tenant)
    for agent, conversation, text in (("x", 1, "I live in Oslo."), ("y", 2, "I have a cat.")):
        writer = client.scope("kim", tenant=tenant, agent=agent, conversation=conversation)
        writer.add(text)
        writer.remember("The deadline is in May.")

    for only, own, other in (({"agent": "x"}, "Oslo", "cat"), ({"conversation": 2}, "cat", "Oslo")):
        query = "Oslo, a cat and the deadline"
        for found in (
            kim.recall(query, **only),
            kim.memories(**only),
            kim.context(query, **only).memories,
        ):
            said = " ".join(memory.text for memory in found)
            assert (own in said, "May" in said, other in said) == (True, True, False)
        assert len(kim.log(**only)) == 2


TOOLS = st.sampled_from(["npm", "pnpm", "yarn"])
PATHS = st.sampled_from(["/r/a.py", "/r/b.py", "/r"])
CALLS = st.one_of(
    TOOLS.map(lambda tool: ("add", [f"We use {tool} now."], {})),
    TOOLS.map(lambda tool: ("add", [f"Forget that we use {tool}."], {})),
    TOOLS.map(lambda tool: ("remember", [f"Install with {tool}."], {"key": "install"})),
    TOOLS.map(lambda tool: ("plan", ["tasks", [tool]], {})),
    TOOLS.map(lambda tool: ("put", ["tool", tool], {})),
    TOOLS.map(lambda tool: ("add_document", [f"Use {tool}."], {"source": "README"})),
    st.booleans().map(lambda ok: ("act", ["run", "make"], {"ok": ok})),
    st.tuples(st.sampled_from(["edit", "delete"]), PATHS).map(lambda act: ("act", act, {})),
    st.tuples(PATHS, PATHS).map(lambda paths: ("act", ["move", paths[0]], {"to": paths[1]})),
    st.sampled_from(
        [
            ("undo", [], {}),
            ("rollback", [], {"conversation": "chat"}),
            ("forget", [], {"conversation": "chat"}),
            ("erase", [], {"conversation": "chat"}),
            ("erase", [], {"everything": True}),
        ]
    ),
)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from("ab"), CALLS), min_size=6, max_size=16))
def test_a_project_ends_as_if_no_other_existed(directory_client, calls):
    """Each call is made for a user who has both projects, and for one who has only this one."""
    tenant = uuid.uuid4().hex

    def scope(user, project):
        return directory_client.scope(user, tenant=tenant, project=project, conversation="chat")

    def seen(scope):
        kinds = ["episode", "fact", "artifact", "document", "plan", "record"]
        memories = [(m.text, m.version, m.project) for m in scope.memories(kinds=kinds)]
        recalled = {m.text for m in scope.recall("npm, yarn or make for a.py?", limit=50)}
        return memories, recalled, str(scope.context()), locations(scope), len(scope.log())

    for project, (name, arguments, options) in calls:
        for user in ("both", f"only {project}"):
            with suppress(memstream.NotFound, memstream.Conflict):
                getattr(scope(user, project), name)(*arguments, **options)
    for project in "ab":
        assert seen(scope("both", project)) == seen(scope(f"only {project}", project))
