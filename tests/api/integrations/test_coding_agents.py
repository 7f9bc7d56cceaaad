"""What the hooks make of a coding session. They run in this process, on real Git repositories."""

import argparse
import json
import subprocess
import sys
from itertools import takewhile

import pytest

from memstream.integrations import hook, repository, shell
from memstream.integrations.claude_code import actions
from memstream.schemas.settings import load_settings
from support.scopes import locations, texts
from support.services import ROOT, environment


def git(folder, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def repo(tmp_path):
    def make(name):
        (tmp_path / name / "src").mkdir(parents=True)
        git(tmp_path / name, "init")
        return tmp_path / name

    return make


class Session:
    def __init__(self, client, tenant, folder):
        self._settings = load_settings(url=client._connection.parts.settings.url)
        self._client, self._tenant, self.folder = client, tenant, folder

    def fire(self, event, **given):
        given = {"hook_event_name": event, "session_id": "s", "cwd": str(self.folder), **given}
        options = argparse.Namespace(tenant=self._tenant, user="kim", agent=None)
        hook._record(self._settings, options, given)

    def tool(self, name, error=None, response=None, **given):
        event = "PostToolUse" if error is None else "PostToolUseFailure"
        self.fire(event, tool_name=name, tool_input=given, error=error, tool_response=response)

    @property
    def scope(self):
        self._client.scope("-").add("Decided after the hook's events").wait()
        project = repository.project_of(self.folder)
        return self._client.scope("kim", tenant=self._tenant, project=project)


@pytest.fixture
def session_in(directory_client, tenant):
    return lambda folder: Session(directory_client, tenant, folder)


@pytest.fixture
def session(session_in, repo):
    return session_in(repo("app"))


def test_two_repositories_keep_their_facts_apart(session_in, repo):
    shop, blog = session_in(repo("shop")), session_in(repo("blog") / "src")
    shop.fire("UserPromptSubmit", prompt="We use npm.")
    blog.fire("UserPromptSubmit", prompt="We use pnpm now.")
    assert texts(shop.scope, "fact") == ["We use npm."]
    assert texts(blog.scope, "fact") == ["We use pnpm now."]


def test_subfolders_and_worktrees_share_a_project(repo, tmp_path):
    main = repo("app")
    git(main, "commit", "--allow-empty", "-m", "first")
    git(main, "worktree", "add", tmp_path / "feature")
    (tmp_path / "link").symlink_to(main)

    folders = (main, main / "src", tmp_path / "feature", tmp_path / "link", main / "deleted")
    assert {repository.project_of(folder) for folder in folders} == {str(main.resolve())}
    assert repository.worktree_of(tmp_path / "feature", str(main.resolve())) == "feature"
    assert [repository.project_of(other) for other in (tmp_path, "", "/a\0b")] == [None] * 3


def test_a_move_after_cd_is_not_placed_twice_as_deep(session_in):
    session = session_in("/repo/src")
    session.tool("Write", file_path="/repo/src/a.py")
    session.tool("Bash", command="cd src && mv a.py b.py")
    assert locations(session.scope) == ["/repo/src/b.py"]


@pytest.mark.parametrize(
    ("command", "ended_in", "deleted"),
    [
        ("rm a && cd src/x && rm b", "/r/src/x", ["/r/a", "/r/src/x/b"]),
        ("cd src && rm a && cd ..", "/r", ["/r/src/a"]),
        ("rm a && cd ../lib && rm b", "/r/lib", ["/r/lib/b"]),
        ("rm a && cd /tmp && rm b", "/tmp", ["/tmp/b"]),
        ("rm a && cd /tmp && rm b", "/r", ["/r/a", "/tmp/b"]),
        ("cd src && rm a", "/r", ["/r/src/a"]),
    ],
)
def test_paths_are_read_from_where_the_command_ended(command, ended_in, deleted):
    assert [action["target"] for action in shell.file_actions(command, ended_in)] == deleted


@pytest.mark.parametrize(
    "error",
    [
        "The user doesn't want to proceed with this tool use. The tool use was rejected.",
        "Permission to use Bash with command make has been denied.",
        "[Request interrupted by user for tool use]",
        "<tool_use_error>File has not been read yet.</tool_use_error>",
    ],
)
def test_a_call_that_never_ran_leaves_nothing(session, error):
    session.tool("Bash", error=error, command="make deploy")
    assert list(session.scope.memories()) == []


def test_a_failure_of_the_programs_own_permissions_is_kept():
    call = {"name": "Bash", "input": {"command": "./deploy.sh"}}
    (action,) = actions(call, "/r", None, "Exit code 126\nbash: ./deploy.sh: Permission denied")
    assert action["result"] == "bash: ./deploy.sh: Permission denied"


def test_a_test_that_passes_again_is_closed_and_linked_to_its_fix(session):
    session.tool("Bash", "Exit code 2\ncollecting\nKeyError: 'port'", command="make test 2>&1")
    session.tool("Bash", command="grep -rn port . | head")
    session.tool("Edit", file_path=f"{session.folder}/config.py")
    session.tool("Bash", command=f"cd {session.folder} && make test")

    block = str(session.scope.context())
    assert (
        """Fix for "KeyError: 'port'" (run make test): It worked after: Edited config.py""" in block
    )
    assert ("Still failing" in block, "grep" in block) == (False, False)


def test_a_prompt_that_a_program_submitted_is_not_the_users(session):
    session.fire("UserPromptSubmit", prompt="I live in Oslo.", source="schedule_wakeup")
    session.fire("UserPromptSubmit", prompt="I live in Graz.", source="user")
    assert texts(session.scope, "episode") == ["I live in Graz."]


def test_the_task_list_arrives_as_a_plan_and_leads_the_next_start(session, capsys):
    def steps():
        return [(step.text, step.status) for step in session.scope.plans()[0].steps]

    todos = [{"content": "Parse", "status": "completed"}, {"content": "Test", "status": "pending"}]
    session.tool("TodoWrite", todos=todos)
    assert steps() == [("Parse", "done"), ("Test", "todo")]
    session.tool("TodoWrite", todos=[])
    session.tool("TaskCreate", response={"task": {"id": "1"}}, subject="Ship")
    session.tool("TaskUpdate", taskId="1", status="in_progress")
    session.fire("PostToolUse", tool_name="TodoWrite", tool_input={"todos": todos}, agent_id="sub")
    assert steps() == [("Ship", "doing")]

    options = argparse.Namespace(tenant=session._tenant, user="kim")
    hook._inject(session._settings, options, {"cwd": str(session.folder / "src")})
    block = json.loads(capsys.readouterr().out)["hookSpecificOutput"]["additionalContext"]
    assert "[doing] Ship" in block.splitlines()[3]


def test_the_example_agent_is_killed_goes_on_and_repeats_no_failure(tmp_path):
    command = [sys.executable, ROOT / "examples/resuming_agent.py", tmp_path / "site"]
    options = {"env": environment({"url": tmp_path / "store"}), "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as first:
        before = "".join(takewhile(lambda line: line != "starting about\n", first.stdout))
        first.kill()
    after = subprocess.check_output(command, **options)

    assert before.count("failed") == 3
    assert ("failed" in after, "index" in after, "starting about" in after) == (False, False, True)
    assert len(list((tmp_path / "site").glob("*.html"))) == 3
