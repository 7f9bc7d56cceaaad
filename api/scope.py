"""The calls on one user's memory."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, get_args

from memstream import arguments
from memstream.arguments import checked, optional
from memstream.connection import Connection, Receipt, seal
from memstream.pipeline.context import assemble
from memstream.pipeline.history import history, memory_in
from memstream.pipeline.recall import Hit
from memstream.pipeline.stages.language.extract import subject_named
from memstream.pipeline.stages.reversal import NO_SUCH_OPERATION
from memstream.pipeline.stages.where import parse_where
from memstream.pipeline.view import View
from memstream.schemas import scope
from memstream.schemas.errors import NotFound
from memstream.schemas.events import Event, parse_event
from memstream.schemas.fields import microseconds, parse_metadata, parse_name, parse_time
from memstream.schemas.memories import Context, History, Kind, Memory, Operation

When = datetime | str | float | None
After = Receipt | str | None
Kinds = str | Iterable[str] | None
Users = str | int | Iterable[str | int] | None
Location = str | os.PathLike[str]
_WATCH_SECONDS = 0.02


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
        self._policy = connection.parts.rules.policies.of(self._scope.tenant)

    def __repr__(self) -> str:
        return f"Scope(tenant={self._scope.tenant!r}, user={self._scope.user!r})"

    def _event(self, type: str, *, at: When, **fields: Any) -> Event:
        at = self._clock().astimezone() if at is None else at
        return parse_event({"type": type, **self._labels, "at": at, **fields})

    def _write(self, type: str, **fields: Any) -> Receipt:
        return self._connection.publish([seal(self._event(type, **fields))])[0]

    def _command(self, type: str, **fields: Any) -> Receipt:
        receipt = self._write(type, **fields)
        receipt.wait()
        return receipt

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

    def update(
        self,
        memory_id: str,
        text: str,
        *,
        if_version: int | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Correct a current fact: a new fact supersedes it. Waits, and raises if it is refused."""
        fields = {"memory_id": memory_id, "text": text, "if_version": if_version}
        return self._command("update", **fields, id=id, at=at)

    def add_document(
        self,
        text: str,
        *,
        source: Location,
        metadata: Mapping[str, Any] | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Keep reference text apart from memory. It replaces the last of the same `source`."""
        return self._write(
            "add_document", text=text, source=source, metadata=metadata, id=id, at=at
        )

    def configure(self, *, implicit: bool, id: str | int | None = None, at: When = None) -> Receipt:
        """With `implicit=False`, only explicit facts are kept for this user from now on."""
        return self._write("configure", implicit=implicit, id=id, at=at)

    def forget(
        self,
        memory_id: str | None = None,
        *,
        conversation: str | int | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Hide a memory or a conversation from every read. It can be undone."""
        return self._command("forget", memory_id=memory_id, conversation=conversation, id=id, at=at)

    def erase(
        self,
        memory_id: str | None = None,
        *,
        conversation: str | int | None = None,
        everything: bool = False,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Remove a memory, a conversation or all of this user's memory, for good."""
        fields = {"memory_id": memory_id, "conversation": conversation, "everything": everything}
        receipt = self._command("erase", **fields, id=id, at=at)
        self._connection.purge()
        return receipt

    def pin(self, memory_id: str, *, id: str | int | None = None, at: When = None) -> Receipt:
        """Keep a memory from fading, from going cold, and from the ttl for its kind."""
        return self._command("pin", memory_id=memory_id, id=id, at=at)

    def unpin(self, memory_id: str, *, id: str | int | None = None, at: When = None) -> Receipt:
        return self._command("unpin", memory_id=memory_id, id=id, at=at)

    def undo(
        self, operation_id: str | None = None, *, id: str | int | None = None, at: When = None
    ) -> Receipt:
        """Take back any operation; by default, this agent's latest write that still stands."""
        return self._command("undo", operation_id=operation_id, id=id, at=at)

    def rollback(
        self,
        *,
        to: Operation | When = None,
        agent: str | None = None,
        conversation: str | int | None = None,
        dry_run: bool = False,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Undo all that matches: after an operation or a time, by an agent, in a conversation.

        With `dry_run` nothing is written, and the receipt's `changes` are what would change.
        """
        point = to.id if isinstance(to, Operation) else to
        fields = {
            "to": point,
            "agent": agent,
            "conversation": conversation,
            "by": self._labels["agent"],
        }
        if dry_run:
            return self._connection.rehearse(self._event("rollback", **fields, at=at))
        return self._command("rollback", **fields, id=id, at=at)

    def _view(
        self,
        after: After,
        kinds: Kinds = None,
        where: Mapping[str, Any] | None = None,
        **times: When,
    ) -> View:
        wanted = optional("kinds", arguments.parse_kinds, kinds)
        moments = {name: optional(name, parse_time, moment) for name, moment in times.items()}
        conditions = checked("where", parse_where, where)
        store = self._connection.open(self._scope, after)
        return View(store, self._clock(), self._policy, wanted, where=conditions, **moments)

    def _with_others(self, view: View, also: Users) -> list[View]:
        others = optional("also", arguments.parse_users, also) or []
        scopes = (self._scope._replace(user=user) for user in others if user != self._scope.user)
        return [view, *(replace(view, store=self._connection.open(other)) for other in scopes)]

    def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        kinds: Kinds = None,
        as_of: When = None,
        since: When = None,
        until: When = None,
        where: Mapping[str, Any] | None = None,
        also: Users = None,
        explain: bool = False,
        after: After = None,
    ) -> list[Memory]:
        """The memories that best answer the query, of those true now or at `as_of`.

        `since` and `until` bound when they began, `where` tests their metadata, and `also` names
        other users of the tenant to read too. With `explain`, each has its `signals`.
        """
        query = checked("query", arguments.parse_query, query)
        limit = checked("limit", lambda n: arguments.parse_count(n, arguments.MAX_RECALL), limit)
        view = self._view(after, kinds, where, as_of=as_of, since=since, until=until)
        views = self._with_others(view, also)
        hits = self._connection.parts.ranker.recall(views, query, limit, explain=explain)
        self._touch(hits, view.now)
        return [hit.shown for hit in hits]

    def _touch(self, hits: Sequence[Hit], now: datetime) -> None:
        """A weak hit is not a use, or whatever resembles a common query would stay hot."""
        least = max((hit.shown.score or 0 for hit in hits), default=0) / 2
        strong = [hit for hit in hits if hit.shown.score is None or hit.shown.score >= least]
        for user in {hit.shown.user for hit in strong}:
            owner = self._scope._replace(user=user) if user else self._scope
            used = (hit.stored for hit in strong if hit.shown.user == user)
            self._connection.parts.touches.note(owner, used, now)

    def context(
        self,
        query: str | None = None,
        *,
        budget: int = 1000,
        documents: bool = False,
        extra: Mapping[str, Any] | None = None,
        also: Users = None,
        after: After = None,
    ) -> Context:
        """A block for the prompt: what always matters, and with a query, what answers it.

        `budget` is in tokens. `extra`, such as the device or the place, is shown and not stored.
        """
        budget = checked("budget", lambda n: arguments.parse_count(n, arguments.MAX_BUDGET), budget)
        shown = checked(
            "extra", parse_metadata, {"note": extra} if isinstance(extra, str) else extra
        )
        view = self._view(after)
        hits = None
        if query is not None and (not isinstance(query, str) or query.strip()):
            query = checked("query", arguments.parse_query, query)
            searched = replace(view, kinds=get_args(Kind)) if documents else view
            limit = min(arguments.MAX_RECALL, max(10, budget // 40))
            views = self._with_others(searched, also)
            hits = self._connection.parts.ranker.recall(views, query, limit, for_prompt=True)
        block, used = assemble(view, hits, budget, shown)
        self._touch(used, view.now)
        return block

    def memories(
        self,
        *,
        kinds: Kinds = None,
        about: str | None = None,
        as_of: When = None,
        known_at: When = None,
        where: Mapping[str, Any] | None = None,
        after: After = None,
    ) -> Iterator[Memory]:
        """Every current memory, in the order in which they were first stored.

        `about` is a subject, by name or relation. `as_of` gives what was true then, and
        `known_at` what was believed then.
        """
        subject = optional("about", parse_name, about)
        believed = optional("known_at", parse_time, known_at)
        if subject is not None:
            subject = subject_named(subject, self._connection.parts.rules.attributes)
        return self._view(after, kinds, where, as_of=as_of).listing(subject, believed)

    def history(self, memory_id: str, *, after: After = None) -> History:
        """The values that this memory's key has had, oldest first, with their `.operations`."""
        return history(self._view(after), str(memory_id))

    def get(self, memory_id: str, *, after: After = None) -> Memory:
        """One memory, in whatever state it is."""
        view = self._view(after)
        return view.show(memory_in(view.store, str(memory_id)))

    def log(
        self, *, since: When = None, limit: int | None = None, after: After = None
    ) -> list[Operation]:
        """Past operations, newest first. `since` is compared with `recorded_at`."""
        moment = optional("since", parse_time, since)
        limit = optional("limit", arguments.parse_count, limit)
        operations = self._connection.open(self._scope, after).operations(
            since=microseconds(moment) if moment else None, page=min(limit or 256, 256)
        )
        return [record.operation for record in islice(operations, limit)]

    def watch(self, *, after: Operation | After = None) -> Iterator[Operation]:
        """Operations as they are decided, without end: from now, or after the one named.

        `after` is an operation, its id, or the receipt of its write.
        """
        if isinstance(after, Receipt):
            after = after.wait()
        store = self._connection.open(self._scope)
        if after is None:
            return self._operations_after(store.last_seq())
        record = store.operation(after.id if isinstance(after, Operation) else after)
        if record is None:
            raise NotFound(NO_SUCH_OPERATION)
        return self._operations_after(record.seq)

    def _operations_after(self, seq: int) -> Iterator[Operation]:
        while True:
            for record in self._connection.open(self._scope).operations(after_seq=seq):
                seq = record.seq
                yield record.operation
            time.sleep(_WATCH_SECONDS)
