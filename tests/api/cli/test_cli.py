import json

import pytest
from typer.testing import CliRunner

from memstream.cli import app
from support.services import cli


@pytest.fixture
def run(tmp_path):
    def run(*arguments, stdin=None):
        given = ["--url", str(tmp_path), *arguments, "--user", "kim"]
        result = CliRunner().invoke(app, given, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_each_write_can_be_read_back(run):
    added = run("add", "I live in Lisbon.", "--metadata", '{"app": "cli"}', "--json")
    run("act", "create", "/q3.xlsx", "--note", "budget")
    run("act", "move", "/q3.xlsx", "--to", "/gone.xlsx", "--failed")
    run("remember", "Deploy on Tuesdays", "--key", "deploy day", "--pin")

    assert (
        run("recall", "spreadsheet", "--kinds", "artifacts", "--json")[0]["location"] == "/q3.xlsx"
    )
    assert "Deploy on Tuesdays" in run("memories", "--kinds", "fact", "--after", added["token"])
    memory_id = added["operation"]["changes"][0]["memory_id"]
    assert run("get", memory_id, "--json")["metadata"] == {"app": "cli"}
    assert "I live in Lisbon." in run("get", memory_id)
    assert [op["kind"] for op in run("log", "--limit", "2", "--json")] == ["remember", "action"]


def test_stored_text_is_neither_markup_nor_a_terminal_command(run):
    run("add", "-", stdin="[bold]loud[/] \x1b[2Jwipe")

    assert "[bold]loud[/] \\x1b[2Jwipe" in run("recall", "loud")


def test_an_empty_scope_says_so(run):
    assert run("memories") == "No memories.\n"
    assert run("log", "--json") == []


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["get", "nothing", "--user", "kim"], 1, "no memory with that id"),
        (["add", "Hi", "--user", " "], 2, "user: must not be empty"),
        (["import", "missing.jsonl"], 2, "cannot read missing.jsonl"),
        (["worker"], 2, "kafka://"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(tmp_path, arguments, status, cause):
    result = cli({"url": tmp_path}, *arguments)

    assert (result.returncode, result.stderr.count("\n")) == (status, 1)
    assert cause in result.stderr


def test_an_import_names_the_lines_that_it_skips_and_fails(tmp_path):
    lines = '{"type": "message", "messages": "Hi"}\noops\n'
    result = cli({"url": tmp_path}, "import", "-", "--user", "kim", "--json", input=lines)

    assert (result.returncode, json.loads(result.stdout)) == (1, {"events": 1, "skipped": 1})
    assert "-:2: skipped: not JSON" in result.stderr
