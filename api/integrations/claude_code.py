"""What Claude Code's prompts and tool calls say, as events. Hooks and transcripts both use it."""

import ntpath
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from memstream.schemas.scope import digest

AGENT = "claude-code"
FILE_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit", "Bash")

Fields = dict[str, Any]

# Claude Code puts these into user messages. They are not the user's words.
_INSERTED = re.compile(
    r"<(system-reminder|(?:local-)?command-[a-z]+|bash-[a-z]+|ide_[a-z_]+|task-notification"
    r"|[a-z-]+-hook)>.*?(?:</\1>|\Z)|\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)
_VERBS = {"mv": "move", "cp": "copy", "rm": "delete"}
_PLAIN_FLAGS = re.compile(r"-[rRfvap]+|--(?:force|recursive|verbose)?")
_NEEDS_A_SHELL = re.compile(r"[|;<>$`*?~(){}\[\]\n#]|(?<!&)&(?!&)")
_SHOWN_CHARS = 300


def own_words(text: str) -> str:
    return _INSERTED.sub("", text).strip()


def prompt_id(session: object, prompt: object, text: str) -> str:
    """A prompt's event id. A hook and the transcript agree on it, so nothing is doubled."""
    return digest(AGENT, str(session), str(prompt), text.encode(errors="replace").hex())


def actions(
    call: Mapping[str, Any], cwd: str, response: object, error: str | None
) -> Iterator[Fields]:
    """The action events of one tool call, which has a `name`, an `input` and an `id`."""
    name, given = call.get("name"), call.get("input")
    if name not in FILE_TOOLS or not isinstance(given, Mapping):
        return
    found: list[Fields] = []
    if name == "Bash":
        command = str(given.get("command") or "").strip()
        if error is None:
            found = list(_file_commands(command, cwd))
        elif command:
            found = [{"action": "run", "target": command[:_SHOWN_CHARS]}]
    elif path := given.get("file_path") or given.get("notebook_path"):
        existed = name != "Write" or (
            isinstance(response, Mapping) and response.get("type") == "update"
        )
        found = [{"action": "edit" if existed else "create", "target": _absolute(str(path), cwd)}]
    for number, fields in enumerate(found):
        failure = {} if error is None else {"ok": False, "result": error[:_SHOWN_CHARS] or None}
        named = {"id": f"{call['id']}/{number}"} if call.get("id") else {}
        yield {"type": "action", **fields, **failure, **named}


def _absolute(path: str, cwd: str) -> str:
    return path if ntpath.splitdrive(path)[0] else posixpath.join(cwd, path)


def _file_commands(command: str, cwd: str) -> Iterator[Fields]:
    """The actions of `mv`, `cp` and `rm` on plain paths that no shell would expand."""
    try:
        steps = (
            [] if _NEEDS_A_SHELL.search(command) else [shlex.split(s) for s in command.split("&&")]
        )
    except ValueError:
        return
    for words in steps:
        program, *rest = (words[1:] if words[:1] == ["git"] else words) or [""]
        paths = [_absolute(word, cwd) for word in rest if not word.startswith("-")]
        if program == "cd":
            if not paths:
                return
            cwd = paths[0]
        elif program in _VERBS and all(
            _PLAIN_FLAGS.fullmatch(w) for w in rest if w.startswith("-")
        ):
            if program == "rm":
                yield from ({"action": "delete", "target": path} for path in paths)
            elif len(paths) > 1:
                into_folder = len(paths) > 2 or paths[-1].endswith("/.")
                to = f"{paths[-1]}/" if into_folder else paths[-1]
                yield from ({"action": _VERBS[program], "target": p, "to": to} for p in paths[:-1])
