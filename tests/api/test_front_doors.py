"""What other programs really send, where it once was refused or misread."""

import asyncio
import json

import pytest
from langchain_core.messages import AIMessageChunk, HumanMessageChunk, RemoveMessage
from mcp import Client, MCPError
from typer.testing import CliRunner

import memstream
from memstream.cli import app
from memstream.integrations import codex
from memstream.integrations.mcp import build_server
from support.scopes import facts, texts

TEXT = {"type": "text", "text": "I keep bees."}
REASONING = {"type": "reasoning", "id": "r", "summary": [], "content": None}


@pytest.mark.parametrize(
    ("messages", "skipped"),
    [
        ([{"id": "a", "role": "user", "parts": [{"type": "step-start"}, TEXT]}], 1),
        ([REASONING, {"type": "web_search_call", "status": "completed"}, "I keep bees."], 2),
        ([RemoveMessage(id="1"), HumanMessageChunk("I keep bees."), AIMessageChunk("")], 1),
    ],
)
def test_text_is_read_and_other_items_are_counted(kim, messages, skipped):
    assert f"skipped {skipped} part" in kim.add(messages).wait().reason
    assert texts(kim, "episode") == ["I keep bees."]


def test_an_item_alone_is_skipped_and_words_under_an_unknown_type_are_refused(scope):
    assert "skipped 1 part" in scope.add([REASONING]).wait().reason
    with pytest.raises(memstream.InvalidInput, match="role must be"):
        scope.add([{"type": "usr", "content": "I keep bees."}])


@pytest.fixture
def imported(server, http_client, tenant):
    def run(text):
        arguments = ["--url", server.url, "import", "-", "--user", "kim", "--tenant", tenant]
        done = CliRunner().invoke(app, arguments, input=text)
        assert done.exit_code == 0, done.output
        return http_client.scope("kim", tenant=tenant)

    return run


def test_a_mem0_export_whose_items_have_a_role(imported):
    item = {"id": "1", "memory": "Likes oolong", "role": "user", "user_id": "kim"}
    (fact,) = facts(imported(json.dumps({"results": [item]})))

    assert (fact.text, fact.metadata) == ("Likes oolong", {"role": "user"})


@pytest.mark.parametrize("gap", ["\n", ""])
def test_a_list_that_opens_on_one_line_and_has_a_record_on_each(imported, gap):
    records = ",\n".join(json.dumps({"role": "user", "content": said}) for said in ("One", "Two"))

    assert texts(imported(f'{{"messages": [{gap}{records}\n]}}\n'), "episode") == ["One", "Two"]


def test_a_column_of_numbers_is_compared_as_numbers(imported):
    kim = imported(
        "content;stars;zip\nGood hotel;10;01234\nFair hotel;4,5;98765\nBad;2;\nNew;n/a;\n"
    )
    found = kim.memories(kinds="episode", where={"stars": {"gte": 4}})

    assert [m.metadata for m in found] == [
        {"stars": 10, "zip": "01234"},
        {"stars": 4.5, "zip": "98765"},
    ]


def test_an_unknown_mcp_tool_is_an_error_of_the_protocol(scope):
    async def call():
        async with Client(build_server(scope, read_only=True)) as client:
            with pytest.raises(MCPError, match="Unknown tool: remember") as raised:
                await client.call_tool("remember", {"text": "x"})
        return raised.value.code

    assert asyncio.run(call()) == -32602


def test_codex_patches_file_commands_and_plans_become_events():
    def events(tool, response, **arguments):
        given = {
            "cwd": "/repo",
            "tool_name": tool,
            "tool_input": arguments,
            "tool_response": response,
        }
        found = codex.events(given, None)
        return [[value for name, value in e.items() if value and name != "type"] for e in found]

    patch = "*** Add File: a.md\n+*** Delete File: x\n*** Update File: b\n*** Move to: c\n"
    assert events("apply_patch", "Exit code: 0", command=patch) == [
        ["create", "/repo/a.md"],
        ["edit", "/repo/b"],
        ["move", "/repo/b", "/repo/c"],
    ]
    assert events("Bash", "", command="rm a.md") == [["delete", "/repo/a.md"]]
    assert events("Bash", "rm: cannot remove 'a.md'", command="rm a.md") == []
    assert events("Bash", "", command="make test") == []
    assert events("update_plan", "", plan=[{"step": "Test", "status": "in_progress"}]) == [
        ["Codex tasks", [{"text": "Test", "status": "doing"}]]
    ]


def test_codex_hooks_are_installed_in_its_own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    arguments = ["--url", str(tmp_path / "store"), "hooks", "--user", "kim", "--codex", "--install"]
    assert CliRunner().invoke(app, arguments).exit_code == 0

    hooks = json.loads((tmp_path / "hooks.json").read_text())["hooks"]
    assert list(hooks) == ["SessionStart", "UserPromptSubmit", "PostToolUse"]
    assert "--agent=codex" in hooks["PostToolUse"][0]["hooks"][0]["command"]
