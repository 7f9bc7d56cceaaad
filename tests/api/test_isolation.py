from concurrent.futures import ThreadPoolExecutor

import pytest

import memstream
from support.scopes import texts


def everything(scope):
    seen = [*scope.memories(), *scope.recall("where do I live?", limit=100), *scope.log()]
    seen += [value for memory in scope.memories() for value in scope.history(memory.id)]
    return " ".join(item.model_dump_json() for item in seen)


def test_two_tenants_with_the_same_user_see_nothing_of_each_other(client, tenant):
    north, south = (client.scope("kim", tenant=tenant + side) for side in "ns")
    north.add("I live in Tromso.", id="north-event")
    south.add("I live in Hobart.", id="south-event")

    assert "Tromso" in everything(north)
    assert not any(word in everything(north) for word in ("Hobart", "south-event"))
    assert not any(word in everything(south) for word in ("Tromso", "north-event"))


@pytest.mark.parametrize("mark", [":", "/", '","', "\0"])
def test_a_separator_in_a_name_does_not_join_two_scopes(client, tenant, mark):
    client.scope("kim", tenant=f"{tenant}{mark}east").add("One", id="same")
    other = client.scope(f"east{mark}kim", tenant=tenant)
    other.add("Two", id="same")

    assert texts(other, "episode") == ["Two"]


def test_metadata_does_not_change_ownership(client, tenant, kim):
    metadata = {"user": "lee", "tenant": f"{tenant}-other", "tags": ["x"], "body": "y"}
    kim.add("Mine", metadata=metadata).wait()

    assert [memory.metadata for memory in kim.memories()] == [metadata]
    assert list(client.scope("lee", tenant=tenant).memories()) == []
    assert list(client.scope("lee", tenant=f"{tenant}-other").memories()) == []


def test_anothers_id_is_as_unknown_as_one_that_never_existed(client, tenant, kim):
    operation = kim.add("I live in Lisbon.").wait()
    lee = client.scope("lee", tenant=tenant)

    told = set()
    for memory_id in (operation.changes[0].memory_id, operation.id, "0" * 32, "nonsense", ""):
        for call in (lee.get, lee.history, lee.forget, lee.erase):
            with pytest.raises(memstream.NotFound) as raised:
                call(memory_id)
            told.add(str(raised.value))
    assert len(told) == 1


def test_two_users_may_send_the_same_event_id(client, tenant):
    scopes = {user: client.scope(user, tenant=tenant) for user in ("kim", "lee")}
    for user, scope in scopes.items():
        scope.add(f"From {user}", id="m1")

    assert [texts(scope, "episode") for scope in scopes.values()] == [["From kim"], ["From lee"]]


def test_sixteen_threads_on_one_client_keep_to_their_own_users(client, tenant):
    def work(user):
        scope = client.scope(user, tenant=tenant)
        for number in range(3):
            scope.add(f"{user} wrote {number}")
        return texts(scope, "episode")

    users = [f"user{number}" for number in range(16)]
    with ThreadPoolExecutor(16) as pool:
        seen = list(pool.map(work, users))
    assert seen == [[f"{user} wrote {number}" for number in range(3)] for user in users]


@pytest.mark.parametrize("name", ["", "  ", "\t\n", None, True, 1.5, "\ud800", "x" * 257])
def test_a_missing_user_or_tenant_is_never_everyone(directory_client, name):
    with pytest.raises(memstream.InvalidInput, match="user"):
        directory_client.scope(name)
    with pytest.raises(memstream.InvalidInput, match="tenant"):
        directory_client.scope("kim", tenant=name)


def test_unusual_user_ids_are_ordinary(client, tenant):
    users = ["*", "../x", "O'Brien", "kim@example.org", "王伟", "kim", "Kim", "kim ", 42]
    for user in users:
        client.scope(user, tenant=tenant).add(f"<{user}>")

    for user in users:
        assert texts(client.scope(str(user), tenant=tenant), "episode") == [f"<{user}>"]
