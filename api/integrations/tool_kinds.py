"""For `tools.py`: each tool that a model is given, with its arguments and what it does.

None of them takes a tenant or a user: the scope is the application's choice.
"""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from memstream.client.backend import Receipt
from memstream.client.scope import Scope
from memstream.schemas.events import step_fields
from memstream.schemas.fields import Strict
from memstream.schemas.memories import Memory, StepStatus

_TIME = "an ISO 8601 date or time"
_OF_A_RECORD = {"id", "key", "value", "version"}


class _Tool(Strict):
    name: ClassVar[str]
    writes: ClassVar[bool] = False
    exact: ClassVar[tuple[str, ...]] = ()  # the fields in which null and "" are values

    def run(self, scope: Scope) -> dict[str, Any]:
        raise NotImplementedError


class _Remember(_Tool):
    """Save one lasting fact, preference, decision or lesson for later conversations.

    Write it so that it makes sense alone. It replaces a stored fact that it contradicts.
    """

    name = "remember"
    writes = True
    text: str = Field(description='One statement, such as "I am allergic to penicillin."')
    key: str | None = Field(
        None, description="A topic. A later fact with the same key replaces it."
    )
    subject: str | None = Field(None, description="Whom or what it is about, if not the user.")
    pin: bool = Field(False, description="Show it in every context block, and never let it fade.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return _done(scope.remember(**self.model_dump(), split=True))


class _Recall(_Tool):
    """Search long-term memory: facts about the user, their files, and what was said and done.

    Use it before you answer anything that may depend on the past.
    """

    name = "recall"
    query: str = Field(description='A question or a few words. It may name a time: "in March".')
    limit: int = Field(10, ge=1, le=50, description="The most to return.")
    as_of: str | None = Field(None, description=f"What was true then: {_TIME}.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return _found(scope.recall(self.query, limit=self.limit, as_of=self.as_of))


class _SearchConversations(_Tool):
    """Find the exact words of earlier conversations, with who said them and when."""

    name = "search_conversations"
    query: str = Field(description="What was being talked about.")
    since: str | None = Field(None, description=f"Only from then on: {_TIME}.")
    until: str | None = Field(None, description=f"Only up to then: {_TIME}.")
    limit: int = Field(10, ge=1, le=50, description="The most to return.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return _found(
            scope.recall(
                self.query, limit=self.limit, kinds="episode", since=self.since, until=self.until
            )
        )


class _Act(_Tool):
    """Record an action that you took, or tried, so that it can be recalled. It performs nothing.

    Files are followed through create, edit, move, copy and delete. When something that failed
    works, record it with the same action and target, and say in `note` what fixed it.
    """

    name = "act"
    writes = True
    action: str = Field(description="create, edit, move, copy, delete, or any verb: deploy, book.")
    target: str = Field(description="The file's full path, or the thing acted on.")
    to: str | None = Field(None, description="The destination of a move or copy.")
    note: str | None = Field(None, description="What the thing is, or why it was done.")
    result: str | None = Field(None, description="What came of it.")
    ok: bool = Field(True, description="False if it failed.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return _done(scope.act(**self.model_dump()))


class _Forget(_Tool):
    """Hide a memory that the user wants forgotten. Find its id with recall. It can be undone."""

    name = "forget"
    writes = True
    memory_id: str = Field(description="The id that recall gave.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return _done(scope.forget(self.memory_id))


class _History(_Tool):
    """Show how a fact has changed: each value that it has had, when, and what ended it."""

    name = "history"
    memory_id: str = Field(description="The id that recall gave.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return _found(m for m in scope.history(self.memory_id) if m.state != "forgotten")


class _Undo(_Tool):
    """Take back a change to memory that was a mistake; by default, your own latest."""

    name = "undo"
    writes = True
    operation_id: str | None = Field(None, description="The id that the change returned.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return _done(scope.undo(self.operation_id))


class _Context(_Tool):
    """Get a briefing on the user: open plans, profile, lessons, recent files and conversations.

    Call it at the start of a conversation.
    """

    name = "context"
    query: str | None = Field(None, description="The user's request, to add what bears on it.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return {"context": str(scope.context(self.query))}


class _Step(Strict):
    text: str = Field(description="What is to be done.")
    status: StepStatus = Field("todo", description="Where it stands.")


class _Plan(_Tool):
    """Save where a task of several steps stands, so that work can go on in a later conversation.

    Give all of its steps each time. It replaces the plan of the same name.
    """

    name = "plan"
    writes = True
    plan_name: str = Field(alias="name", description="A short name for the task.")
    steps: list[Annotated[_Step, BeforeValidator(step_fields)]] = Field(description="In order.")

    def run(self, scope: Scope) -> dict[str, Any]:
        return _done(scope.plan(self.plan_name, [step.model_dump() for step in self.steps]))


class _Plans(_Tool):
    """List the saved plans with their steps, newest first."""

    name = "plans"
    open: bool = Field(True, description="False to list finished plans too.")

    def run(self, scope: Scope) -> dict[str, Any]:
        shown = {"id": True, "key": True, "steps": {"__all__": {"text", "status"}}}
        return {"plans": [p.model_dump(include=shown) for p in scope.plans(open=self.open)]}  # type: ignore[arg-type]


class _Put(_Tool):
    """Keep a JSON value under a key, exactly as given: a counter, a cursor, settings."""

    name = "put"
    writes = True
    exact = ("value",)
    key: str = Field(description="It replaces the record with this key.")
    value: Any = Field(
        description="Any JSON value.",
        json_schema_extra={
            "type": ["object", "array", "string", "number", "boolean", "null"],
            "items": {},
        },
    )
    ttl: float | None = Field(None, description="Seconds until it expires.")
    if_version: int | None = Field(
        None, description="Refuse unless the record is at this version, or for 0, absent."
    )

    def run(self, scope: Scope) -> dict[str, Any]:
        return _done(scope.put(**dict(self)))


class _Fetch(_Tool):
    """Get the record that `put` kept under a key, with its version."""

    name = "fetch"
    key: str = Field(description="The record's key.")
    as_of: str | None = Field(None, description=f"Its value then: {_TIME}.")

    def run(self, scope: Scope) -> dict[str, Any]:
        record = scope.fetch(self.key, as_of=self.as_of)
        return {"record": record and record.model_dump(include=_OF_A_RECORD)}


class _Records(_Tool):
    """List the records that `put` kept, by key."""

    name = "records"
    prefix: str | None = Field(None, description="Only keys that begin with this.")
    limit: int = Field(20, ge=1, le=200, description="The most to return.")

    def run(self, scope: Scope) -> dict[str, Any]:
        found = [r.model_dump(include=_OF_A_RECORD) for r in scope.records(prefix=self.prefix)]
        return {"records": found[: self.limit], "more": len(found[self.limit :])}


class _Entities(_Tool):
    """List the people, pets, places, organisations and things that the user has mentioned."""

    name = "entities"
    limit: int = Field(50, ge=1, le=500, description="The most to return.")

    def run(self, scope: Scope) -> dict[str, Any]:
        found = [entity.model_dump(exclude={"memories"}) for entity in scope.entities()]
        return {"entities": found[: self.limit], "more": len(found[self.limit :])}


class _Entity(_Tool):
    """Get all that is known of one person, pet, place, organisation or thing."""

    name = "entity"
    entity_name: str = Field(alias="name", description='A name, or a relation: "my sister".')

    def run(self, scope: Scope) -> dict[str, Any]:
        found = scope.entity(self.entity_name)
        return found.model_dump(exclude={"memories"}) | _found(found.memories)


TOOLS = (
    *(_Remember, _Recall, _SearchConversations, _Act, _Forget, _History, _Undo, _Context),
    *(_Plan, _Plans, _Put, _Fetch, _Records, _Entities, _Entity),
)


def _done(receipt: Receipt) -> dict[str, Any]:
    if not receipt.token:
        return {"result": "saved on this device until the server can be reached"}
    operation = receipt.wait()
    added = [change.memory_id for change in operation.changes if change.effect == "added"]
    return {"result": operation.reason, "operation_id": operation.id, "memory_ids": added}


def _found(memories: Iterable[Memory]) -> dict[str, Any]:
    return {"memories": list(map(_brief, memories))}


def _brief(memory: Memory) -> dict[str, Any]:
    state = None if memory.state == "current" else memory.state
    fields = {
        "id": memory.id,
        "kind": memory.kind,
        "text": memory.text,
        "speaker": memory.role and (memory.subject or memory.role),
        "from": memory.valid_from.isoformat(timespec="minutes"),
        "to": memory.valid_to and memory.valid_to.isoformat(timespec="minutes"),
        "state": "no longer true" if memory.outdated else state,
        "may_be_replaced_by": memory.newer,
        "ended_by": memory.reason,
    }
    return {name: value for name, value in fields.items() if value}
