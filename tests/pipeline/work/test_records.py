import threading
from datetime import UTC, datetime, timedelta

import pytest

import memstream

MARCH = datetime(2026, 3, 1, tzinfo=UTC)


def test_a_value_comes_back_exactly_and_its_version_counts_the_puts(kim):
    values = [{"a": [1, 1.0, True, None, "é <private>x</private>"], "password": "p"}, None, 0, ""]
    for version, value in enumerate(values, 1):
        kim.put("Key", value)
        record = kim.fetch("Key")
        assert (repr(record.value), record.version, record.kind) == (repr(value), version, "record")
    assert kim.fetch("key") is None
    assert [m.value for m in kim.history(record.id)] == values
    assert [r.key for r in kim.records()] == ["Key"]


def test_compare_and_set(kim):
    with pytest.raises(memstream.Conflict, match="does not exist"):
        kim.put("n", 1, if_version=1)
    kim.put("n", 1, if_version=0)
    for stale in (0, 2):
        with pytest.raises(memstream.Conflict, match=f"at version 1, not {stale}"):
            kim.put("n", 9, if_version=stale)
    assert kim.put("n", 2, if_version=1).changes[0].version == 2
    assert kim.fetch("n").value == 2


def test_writers_that_race_lose_no_increment(directory_client, tenant):
    def count():
        scope, done = directory_client.scope("kim", tenant=tenant), 0
        while done < 10:
            record = scope.fetch("n")
            try:
                scope.put("n", record.value + 1, if_version=record.version)
                done += 1
            except memstream.Conflict:
                pass

    scope = directory_client.scope("kim", tenant=tenant)
    scope.put("n", 0)
    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert scope.fetch("n").value == 40


def test_a_dated_put_takes_its_place_in_history_and_a_ttl_runs_from_its_time(scope):
    scope.put("k", "march", at=MARCH)
    scope.put("k", "now")
    scope.put("k", "april", at=MARCH + timedelta(days=31))
    scope.put("lease", "mine", ttl=60, at=MARCH)

    days = (-1, 1, 40)
    then = [scope.fetch("k", as_of=MARCH + timedelta(days=day)) for day in days]
    assert [record and record.value for record in then] == [None, "march", "april"]
    assert scope.fetch("k").value == "now"
    assert scope.fetch("lease") is None
    assert scope.fetch("lease", as_of=MARCH + timedelta(seconds=30)).value == "mine"
    scope.put("lease", "yours", if_version=0)
    assert scope.fetch("lease").version == 2


def test_undo_forget_and_erase_and_no_version_is_given_twice(scope, directory_client, tenant):
    scope.put("k", {"secret": "walrus"})
    scope.put("k", {"secret": "narwhal"})
    scope.undo()
    assert (scope.fetch("k").value, scope.fetch("k").version) == ({"secret": "walrus"}, 1)
    scope.put("k", "third", if_version=1)
    scope.forget(scope.fetch("k").id)
    assert scope.fetch("k") is None
    scope.undo()
    assert scope.fetch("k").version == 3

    scope.erase(scope.fetch("k").id)
    exported = "".join(directory_client.export(tenant=tenant))
    assert not any(word in exported for word in ("walrus", "narwhal", "third"))
    scope.put("k", 1, if_version=0)
    assert scope.fetch("k").version == 4


def test_records_are_listed_by_prefix_and_value_and_searched_only_when_asked(scope):
    scope.put("job/2", {"state": "done", "by": {"name": "ann"}})
    scope.put("job/1", {"state": "queued", "tries": 3})
    scope.put("jobs", 2)

    def keys(**filters):
        return [record.key for record in scope.records(**filters)]

    assert keys(prefix="job/") == ["job/1", "job/2"]
    assert keys(where={"tries": {"gte": 2}}) == ["job/1"]
    assert keys(where={"by.name": "ann"}) == ["job/2"]
    assert scope.recall("queued") == []
    assert [m.key for m in scope.recall("queued", kinds="record")] == ["job/1"]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({1: "a"}, "key that is not"),
        (float("nan"), "NaN"),
        ({"when": MARCH}, "holds a datetime"),
        (2**64, "64 bits"),
        ("\ud800", "surrogate"),
        ("x" * 300_000, "larger than 262,144"),
        (nested(33), "nested more than 32"),
    ],
    ids=lambda given: str(given)[:12].encode("ascii", "replace").decode(),
)
def test_a_value_that_json_would_alter_is_refused(scope, value, cause):
    with pytest.raises(memstream.InvalidInput, match=cause):
        scope.put("k", value)
    assert scope.log() == []
