"""What Claude Code's prompts and tool calls say, as events. Hooks and transcripts both use it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from memstream.integrations import shell
from memstream.schemas.events import MAX_STEP_CHARS, MAX_STEPS
from memstream.schemas.fields import MAX_NAME_CHARS
from memstream.schemas.scope import digest

AGENT = "claude-code"
FILE_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit", "Bash")
TASK_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate")
_TASK_LIST = "Claude Code tasks"

Fields = dict[str, Any]

# Claude Code puts these into user messages. They are not the user's words.
_INSERTED = re.compile(
    r"<(system-reminder|(?:local-)?command-[a-z]+|bash-[a-z]+|ide_[a-z_]+|task-notification"
    r"|[a-z-]+-hook)>.*?(?:</\1>|\Z)|\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)
# A call that never ran has not failed: the user or a rule declined it, or its input was wrong.
_NEVER_RAN = re.compile(
    r"""\A(?:Error:\ )?\s*(?:
          <tool_use_error> | \[Request\ interrupted | Interrupted\ by\ user
        | (?:The\ )?user\ (?:doesn't\ want|rejected|declined|denied|cancell?ed)
        | Permission\ (?:to|for)\ .*\ denied | Claude\ requested\ permissions
        | (?:PreToolUse:)?\S*\ ?(?:operation\ blocked\ by\ )?hook\b
        | This\ command\ requires\ approval
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_TELLS_AN_ERROR = re.compile(
    r"error|exception|\bfail|fatal|panic|cannot|can't|could not|not found|no such|denied|^E  ",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_EXIT_CODE = re.compile(r"(?:Error: )?(?:Exit code|Command exited with .* code) \d+", re.IGNORECASE)
_STATUSES = {"pending": "todo", "in_progress": "doing", "completed": "done", "deleted": "dropped"}
_SHOWN_CHARS = 300


def own_words(text: str) -> str:
    return _INSERTED.sub("", text).strip()


def prompt_id(session: object, prompt: object, text: str) -> str:
    """A prompt's event id. A hook and the transcript agree on it, so nothing is doubled."""
    return digest(AGENT, str(session), str(prompt), text.encode(errors="replace").hex())


def is_the_users(source: object) -> bool:
    """Whether a person typed a prompt. A hook's `source` names any program that submitted one."""
    return source in (None, "", "user")


def actions(
    call: Mapping[str, Any], cwd: str, response: object, error: str | None
) -> Iterator[Fields]:
    """The action events of one tool call, which has a `name`, an `input` and an `id`."""
    name, given = call.get("name"), call.get("input")
    told = response if isinstance(response, Mapping) else {}
    if name not in FILE_TOOLS or not isinstance(given, Mapping):
        return
    if told.get("interrupted") or (error is not None and _NEVER_RAN.match(error)):
        return
    found: list[Fields] = []
    if name == "Bash":
        command = str(given.get("command") or "").strip()
        found = list(shell.file_actions(command, cwd)) if error is None else []
        # Of a command in the background, only its start is known to have worked.
        unfinished = given.get("run_in_background") or told.get("backgroundTaskId")
        if not (found or unfinished or shell.only_looks(command) or shell.is_a_script(command)):
            found = [{"action": "run", "target": shell.essence(command)[:_SHOWN_CHARS]}]
    elif path := given.get("file_path") or given.get("notebook_path"):
        verb = "edit" if name != "Write" or told.get("type") == "update" else "create"
        found = [{"action": verb, "target": shell.absolute(str(path), cwd)}]
    for number, fields in enumerate(found):
        failure = {} if error is None else {"ok": False, "result": _gist(error) or None}
        yield {"type": "action", **fields, **failure, **_event_id(call, number)}


def _event_id(call: Mapping[str, Any], number: int) -> Fields:
    return {"id": f"{call['id']}/{number}"} if call.get("id") else {}


def _gist(output: str) -> str:
    """The lines of a failed command's output that name the error, or else its last ones."""
    lines = [" ".join(line.split()).strip("=-_ ") for line in _COLOUR.sub("", output).splitlines()]
    lines = list(dict.fromkeys(filter(None, lines)))
    said = [line for line in lines if not _EXIT_CODE.fullmatch(line)] or lines
    return " | ".join(list(filter(_TELLS_AN_ERROR.search, said)) or said[-3:])[:_SHOWN_CHARS]


def plans(call: Mapping[str, Any], response: object, worktree: str | None) -> Iterator[Fields]:
    """The plan event of a call that changed Claude Code's task list."""
    name, given = call.get("name"), call.get("input")
    if name not in TASK_TOOLS or not isinstance(given, Mapping):
        return
    if name == "TodoWrite":
        todos = [todo for todo in given.get("todos") or () if isinstance(todo, Mapping)]
        plan = task_list(_TASK_LIST, worktree, [(t.get("content"), t.get("status")) for t in todos])
    else:
        told = response if isinstance(response, Mapping) else {}
        task_id = given.get("taskId") or (told.get("task") or {}).get("id")
        if task_id is None or told.get("success") is False:
            return
        step = {"id": task_id, **_step(given.get("subject"), given.get("status"))}
        plan = task_list(_TASK_LIST, worktree, []) | {"steps": [step], "merge": True}
    yield plan | _event_id(call, 0)


def task_list(name: str, worktree: str | None, tasks: Iterable[tuple[object, object]]) -> Fields:
    """A plan event from each task's text and status. Each worktree has a plan of its own."""
    steps = [step for task in tasks if (step := _step(*task))["text"]]
    name = f"{name} ({worktree})" if worktree else name
    return {"type": "plan", "name": name[:MAX_NAME_CHARS], "steps": steps[-MAX_STEPS:]}


def _step(text: object, status: object) -> Fields:
    return {"text": str(text or "").strip()[:MAX_STEP_CHARS], "status": _STATUSES.get(str(status))}
