from concurrent.futures import ThreadPoolExecutor

import pytest

import memstream
from support.doors import through
from support.scopes import facts, texts


def everything(scope):
    seen = [*scope.memories(), *scope.recall("where do I live?"), *scope.log()]
    seen += [value for memory in scope.memories() for value in scope.history(memory.id)]
    return " ".join([scope.context(), *(item.model_dump_json() for item in seen)])


def told(scope):
    return {memory.text for memory in scope.memories()}


@through("add", "recall")
def test_two_tenants_with_the_same_user_see_nothing_of_each_other(door, tenant):
    north, south = (door.scope("kim", tenant=tenant + side) for side in "ns")
    north.say("I live in Tromso.")
    south.say("I live in Hobart.")

    for own, word, other in ((north, "Tromso", south), (south, "Hobart", north)):
        assert word in everything(own)
        assert not any(mark in everything(other) for mark in (word, own.log()[0].event_id))
    exported = "".join(door.client.export(tenant=f"{tenant}n"))
    assert ("Tromso" in exported, "Hobart" in exported) == (True, False)


@through("add", "recall")
def test_a_separator_in_a_name_does_not_join_two_scopes(door, tenant):
    for mark in (":", "/", '","', "\0"):
        door.scope("kim", tenant=f"{tenant}{mark}east").say("One walrus")
        other = door.scope(f"east{mark}kim", tenant=tenant)
        other.say("Two walruses")
        assert [memory.text for memory in other.recall("walrus")] == ["Two walruses"]


@through("add", but="hook")
def test_metadata_and_filters_do_not_change_ownership(door, tenant, kim):
    others = [door.scope("lee", tenant=name) for name in (tenant, f"{tenant}-other")]
    names = {"user": "lee", "tenant": f"{tenant}-other"}
    kim.add("Mine", metadata=(metadata := {**names, "tags": ["x"], "body": "y"}))
    for lee in others:
        lee.add("Lee's", metadata=names)

    assert [memory.metadata for memory in kim.memories(where=names)] == [metadata]
    assert [memory.text for memory in kim.recall("mine or Lee's", where=names)] == ["Mine"]
    assert [told(lee) for lee in others] == [{"Lee's"}] * 2


@through("get", "forget")
def test_anothers_id_is_as_unknown_as_one_that_never_existed(door, tenant, kim):
    kim.say("I live in Lisbon.")
    lee = door.scope("lee", tenant=tenant)
    ids = facts(kim)[0].id, kim.log()[0].id, "0" * 32, "nonsense"

    for call in (
        lee.get,
        lee.history,
        lee.forget,
        lee.erase,
        lee.undo,
        lambda id_: lee.update(id_, text="Oslo"),
    ):
        answers = set()
        for id_ in ids:
            with pytest.raises(memstream.NotFound) as raised:
                call(id_)
            answers.add(str(raised.value))
        assert len(answers) == 1
    assert texts(kim, "fact") == ["I live in Lisbon."]


@through("add", but="hook")
def test_two_users_may_send_the_same_event_id(door, tenant):
    scopes = {user: door.scope(user, tenant=tenant) for user in ("kim", "lee")}
    for user, scope in scopes.items():
        scope.add(f"From {user}", id="m1")

    assert [told(scope) for scope in scopes.values()] == [{"From kim"}, {"From lee"}]


@through("add", "remember", but="cli import")  # a command has a process, and a user, to itself
def test_sixteen_threads_on_one_client_keep_to_their_own_users(door, tenant):
    def work(user):
        scope = door.scope(user, tenant=tenant)
        scope.say(f"{user} began", f"{user} ended")
        return {text.split()[0] for text in told(scope)}

    users = [f"user{number}" for number in range(16)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, users)) == [{user} for user in users]


@through("add", "recall")
def test_a_missing_user_is_never_everyone(door, tenant):
    for user in ("", " \t", None):
        nobody = door.scope(user, tenant=tenant)
        for call in (nobody.say, nobody.recall):
            with pytest.raises(memstream.InvalidInput, match="user"):
                call("Hello")


@through("add", "recall")
def test_unusual_user_ids_are_ordinary(door, tenant):
    users = ["*", "../x", "O'Brien", "kim@example.org", "王伟", "kim", "Kim", "kim ", 42]
    for user in users:
        door.scope(user, tenant=tenant).say(f"walrus <{user}>")

    for user in users:
        found = door.scope(str(user), tenant=tenant).recall("walrus")
        assert {memory.text.lower().removesuffix(".") for memory in found} == {
            f"walrus <{user}>".lower()
        }
