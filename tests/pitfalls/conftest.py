import pytest

from support.doors import DOORS


@pytest.fixture
def door(request):
    name, calls = request.param
    kind, client = DOORS[name]
    url = request.getfixturevalue("server").url if client == "http_client" else None
    door = kind(request.getfixturevalue(client), url)
    yield door
    assert door.used & calls, "the scenario never went through this door"


@pytest.fixture
def kim(door, tenant):
    return door.scope("kim", tenant=tenant)


@pytest.fixture
def chat(door, tenant):
    return door.scope("kim", tenant=tenant, conversation="chat")
