"""What callers get back from reads and receipts."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from memstream.schemas.fields import Frozen
from memstream.schemas.messages import Role

Kind = Literal["episode", "fact", "artifact", "document", "plan", "record"]
State = Literal["current", "superseded", "retracted", "forgotten", "expired"]
Effect = Literal[
    "added",
    "reinforced",
    "updated",
    "restored",
    "superseded",
    "retracted",
    "forgotten",
    "expired",
    "erased",
]

StepStatus = Literal["todo", "doing", "done", "failed", "dropped"]

MAX_SOURCES = 100
UNFINISHED = ("todo", "doing", "failed")


class Step(Frozen):
    """One step of a plan. It has an `id` only if its writer gave one."""

    text: str
    status: StepStatus = "todo"
    id: str | None = None


class Memory(Frozen):
    """Anything that is remembered, of any kind. `docs/python.md` describes each field."""

    id: str
    version: int = 1
    kind: Kind
    text: str
    state: State = "current"
    outdated: bool = False
    newer: str | None = None
    key: str | None = None
    subject: str | None = None
    role: Role | None = None
    location: str | None = None
    steps: list[Step] | None = None
    value: Any = None
    sources: list[str] = Field(default_factory=list)
    valid_from: datetime
    valid_to: datetime | None = None
    project: str | None = None
    agent: str | None = None
    conversation: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    importance: float = 0.5
    pinned: bool = False
    tier: Literal["hot", "cold"] = "hot"
    score: float | None = None
    signals: dict[str, float] | None = None
    user: str | None = None
    reason: str | None = None


class Context(Frozen):
    """A block for a prompt: `str(block)`, the memories in it, and an estimate of its tokens."""

    text: str
    memories: list[Memory]
    tokens: int

    def __str__(self) -> str:
        return self.text


class Link(Frozen):
    """With "son" and "Arjun", Arjun is the entity's son. The same link from his end is "son of"."""

    relation: str
    name: str


class Entity(Frozen):
    """A person, pet, place, organisation or thing, with the newest memories that mention it."""

    name: str
    aliases: list[str] = Field(default_factory=list)
    links: list[Link] = Field(default_factory=list)
    memories: list[Memory] = Field(default_factory=list)


class Change(Frozen):
    """What an operation did to one memory."""

    memory_id: str
    kind: Kind
    version: int
    effect: Effect


def notable_changes(changes: Iterable[Change]) -> list[Change]:
    """The changes without "updated" episodes, which only echo a change to a fact."""
    return [c for c in changes if (c.effect, c.kind) != ("updated", "episode")]


class Operation(Frozen):
    """What the writer decided on one event. It names memories by id, never by text."""

    id: str
    event_id: str
    kind: str
    at: datetime
    recorded_at: datetime
    project: str | None = None
    agent: str | None = None
    conversation: str | None = None
    reason: str
    changes: list[Change] = Field(default_factory=list)


def is_seen_in(project: str | None, owner: str | None) -> bool:
    """Whether a scope with this project sees what belongs to `owner`. None is no project."""
    return project is None or owner in (project, None)


class Sweep(Frozen):
    """What one run of retention did."""

    expired: int = 0
    cooled: int = 0
    archived: int = 0


class Reextraction(Frozen):
    """The texts of the facts that one user would gain and lose, if facts were found again."""

    tenant: str
    user: str
    added: list[str]
    removed: list[str]


class Verification(Frozen):
    """True if it found no problem. Problems name ids, never text."""

    compared: int
    problems: list[str]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


class History(list[Memory]):
    """A key's values over time, oldest first, and the operations that changed them."""

    def __init__(self, memories: Iterable[Memory], operations: Iterable[Operation]) -> None:
        super().__init__(memories)
        self.operations = list(operations)

    @property
    def memories(self) -> list[Memory]:
        return list(self)
