import asyncio
import inspect
import json

import anthropic
import openai
import pytest

import memstream
from support.scopes import texts
from support.services import free_port

SAID = "Say: I moved to Berlin."
MESSAGES = [
    {"role": "user", "content": "An old question."},
    {"role": "assistant", "content": "An old answer."},
    {"role": "user", "content": SAID},
]
RULES = {"role": "system", "content": "Be brief."}
APIS = {
    "chat": ("OpenAI", lambda c: c.chat.completions, {"messages": [RULES, *MESSAGES]}),
    "responses": ("OpenAI", lambda c: c.responses, {"input": SAID, "instructions": "Be brief."}),
    "anthropic": (
        "Anthropic",
        lambda c: c.messages,
        {"messages": MESSAGES, "max_tokens": 9, "system": [{"type": "text", "text": "Be brief."}]},
    ),
}


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def read(stream):
    return [event async for event in stream] if hasattr(stream, "__aiter__") else list(stream)


async def call(resource, how, **arguments):
    if how == "helper" and hasattr(manager := resource.stream(**arguments), "__aenter__"):
        async with manager as stream:
            return await read(stream)
    if how == "helper":
        with manager as stream:
            return await read(stream)
    if how == "raw":
        return await settled(
            (await settled(resource.with_raw_response.create(**arguments))).parse()
        )
    answer = await settled(resource.create(**arguments, stream=how == "stream"))
    return await read(answer) if how == "stream" else answer


@pytest.mark.parametrize("how", ["whole", "stream", "helper", "raw"])
@pytest.mark.parametrize("prefix", ["", "Async"])
@pytest.mark.parametrize("api", APIS)
def test_a_call_gets_the_block_and_is_recorded(models, scope, api, prefix, how):
    vendor, resource, arguments = APIS[api]
    kind = getattr(openai if vendor == "OpenAI" else anthropic, prefix + vendor)
    scope.remember("I'm allergic to peanuts.")
    given = json.dumps(arguments)
    client = memstream.wrap(kind(), scope).with_options(max_retries=0)

    answer = asyncio.run(call(resource(client), how, model="stand-in", **arguments))

    assert isinstance(client, kind)
    assert "Berlin" in str(answer)
    sent = json.dumps(models[-1])
    assert sent.index("Be brief.") < sent.index("peanuts")
    assert texts(scope, "episode") == [SAID, "I moved to Berlin."]
    assert json.dumps(arguments) == given


def test_each_turn_of_a_tool_loop_is_recorded_once(models, scope):
    client, tools = memstream.wrap(openai.OpenAI(), scope), memstream.Tools(scope).openai()
    messages = [{"role": "user", "content": "Where is my bike?"}]
    reply = client.chat.completions.create(model="m", messages=messages, tools=tools).choices[0]
    messages += [reply.message, {"role": "tool", "tool_call_id": "c", "content": "In the shed."}]
    client.chat.completions.create(model="m", messages=messages)

    roles = [turn.role for turn in scope.memories(kinds="episode")]
    assert roles[:4] == ["user", "assistant", "tool", "assistant"]
    assert roles.count("user") == 1


def test_the_original_and_a_rewrapped_client_carry_no_other_users_block(
    models, directory_client, tenant
):
    kim, lee = (directory_client.scope(user, tenant=tenant) for user in ("kim", "lee"))
    kim.remember("I'm allergic to peanuts.")
    original = openai.OpenAI()
    kims = memstream.wrap(original, kim)
    for client in (memstream.wrap(kims, lee), original):
        client.responses.create(model="m", input="Say: hello")

    assert "peanuts" not in json.dumps(models)
    assert texts(kim, "episode") == []
    assert len(texts(lee, "episode")) == 2


def test_the_call_goes_through_while_memory_is_down(models):
    with memstream.connect(f"http://127.0.0.1:{free_port()}", config={"timeout": 0.1}) as down:
        client = memstream.wrap(openai.OpenAI(), down.scope("kim"))
        with pytest.warns(RuntimeWarning, match="memstream: ") as warned:
            answer = client.responses.create(model="m", input="Say: hello")

    assert answer.output_text == "hello"
    assert sum("memstream: " in str(warning.message) for warning in warned) == 2


def test_what_is_no_model_client_is_refused(scope):
    with pytest.raises(memstream.InvalidInput, match="openai or the anthropic"):
        memstream.wrap(object(), scope)
