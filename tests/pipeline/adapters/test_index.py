"""The contract that both indexes keep. Set QDRANT_URL to hold a real server to it as well."""

import os
import struct
import uuid
from contextlib import closing
from dataclasses import replace

import pytest

from memstream.pipeline.adapters.edge_index import EdgeIndex
from memstream.pipeline.adapters.index import Point, Watermark
from memstream.pipeline.adapters.server_index import ServerIndex, qdrant_at
from memstream.pipeline.stages.selection import Selection
from memstream.schemas.errors import Unavailable
from memstream.schemas.scope import Scope, digest
from memstream.schemas.settings import load_settings
from support.services import LocalQdrant, free_port

SETTINGS = load_settings({"embedder_dimensions": 2})
KIM = Scope("acme", "kim")
OTHERS = [Scope("acme", "lee"), Scope("other", "kim")]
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
        opened._client.delete_collection(opened._collection)
    opened.close()


def point(name, order=0, tags=(), version=1, vector=EAST, **fields):
    return Point(digest(name), version, tags, name, order, vector=vector, keywords=name, **fields)


def bodies(found):
    return [item.body for item in found]


def test_no_call_reaches_another_scopes_points(index):
    index.upsert(KIM, [point("walrus")])

    for other in OTHERS:
        index.upsert(other, [replace(point("walrus", version=2), body="taken over")])
        assert index.get(other, [digest("walrus")]) == []
        assert index.scroll(other, ALL, limit=9, newest_first=False) == []
        assert index.query(other, ALL, EAST, limit=9) == []
        assert index.query(other, ALL, "walrus", limit=9) == []
    assert bodies(index.get(KIM, [digest("walrus")])) == ["walrus"]


def test_an_older_version_never_overwrites_a_newer_one(index):
    for version, body in ((2, "two"), (1, "one"), (3, "three"), (2, "two")):
        index.upsert(KIM, [replace(point("a", version=version), body=body)])
    assert bodies(index.get(KIM, [digest("a")])) == ["three"]


def test_a_point_written_without_its_vector_is_not_found_by_search(index):
    index.upsert(KIM, [point("walrus")])
    assert index.get(KIM, [digest("walrus")], vectors=True)[0].vector == EAST

    index.upsert(KIM, [point("walrus", version=2, vector=None)])
    assert index.get(KIM, [digest("walrus")], vectors=True)[0].vector is None
    assert index.query(KIM, ALL, EAST, limit=9) == index.query(KIM, ALL, "walrus", limit=9) == []


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (ALL, "abc"),
        (Selection(all_of=("x", "y")), "b"),
        (Selection(any_of=("x", "z")), "ab"),
        (Selection(any_of=()), ""),
        (Selection(none_of=("x",)), "c"),
        (Selection(above=1, below=3), "b"),
        (Selection(starts_by=1_800_000_000_000_002, ends_after=11), "b"),
        (Selection(starts_after=1_800_000_000_000_002), "c"),
    ],
)
def test_scroll_applies_a_selection_in_order(index, selection, expected):
    tags = {"a": ["x"], "b": ["x", "y"], "c": ["y"]}
    index.upsert(
        KIM,
        [
            point(name, n, tags[name], span=(1_800_000_000_000_000 + n, 10 + n))
            for name, n in (("b", 2), ("c", 3), ("a", 1))
        ],
    )
    assert bodies(index.scroll(KIM, selection, limit=9, newest_first=False)) == list(expected)
    assert bodies(index.scroll(KIM, selection, limit=1, newest_first=True)) == list(expected[-1:])


def test_queries_rank_by_vector_and_by_stemmed_words(index):
    index.upsert(KIM, [point("she runs"), point("he swims", vector=NORTH)])

    assert bodies(index.query(KIM, ALL, NORTH, limit=9)) == ["he swims", "she runs"]
    assert bodies(index.query(KIM, ALL, "Running?", limit=9)) == ["she runs"]
    assert index.query(KIM, ALL, "?", limit=9) == []


def test_another_scopes_words_do_not_shift_a_score(index):
    index.upsert(KIM, [point("walrus"), point("seal")])
    before = index.query(KIM, ALL, "walrus", limit=1)
    for other in OTHERS:
        index.upsert(other, [point(f"walrus {other} {n}") for n in range(20)])

    assert index.query(KIM, ALL, "walrus", limit=1) == before


def test_a_successor_takes_over_at_once(index):
    index.upsert(KIM, [point("old", tags=["x"])])
    with closing(index.successor()) as successor:
        successor.upsert(OTHERS[0], [point("new", tags=["x"])])
        successor.advance(0, Watermark(9, 3))
        assert index.scopes("x") == {KIM}
        index.adopt(successor)
    assert (index.scopes("x"), index.watermark(0)) == ({OTHERS[0]}, Watermark(9, 3))


def test_a_watermark_only_advances(index):
    index.advance(3, Watermark(10, 4))
    index.advance(3, Watermark(7, 2))
    assert (index.watermark(3), index.watermark(4)) == (Watermark(10, 4), Watermark())


def test_the_server_is_told_which_field_is_the_tenant():
    engine = LocalQdrant()
    ServerIndex(engine, "store", SETTINGS)

    indexes = {args[1]: args[2] for name, args, _ in engine.calls if name == "create_payload_index"}
    assert set(indexes) == set(point("a").payload(KIM)) - {"body"}
    assert [field for field, p in indexes.items() if getattr(p, "is_tenant", False)] == ["tenant"]


def test_a_server_that_is_not_there_is_unavailable():
    settings = load_settings({"index": f"http://127.0.0.1:{free_port()}"})
    with pytest.raises(Unavailable, match=settings.index):
        ServerIndex(qdrant_at(settings), "store", settings)


def test_edge_resumes_from_its_checkpoint_and_each_opening_has_its_own_directory(tmp_path):
    with closing(EdgeIndex(tmp_path, "store", SETTINGS)) as first:
        first.upsert(KIM, [point("a")])
        first.advance(0, Watermark(5, 1))
        with closing(EdgeIndex(tmp_path, "store", SETTINGS)) as second:
            assert second.watermark(0) == Watermark()
    with closing(EdgeIndex(tmp_path, "store", SETTINGS)) as again:
        assert (again.watermark(0), bodies(again.get(KIM, [digest("a")]))) == ((5, 1), ["a"])
    with closing(EdgeIndex(tmp_path, "another store", SETTINGS)) as other:
        assert (other.watermark(0), other.get(KIM, [digest("a")])) == (Watermark(), [])
