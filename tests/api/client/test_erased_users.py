"""An erased user is gone, and to erase a user who never was makes none."""

import pytest

import memstream
from support.scopes import facts, texts
from support.services import cli


def test_an_erased_user_is_in_no_list_and_no_export_until_they_return(client, tenant, kim):
    kim.add("Hello")
    client.scope("lee", tenant=tenant).add("Hello")
    kim.erase(everything=True)
    with pytest.raises(memstream.Conflict):
        kim.undo()

    assert client.users(tenant) == ["lee"]
    assert '"kim"' not in "".join(client.export(tenant=tenant))
    kim.add("Hello again")
    assert client.users(tenant) == ["kim", "lee"]
    assert "Hello again" in "".join(client.export(tenant=tenant))


def test_no_call_makes_a_user_by_taking_something_back(client, tenant, kim):
    kim.erase(everything=True)
    for call in (lambda: kim.erase("0" * 32), lambda: kim.forget(conversation="chat"), kim.undo):
        with pytest.raises(memstream.Error):
            call()
    assert client.users(tenant) == []


def test_the_command_line_says_when_there_is_no_such_user(tmp_path):
    with memstream.connect(tmp_path) as client:
        client.scope("kim").add("Hello")
    refused = cli({"url": tmp_path}, "erase", "--everything", "--user", "kim ")
    assert (refused.returncode, "No such user" in refused.stderr) == (1, True)
    with memstream.connect(tmp_path) as client:
        assert (client.users(), texts(client.scope("kim"), "episode")) == (["kim"], ["Hello"])


def test_one_undo_brings_back_what_was_forgotten_twice(kim):
    kim.remember("pro", key="plan")
    (fact,) = facts(kim)
    kim.forget(fact.id)
    kim.forget(fact.id)
    kim.undo()
    assert texts(kim, "fact") == ["pro"]
