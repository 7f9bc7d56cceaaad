import json
from contextlib import ExitStack

import pytest

import memstream
from memstream.pipeline.store.points import COLD, HOT
from memstream.pipeline.store.selection import ANY
from support.scopes import facts, files_holding, in_days, locations, texts, tiers
from support.services import cli, eventually


@pytest.fixture
def connect(tmp_path):
    with ExitStack() as stack:
        yield lambda **rules: stack.enter_context(
            memstream.connect(tmp_path, config={"retention": rules})
        )


def added(receipt):
    return receipt.changes[0].memory_id


def vectors(client, collection):
    parts = client._connection.parts
    vector = parts.embedder.embed_query("anything")
    return set(parts.index.query(client.scope("kim")._scope, collection, ANY, vector, limit=999))


def test_an_allergy_does_not_fade_as_a_lunch_order_does(scope):
    scope.add("I'm allergic to peanuts.", at=in_days(-180))
    scope.add("I ordered a Caesar salad at Nando's yesterday.", at=in_days(-180))
    scope.add("I ordered a Margherita pizza at Franco's yesterday.")
    allergy, old_order, new_order = (fact.importance for fact in facts(scope))

    assert allergy == 0.95 > new_order > 30 * old_order


def test_importance_rises_with_explicitness_repetition_and_use(connect):
    client = connect()
    scopes = once, explicit, twice, used = [client.scope(user) for user in "abcd"]
    for scope in (once, twice, twice, used):
        scope.add("I drive a Volvo.", at=in_days(-2))
    explicit.remember("I drive a Volvo.", at=in_days(-2))
    used.recall("Volvo")
    client.sweep()

    plain, *others = (facts(scope)[0].importance for scope in scopes)
    assert plain < min(others)


def test_rules_go_by_tenant_and_kind_and_a_function_has_the_last_word(connect):
    def halve_notes(memory, *, tenant, uses, idle_days):
        return memory.importance / (2 if memory.kind == "fact" else 1)

    acme = {"episode": {"half_life": "10 days"}, "function": halve_notes}
    client = connect(episode={"importance": 0.4}, half_life="never", tenants={"acme": acme})
    found = {}
    for tenant in ("default", "acme"):
        kim = client.scope("kim", tenant=tenant)
        kim.add("Hello there", at=in_days(-10))
        kim.remember("A note", importance=0.9, at=in_days(-10))
        found[tenant] = [memory.importance for memory in kim.memories()]

    assert found == {"default": [0.4, 0.9], "acme": [0.2, 0.45]}


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        ({"ttl": "soon"}, "retention.ttl: must be seconds"),
        ({"ttl": "5ms"}, "retention.ttl: must be seconds"),
        ({"episodes": {}}, "retention.episodes: unknown field"),
        ({"function": "no.such:thing"}, "retention.function"),
    ],
)
def test_a_bad_rule_is_refused_by_name(connect, rules, named):
    with pytest.raises(memstream.InvalidInput, match=named):
        connect(**rules)


def test_transient_work_leaves_nothing_in_recall_and_stays_in_the_log(scope):
    scope.act("create", "/p/scratch.py", note="walrus experiment")
    scope.act("edit", "/p/scratch.py", note="walrus again")
    scope.act("delete", "/p/scratch.py")
    for path in (
        "/p/.walrus.md.swp",
        "/p/build/walrus.js",
        r"C:\p\~$walrus.docx",
        "/p/node_modules/a/walrus.js",
    ):
        scope.act("create", path, note="walrus")

    assert scope.recall("walrus scratch") == locations(scope) == []
    assert "walrus" not in str(scope.context())
    assert len(scope.log()) == len(texts(scope, "episode")) == 7

    scope.undo(scope.log()[4].id)
    assert scope.recall("walrus experiment")[0].location == "/p/scratch.py"


def test_a_file_that_lived_long_is_remembered_as_deleted(scope):
    scope.act("create", "/p/budget.xlsx", at=in_days(-3))
    scope.act("delete", "/p/budget.xlsx")
    scope.act("create", "/sales/target/plan.docx")

    assert scope.recall("budget")[0].text == "Deleted /p/budget.xlsx"
    assert locations(scope) == ["/sales/target/plan.docx"]


def test_an_application_adds_and_spares_transient_patterns(connect):
    kim = connect(transient=["*.log", "!dist/"]).scope("kim")
    kim.act("create", "/p/run.LOG")
    kim.act("create", "/p/dist/app.js")

    assert locations(kim) == ["/p/dist/app.js"]


def test_fifty_edits_are_one_artifact_however_the_editor_saves(scope):
    scope.act("create", "/p/report.md", note="Annual report")
    (report,) = scope.memories(kinds="artifact")
    scope.act("create", "/p/report.md.tmp")
    scope.act("move", "/p/report.md.tmp", to="/p/report.md")
    scope.act("move", "/p/report.md", to="/p/report.md~")
    scope.act("create", "/p/report.md")
    scope.act("delete", "/p/report.md~")
    assert [(m.id, m.text) for m in scope.recall("report")] == [(report.id, report.text)]

    for n in range(50):
        scope.act("edit", "/p/report.md", note="fixed the pension table" if n == 7 else f"pass {n}")
    assert [memory.id for memory in scope.recall("report")] == [report.id]
    assert ["pension" in m.text for m in scope.recall("pension table")] == [False, True]


def test_an_expiry_hides_at_once_then_shows_in_the_log_and_can_be_undone(opened):
    client = opened(retention={"episode": {"ttl": "7d"}, "artifact": {"ttl": "7d"}})
    kim = client.scope("kim")
    kim.add("I'm allergic to peanuts.", at=in_days(-8))
    kim.act("create", "/old.txt", at=in_days(-8))
    code = added(kim.remember("The door code is 1234", ttl=60, at=in_days(-1)))
    kim.add("Still fresh")
    assert [m.text for m in kim.memories()] == ["I'm allergic to peanuts.", "Still fresh"]
    assert kim.recall("door code") == []

    assert client.sweep().expired == 4
    assert client.sweep().expired == 0
    (expiry,) = (op for op in kim.log() if op.kind == "sweep")
    assert "its own ttl ran out" in expiry.reason
    assert "the ttl for episodes ran out" in expiry.reason
    assert kim.get(code).state == "expired"

    kim.undo(expiry.id)
    assert client.sweep(in_days(1)).expired == 0
    assert (kim.recall("door code")[0].id, locations(kim), len(texts(kim, "episode"))) == (
        code,
        ["/old.txt"],
        3,
    )
    assert client.verify()


def test_saying_it_again_or_pinning_it_outlasts_a_kinds_ttl(connect):
    client = connect(fact={"ttl": "7d"})
    kim = client.scope("kim")
    kim.add("I drive a Volvo.", at=in_days(-8))
    kim.pin(added(kim.remember("Never book before 9am")))
    assert client.sweep().expired == 1
    kim.add("I drive a Volvo.")

    assert client.sweep(in_days(6)).expired == 0
    assert len(facts(kim)) == 2
    assert client.sweep(in_days(60)).expired == 1
    assert texts(kim, "fact") == ["Never book before 9am"]


def test_a_new_ttl_reaches_older_memories_and_can_erase_them(tmp_path):
    with memstream.connect(tmp_path) as client:
        kim = client.scope("kim")
        kim.add("What a quokka! I live in Lisbon.", at=in_days(-40))
        kim.add("I moved to Berlin.", at=in_days(-35))
        kim.add_document("A wombat manual", source="m", at=in_days(-35))
        kim.add("A fresh remark")
    rules = {"ttl": "30d", "on_expiry": "erase", "fact": {"ttl": "never"}}
    with memstream.connect(tmp_path, config={"retention": rules}) as client:
        kim = client.scope("kim")
        assert client.sweep().expired == 3

        assert files_holding(tmp_path, "quokka") + files_holding(tmp_path, "wombat") == []
        kim.undo(kim.log()[0].id)
        assert [m.text for m in kim.memories()] == ["I moved to Berlin.", "A fresh remark"]
        assert client.verify()


def test_the_unread_go_cold_and_one_that_is_used_comes_back(opened):
    client = opened()
    kim = client.scope("kim")
    said = ["The spare key is under the doormat", "Tomatoes need sun", "Ferries run hourly"]
    key, tomatoes, ferries = (added(kim.add(("tool", text), at=in_days(-40))) for text in said)
    kim.pin(ferries)
    kim.recall("tomatoes")
    operations = len(kim.log())

    assert client.sweep().cooled == 1
    assert list(tiers(kim).values()) == ["cold", "hot", "hot"]
    assert (vectors(client, COLD), vectors(client, HOT)) == ({key}, {tomatoes, ferries})
    found = kim.recall("where do we hide it to unlock the door?")[0]
    assert (found.id, found.tier) == (key, "cold")
    eventually(lambda: kim.get(key).tier == "hot")
    assert vectors(client, COLD) == set()

    assert client.sweep(in_days(31)).cooled == 2
    assert (len(kim.log()), kim.get(key).version) == (operations, 1)
    before = list(kim.memories())
    client.rebuild()
    assert list(kim.memories()) == before
    assert vectors(client, COLD) == {key, tomatoes}
    assert client.verify()


def test_pinning_or_restating_warms_and_a_pin_can_be_undone(connect):
    client = connect()
    kim = client.scope("kim")
    kim.add("I live in Lisbon.", at=in_days(-40))
    kim.act("create", "/a.pptx", at=in_days(-40))
    client.sweep()
    (home,), (deck,) = facts(kim), kim.memories(kinds="artifact")
    pin = kim.pin(deck.id).wait()
    kim.act("move", "/a.pptx", to="/b.pptx", at=in_days(-39))
    kim.add("I live in Lisbon.")
    assert (kim.get(deck.id).pinned, kim.get(deck.id).tier, kim.get(home.id).tier) == (
        True,
        "hot",
        "hot",
    )

    kim.undo(pin.id)
    kim.pin(home.id)
    kim.add("I moved to Berlin.")
    assert (kim.get(deck.id).pinned, facts(kim)[0].pinned) == (False, True)
    kim.unpin(facts(kim)[0].id)
    kim.add("I moved to Berlin.")
    assert not facts(kim)[0].pinned
    with pytest.raises(memstream.NotFound):
        client.scope("lee").pin(deck.id)
    assert client.verify()


def test_age_cools_even_what_was_read(connect):
    client = connect(cold_at_age="90d")
    kim = client.scope("kim")
    kim.add("Ancient tomatoes", at=in_days(-100))
    kim.add("Recent tomatoes", at=in_days(-50))
    kim.recall("tomatoes")

    assert client.sweep().cooled == 0
    client.sweep(in_days(2))
    assert tiers(kim) == {"Ancient tomatoes": "cold", "Recent tomatoes": "hot"}


def test_over_its_budget_a_scope_keeps_the_most_important(connect):
    client = connect(tenants={"default": {"hot_budget": 3}})
    kim, other = client.scope("kim"), client.scope("kim", tenant="roomy")
    for scope in (kim, other):
        scope.remember("Vital", importance=1, at=in_days(-20))
        scope.remember("Pinned", importance=0, pin=True, at=in_days(-20))
        for n in range(5):
            scope.add(f"Remark {n}", at=in_days(n - 10))

    assert client.sweep().cooled == 4
    assert [text for text, tier in tiers(kim).items() if tier == "hot"] == [
        "Vital",
        "Pinned",
        "Remark 4",
    ]
    assert {*tiers(other).values()} == {"hot"}


def test_use_is_reported_coarsely_and_never_grows_the_log(connect):
    client = connect()
    kim, log = client.scope("kim"), client._connection.parts.log
    kim.add("Tomatoes need sun", at=in_days(-40))
    sizes = set()
    for _ in range(3):
        client.sweep(in_days(60))
        kim.recall("tomatoes")
        client.sweep()
        sizes.add(len(list(log.read(0, 0))))
    assert len(sizes) == 1

    end = log.end()
    kim.recall("tomatoes")
    client.sweep()
    assert log.end() == end


def test_a_read_does_not_wait_for_its_touch(connect):
    client = connect()
    kim = client.scope("kim")
    kim.add("Tomatoes need sun", at=in_days(-40))
    client.sweep()

    with client._connection.parts.log.tail(0).exclusive():  # no write can go in
        assert [kim.recall("tomatoes")[0].tier for _ in range(3)] == ["cold"] * 3
    eventually(lambda: tiers(kim) == {"Tomatoes need sun": "hot"})


def test_a_sweep_reads_only_what_is_due(connect, monkeypatch):
    client = connect()
    for user in range(20):
        client.scope(user).add(
            [("tool", f"row {n}") for n in range(10)], at=in_days(-40 * (user % 2))
        )
    client.sweep()
    client.scope(3).add("Due", at=in_days(-40)).wait()
    bodies = []
    monkeypatch.setattr(
        "memstream.pipeline.adapters.index.protocol.body_of",
        lambda _, payload: bodies.append(payload["body"]) or bodies[-1],
    )

    assert client.sweep().cooled == 1
    assert bodies
    assert not [body for body in bodies if "row" in body]


def test_erasing_a_user_takes_hot_and_cold_and_leaves_the_others(tmp_path):
    with memstream.connect(tmp_path) as client:
        kim, lee = client.scope("kim"), client.scope("lee")
        kim.add([("tool", f"quokka {n}") for n in range(1300)], at=in_days(-40))
        kim.add([("tool", f"quokka, {n}") for n in range(1200)])
        lee.add("A wombat", at=in_days(-40))
        assert client.sweep().cooled == 1301

        kim.erase(everything=True)
        assert list(kim.memories()) == kim.recall("quokka") == []
        assert vectors(client, HOT) == vectors(client, COLD) == set()
        assert files_holding(tmp_path, "quokka") == []
        assert lee.recall("marsupial wombat")[0].tier == "cold"


def test_an_export_carries_tiers_and_pins(connect, tmp_path):
    client = connect()
    kim = client.scope("kim")
    kim.add("Old", at=in_days(-40))
    kim.pin(added(kim.add("Kept", at=in_days(-40))))
    client.sweep()
    client.rebuild(into=tmp_path / "copy")

    with memstream.connect(tmp_path / "copy") as copy:
        assert list(copy.scope("kim").memories()) == list(kim.memories())
        assert tiers(copy.scope("kim")) == {"Old": "cold", "Kept": "hot"}


def test_the_janitor_runs_unasked(opened):
    kim = opened(sweep_seconds=0.5).scope("kim")
    kim.add("Old", at=in_days(-40))
    kim.remember("Brief", ttl=1, at=in_days(-1))

    eventually(lambda: tiers(kim) == {"Old": "cold"} and kim.log()[0].kind == "sweep")


def test_the_command_line_pins_and_sweeps_under_a_file_of_rules(tmp_path):
    (tmp_path / "rules.toml").write_text('[retention.episode]\ncold_after = "2d"\n')
    store = {"url": tmp_path / "store", "user": "kim"}
    with memstream.connect(store["url"]) as client:
        client.scope("kim").add("Old")
        kept = added(client.scope("kim").add("Kept"))

    assert cli(store, "pin", kept).stdout == "pinned\n"
    done = cli(store, "--config", tmp_path / "rules.toml", "sweep", "--now", in_days(3), "--json")
    assert json.loads(done.stdout) == {"expired": 0, "cooled": 1, "archived": 0}
