"""Turn a Claude Code transcript into events, for `records`: what was said, done and planned."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

from memstream.importers.items import Fields, stable_id, text_parts
from memstream.importers.times import read_time
from memstream.integrations import claude_code, repository

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation")
_TOOLS = claude_code.FILE_TOOLS + claude_code.TASK_TOOLS


def is_entry(fields: Fields) -> bool:
    return "type" in fields and ("sessionId" in fields or fields["type"] in _BOOKKEEPING)


class Transcript:
    """Collects a file's entries. A rewind shows only later, so events wait for its end."""

    def __init__(self) -> None:
        self._parents: dict[str, str | None] = {}
        self._prompts: dict[str, list[tuple[float, str]]] = {}  # by the entry that they follow
        self._calls: dict[str, Fields] = {}
        self._events: list[tuple[int, str, Fields]] = []
        self._last: datetime | None = None
        self._project_of = cache(repository.project_of)

    def read(self, line: int, entry: Fields) -> None:
        uuid, message = str(entry.get("uuid") or line), entry.get("message")
        self._parents[uuid] = entry.get("parentUuid") or entry.get("logicalParentUuid")
        if entry["type"] not in ("user", "assistant"):
            return
        self._last = read_time(entry.get("timestamp")) or self._last
        common = {
            "agent": claude_code.AGENT,
            "project": self._project_of(str(entry.get("cwd") or "")),
            "conversation": entry.get("sessionId"),
            "at": self._last,
        }
        content = entry["message"]["content"] if isinstance(message, dict) else str(message)
        for fields in (*self._said(uuid, entry, content), *self._done(entry, content)):
            self._events.append((line, uuid, common | fields))

    def _said(self, uuid: str, entry: Fields, content: object) -> Iterator[Fields]:
        # A subagent's prompts, and a compaction's summary, are in the user's role but not theirs.
        marks = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")
        text = claude_code.own_words("\n".join(text_parts(content)))
        if not text or any(map(entry.get, marks)):
            return
        event_id = stable_id(claude_code.AGENT, uuid, self._last)
        if entry["type"] == "user":
            if parent := entry.get("parentUuid"):
                when = self._last.timestamp() if self._last else 0
                self._prompts.setdefault(parent, []).append((when, uuid))
            if prompt := entry.get("promptId"):
                event_id = claude_code.prompt_id(entry.get("sessionId"), prompt, text)
        yield {
            "type": "message",
            "id": event_id,
            "messages": {"role": entry["type"], "content": text},
        }

    def _done(self, entry: Fields, content: object) -> Iterator[Fields]:
        parts: list[Any] = content if isinstance(content, list) else []
        for part in (part for part in parts if isinstance(part, dict)):
            if part.get("type") == "tool_use" and part.get("name") in _TOOLS:
                self._calls[part["id"]] = part
            elif call := self._calls.pop(part.get("tool_use_id", ""), None):
                error = "\n".join(text_parts(part.get("content"))) if part.get("is_error") else None
                cwd, response = str(entry.get("cwd") or ""), entry.get("toolUseResult")
                yield from claude_code.actions(call, cwd, response, error)
                if error is None and not entry.get("isSidechain"):
                    worktree = repository.worktree_of(cwd, self._project_of(cwd))
                    yield from claude_code.plans(call, response, worktree)

    def events(self) -> Iterator[tuple[int, Fields]]:
        """What was said on a branch that the user rewound is left out, but not what was done."""
        abandoned: set[str] = set()
        for rivals in self._prompts.values():
            kept = max(reversed(rivals), key=lambda rival: rival[0])[1]
            abandoned.update(uuid for _, uuid in rivals if uuid != kept)
        children: dict[str | None, list[str]] = {}
        for uuid, parent in self._parents.items():
            children.setdefault(parent, []).append(uuid)
        waiting = list(abandoned)
        while waiting:
            below = children.pop(waiting.pop(), [])
            abandoned.update(below)
            waiting += below
        ordered = sorted(self._events, key=lambda e: e[2]["at"].timestamp() if e[2]["at"] else 0)
        for line, uuid, fields in ordered:
            if uuid not in abandoned or fields["type"] == "action":
                yield line, fields
