import json
import re
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

import memstream
from memstream.pipeline.adapters.log.opening import open_log
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings
from memstream.server import console
from support.browser import press, sign_in
from support.scopes import facts, texts
from support.services import eventually

HTML = (
    "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script><b>bold</b>"
)


def letters(store, *values):
    with closing(open_log(load_settings(store))) as log:
        before = len(list(log.dead_letters()))
        raw = [(ScopeKey("t", "u"), json.dumps(value).encode()) for value in values]
        log.publish(raw, written_at=datetime.now(UTC))
        eventually(lambda: len(list(log.dead_letters())) == before + len(values))


def test_markup_stays_text_wherever_it_is_shown(page, server, http_client, tenant):
    scope = http_client.scope(HTML, tenant=tenant, agent=HTML, conversation=HTML)
    scope.remember(HTML, key=HTML, metadata={HTML: HTML}).wait()

    def holds_only_text():
        assert page.locator("main img, main script, main b, dialog img, dialog b").count() == 0
        assert page.title() != "ran"

    page.goto(f"{server.url}/console#tenant={tenant}")
    expect(page.locator(".said")).to_have_text(HTML)
    holds_only_text()
    page.locator(".said").click()
    expect(page.locator(".headline")).to_have_text(HTML)
    expect(page.locator(".memory .clamped")).to_have_text(HTML)
    press(page, "Erase…")
    expect(page.locator("dialog blockquote")).to_have_text(HTML)
    holds_only_text()
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>x</b>'")


def test_the_feed_and_the_window_follow_writes(page, keyed, tenant, kim):
    sign_in(page, keyed, keyed.keys.create(tenant)[1])
    expect(page.locator(".freshness .value")).to_have_text("Fresh")
    expect(page.locator(".figure", has_text="Write to visible")).to_contain_text("p99")
    kim.add("I'm allergic to peanuts.")
    expect(page.locator(".operation").first).to_contain_text("allergic to peanuts")


def test_a_fact_shows_its_timeline_and_the_messages_behind_it(kims_page, kim):
    page = kims_page
    kim.add("I'm allergic to peanuts.").wait()
    page.get_by_label("Search").fill("where is home?")
    expect(page.locator(".memory").first).to_contain_text("Berlin")
    page.locator(".memory").first.click()

    berlin, lisbon = (page.locator(".timeline > li").nth(n) for n in (0, 1))
    expect(berlin.locator(".quotation")).to_contain_text("I moved to Berlin.")
    expect(lisbon).to_contain_text(re.compile("superseded.*Ended by .I moved to Berlin"))
    expect(lisbon.locator(".quotation")).to_contain_text("I live in Lisbon.")


def test_the_slider_shows_what_was_true_and_what_was_believed(kims_page, kim):
    page, slider = kims_page, kims_page.get_by_label("Time", exact=True)
    expect(slider).to_be_enabled()
    slider.fill("0")
    expect(page.locator(".memory")).to_contain_text("Lisbon")
    slider.fill("990")
    expect(page.locator(".memory")).to_contain_text("Berlin")

    kim.add("I moved to Oslo.", at="2025-09-01").wait()
    page.get_by_label("Kind of time").select_option("Believed")
    between = kim.log()[0].recorded_at - timedelta(milliseconds=1)
    page.goto(f"{page.url}&time={between:%Y-%m-%dT%H:%M:%S.%fZ}")
    press(page, "Roll back to this time")
    expect(page.locator("dialog")).to_contain_text("Oslo")
    expect(page.locator(".memory")).to_contain_text("Berlin")


def test_pin_forget_undo_and_erase(kims_page, kim):
    page, detail = kims_page, kims_page.get_by_label("Explanation")
    page.locator(".memory").click()
    press(detail, "Pin")
    expect(page.locator(".memory")).to_contain_text("pinned")
    assert facts(kim)[0].pinned

    press(detail, "Forget")
    expect(page.locator(".listing")).to_contain_text("No facts")
    press(page.locator("#toast"), "Undo")
    expect(page.locator(".memory")).to_contain_text("Berlin")

    press(detail, "Erase…")
    press(page.locator("dialog"), "Cancel")
    assert texts(kim, "fact") == ["I moved to Berlin."]
    press(detail, "Erase…")
    press(page.locator("dialog"), "Erase")
    expect(detail).to_contain_text("Not found")
    page.get_by_role("link", name="Operations").click()
    expect(page.locator(".listing .operation").first).to_contain_text("by console")
    assert "Berlin" not in page.content()

    press(page, "Erase user…")
    expect(page.locator("dialog .danger")).to_be_disabled()
    page.locator("dialog input").fill("erase")
    press(page.locator("dialog"), "Erase")
    expect(page.locator(".listing")).not_to_contain_text("Lisbon")
    assert list(kim.memories()) == []


def test_a_rollback_is_previewed_and_again_if_more_was_written(kims_page, kim):
    page, dialog = kims_page, kims_page.locator("dialog")
    page.get_by_role("link", name="Operations").click()
    press(page.locator(".listing .operation").last, "Roll back to here")
    expect(dialog.locator("li", has_text="restored")).to_contain_text("Lisbon")
    kim.add("I'm allergic to peanuts.").wait()
    press(dialog, "Roll back")
    expect(dialog).to_contain_text(re.compile("written meanwhile.*peanuts"))
    assert len(facts(kim)) == 2

    press(dialog, "Roll back")
    expect(page.locator("#toast")).to_contain_text("Rolled back")
    assert texts(kim, "fact") == ["I live in Lisbon."]


def test_the_page_obeys_keys_and_fits_a_phone(page, keyed, tenant, kim):
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, keyed, "msk_wrong", "view=memories&user=kim")
    expect(page.get_by_role("alert")).to_contain_text("not known")

    key, secret = keyed.keys.create(tenant, read_only=True)
    sign_in(page, keyed, secret, "view=memories&user=kim")
    page.locator(".memory").click()
    expect(page.locator(".timeline")).to_be_visible()
    assert page.locator("main button:visible", has_not_text=re.compile("Export|Skip")).count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    keyed.keys.revoke(key.id)
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")
    assert "Berlin" not in page.content()


def test_a_key_sees_only_the_text_of_its_own_dead_letters(page, keyed, tenant):
    other = uuid.uuid4().hex
    letters(
        keyed.store,
        {"type": "mesage", "tenant": tenant, "user": "kim", "messages": HTML},
        {"type": "mesage", "tenant": other, "user": "kim", "messages": "Zanzibar"},
        {"type": "message", "tennant": other, "user": "kim", "messages": "Zanzibar"},
    )
    sign_in(page, keyed, keyed.keys.create(tenant)[1], "view=letters")
    expect(page.locator(".row pre")).to_contain_text("<b>bold</b>")
    expect(page.locator(".row .cause")).to_contain_text("type: must be one of")

    for name, limits, count in (
        ("default", {}, 0),
        (tenant, {"user": "lee"}, 0),
        (tenant, {"admin": True}, 3),
    ):
        answer = ask(keyed, keyed.keys.create(name, **limits)[1], "dead_letters", {})
        assert (len(answer.json()), "Zanzibar" in answer.text) == (count, False)


def test_a_dead_letter_that_kafka_keeps_after_an_erasure_is_withheld(
    served_store, start_server, tenant
):
    server = start_server({**served_store, "canary_seconds": 0})
    letters(
        served_store, {"type": "mesage", "tenant": tenant, "user": "kim", "messages": tenant[::-1]}
    )
    assert tenant[::-1] in ask(server, None, "dead_letters", {}).text
    with memstream.connect(server.url) as client:
        client.scope("kim", tenant=tenant).erase(everything=True)
    assert tenant[::-1] not in ask(server, None, "dead_letters", {}).text


def test_with_no_worker_the_page_says_so_and_still_shows_what_is_stored(
    page, broker, tmp_path, start_worker, start_server
):
    store = {**broker.new_store(tmp_path, 2), "freshness_seconds": 0.5, "timeout": 300}
    worker, server = start_worker(store), start_server(store)
    with memstream.connect(server.url) as client:
        client.scope("kim").add("I live in Lisbon.").wait(90)
        worker.stop()
        client.scope("kim").add("I moved to Berlin.")

    page.goto(server.url)
    expect(page.locator(".pill")).to_contain_text("behind")
    expect(page.locator(".freshness .value")).to_have_text("Not fresh")
    page.get_by_role("link", name="Memories").click()
    page.get_by_role("link", name="kim").click()
    expect(page.locator(".memory")).to_contain_text("Lisbon")


def ask(server, key, route, body):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    url = f"{server.url}/console/api/{route}"
    return httpx.post(url, json=body, headers=headers, trust_env=False, timeout=60)


def test_no_route_of_the_console_shows_another_tenant_or_user(keyed, tenant, kim):
    own, wordless = {"user": "kim"}, ("session", "tenants", "users", "dead_letters", "retry")
    kim.forget(kim.remember("I miss Berlin.", key="k").changes[0].memory_id)
    requests = {
        **{route: {} for route in ("feed", *wordless)},
        **dict.fromkeys(("log", "memories", "span", "head", "block", "people", "doubts"), own),
        "forgotten": own,
        "labels": {**own, "label": "conversation"},
        "person": {**own, "name": "my home"},
        "operation": {**own, "operation_id": kim.log()[-1].id},
        "settle": {**own, "memory_id": facts(kim)[0].id, "newer": "x", "true": "both"},
        "explain": {**own, "memory_id": facts(kim)[0].id},
        "preview": {**own, "agent": "desk"},
    }
    modules = console.store, console.memories, console.operations
    assert {f"/{route}" for route in requests} == {r.path for m in modules for r in m.router.routes}
    strangers = [
        keyed.keys.create("other", admin=True)[1],
        keyed.keys.create(tenant, user="lee")[1],
    ]
    owner = keyed.keys.create(tenant)[1]
    for route, body in requests.items():
        assert ask(keyed, None, route, body).status_code == 401
        shown = ask(keyed, owner, route, body).text
        assert bool(re.search("Berlin|2024-", shown)) == (
            route not in (*wordless, "head", "doubts", "settle")
        ), route
        for key in strangers:
            for sent in (body, {**body, "tenant": tenant}):
                assert not re.search(
                    'Berlin|Lisbon|2024-|"kim"]', ask(keyed, key, route, sent).text
                ), route
    assert ask(keyed, owner, "retry", {}).status_code == 403


def confirm_erasure(page):
    page.locator("dialog input").fill("erase")
    press(page.locator("dialog"), "Erase")


def test_a_dialog_names_its_scope_and_closes_with_its_page(page, server, http_client, tenant):
    scopes = [http_client.scope("kim", tenant=f"{tenant}{letter}") for letter in "ab"]
    for letter, scope in zip("ab", scopes, strict=True):
        scope.add("Hello").wait()
        page.goto(f"{server.url}/console/#view=memories&user=kim&tenant={tenant}{letter}")
        expect(page.get_by_label("Tenant")).to_have_value(f"{tenant}{letter}")
    press(page, "Erase user…")
    expect(page.locator("dialog")).to_contain_text(f"kim in the tenant {tenant}b")

    page.go_back()

    expect(page.locator("dialog")).to_have_count(0)
    assert [texts(scope, "episode") for scope in scopes] == [["Hello"], ["Hello"]]


def test_a_link_to_another_tenant_shows_no_one(page, keyed, tenant, kim):
    sign_in(page, keyed, keyed.keys.create(tenant)[1], "view=memories&user=kim&tenant=other")
    expect(page.locator("#view")).to_contain_text("This link is for another tenant")
    expect(page.get_by_role("button", name="Erase user…")).to_have_count(0)


def test_to_erase_a_mistyped_user_says_so(page, keyed, tenant, kim):
    sign_in(page, keyed, keyed.keys.create(tenant)[1], "view=memories&user=kmi")
    press(page, "Erase user…")
    confirm_erasure(page)
    expect(page.locator("#toast")).to_contain_text("No such user")


def test_a_double_click_on_forget_is_undone_once(kims_page):
    page = kims_page
    page.locator(".memory").click()
    page.get_by_role("button", name="Forget").dblclick()
    expect(page.locator(".listing")).to_contain_text("No facts")
    press(page.locator("#toast"), "Undo")
    expect(page.locator(".memory")).to_contain_text("Berlin")


def test_an_erasure_whose_reply_is_cut_off_is_called_unknown(kims_page, kim):
    kims_page.route("**/v1/erase", lambda route: route.fetch() and route.abort())
    press(kims_page, "Erase user…")
    confirm_erasure(kims_page)
    expect(kims_page.locator("#toast")).to_contain_text("the outcome is unknown")
    assert facts(kim) == []
