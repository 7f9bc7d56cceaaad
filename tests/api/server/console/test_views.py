"""What the console shows of people, work and doubts, and that anyone can use each page."""

import re
import uuid

import pytest
from playwright.sync_api import expect

import memstream
from memstream.pipeline.adapters.models.fact_models import OnnxFactModels
from memstream.pipeline.facts.models import Judgement, Pointed
from support.browser import follow, press, sign_in
from support.scopes import facts, texts
from support.services import node_modules

TABS = """fact doubts people episode conversations artifact document open plan record lessons block
    forgotten log"""
OLDER, NEWER = "I swim at the Kingsway pool on Mondays.", "I go to the lido."


@pytest.fixture
def doubt(keyed, tenant, tmp_path, monkeypatch):
    """Kim's first two facts, from a judge that is unsure. They are made here, and copied over."""
    verdict = Judgement(replaces=0.7, words=[Pointed(0, 1, 1.0)])
    with monkeypatch.context() as patch, memstream.connect(tmp_path) as client:
        patch.setattr(OnnxFactModels, "judge", lambda *_: verdict)
        patch.setattr("memstream.pipeline.facts.judge._STATING", (2, 0))
        for said in (OLDER, NEWER):
            client.scope("kim", tenant=tenant).add(said).wait()
        client.rebuild(into=keyed.store["url"])


@pytest.fixture
def busy(doubt, kim, own_client):
    """Kim, with something for every tab."""
    kim.add("My manager is Priya. Her son Arjun studies at Delft University.")
    shop = own_client.scope("kim", project="shop", agent="coder")
    shop.plan("release", ["Tag it", {"text": "Test it", "status": "done"}])
    shop.plan("finished", [{"text": "Sweep", "status": "done"}])
    shop.put("cursor", {"page": 4})
    shop.act("run", "make", ok=False, result="No module named yaml")
    shop.act("create", "/shop/requirements.txt")
    shop.act("run", "make", note="added pyyaml")
    shop.add_document("Trains leave hourly.", source="guide.md")
    kim.forget(kim.remember("I owe Tom money.", key="debt").changes[0].memory_id)
    return kim


def test_people_work_the_block_and_the_export(busy, page, keyed, tenant):
    sign_in(page, keyed, keyed.keys.create(tenant)[1], "view=memories&user=kim&tab=people")
    listing, detail = page.locator(".listing"), page.get_by_label("Explanation")
    expect(page.locator(".graph")).to_contain_text(re.compile("manager.*Priya"))
    page.locator(".memory", has_text="(my manager)").click()
    expect(detail).to_contain_text("son Arjun")

    for tab, shown in {
        "Open plans": "todoTag it",
        "Lessons": "added pyyaml",
        "Records": "cursor",
    }.items():
        follow(page, tab)
        expect(listing.locator(".memory")).to_have_text([re.compile(shown)])
    page.locator(".memory").click()
    expect(detail.locator("pre")).to_contain_text('"page": 4')
    follow(page, "Block")
    page.get_by_label("Search").fill("Where did I live before?")
    expect(page.locator(".block")).to_contain_text(
        re.compile("release: 1 of 2.*Relevant memories", re.DOTALL)
    )
    expect(page.get_by_label("Project").locator("option")).to_have_text(["All projects", "shop"])
    page.goto(f"{page.url}&project=blog")
    expect(page.locator(".block")).not_to_contain_text("release")

    with page.expect_download() as download:
        press(page, "Export as Markdown")
    assert download.value.suggested_filename == "kim.md"
    assert "What is believed now" in download.value.path().read_text()


@pytest.mark.parametrize(
    ("choice", "left"),
    [
        ("The older is true", [OLDER]),
        ("The newer is true", [NEWER]),
        ("Both are true", [OLDER, NEWER]),
    ],
)
def test_one_click_settles_a_doubt_and_can_be_undone(
    doubt, page, keyed, tenant, own_client, choice, left
):
    kim = own_client.scope("kim")
    sign_in(page, keyed, keyed.keys.create(tenant)[1], "view=memories&user=kim&tab=doubts")
    press(page, choice)
    expect(page.locator(".listing")).to_contain_text("No doubtful changes")
    assert (texts(kim, "fact"), kim.log()[0].kind) == (left, "settle")

    press(page.locator("#toast"), "Undo")
    expect(page.locator(".doubt")).to_have_count(1)
    assert texts(kim, "fact") == [OLDER, NEWER]


def test_a_new_tenant_is_listed_without_a_reload(page, server, http_client):
    page.goto(server.url)
    expect(page.get_by_label("Tenant")).to_be_visible()
    http_client.scope("kim", tenant=(name := uuid.uuid4().hex)).put("key", 1).wait()
    expect(page.get_by_label("Tenant")).to_contain_text(name)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_every_page_passes_axe_and_fits_its_screen(busy, page, keyed, tenant, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.add_init_script(path=node_modules() / "axe-core/axe.min.js")
    problems = {}

    def check(name):
        expect(page.locator("h1")).not_to_have_text("Connecting")
        expect(page.get_by_text("Loading…")).to_have_count(0)
        found = page.evaluate("axe.run({preload: false})")["violations"]
        problems.update({f"{name}: {v['id']}": v["nodes"][0]["html"] for v in found})
        if page.evaluate("document.documentElement.scrollWidth") > width:
            problems[name] = "too wide"

    page.goto(keyed.url)
    check("sign in")
    sign_in(page, keyed, keyed.keys.create(tenant, admin=True)[1])
    own = "view=memories&user=kim"
    for place in (
        *("view=live", "view=letters", "view=memories"),
        *(f"{own}&tab={tab}" for tab in TABS.split()),
        *(f"{own}&query=home", f"{own}&entity=Priya", f"{own}&operation={busy.log()[-2].id}"),
        f"{own}&memory={facts(busy)[2].id}",
    ):
        page.goto(f"{keyed.url}/console/#{place}")
        check(place)
    press(page, "Roll back…")
    expect(page.locator("dialog")).to_be_visible()
    check("dialog")
    assert problems == {}
