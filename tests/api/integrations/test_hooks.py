import json
import subprocess

import pytest

import memstream
from memstream.integrations.claude_code import actions
from support.scopes import locations, texts
from support.services import cli, environment

SESSION = {"session_id": "s1", "cwd": "/repo"}


def hooks_for(target):
    return json.loads(cli({"url": target}, "hooks", "--user", "O'Brien; $x").stdout)["hooks"]


def fire(hooks, event, given, *, settings=None, **options):
    """As Claude Code does: the command goes to a shell, and the event to its standard input."""
    text = (
        given
        if isinstance(given, str)
        else json.dumps({**SESSION, "hook_event_name": event, **given})
    )
    (hook,) = hooks[event][0]["hooks"]
    command = hook["command"].removesuffix(" || true")
    done = subprocess.run(
        command,
        shell=True,
        input=text,
        capture_output=True,
        text=True,
        env=environment(settings or {}),
        **options,
    )
    assert done.returncode == 0
    return done


def test_hooks_record_with_no_model_and_the_next_session_gets_the_block(tmp_path):
    hooks, store = hooks_for(tmp_path / "a store"), tmp_path / "a store"
    (tmp_path / "memstream.toml").write_text("a project's own file, which is not read")
    quiet = {"settings": {"embedder_path": tmp_path / "no model"}, "cwd": tmp_path}
    write = {"tool_name": "Write", "tool_input": {"file_path": "/repo/a.py"}, "tool_use_id": "t1"}
    move = {"tool_name": "Bash", "tool_input": {"command": "git mv a.py b.py"}}
    failure = {"tool_name": "Bash", "tool_input": {"command": "make test"}, "error": "Exit code 2"}
    for event, given in (
        (
            "UserPromptSubmit",
            {"prompt": "I use pnpm. <system-reminder>I live in Oslo.</system-reminder>"},
        ),
        ("PostToolUse", write),
        ("PostToolUse", move),
        ("PostToolUseFailure", failure),
    ):
        done = fire(hooks, event, given, **quiet)
        assert done.stdout + done.stderr == ""
    assert not (store / "index").exists()

    output = json.loads(fire(hooks, "SessionStart", {}).stdout)["hookSpecificOutput"]
    assert output["hookEventName"] == "SessionStart"
    assert "pnpm" in output["additionalContext"]
    assert "Oslo" not in output["additionalContext"]
    with memstream.connect(store) as client:
        assert locations(client.scope("O'Brien; $x")) == ["/repo/b.py"]
        assert "make test" in client.scope("O'Brien; $x").recall("What did I already try?")[0].text


def test_a_hook_never_fails_the_agent(tmp_path):
    (tmp_path / "a file").touch()
    hooks = hooks_for(tmp_path / "a file")
    for event, given in (
        ("UserPromptSubmit", {"prompt": "Hi"}),
        ("PostToolUse", "{broken"),
        ("SessionStart", {}),
    ):
        done = fire(hooks, event, given)
        assert (done.stdout, "the hook did nothing" in done.stderr) == ("", True)


def test_a_prompt_waits_in_the_outbox_while_the_server_is_down(start_server, tmp_path):
    server = start_server({"url": tmp_path / "store"})
    server.stop()
    own = {"outbox": tmp_path / "out"}
    assert (
        fire(hooks_for(server.url), "UserPromptSubmit", {"prompt": "Hi"}, settings=own).stderr == ""
    )
    server.start()

    with memstream.connect(server.url, config=own) as client:
        assert texts(client.scope("O'Brien; $x"), "episode") == ["Hi"]


def test_installing_keeps_other_settings_and_can_be_repeated(tmp_path):
    file, theirs = tmp_path / "settings.json", {"hooks": [{"type": "command", "command": "say hi"}]}
    file.write_text(json.dumps({"model": "m", "hooks": {"SessionStart": [theirs]}}))
    for user in ("kim", "lee"):
        assert (
            cli(
                {"url": tmp_path}, "hooks", "--user", user, "--install", "--settings", file
            ).returncode
            == 0
        )

    settings = json.loads(file.read_text())
    first, ours = settings["hooks"]["SessionStart"]
    assert (settings["model"], first, "--user=lee" in str(ours)) == ("m", theirs, True)
    file.write_text("{broken")
    refused = cli({"url": tmp_path}, "hooks", "--user", "kim", "--install", "--settings", file)
    assert (refused.returncode, file.read_text()) == (2, "{broken")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rm -rf old 'a b'", [("delete", "/r/old", None), ("delete", "/r/a b", None)]),
        ("cd src && cp a b /out", [("copy", "/r/src/a", "/out/"), ("copy", "/r/src/b", "/out/")]),
        ("rm *.py", []),
        ("git rm --cached a", []),
        ("test -f a || rm b", []),
        ("echo rm a", []),
        ("mv 'unclosed", []),
    ],
)
def test_only_plain_shell_commands_count_as_file_actions(command, expected):
    found = actions({"name": "Bash", "input": {"command": command}}, "/r", None, None)
    assert [
        (a["action"], a["target"], a.get("to")) for a in found if a["action"] != "run"
    ] == expected
