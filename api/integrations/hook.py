"""The program that Claude Code's and Codex's hooks run. Whatever happens, it exits with 0."""

import argparse
import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memstream.schemas.settings import Settings

_TIMEOUT = 5


def main() -> None:
    parser = argparse.ArgumentParser(prog="memstream hook")
    parser.add_argument("job", choices=["record", "context"])
    for option in ("--url", "--index", "--config", "--user", "--tenant", "--agent"):
        parser.add_argument(option)
    try:
        options = parser.parse_args()
        # The project's own memstream.toml must not decide where this user's prompts go.
        os.chdir(os.path.dirname(sys.executable))
        given = json.loads(sys.stdin.buffer.read())
        (_record if options.job == "record" else _inject)(_settings(options), options, given)
    except BaseException as error:  # noqa: BLE001 - memory must never stop the agent
        print(f"memstream: the hook did nothing: {error}", file=sys.stderr)
    # The agent waits until this process ends, so Python is spared its last search for garbage.
    gc.freeze()


def _settings(options: argparse.Namespace) -> "Settings":
    import platformdirs

    from memstream.schemas.settings import load_settings

    settings = load_settings(options.config, url=options.url, index=options.index, timeout=_TIMEOUT)
    outbox = settings.outbox or platformdirs.user_data_path("memstream") / "outbox"
    return settings.model_copy(update={"outbox": outbox})


def _project(given: dict[str, Any]) -> str | None:
    from memstream.integrations.repository import project_here

    return os.environ.get("MEMSTREAM_PROJECT") or project_here(str(given.get("cwd") or ""))


def _events(given: dict[str, Any], project: str | None, agent: str) -> Iterator[dict[str, Any]]:
    from memstream.integrations import claude_code, codex, repository

    if agent == codex.AGENT:
        yield from codex.events(given, repository.worktree_of(str(given.get("cwd") or ""), project))
        return
    text = claude_code.own_words(str(given.get("prompt") or ""))
    if text and claude_code.is_the_users(given.get("source")):
        prompt = given.get("prompt_id")
        event_id = prompt and claude_code.prompt_id(given.get("session_id"), prompt, text)
        yield {"type": "message", "messages": text, "id": event_id}
    call = {
        "name": given.get("tool_name"),
        "input": given.get("tool_input"),
        "id": given.get("tool_use_id"),
    }
    failed = given.get("hook_event_name") == "PostToolUseFailure"
    error = str(given.get("error") or "") if failed else None
    cwd, response = str(given.get("cwd") or ""), given.get("tool_response")
    if not given.get("is_interrupt"):
        yield from claude_code.actions(call, cwd, response, error)
    if not failed and not given.get("agent_id"):  # a subagent's list is not the session's
        yield from claude_code.plans(call, response, repository.worktree_of(cwd, project))


def _record(settings: "Settings", options: argparse.Namespace, given: dict[str, Any]) -> None:
    """It only makes events durable, with no index and no model. A writer decides them later."""
    from memstream.client.backend import outgoing
    from memstream.integrations.claude_code import AGENT
    from memstream.schemas.events import parse_event

    now, agent = datetime.now().astimezone(), options.agent or AGENT
    labels = {"tenant": options.tenant, "user": options.user, "agent": agent, "at": now}
    labels["conversation"] = given.get("session_id") or None
    labels["project"] = project = _project(given)
    events = [outgoing(parse_event(labels | fields)) for fields in _events(given, project, agent)]
    if not events:
        return
    if settings.mode == "http":
        from memstream.client.remote.store import Remote

        with closing(Remote(settings)) as remote:
            remote.publish(events)
        return
    from memstream.pipeline.adapters.log.opening import open_log

    with closing(open_log(settings)) as log:
        log.publish([(event.scope, event.raw) for event in events], written_at=now)


def _inject(settings: "Settings", options: argparse.Namespace, given: dict[str, Any]) -> None:
    from memstream.client.connect import Client, open_backend
    from memstream.integrations.claude_code import own_words

    with Client(open_backend(settings)) as client:
        query = own_words(str(given.get("prompt") or ""))[:10_000]
        scope = client.scope(options.user, tenant=options.tenant, project=_project(given))
        block = str(scope.context(query))
    if block:
        output = {"hookEventName": given.get("hook_event_name"), "additionalContext": block}
        print(json.dumps({"hookSpecificOutput": output}))


if __name__ == "__main__":
    main()
