"""For `memstream hooks`: make and install the settings under which an agent runs `hook.py`."""

import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from memstream.integrations import codex
from memstream.integrations.claude_code import FILE_TOOLS, TASK_TOOLS
from memstream.schemas.errors import InvalidInput, Unavailable
from memstream.schemas.text_files import decode_text

_PROGRAM = "memstream.integrations.hook"
_SECONDS = {"record": 20, "context": 60}


def hooks(options: Mapping[str, object], *, each_prompt: bool) -> dict[str, list[Any]]:
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]

    def running(*jobs: str, **matcher: str) -> list[Any]:
        # -P keeps the project's own files off the import path.
        commands = {
            job: shlex.join([sys.executable, "-P", "-m", _PROGRAM, job, *flags]) for job in jobs
        }
        entries = [
            {"type": "command", "command": f"{command} || true", "timeout": _SECONDS[job]}
            for job, command in commands.items()
        ]
        return [{**matcher, "hooks": entries}]

    prompts = {
        "SessionStart": running("context"),
        "UserPromptSubmit": running("record", "context") if each_prompt else running("record"),
    }
    if options.get("agent") == codex.AGENT:
        return prompts | {"PostToolUse": running("record", matcher="|".join(codex.TOOLS))}
    return prompts | {
        "PostToolUse": running("record", matcher="|".join(FILE_TOOLS + TASK_TOOLS)),
        "PostToolUseFailure": running("record", matcher="|".join(FILE_TOOLS)),
    }


def install(path: Path, ours: Mapping[str, list[Any]]) -> None:
    """Replace any earlier hooks of ours, and keep all else that the file holds."""
    path = path.expanduser().resolve()
    try:
        text = decode_text(path.read_bytes(), path) if path.exists() else ""
        settings = json.loads(text.strip() or "{}")
        for event, groups in ours.items():
            before = settings.setdefault("hooks", {}).get(event, [])
            settings["hooks"][event] = [*filter(None, map(_without_ours, before)), *groups]
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = path.with_name(f"{path.name}.new")
        staged.touch(mode=path.stat().st_mode if path.exists() else 0o644)
        staged.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", "utf-8")
        staged.replace(path)
    except (ValueError, AttributeError, TypeError) as error:
        raise InvalidInput(
            f"{path} does not hold an agent's settings, and is unchanged: {error}"
        ) from None
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from error


def _without_ours(group: dict[str, Any]) -> dict[str, Any] | None:
    kept = [hook for hook in group.get("hooks", []) if _PROGRAM not in hook.get("command", "")]
    return {**group, "hooks": kept} if kept else None
