"""The contract that both indexes keep. Set QDRANT_URL to hold a real server to it as well."""

import os
import struct
import uuid
from contextlib import closing
from dataclasses import replace

import pytest

from memstream.pipeline.adapters.index.edge import EdgeIndex
from memstream.pipeline.adapters.index.server import ServerIndex, qdrant_at
from memstream.pipeline.store.points import COLD, DOCUMENTS, ENTRIES, HOT, Point, Watermark
from memstream.pipeline.store.selection import Fields, Selection, select, terms
from memstream.schemas.errors import Unavailable
from memstream.schemas.scope import ScopeKey, digest
from memstream.schemas.settings import load_settings
from support.services import LocalQdrant, free_port

SETTINGS = load_settings({"embedder_dimensions": 2})
KIM = ScopeKey("acme", "kim")
OTHERS = [ScopeKey("acme", "lee"), ScopeKey("other", "kim")]
EAST, NORTH = struct.pack("<2f", 1, 0), struct.pack("<2f", 0, 1)
ALL = Selection()


@pytest.fixture(params=["edge", "local engine", "server"])
def index(request, tmp_path):
    store_id = uuid.uuid4().hex[:16]
    if request.param == "edge":
        opened = EdgeIndex(tmp_path, store_id, SETTINGS)
    elif request.param == "local engine":
        opened = ServerIndex(LocalQdrant(), store_id, SETTINGS)
    elif url := os.environ.get("QDRANT_URL"):
        settings = load_settings({"index": url, "index_key": os.environ.get("QDRANT_API_KEY")})
        opened = ServerIndex(qdrant_at(settings), store_id, SETTINGS)
    else:
        pytest.skip("QDRANT_URL is not set")
    yield opened
    if request.param == "server":
        opened._delete_collections()
    opened.close()


def point(name, order=0, tags=(), version=1, vector=EAST, **numbers):
    return Point(
        digest(name), version, terms(slot=tags), name, {"order": order, **numbers}, vector, name
    )


def put(index, scope, points, collection=HOT):
    """As the projector does: the vector in one collection, and the rest in the records."""
    index.upsert(scope, collection, [replace(p, keywords=None) for p in points])
    index.upsert(scope, ENTRIES, [replace(p, vector=None) for p in points])


def found(index, scope, query, collection=HOT):
    scores = index.query(
        scope, ENTRIES if isinstance(query, str) else collection, ALL, query, limit=9
    )
    return [body for id_ in scores for body in index.get(scope, [id_]) or ["without a record"]]


def test_no_call_reaches_another_scopes_points(index):
    put(index, KIM, [point("walrus")])

    for other in OTHERS:
        put(index, other, [replace(point("walrus", version=2), body="taken over")])
        index.delete(other, HOT, [point("walrus", version=2)])
        index.drop(other, ALL)
        assert index.get(other, [digest("walrus")]) == []
        assert index.vectors(other, HOT, [digest("walrus")]) == {}
        assert index.scroll(other, ALL, 9, ("order", False)) == []
        assert index.count(other, ALL) == 0
        assert found(index, other, EAST) == found(index, other, "walrus") == []
    assert found(index, KIM, EAST) == found(index, KIM, "walrus") == ["walrus"]


def test_an_older_version_never_overwrites_a_newer_one(index):
    for version, body in ((2, "two"), (1, "one"), (3, "three"), (2, "two")):
        put(index, KIM, [replace(point("a", version=version), body=body)])
    assert index.get(KIM, [digest("a")]) == ["three"]


@pytest.mark.parametrize("collection", [HOT, COLD, DOCUMENTS], ids=lambda c: c.name)
def test_an_older_version_never_deletes_a_newer_one(index, collection):
    put(index, KIM, [point("a", version=2)], collection)
    index.delete(KIM, collection, [point("a", version=1)])
    assert found(index, KIM, EAST, collection) == ["a"]

    index.delete(KIM, collection, [point("a", version=2)])
    assert found(index, KIM, EAST, collection) == []


def test_a_point_written_without_its_vectors_is_not_found_by_search(index):
    put(index, KIM, [point("walrus")])
    assert index.vectors(KIM, HOT, [digest("walrus")]) == {digest("walrus"): EAST}

    put(index, KIM, [replace(point("walrus", version=2), vector=None, keywords=None)])
    assert index.vectors(KIM, HOT, [digest("walrus")]) == {}
    assert found(index, KIM, EAST) == found(index, KIM, "walrus") == []


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (ALL, "abc"),
        (select(slot="x").where(slot="y"), "b"),
        (select(slot=("x", "z")), "ab"),
        (ALL.either(slot="z", undoes=1, about="c"), "ac"),
        (ALL.without(slot="z", undoes=1, about="c"), "b"),
        (select(doubts="x"), ""),
        (select(slot=()), ""),
        (select(slot=("x", "z")).where(slot="y"), "b"),
        (ALL.without(slot="x"), "c"),
        (ALL.above("order", 1).up_to("order", 2), "b"),
        (ALL.up_to("start", 1_800_000_000_000_002).above("end", 11), "b"),
        (ALL.above("start", 1_800_000_000_000_002), "c"),
    ],
)
def test_scroll_applies_a_selection_in_order(index, selection, expected):
    tags = {"a": ["x"], "b": ["x", "y"], "c": ["y"]}
    points = [
        point(name, n, tags[name], start=1_800_000_000_000_000 + n, end=10 + n)
        for name, n in (("b", 2), ("c", 3), ("a", 1))
    ]
    points = [
        replace(p, terms=p.terms | terms(about=p.body, undoes=p.numbers["order"])) for p in points
    ]
    put(index, KIM, points)
    assert sorted(p.body for p in points if selection.admits(p.terms, p.numbers.copy)) == [
        *expected
    ]
    assert index.scroll(KIM, selection, 9, ("order", False)) == list(expected)
    assert index.scroll(KIM, selection, 1, ("order", True)) == list(expected[-1:])
    assert sorted(index.get(KIM, [p.id for p in points], selection)) == list(expected)
    assert index.count(KIM, selection) == len(expected)


def test_queries_rank_by_vector_and_by_stemmed_words(index):
    put(index, KIM, [point("she ran"), point("he swims", vector=NORTH)])

    assert found(index, KIM, NORTH) == ["he swims", "she ran"]
    assert found(index, KIM, "Running?") == ["she ran"]
    assert found(index, KIM, "?") == []


def test_another_scopes_words_do_not_shift_a_score(index):
    put(index, KIM, [point("walrus"), point("seal")])
    before = index.query(KIM, ENTRIES, ALL, "walrus", limit=1)
    for other in OTHERS:
        put(index, other, [point(f"walrus {other} {n}") for n in range(20)])

    assert index.query(KIM, ENTRIES, ALL, "walrus", limit=1) == before


def test_scopes_are_listed_by_selection_and_tenant(index):
    for scope in (KIM, *OTHERS):
        put(index, scope, [point(str(scope), tags=[scope.user])])

    assert index.scopes(select(slot="kim")) == {KIM, OTHERS[1]}
    assert index.scopes(select(slot="kim", tenant="acme")) == {KIM}
    assert index.scopes(select(slot="kim").without(tenant="acme")) == {OTHERS[1]}


def test_a_successor_takes_over_at_once(index):
    put(index, KIM, [point("old", tags=["x"])])
    with closing(index.successor()) as successor:
        put(successor, OTHERS[0], [point("new", tags=["x"])])
        successor.advance(0, Watermark(9, 3))
        assert index.scopes(select(slot="x")) == {KIM}
        index.adopt(successor)
    assert (index.scopes(select(slot="x")), index.watermark(0)) == ({OTHERS[0]}, Watermark(9, 3))
    assert (found(index, KIM, EAST), found(index, OTHERS[0], EAST)) == ([], ["new"])


def test_a_watermark_only_advances(index):
    index.advance(3, Watermark(10, 4))
    index.advance(3, Watermark(7, 2))
    assert (index.watermark(3), index.watermark(4)) == (Watermark(10, 4), Watermark())


def test_the_server_is_told_which_field_is_the_tenant():
    engine = LocalQdrant()
    ServerIndex(engine, "store", SETTINGS)

    indexes = {args[1]: args[2] for name, args, _ in engine.calls if name == "create_payload_index"}
    assert set(indexes) == {*Fields.__annotations__, *ENTRIES.numbers}
    assert [field for field, p in indexes.items() if getattr(p, "is_tenant", False)] == ["tenant"]


def test_a_server_that_is_not_there_is_unavailable():
    settings = load_settings({"index": f"http://127.0.0.1:{free_port()}"})
    with pytest.raises(Unavailable, match=settings.index):
        ServerIndex(qdrant_at(settings), "store", settings)


def test_edge_resumes_from_its_checkpoint_and_each_opening_has_its_own_directory(tmp_path):
    with closing(EdgeIndex(tmp_path, "store", SETTINGS)) as first:
        put(first, KIM, [point("a")])
        first.advance(0, Watermark(5, 1))
        with closing(EdgeIndex(tmp_path, "store", SETTINGS)) as second:
            assert second.watermark(0) == Watermark()
    with closing(EdgeIndex(tmp_path, "store", SETTINGS)) as again:
        assert (again.watermark(0), found(again, KIM, EAST)) == ((5, 1), ["a"])
    with closing(EdgeIndex(tmp_path, "another store", SETTINGS)) as other:
        assert (other.watermark(0), other.get(KIM, [digest("a")])) == (Watermark(), [])


def test_a_tenants_latest_points_name_their_users_and_sizes_count_all(index):
    for start, scope in enumerate([KIM, *OTHERS, KIM]):
        put(
            index,
            scope,
            [point(f"p{start}", tags=["op"], start=start), point(f"q{start}", start=9)],
        )

    assert index.latest("acme", select(slot="op"), 2) == [(KIM, "p3"), (OTHERS[0], "p1")]
    assert [index.size(place, select(slot="op")) for place in (ENTRIES, COLD)] == [4, 0]
