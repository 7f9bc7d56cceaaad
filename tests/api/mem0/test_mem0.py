import asyncio
from datetime import date

import pytest

import memstream
from memstream.mem0 import AsyncMemory, Memory
from support.scopes import files_holding


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mem0")


@pytest.fixture
def memory(folder, tenant):
    with Memory.from_config({"memstream": {"url": folder}, "tenant": tenant}) as memory:
        yield memory


def said(found):
    return sorted(item["memory"] for item in found["results"])


def program(m):
    """Every call, as a Mem0 user makes it. It gives each result."""
    kim = {"user_id": "kim"}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "I love green tea.", "name": "Kim"},
        {"role": "assistant", "content": "Sencha is a fine green tea."},
    ]
    added = m.add(
        messages, **kim, agent_id="cook", metadata={"stars": 5, "tag": "Drink"}, infer=False
    )
    yield added
    yield m.add("I ride a bicycle.", **kim, run_id="r1", metadata={"stars": 2}, infer=False)
    yield m.add("I had a ticket.", **kim, expiration_date=date(2001, 1, 1), infer=False)
    yield m.add("Lee loves coffee.", user_id="lee", agent_id="cook", infer=False)
    yield m.add("Always taste first.", agent_id="cook", infer=False)
    first = added["results"][0]["id"]
    yield m.get(first)
    for filters in (kim, {"agent_id": "cook"}, {**kim, "run_id": "r1"}, {**kim, "stars": 5}):
        yield m.get_all(filters=filters)
    yield m.get_all(filters=kim, show_expired=True)
    yield m.search("what do I ride?", filters=kim, top_k=1)
    for condition in (
        {"stars": {"gte": 4}},
        {"OR": [{"stars": 5}, {"stars": {"in": [9]}}]},
        {"NOT": [{"stars": {"lt": 3}}]},
        {"AND": [{"role": "assistant"}, {"tag": {"ne": "Food"}}]},
    ):
        yield m.search("green tea", filters=kim | condition)
    yield m.update(first, "I love black tea.")
    yield m.update(first, "I love oolong.", metadata={"stars": 4})
    yield m.get(first)
    yield m.history(first)
    yield m.delete(first)
    yield m.get(first)
    yield [(row["event"], sorted(row)) for row in m.history(first)]
    for refused in (lambda: m.delete(first), lambda: m.update(first, "x"), m.delete_all, m.get_all):
        with pytest.raises(ValueError):  # noqa: PT011 - the two word them differently
            refused()
    yield m.delete_all(user_id="kim", run_id="r1")
    yield m.delete_all(agent_id="cook")
    yield m.get_all(filters=kim, show_expired=True)
    yield m.get_all(filters={"user_id": "lee"})
    yield m.reset()
    yield m.get_all(filters=kim, show_expired=True)


def comparable(value, name=None):
    """The value, but only the type of an id, a time or a score, and results in one order."""
    if isinstance(value, dict):
        return {key: comparable(item, key) for key, item in value.items()}
    if isinstance(value, list):
        ordered = sorted(value, key=lambda item: item["memory"]) if name == "results" else value
        return [comparable(item) for item in ordered]
    varies = name in ("id", "memory_id", "created_at", "updated_at", "score")
    return type(value) if varies else value


def test_one_program_gives_the_same_results_on_mem0_and_on_ours(memory, tmp_path, monkeypatch):
    for name, value in {
        "MEM0_TELEMETRY": "False",
        "MEM0_DIR": tmp_path,
        "OPENAI_API_KEY": "-",
    }.items():
        monkeypatch.setenv(name, str(value))
    import mem0
    import numpy as np

    embedder = memory._client._connection.parts.embedder
    store = {"path": str(tmp_path / "qdrant"), "embedding_model_dims": 384}
    theirs = mem0.Memory.from_config(
        {"vector_store": {"provider": "qdrant", "config": store}, "history_db_path": ":memory:"}
    )
    theirs.embedding_model.embed = lambda text, *_: np.frombuffer(
        embedder.embed_query(text), "<f4"
    ).tolist()

    steps = list(zip(program(memory), program(theirs), strict=True))

    assert len(steps) == 29
    for number, (ours, wanted) in enumerate(steps):
        assert comparable(ours) == comparable(wanted), number


def test_inferred_facts_are_added_and_retired(memory):
    (lisbon,) = memory.add("I live in Lisbon.", user_id="kim")["results"]
    changed = memory.add("I moved to Berlin.", user_id="kim")["results"]

    assert [(r["event"], r["memory"]) for r in changed] == [
        ("DELETE", "I live in Lisbon."),
        ("ADD", "I moved to Berlin."),
    ]
    assert memory.get(lisbon["id"]) is None
    assert said(memory.search("where do I live?", user_id="kim", limit=5)) == ["I moved to Berlin."]
    assert memory.search("where do I live?", user_id="lee") == {"results": []}


@pytest.mark.parametrize("infer", [True, False])
def test_a_delete_erases_every_value_from_the_files(tmp_path, infer):
    with Memory.from_config({"memstream": {"url": tmp_path}}) as memory:
        (added,) = memory.add("I live in Quokkaville.", user_id="kim", infer=infer)["results"]
        memory.update(added["id"], data="I live in Wombatburg.")
        memory.update(added["id"], metadata={"note": "Numbatton"})
        assert memory.get(added["id"])["metadata"] == {"note": "Numbatton"}
        memory.delete(added["id"])

    for text in ("Quokkaville", "Wombatburg", "Numbatton"):
        assert files_holding(tmp_path, text) == []


def test_metadata_cannot_pass_a_memory_off_as_another_users(memory):
    memory.add("Mine.", user_id="kim", metadata={"user_id": "lee"}, infer=False)
    memory.add("The agent's.", agent_id="kim", infer=False)

    assert said(memory.get_all(filters={"user_id": "kim"})) == ["Mine."]
    assert said(memory.get_all(filters={"user_id": "lee"})) == []
    assert [memory.get(id_) for id_ in ("", "nonsense", "a-%%%", None)] == [None] * 4


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda m: m.add("x", user_id="kim", prompt="Be terse"), "prompt"),
        (lambda m: m.add("x", agent_id="a", memory_type="procedural_memory"), "memory_type"),
        (lambda m: m.add("x"), "user_id"),
        (lambda m: m.search("x", filters={"user_id": "kim", "n": {"near": 1}}), "near"),
        (lambda m: m.search("x", filters={"user_id": {"ne": "kim"}}), "user_id"),
        (lambda m: m.search("x", user_id="kim", filters={"user_id": "lee"}), "disagree"),
        (lambda m: Memory.from_config({"graph_store": {"provider": "neo4j"}}), "graph_store"),
    ],
)
def test_what_cannot_be_honoured_raises_and_says_so(memory, call, named):
    with pytest.raises(memstream.InvalidInput, match=named):
        call(memory)


def test_the_async_form(folder, tenant):
    async def run():
        config = {"memstream": {"url": folder}, "tenant": tenant}
        async with await AsyncMemory.from_config(config) as memory:
            await memory.add("I keep bees.", user_id="kim", infer=False)
            return await memory.search("bees", filters={"user_id": "kim"})

    assert said(asyncio.run(run())) == ["I keep bees."]
