from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

import memstream
from memstream.schemas.settings import load_settings
from memstream.server.keys import Keys
from support.browser import chromium, sign_in
from support.proxy import serve_proxy
from support.services import Server

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def keyed(request, tmp_path_factory):
    """A server with keys. With the parameter "kafka", it is on Kafka and behind a proxy."""
    folder, on_kafka = tmp_path_factory.mktemp("console"), getattr(request, "param", "") == "kafka"
    store = {"url": folder, "keys_file": folder / "keys", "rate_limit": 100_000}
    if on_kafka:
        store |= {**request.getfixturevalue("served_store"), "canary_seconds": 0}
    keys = Keys(load_settings(store))
    keys.create("nobody")
    with ExitStack() as stack:
        server = Server(store)
        stack.callback(server.stop)
        url = server.url
        if on_kafka:
            proxy = stack.enter_context(serve_proxy(server.port))
            stack.callback(proxy.shutdown)
            url = proxy.url
        yield SimpleNamespace(url=url, server=server, store=store, keys=keys)


@pytest.fixture
def own_client(keyed, tenant):
    with memstream.connect(keyed.server.url, key=keyed.keys.create(tenant)[1]) as client:
        yield client


@pytest.fixture
def kim(own_client):
    kim = own_client.scope("kim", agent="desk", conversation="chat")
    kim.add("I live in Lisbon.", at="2024-01-01")
    kim.add("I moved to Berlin.", at="2025-06-01").wait()
    return kim


@pytest.fixture
def page(browser):
    """It fails its test if a script fails, or anything is fetched from another host."""
    faults = []
    with closing(browser.new_context(locale="en-GB", timezone_id="UTC")) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda r: "//127.0.0.1" in r.url or faults.append(r.url))
        yield page
    assert faults == []


@pytest.fixture
def kims_page(page, keyed, tenant, kim):
    sign_in(page, keyed, keyed.keys.create(tenant)[1], "view=memories&user=kim")
    expect(page.locator(".memory")).to_have_count(1)
    return page
