"""Work that must not grow with history. It is counted, never timed."""

from collections import Counter

import pytest

import memstream
from memstream.consumers.writing import drafts
from memstream.consumers.writing.visibility import Follower
from memstream.pipeline.adapters.log.protocol import Address
from memstream.pipeline.facts.statements import MAX_STATEMENTS
from memstream.pipeline.store import scoped
from memstream.pipeline.write import resent
from memstream.schemas.scope import ScopeKey
from support.scopes import facts, locations, texts


@pytest.fixture
def count(monkeypatch):
    """`count(owner, name)` makes each call of that function add one to the counter it returns."""
    calls = Counter()

    def start(owner, name):
        original = getattr(owner, name)

        def counted(*arguments, **options):
            calls[name] += 1
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)
        return calls

    return start


def entries_read(count, monkeypatch, change, times):
    """For each change, the entries that the writer reads from the index, with no draft kept."""
    monkeypatch.setattr(drafts, "_MOST_ENTRIES", 0)
    calls, read = count(scoped, "parse_entry"), []
    for number in range(times):
        calls.clear()
        change(number).wait()
        read.append(calls.total())
    return read


def test_a_keys_last_change_reads_no_more_than_an_early_one(scope, count, monkeypatch):
    def change(number):
        return scope.remember(f"build {number}", key="deployed", metadata={f"n{number}": 1})

    read = entries_read(count, monkeypatch, change, 40)

    assert 0 < read[-1] <= read[3]
    (fact,) = facts(scope)
    assert (fact.text, len(fact.metadata), len(scope.history(fact.id))) == ("build 39", 40, 40)


def test_a_path_made_and_deleted_under_a_moved_folder_costs_the_same(scope, count, monkeypatch):
    scope.act("create", "/old/kept.md")
    scope.act("move", "/old", to="/new")

    def change(_):
        scope.act("create", "/new/draft.md")
        return scope.act("delete", "/new/draft.md")

    read = entries_read(count, monkeypatch, change, 30)

    assert 0 < read[-1] <= 2 * read[2]
    assert locations(scope) == ["/new/kept.md"]
    assert not any("draft" in hit.text for hit in scope.recall("deleted draft.md"))


def test_equal_turns_that_are_sent_again_take_one_step_each(scope, count):
    scope.configure(implicit=False)
    turns = [("user", "ok"), ("assistant", "ok")] * 100
    scope.add(turns).wait()
    steps = count(resent._Turns, "after")

    assert "skipped 200 resent" in scope.add([*turns, ("user", "Next")]).wait().reason
    assert steps.total() == 200
    assert len(texts(scope, "episode")) == 201


@pytest.mark.parametrize("text", ["I\n" * 2000, "I live in Rome. I moved to Oslo. " * 300])
def test_one_event_has_a_bound_on_the_models_work(directory_client, scope, count, text):
    scope.add("I live in Lisbon.").wait()
    judged = count(directory_client._connection.parts.rules.models, "judge")
    scope.add(text).wait()

    assert judged.total() <= 2 * MAX_STATEMENTS


def test_an_idle_client_decides_only_what_is_left_over(tmp_path):
    with memstream.connect(tmp_path) as idle:
        parts = idle._connection.parts
        thread = parts.visibility
        thread._stopping = True  # the test takes its turns for it
        thread._work.set()
        thread._thread.join()
        event = b'{"type": "put", "user": "kim", "key": "k", "value": 1}'
        for _ in range(3):  # another process publishes each, and decides it before the next look
            parts.log.publish([(ScopeKey("default", "kim"), event)], written_at=parts.clock())
            assert thread._to_decide() == []
            thread._writer.write(parts.log.events(0, 0, 1))

        parts.log.publish([(ScopeKey("default", "kim"), event)], written_at=parts.clock())
        assert [len(thread._to_decide()) for _ in range(2)] == [0, 1]


def test_copies_of_the_index_do_not_pile_up(tmp_path):
    clients = [memstream.connect(tmp_path) for _ in range(4)]
    clients[0].scope("kim").put("k", 1).wait()
    for client in clients:
        client.close()

    assert len(list(tmp_path.glob("index/*/checkpoint.json"))) == 1
    with memstream.connect(tmp_path) as client:
        assert client.scope("kim").fetch("k").value == 1


def test_a_wait_with_no_worker_asks_ever_less_often(local_engine_client, qdrant):
    parts = local_engine_client._connection.parts
    follower = Follower(parts.log, parts.projector, patience=2)
    qdrant.calls.clear()
    with pytest.raises(memstream.Unavailable, match="worker"):
        follower.reach(Address(0, 99), None)

    assert len(qdrant.calls) < 50


def test_the_requests_to_a_server_for_a_write_and_a_recall(
    local_engine_client, qdrant, monkeypatch
):
    monkeypatch.setattr("memstream.consumers.writing.embedded._IDLE_SECONDS", 3600)
    kim = local_engine_client.scope("kim", conversation="chat")
    for said in ("I live in Lisbon.", "What is the time?"):
        kim.add(said).wait()

    def requests(call):
        qdrant.calls.clear()
        call()
        return len(qdrant.calls)

    assert requests(lambda: kim.add("And the date?").wait()) <= 9
    assert requests(lambda: kim.add("I moved to Berlin.").wait()) <= 20
    assert requests(lambda: kim.recall("what did I ask about the date?")) <= 12


def test_a_kept_draft_is_dropped_when_another_process_writes(tmp_path):
    with memstream.connect(tmp_path) as one, memstream.connect(tmp_path) as other:
        for number, client in enumerate([one, one, other, one, other, other, one]):
            client.scope("kim").remember(f"build {number}", key="deployed").wait()
        other.scope("kim").undo()

        kim = one.scope("kim")
        assert texts(kim, "fact") == ["build 5"]
        kim.remember("build 7", key="deployed")
        assert [m.state for m in kim.history(facts(kim)[0].id)].count("current") == 1
        assert one.verify()
