"""The calls on one user's memory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from memstream import arguments
from memstream.arguments import checked, optional
from memstream.connection import Connection, Receipt, seal
from memstream.pipeline import recall
from memstream.schemas import scope
from memstream.schemas.entries import AnyMemory
from memstream.schemas.errors import NotFound
from memstream.schemas.events import parse_event
from memstream.schemas.fields import microseconds, parse_name, parse_time
from memstream.schemas.memories import Memory, Operation

When = datetime | str | float | None
After = Receipt | str | None
Kinds = str | Iterable[str] | None
Location = str | os.PathLike[str]


class Scope:
    """Each write returns once it is durable. Each read waits for this client's earlier writes.

    On a write, `id` makes a retry harmless, and `at` is when it happened. On a read, `after` is
    another client's receipt or token to wait for as well.
    """

    def __init__(self, connection: Connection, labels: Mapping[str, object]) -> None:
        self._connection = connection
        self._scope = scope.Scope(
            checked("tenant", parse_name, labels["tenant"]),
            checked("user", parse_name, labels["user"]),
        )
        self._labels = {name: optional(name, parse_name, value) for name, value in labels.items()}
        self._clock = connection.parts.clock

    def __repr__(self) -> str:
        return f"Scope(tenant={self._scope.tenant!r}, user={self._scope.user!r})"

    def _write(self, type: str, *, at: When, **fields: Any) -> Receipt:
        at = self._clock().astimezone() if at is None else at
        event = parse_event({"type": type, **self._labels, "at": at, **fields})
        return self._connection.publish([seal(event)])[0]

    def add(
        self,
        messages: object,
        *,
        metadata: Mapping[str, Any] | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Record a string, or one or more OpenAI, Anthropic or LangChain messages.

        Leading messages that repeat the conversation's stored tail are dropped.
        """
        return self._write("message", messages=messages, metadata=metadata, id=id, at=at)

    def act(
        self,
        action: str,
        target: Location,
        *,
        to: Location | None = None,
        note: str | None = None,
        result: object = None,
        ok: bool = True,
        metadata: Mapping[str, Any] | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Record an action. `create`, `edit`, `copy`, `move` and `delete` change artifacts.

        A failed action changes none, and is remembered as an attempt.
        """
        fields = {"to": to, "note": note, "result": result, "ok": ok, "metadata": metadata}
        return self._write("action", action=action, target=target, **fields, id=id, at=at)

    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        subject: str | None = None,
        ttl: timedelta | float | None = None,
        pin: bool = False,
        importance: float | None = None,
        metadata: Mapping[str, Any] | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Record an explicit fact. A later one with the same `key` and `subject` supersedes it."""
        fields = {"key": key, "subject": subject, "ttl": ttl, "pin": pin, "importance": importance}
        return self._write("remember", text=text, **fields, metadata=metadata, id=id, at=at)

    def recall(
        self, query: str, *, limit: int = 10, kinds: Kinds = None, after: After = None
    ) -> list[Memory]:
        """The current memories that best answer the query, by meaning and by keyword."""
        query = checked("query", arguments.parse_query, query)
        limit = checked("limit", lambda n: arguments.parse_count(n, arguments.MAX_RECALL), limit)
        wanted = optional("kinds", arguments.parse_kinds, kinds)
        store = self._connection.open(self._scope, after)
        vector = self._connection.parts.embedder.embed([query])[query]
        now = self._clock()
        return recall.recall(
            store, query, vector, recall.current(wanted, now), limit=limit, now=now
        )

    def memories(self, *, kinds: Kinds = None, after: After = None) -> Iterator[Memory]:
        """Every current memory, in the order in which they were first stored."""
        wanted = optional("kinds", arguments.parse_kinds, kinds)
        store = self._connection.open(self._scope, after)
        now = self._clock()
        entries = store.find(recall.current(wanted, now))
        return (entry.public(now) for entry in entries if isinstance(entry, AnyMemory))

    def get(self, memory_id: str, *, after: After = None) -> Memory:
        """One memory, in whatever state it is."""
        for entry in self._connection.open(self._scope, after).entries([str(memory_id)]):
            if isinstance(entry, AnyMemory):
                return entry.public(self._clock())
        raise NotFound("this scope has no memory with that id")

    def log(
        self, *, since: When = None, limit: int | None = None, after: After = None
    ) -> list[Operation]:
        """Past operations, newest first. `since` is compared with `recorded_at`."""
        moment = optional("since", parse_time, since)
        limit = optional("limit", arguments.parse_count, limit)
        operations = self._connection.open(self._scope, after).operations(
            since=microseconds(moment) if moment else None, page=min(limit or 256, 256)
        )
        return list(islice(operations, limit))
