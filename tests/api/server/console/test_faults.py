"""Each way in which the console has misled, on a directory, and on Kafka behind a proxy."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import follow, press, sign_in
from support.scopes import facts, texts

pytestmark = pytest.mark.parametrize("keyed", ["directory", "kafka"], indirect=True)


def test_a_conversation_is_listed_filtered_by_forgotten_and_erased(kims_page, kim, own_client):
    page = kims_page
    own_client.scope("kim", conversation="pets").add("I have a cat called Miso.").wait()
    follow(page, "Conversations")
    expect(page.locator(".conversation a")).to_have_text(["pets", "chat"])
    follow(page, "pets")
    expect(page.locator(".memory .clamped")).to_have_text(["I have a cat called Miso."])

    page.go_back()
    pets = page.locator(".conversation", has_text="pets")
    press(pets, "Forget")
    expect(pets).to_contain_text("forgotten")
    assert texts(kim, "fact") == ["I moved to Berlin."]
    press(pets, "Erase…")
    expect(page.locator("dialog")).to_contain_text(re.compile("in pets .* kim in the tenant"))
    press(page.locator("dialog"), "Erase")
    expect(page.locator(".conversation a")).to_have_text(["chat"])
    assert "Miso" not in "".join(own_client.export())


def test_a_button_waits_for_its_request_and_shows_that(kims_page, kim):
    page, held = kims_page, []
    follow(page, "Operations")
    page.route("**/v1/undo", held.append)
    undo = page.get_by_role("button", name="Undo").first
    undo.dblclick()
    expect(undo).to_have_attribute("aria-busy", "true")
    undo.dispatch_event("click")
    page.wait_for_timeout(100)
    (request,) = held
    request.continue_()
    expect(page.locator(".operation", has_text="undone")).to_have_count(1)
    assert [operation.kind for operation in kim.log()] == ["undo", "message", "message"]

    page.get_by_role("button", name="Roll back to here").last.dblclick()
    expect(page.locator("dialog")).to_have_count(1)


def test_a_page_recovers_from_a_server_that_stops_or_hangs(kims_page, keyed):
    page, pill = kims_page, kims_page.locator(".pill")
    keyed.server.stop()
    try:
        follow(page, "Messages")
        expect(pill).to_have_text("Unknown")
        expect(page.locator(".listing")).to_contain_text("Trying again")
    finally:
        keyed.server.start()
    expect(page.locator(".memory")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(pill).to_have_text("Fresh")

    page.route(re.compile("status|head"), lambda route: None)
    expect(pill).to_have_text("Unknown")
    expect(page.get_by_role("alert")).to_contain_text("This page may be behind")


def test_a_file_that_moved_twice_has_one_current_place(kims_page, kim):
    kim.act("create", "/a.md", at="2025-01-01")
    kim.act("move", "/a.md", to="/b.md", at="2025-02-01")
    kim.act("edit", "/b.md", at="2025-02-15")
    file = kim.act("move", "/b.md", to="/c.md", at="2025-03-01").changes[-1].memory_id
    assert [
        (v.location, v.state, v.valid_from.month, v.valid_to and v.valid_to.month)
        for v in kim.history(file)
    ] == [
        ("/a.md", "superseded", 1, 2),
        ("/b.md", "superseded", 2, 2),
        ("/b.md", "superseded", 2, 3),
        ("/c.md", "current", 3, None),
    ]

    follow(kims_page, "Files")
    kims_page.locator(".memory", has_text="/c.md").click()
    wanted = [
        "current1 Mar.*now/c.md",
        "superseded1 Feb.*1 Mar.*/b.md",
        "superseded1 Jan.*1 Feb.*/a.md",
    ]
    expect(kims_page.locator(".timeline > li")).to_have_text([re.compile(line) for line in wanted])


def test_the_address_holds_the_whole_view(kims_page):
    page = kims_page
    page.get_by_label("Date and time").fill("2024-06-01T12:00")
    page.get_by_label("Kind of time").select_option("Believed")
    page.get_by_label("Search").fill("home")

    def is_as_it_was():
        expect(page.locator(".memory .clamped")).to_have_text(["I live in Lisbon."])
        expect(page.locator(".ranking")).to_contain_text(re.compile(r"score 0\.\d\d.*coverage"))
        expect(page.get_by_label("Search")).to_have_value("home")
        expect(page.get_by_label("Date and time")).to_have_value("2024-06-01T12:00")
        expect(page.get_by_label("Kind of time")).to_have_value("known_at")

    is_as_it_was()
    page.reload()
    is_as_it_was()
    follow(page, "Live")
    expect(page.locator(".freshness")).to_be_visible()
    page.go_back()
    is_as_it_was()


def test_a_rollback_is_shown_before_and_after_in_full(kims_page, kim, own_client):
    page, dialog = kims_page, kims_page.locator("dialog")
    kim.act("create", "/a.md")
    rogue = own_client.scope("kim", agent="rogue")
    rogue.act("move", "/a.md", to="/gone.md")
    for number in range(6):
        last = rogue.remember(f"rubbish {number}", key=f"k{number}")
    page.goto(f"{page.url}&memory={last.changes[0].memory_id}")
    press(page.get_by_label("Explanation"), "Roll back…")

    def says_it_all(shown):
        expect(shown).to_contain_text("7 operations of kim, by rogue")
        expect(shown.locator("li", has_text="rubbish")).to_have_count(6)
        expect(shown).to_contain_text("/gone.md → /a.md")

    says_it_all(dialog)
    press(dialog, "Roll back")
    expect(page.locator("#toast")).to_contain_text("Rolled back")
    follow(page, "Operations")
    expect(page.locator(".listing .operation", has_text="undone")).to_have_count(7)
    page.locator(".listing").get_by_role("link", name=re.compile(r"and \d+ more")).click()
    says_it_all(page.get_by_label("Explanation"))


def test_a_page_follows_a_write(kims_page, kim):
    kim.add("I moved to Oslo.")
    expect(kims_page.locator(".memory .clamped")).to_have_text(["I moved to Oslo."])


def test_the_forgotten_are_listed_and_restored(kims_page, kim):
    kim.forget(facts(kim)[0].id)
    follow(kims_page, "Forgotten")
    press(kims_page.locator(".row", has=kims_page.get_by_text("fact", exact=True)), "Restore")

    expect(kims_page.locator(".listing")).to_contain_text("Nothing is forgotten")
    assert texts(kim, "fact") == ["I moved to Berlin."]


def test_a_wrong_key_id_or_filter_is_told_in_plain_words(page, keyed, tenant, kim):
    for key, told in {"msk_wrong": "That key is not known", "ключ": "That is not a key"}.items():
        sign_in(page, keyed, key)
        expect(page.get_by_role("alert")).to_contain_text(told)
    sign_in(page, keyed, keyed.keys.create(tenant)[1], "view=memories&user=kim&memory=nonsense")
    expect(page.get_by_label("Explanation")).to_contain_text("Not found")
    follow(page, "Users")
    page.get_by_label("User", exact=True).fill("zz")
    expect(page.locator(".users")).to_contain_text("No user matches")


def test_a_long_list_keeps_its_place(kims_page, kim):
    page, rows = kims_page, kims_page.locator(".memory")
    kim.configure(implicit=False)
    kim.add([f"Note {number}" for number in range(80)]).wait()
    follow(page, "Messages")
    press(page, "Show more")
    rows.nth(65).click()
    press(page.get_by_label("Explanation"), "Pin")
    expect(rows.nth(65)).to_contain_text("pinned")
    expect(rows.nth(65)).to_be_in_viewport()

    page.get_by_role("link", name="Live", exact=True).dispatch_event("click")
    expect(page.locator(".freshness")).to_be_visible()
    page.go_back()
    expect(rows.nth(65)).to_be_in_viewport()

    page.set_viewport_size({"width": 375, "height": 700})
    follow(page, "← Back to the list")
    rows.nth(30).click()
    expect(page.locator(".headline")).to_be_in_viewport()
    page.go_back()
    expect(rows.nth(30)).to_be_in_viewport()


def test_the_keyboard_alone_is_enough(kims_page, kim):
    page, keys, focused = kims_page, kims_page.keyboard, kims_page.locator(":focus")

    def tab_to(text, most):
        for _ in range(most):
            keys.press("Tab")
            if text in page.evaluate("document.activeElement.textContent"):
                return keys.press("Enter")
        raise AssertionError(f"{text} is more than {most} Tabs away")

    tab_to("Skip to the list", 1)
    tab_to("I moved to Berlin.", 1)
    expect(page.locator(".headline")).to_be_visible()
    tab_to("Pin", 2)
    expect(focused).to_have_text("Unpin")
    keys.press("Escape")
    expect(focused).to_contain_text("I moved to Berlin.")

    page.get_by_role("button", name="Erase user…").focus()
    keys.press("Enter")
    expect(page.locator("dialog input")).to_be_focused()
    keys.type("erase\n")
    expect(page.locator("#toast")).to_have_text("Erased.")
    expect(focused).to_have_text("Erase user…")
    assert facts(kim) == []


def test_two_values_of_one_day_show_their_times(kims_page, kim):
    for hour, text in ((9, "red"), (17, "blue")):
        kim.remember(text, key="colour", at=f"2025-07-01T{hour:02}:30:00Z")
    kims_page.locator(".memory", has_text="blue").click()

    expect(kims_page.locator(".timeline > li").last).to_contain_text(re.compile("09:30.*17:30"))


def test_each_page_has_a_title_and_a_phone_has_room_for_a_finger(kims_page, tenant):
    page = kims_page
    page.set_viewport_size({"width": 375, "height": 700})
    expect(page).to_have_title(f"Facts · kim · {tenant} · memstream")
    page.locator(".memory").click()
    expect(page.locator(".timeline")).to_be_visible()
    targets = page.locator(":is(a, button, input, select):visible").all()
    sizes = {target.inner_text(): target.bounding_box() for target in targets}
    assert [name for name, box in sizes.items() if min(box["width"], box["height"]) < 44] == []
    follow(page, "Dead letters")
    expect(page).to_have_title("Dead letters · memstream")
