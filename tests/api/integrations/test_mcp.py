import asyncio
import sys
from pathlib import Path

import httpx
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import memstream
from memstream.integrations.repository import project_of
from memstream.schemas.settings import load_settings
from memstream.server.keys import Keys
from support.services import environment


def over_stdio(store, *flags):
    arguments = ["-m", "memstream", "mcp", *flags]
    return Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=environment(store))
    )


async def call(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    return result.structured_content


def test_the_official_client_writes_in_one_process_and_recalls_in_the_next(tmp_path):
    store = {"url": tmp_path}
    with memstream.connect(tmp_path) as client:
        client.scope("kim").add("The ferry to Tiree was cancelled by a storm.")
        foreign = client.scope("lee").remember("Lee lives in Zanzibar.").changes[0].memory_id

    async def main():
        async with over_stdio(store, "--user", "kim") as client:
            await call(client, "remember", text="I live in Lisbon.")
            await call(client, "remember", text="I moved to Berlin.")
            await call(client, "act", action="create", target="/q3.pptx", note="Q3 deck")
            await call(client, "plan", name="talk", steps=["Rehearse"])
            await call(client, "put", key="slot", value=None, if_version=0)
        async with over_stdio(store, "--user", "kim") as client:
            home = (await call(client, "recall", query="where do I live?"))["memories"][0]
            assert home["text"] == "I moved to Berlin."
            past = (await call(client, "history", memory_id=home["id"]))["memories"]
            assert [memory.get("state") for memory in past] == ["superseded", None]
            assert "Tiree" in str(await call(client, "search_conversations", query="boat trip"))

            await call(client, "forget", memory_id=home["id"])
            assert "Berlin" not in (await call(client, "context"))["context"]
            await call(client, "undo")
            block = (await client.read_resource("memstream://context")).contents[0].text
            assert "Berlin" in block
            assert "q3.pptx" in block
            (plan,) = (await call(client, "plans"))["plans"]
            assert plan["steps"] == [{"text": "Rehearse", "status": "todo"}]
            record = (await call(client, "fetch", key="slot"))["record"]
            assert (record["value"], record["version"]) == (None, 1)

            tools = (await client.list_tools()).tools
            assert not {"user", "tenant", "also"} & {
                f for t in tools for f in t.input_schema["properties"]
            }
            for name, arguments, cause in (
                ("recall", {"query": "Zanzibar", "user": "lee"}, "user: unknown field"),
                ("history", {"memory_id": foreign}, "no memory with that id"),
            ):
                refused = await client.call_tool(name, arguments)
                assert (refused.is_error, cause in refused.content[0].text) == (True, True)

    asyncio.run(main())
    with memstream.connect(tmp_path) as client:
        assert client.scope("kim").fetch("slot").project == project_of(Path.cwd())


def test_over_http_it_checks_the_origin_and_then_the_key(start_server, tmp_path):
    server = start_server({"url": tmp_path}, "mcp", "--user", "kim", "--http", "--read-only")
    url = f"{server.url}/mcp"

    def status(**headers):
        return httpx.post(url, json={}, headers=headers, trust_env=False).status_code

    async def names(**headers):
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            assert await call(client, "recall", query="anything") == {"memories": []}
            return [tool.name for tool in (await client.list_tools()).tools]

    assert asyncio.run(names()) == [
        *("recall", "search_conversations", "history", "context"),
        *("plans", "fetch", "records", "entities", "entity"),
    ]
    assert status(origin="http://example.org") == 403

    keys = Keys(load_settings({"url": tmp_path}))
    own, other, lee = (
        f"Bearer {keys.create(t, user=u)[1]}"
        for t, u in (("default", "kim"), ("other", None), ("default", "lee"))
    )
    assert [status(), status(authorization=other), status(authorization=lee)] == [401, 403, 403]
    assert asyncio.run(names(authorization=own))
