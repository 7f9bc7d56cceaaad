import json
from contextlib import closing
from datetime import UTC, datetime

import pytest

import memstream
from memstream.pipeline.store.points import ENTRIES, HOT, Point
from memstream.pipeline.store.projection import project
from memstream.pipeline.store.selection import Selection
from memstream.schemas.scope import ScopeKey
from support.scopes import facts, files_holding, locations, texts
from support.services import Broker, cli, eventually

LISBON, BERLIN = "I live in Lisbon.", "I moved to Berlin."


def test_undo_walks_back_and_can_itself_be_undone(kim):
    kim.add(LISBON)
    (lisbon,) = facts(kim)
    kim.add(BERLIN)

    undoing = kim.undo().wait()
    assert [(f.id, f.valid_to) for f in facts(kim)] == [(lisbon.id, None)]
    assert [(m.text, m.outdated) for m in kim.memories(kinds="episode")] == [(LISBON, False)]
    kim.undo()
    assert list(kim.memories()) == []
    kim.undo(undoing.id)
    assert texts(kim, "fact") == [BERLIN]


def test_any_operation_can_be_undone_once_and_only_by_its_own_scope(client, tenant, kim):
    first = kim.act("create", "/a.txt").wait()
    kim.act("create", "/b.txt")
    with pytest.raises(memstream.NotFound):
        client.scope("lee", tenant=tenant).undo(first.id)

    kim.undo(first.id)
    assert locations(kim) == ["/b.txt"]
    with pytest.raises(memstream.Conflict, match="already"):
        kim.undo(first.id)


def test_rolling_back_one_agent_keeps_later_work_by_others(client, tenant, kim):
    kim.add(LISBON)
    client.scope("kim", tenant=tenant, agent="rogue").add([BERLIN, "I work at Acme."])
    kim.add("I work at Acme.", id="mine")
    kim.add("I have a dog called Rex.")
    before = kim.log()

    preview = kim.rollback(agent="rogue", dry_run=True)
    assert kim.log() == before
    assert kim.rollback(agent="rogue").changes == preview.changes
    assert texts(kim, "fact") == [LISBON, "I work at Acme.", "I have a dog called Rex."]
    assert facts(kim)[1].sources == ["mine"]


@pytest.mark.parametrize("by", ["id", "recorded_at"])
def test_rolling_back_to_a_point_also_takes_back_later_undos_and_forgets(scope, by):
    scope.add("I work at Acme.")
    point = scope.add(LISBON).wait()
    then = [(m.id, m.text) for m in scope.memories()]
    scope.undo()
    scope.forget(facts(scope)[0].id)
    scope.add(BERLIN)

    scope.rollback(to=getattr(point, by))
    assert [(m.id, m.text) for m in scope.memories()] == then


@pytest.mark.parametrize("how", ["forget", "erase"])
def test_an_artifact_goes_alone_and_a_lost_move_does_not_put_it_back(scope, how):
    for path in ("/d/a.txt", "/d/b.txt"):
        scope.act("create", path)
    scope.act("move", "/d", to="/e")
    getattr(scope, how)(next(scope.memories(kinds="artifact")).id)
    assert locations(scope) == ["/e/b.txt"]

    move = scope.act("move", "/e/b.txt", to="/f.txt").changes[0]
    getattr(scope, how)(move.memory_id)
    assert locations(scope) == []


@pytest.mark.parametrize("selector", [{}, {"memory_id": "x", "everything": True}])
def test_an_erasure_needs_exactly_one_selector(scope, selector):
    with pytest.raises(memstream.InvalidInput, match="exactly one"):
        scope.erase(**selector)


def test_erased_text_is_in_no_file_of_the_directory(tmp_path):
    with memstream.connect(tmp_path) as client:
        kim, lee = client.scope("kim", conversation="chat"), client.scope("lee")
        lee.add("I live in Marrakesh.")
        kim.add("I live in Zanzibar.", metadata={"note": "Zanzibar"})
        kim.add("I moved to Zanzibar Town.")
        kim.act("create", "/Zanzibar/plan.txt", note="Zanzibar")
        kim.act("move", "/Zanzibar", to="/Zanzibar2")
        kim.act("book", "Hotel Zanzibar")
        kim.undo()
        broken = b'{"type": "message", "user": "kim", "conversation": "chat", "messages": "Zanzibar'
        client._connection.parts.log.publish(
            [(ScopeKey("", ""), broken)], written_at=datetime.now(UTC)
        )
        kim.add([f"Zanzibar line {number}" for number in range(300)]).wait()
        memstream.connect(tmp_path).close()  # leaves an index that no process holds
        assert (
            len({path.parts[len(tmp_path.parts)] for path in files_holding(tmp_path, "Zanzibar")})
            > 1
        )

        kim.erase(conversation="chat")
        assert files_holding(tmp_path, "Zanzibar") == files_holding(tmp_path, "zanzibar") == []
        assert lee.recall("where do I live?")[0].text == "I live in Marrakesh."
        assert client.verify()


def test_erasing_a_memory_takes_only_the_users_dead_letters_that_hold_it(tmp_path):
    with memstream.connect(tmp_path) as client:
        log, kim = client._connection.parts.log, client.scope("kim")
        said = [("kim", LISBON), ("kim", BERLIN), ("lee", LISBON)]
        broken = [f'{{"user": "{user}", "messages": "{text}"' for user, text in said]
        log.publish(
            [(ScopeKey("", ""), raw.encode()) for raw in broken], written_at=datetime.now(UTC)
        )
        kim.add(LISBON)

        kim.erase(facts(kim)[0].id)
        assert [letter.payload for letter in log.dead_letters()] == broken[1:]


def test_erasing_a_tenant_leaves_the_others_whole(tmp_path):
    with memstream.connect(tmp_path) as client:
        for start in (0, 1250):
            client.scope("kim", tenant="gone").add(
                [("tool", f"Note {start + n}") for n in range(1250)]
            )
        client.scope("lee", tenant="gone").remember("Lee's own")
        client.scope("kim").add(LISBON)

    assert cli({"url": tmp_path}, "erase", "--whole-tenant", "gone").stdout == "Erased 2 users.\n"
    with memstream.connect(tmp_path) as client:
        assert [list(client.scope(u, tenant="gone").memories()) for u in ("kim", "lee")] == [[], []]
        assert texts(client.scope("kim"), "fact") == [LISBON]


def test_erased_text_leaves_a_real_brokers_segment_files(tmp_path, start_worker):
    eager = ["log.cleaner.backoff.ms=200", "log.retention.check.interval.ms=300"]
    broker = Broker(
        tmp_path, *eager, "log.segment.delete.delay.ms=0", "log.initial.task.delay.ms=0"
    )
    try:
        (cache := tmp_path / "cache").mkdir()
        store = {
            **broker.new_store(cache, partitions=1),
            "erasure_seconds": 1,
            "flush_seconds": 0.5,
        }
        start_worker(store)
        with memstream.connect(config=store) as client:
            kim = client.scope("kim")
            kim.add("I work at Marrakesh Mills.")
            kim.add("I live in Zanzibar.").wait(90)
            assert len({path.parent for path in files_holding(tmp_path / "logs", "Zanzibar")}) == 2

            kim.erase(facts(kim)[1].id)
            eventually(lambda: not files_holding(tmp_path, "Zanzibar"))
            assert files_holding(tmp_path / "logs", "Marrakesh")
            assert client.verify()  # a replay of the compacted log
    finally:
        broker.stop()


def test_a_stalled_writer_cannot_put_erased_text_back(server_index_client, tenant):
    kim, key = server_index_client.scope("kim", tenant=tenant), ScopeKey(tenant, "kim")
    kim.add("I live in Zanzibar.").wait()
    parts = server_index_client._connection.parts
    late = [r for _, r in parts.log.read(0, 0) if r.type != "offset" and r.scope == key]
    kim.erase(everything=True)

    project(parts.index, key, late)
    points = parts.index.scroll(key, Selection(), 99, ("order", False))
    assert points
    assert not any("Zanzibar" in body for body in points)
    assert not parts.index.query(key, HOT, Selection(), late[1].vector, limit=9)


def test_verify_names_what_differs_from_the_log(tmp_path):
    with memstream.connect(tmp_path) as client:
        memory_id = client.scope("kim").add("Hello there").changes[0].memory_id
        assert (client.verify().ok, client.verify().compared) == (True, 4)

        index, scope = client._connection.parts.index, ScopeKey("default", "kim")
        body = index.get(scope, [memory_id])[0]
        index.upsert(
            scope,
            ENTRIES,
            [Point(memory_id, 2**30, {("kind", "episode")}, body.replace("Hello", "Bye"))],
        )
        assert client.verify().problems == [
            f'["default","kim"]: episode {memory_id} is missing or differs'
        ]


def test_watch_gives_a_scopes_own_operations_in_order_and_resumes(client, tenant, kim):
    kim.add("Before").wait()
    with closing(kim.watch()) as stream:
        client.scope("lee", tenant=tenant).add("Not kim's")
        receipts = [kim.add(text) for text in ("One", "Two")]
        assert [next(stream).event_id for _ in receipts] == [receipt.id for receipt in receipts]
    assert next(kim.watch(after=receipts[0].wait().id)).event_id == receipts[1].id


def test_the_command_line_previews_a_rollback_and_takes_things_back(tmp_path):
    def run(*arguments):
        return cli({"url": tmp_path, "user": "kim"}, *arguments).stdout

    run("add", BERLIN, "--conversation", "chat")
    assert f"retracted  fact     {BERLIN}" in run("rollback", "--conversation", "chat", "--dry-run")
    assert run("forget", "--conversation", "chat") == "forgotten 1 episode; forgotten 1 fact\n"
    assert run("undo").startswith("restored 1 episode; restored 1 fact")
    assert json.loads(run("verify", "--json"))["ok"]


@pytest.mark.parametrize(
    "ending", ["I no longer own a Vespa, Zed.", "I sold my Vespa and I work at Zed."]
)
def test_erasing_an_explicit_fact_takes_its_words_from_the_history_that_it_ended(
    directory_client, tenant, scope, ending
):
    scope.add("I own a Vespa.")
    (vespa,) = facts(scope)
    scope.remember(ending)
    assert scope.history(vespa.id)[0].reason == ending

    scope.erase(facts(scope)[0].id)
    assert (facts(scope), scope.history(vespa.id)[0].reason) == ([], None)
    assert "Zed" not in "".join(directory_client.export(tenant=tenant))
