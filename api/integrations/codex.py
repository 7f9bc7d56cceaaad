"""For `hook.py`: what Codex's prompts and tool calls say, as events."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from memstream.integrations import claude_code, shell
from memstream.integrations.claude_code import Fields
from memstream.schemas.scope import digest

AGENT = "codex"
TOOLS = ("Bash", "apply_patch", "update_plan")

_PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)(?:\n\*\*\* Move to: (.+))?", re.M)
_VERBS = {"Add": "create", "Update": "edit", "Delete": "delete"}
_COMPLAINT = re.compile(r"^(?:mv|cp|rm|.*\bcd): |^Exit code: [^0]", re.M)


def events(given: Mapping[str, Any], worktree: str | None) -> Iterator[Fields]:
    if (text := str(given.get("prompt") or "").strip()) and not given.get("agent_id"):
        said = text.encode(errors="replace").hex()
        turn = given.get("turn_id")
        yield {"type": "message", "messages": text, "id": turn and digest(AGENT, str(turn), said)}
    tool, arguments = given.get("tool_name"), given.get("tool_input")
    if tool not in TOOLS or not isinstance(arguments, Mapping):
        return
    found: list[Fields] = []
    if tool == "update_plan" and not given.get("agent_id"):
        steps = [(s.get("step"), s.get("status")) for s in arguments.get("plan") or ()]
        found = [claude_code.task_list("Codex tasks", worktree, steps)]
    elif not _COMPLAINT.search(str(given.get("tool_response"))):
        command, cwd = str(arguments.get("command") or ""), str(given.get("cwd") or "")
        # Codex does not tell a hook whether a command worked, so only those on files are kept.
        read = _patched if tool == "apply_patch" else shell.file_actions
        found = [{"type": "action", **fields} for fields in read(command, cwd)]
    call = given.get("tool_use_id")
    for number, fields in enumerate(found):
        yield {**fields, "id": call and digest(AGENT, str(given.get("turn_id")), str(call), number)}


def _patched(patch: str, cwd: str) -> Iterator[Fields]:
    for kind, path, moved_to in _PATCHED.findall(patch):
        target = shell.absolute(path.strip(), cwd)
        yield {"action": _VERBS[kind], "target": target}
        if moved_to:
            yield {"action": "move", "target": target, "to": shell.absolute(moved_to.strip(), cwd)}
