"""A user's calls: each turns its arguments into an event or a read request, for the backend."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from memstream.client.backend import Answer, Backend, Receipt, outgoing
from memstream.consumers.monitoring import tracing
from memstream.schemas import reads
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import Event, parse_event
from memstream.schemas.memories import Context, Entity, History, Memory, Operation, Step, is_seen_in
from memstream.schemas.reads import ReadRequest, checked
from memstream.schemas.scope import ScopeKey

When = datetime | str | float | None
After = Receipt | str | None
Kinds = str | Iterable[str] | None
Users = str | int | Iterable[str | int] | None
Location = str | os.PathLike[str]
Label = str | int | None
_PAGE = 256
# The log gives these their time, so that the last to arrive wins whatever its sender's clock says.
_TIMED_ON_ARRIVAL = ("plan", "put")


class Scope:
    """Each write returns once it is durable. Each read waits for this client's earlier writes.

    On a write, `id` makes a retry harmless, and `at` is when it happened. On a read, `after` is
    another client's receipt or token to wait for as well.
    """

    def __init__(self, backend: Backend, labels: reads.Labels) -> None:
        self._backend = backend
        self._scope = ScopeKey(labels.tenant, labels.user)
        self._labels = vars(labels)
        self._project = labels.project

    def __repr__(self) -> str:
        project = f", project={self._project!r}" if self._project else ""
        return f"Scope(tenant={self._scope.tenant!r}, user={self._scope.user!r}{project})"

    def _event(self, type: str, *, at: When, **fields: Any) -> Event:
        if at is None and type not in _TIMED_ON_ARRIVAL:
            at = self._backend.now().astimezone()
        return parse_event({"type": type, **self._labels, "at": at, **fields})

    def _write(self, type: str, **fields: Any) -> Receipt:
        """Publish an event, and return once it is durable."""
        with tracing.publishing(type) as traceparent:
            event = self._event(type, **fields, traceparent=traceparent)
            return self._backend.publish([outgoing(event)])[0]

    def _command(self, type: str, **fields: Any) -> Receipt:
        """Publish an event that can be refused, and wait to learn whether it was."""
        receipt = self._write(type, **fields)
        if receipt.token:  # otherwise it is in an outbox, and the server is out of reach
            receipt.wait()
        return receipt

    def _read(self, model: type[ReadRequest[Answer]], after: After, **fields: object) -> Answer:
        if isinstance(after, Receipt):
            if not after.token:  # it is in an outbox
                after.wait()
            after = after.token or None
        fields |= {**self._scope._asdict(), "project": self._project, "after": after}
        return self._backend.read(checked(model, **fields))

    def _items(
        self, model: type[ReadRequest[Any]], after: After, **fields: object
    ) -> Iterator[Any]:
        """Every item of a paged read. The first page is read now, so bad arguments raise now."""

        def from_page(page: reads.Page[Any]) -> Iterator[Any]:
            yield from page.items
            while page.next:
                page = self._read(model, after, **fields, cursor=page.next)
                yield from page.items

        return from_page(self._read(model, after, **fields))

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
        split: bool = False,
        importance: float | None = None,
        metadata: Mapping[str, Any] | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Record an explicit fact. A later one with the same `key` and `subject` supersedes it.

        With `split`, a text that makes several statements gives a fact for each.
        """
        fields = {"key": key, "subject": subject, "ttl": ttl, "pin": pin, "importance": importance}
        fields["split"] = split or None  # so that an older worker can read the event
        return self._write("remember", text=text, **fields, metadata=metadata, id=id, at=at)

    def update(
        self,
        memory_id: str,
        text: str,
        *,
        if_version: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Correct a current fact: a new fact supersedes it. Waits, and raises if it is refused.

        `metadata` is added to what the fact has.
        """
        fields = {"memory_id": memory_id, "text": text, "if_version": if_version}
        return self._command("update", **fields, metadata=metadata, id=id, at=at)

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

    def plan(
        self,
        name: str,
        steps: Iterable[str | Step | Mapping[str, Any]],
        *,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Record where a task stands. It replaces the plan of the same name.

        A step is a text, or `{"text", "status"}` with `todo`, `doing`, `done`, `failed` or
        `dropped`.
        """
        return self._write("plan", name=name, steps=steps, id=id, at=at)

    def put(
        self,
        key: str,
        value: object,
        *,
        ttl: timedelta | float | None = None,
        if_version: int | None = None,
        id: str | int | None = None,
        at: When = None,
    ) -> Receipt:
        """Keep a JSON value exactly, under a key.

        With `if_version` it waits, and raises `Conflict` unless the record is at that version.
        0 means that there must be none.
        """
        send = self._write if if_version is None else self._command
        return send("put", key=key, value=value, ttl=ttl, if_version=if_version, id=id, at=at)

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
        """Remove a memory, a conversation or all of this user's memory, for good.

        In a project, `everything` is all that was written in that project.
        """
        fields = {"memory_id": memory_id, "conversation": conversation, "everything": everything}
        return self._command("erase", **fields, id=id, at=at)

    def pin(self, memory_id: str, *, id: str | int | None = None, at: When = None) -> Receipt:
        """Keep a memory from fading, from going cold, and from the ttl for its kind."""
        return self._command("pin", memory_id=memory_id, id=id, at=at)

    def unpin(self, memory_id: str, *, id: str | int | None = None, at: When = None) -> Receipt:
        """Let a pinned memory fade again."""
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
            return self._backend.rehearse(self._event("rollback", **fields, at=at))
        return self._command("rollback", **fields, id=id, at=at)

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
        agent: Label = None,
        conversation: Label = None,
        also: Users = None,
        explain: bool = False,
        after: After = None,
    ) -> list[Memory]:
        """The memories that best answer the query, of those true now or at `as_of`.

        `since` and `until` bound when they began, `where` tests their metadata, and `also` names
        other users of the tenant to read too. `agent` and `conversation` keep only what
        those wrote. With `explain`, each has its `signals`.
        """
        fields = {"kinds": kinds, "as_of": as_of, "since": since, "until": until, "where": where}
        options = {"limit": limit, "also": also, "explain": explain}
        by = {"agent": agent, "conversation": conversation}
        return self._read(reads.RecallRead, after, query=query, **fields, **options, **by).items

    def context(
        self,
        query: str | None = None,
        *,
        budget: int = 1000,
        documents: bool = False,
        extra: Mapping[str, Any] | None = None,
        agent: Label = None,
        conversation: Label = None,
        also: Users = None,
        after: After = None,
    ) -> Context:
        """A block for the prompt: what always matters, and with a query, what answers it.

        `budget` is in tokens. `extra`, such as the device or the place, is shown and not stored.
        """
        fields = {"budget": budget, "documents": documents, "extra": extra, "also": also}
        by = {"agent": agent, "conversation": conversation}
        return self._read(reads.ContextRead, after, query=query, **fields, **by)

    def memories(
        self,
        *,
        kinds: Kinds = None,
        about: str | None = None,
        as_of: When = None,
        known_at: When = None,
        where: Mapping[str, Any] | None = None,
        agent: Label = None,
        conversation: Label = None,
        after: After = None,
    ) -> Iterator[Memory]:
        """Every current memory, oldest first. Documents come only if `kinds` names them.

        `about` is a subject, by name or relation. `as_of` gives what was true then, and
        `known_at` what was believed then.
        """
        fields: dict[str, Any] = {
            "kinds": kinds,
            "about": about,
            "as_of": as_of,
            "known_at": known_at,
            "agent": agent,
            "conversation": conversation,
        }
        if isinstance(kinds, Iterator):  # each page reads it again
            fields["kinds"] = list(kinds)
        return self._items(reads.MemoriesRead, after, where=where, limit=_PAGE, **fields)

    def plans(self, *, open: bool = True, after: After = None) -> list[Memory]:
        """The plans that have a step left, newest first. With `open=False`, finished ones too."""
        found = list(self._items(reads.PlansRead, after, open=open, limit=_PAGE))
        return sorted(found, key=lambda plan: plan.valid_from, reverse=True)

    def fetch(self, key: str, *, as_of: When = None, after: After = None) -> Memory | None:
        """The record with this key, now or at `as_of`. It has a `.value` and a `.version`."""
        return self._read(reads.FetchRead, after, key=key, as_of=as_of).record

    def records(
        self,
        *,
        prefix: str | None = None,
        where: Mapping[str, Any] | None = None,
        after: After = None,
    ) -> Iterator[Memory]:
        """The records whose key begins with `prefix`, and whose value passes `where`, by key."""
        found = self._items(reads.RecordsRead, after, prefix=prefix, where=where, limit=_PAGE)
        # One that is written between two pages comes twice, the newer last.
        latest = {(record.key, record.project or ""): record for record in found}
        return (latest[key] for key in sorted(latest))

    def entities(self, *, after: After = None) -> list[Entity]:
        """The people, pets, places, organisations and things that are mentioned, the most first."""
        return self._read(reads.EntitiesRead, after).items

    def entity(self, name: str, *, after: After = None) -> Entity:
        """One of them, by a name or a relation such as "my sister". It raises `NotFound`."""
        return self._read(reads.EntityRead, after, name=name)

    def history(self, memory_id: str, *, after: After = None) -> History:
        """The values that this memory's key has had, oldest first, with their `.operations`."""
        found = self._read(reads.HistoryRead, after, memory_id=str(memory_id))
        return History(found.memories, found.operations)

    def get(self, memory_id: str, *, after: After = None) -> Memory:
        """One memory, in whatever state it is."""
        return self._read(reads.MemoryRead, after, memory_id=str(memory_id))

    def log(
        self,
        *,
        since: When = None,
        limit: int | None = None,
        agent: Label = None,
        conversation: Label = None,
        after: After = None,
    ) -> list[Operation]:
        """Past operations, newest first. `since` is compared with `recorded_at`."""
        size = _PAGE if limit is None or (isinstance(limit, int) and limit > _PAGE) else limit
        fields = {"since": since, "agent": agent, "conversation": conversation}
        return list(islice(self._items(reads.LogRead, after, **fields, limit=size), limit))

    def watch(self, *, after: Operation | After = None) -> Iterator[Operation]:
        """Operations as they are decided, without end: from now, or after the one named.

        `after` is an operation, its id, or the receipt of its write.
        """
        return _operations(self._follow(after))

    def _follow(self, after: Operation | After) -> Generator[Operation | None, None, None]:
        if isinstance(after, Receipt):
            after = after.wait()
        if not isinstance(after, Operation | str | None):
            raise InvalidInput("after: must be an operation, its id or a receipt")
        place = after.id if isinstance(after, Operation) else after
        return _seen_in(self._project, self._backend.follow(self._scope, place))


def _seen_in(
    project: str | None, stream: Generator[Operation | None, None, None]
) -> Generator[Operation | None, None, None]:
    with closing(stream):
        for operation in stream:
            yield operation if operation and is_seen_in(project, operation.project) else None


def _operations(stream: Generator[Operation | None, None, None]) -> Iterator[Operation]:
    with closing(stream):
        yield from filter(None, stream)
