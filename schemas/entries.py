"""What a scope stores: memories with the writer's own fields, and the claims behind facts."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from memstream.schemas.fields import Frozen
from memstream.schemas.memories import Memory

# An entry's `order` is its operation's sequence number times this, plus its place in the operation.
PLACES = 2**20


class Versioned(Frozen):
    """The writer fills these in when it stores an entry."""

    id: str
    version: int = 1
    order: int = 0  # of the first version
    revised: int = 0  # the order of this version
    recorded_at: datetime | None = None


class StoredMemory(Memory, Versioned):
    embedded: int = 0  # the version whose vector record still applies; 0 if there is none
    expires_at: datetime | None = None

    @property
    def gist(self) -> str | None:
        """The text to embed, or None for a memory that is listed but not searched."""
        return self.text

    @property
    def keywords(self) -> str:
        return self.gist or ""

    def public(self, now: datetime, score: float | None = None) -> Memory:
        fields: dict[str, Any] = {name: getattr(self, name) for name in Memory.model_fields}
        if self.state == "current" and self.expires_at is not None and self.expires_at <= now:
            fields.update(state="expired", valid_to=self.expires_at)
        return Memory.model_construct(**{**fields, "score": score})


class FileAction(Frozen):
    """An action that changes artifacts, as their fold reads it."""

    verb: Literal["create", "edit", "copy", "move", "delete"]
    target: str
    to: str | None = None
    note: str | None = None


class Episode(StoredMemory):
    kind: Literal["episode"] = "episode"
    # A message's first passage has these two. They make the conversation a tree of turns.
    fingerprint: str | None = None
    follows: str | None = None
    action: FileAction | None = None
    searchable: bool = True
    retired: list[str] = Field(default_factory=list)  # facts that it states and that have ended

    @property
    def gist(self) -> str | None:
        return self.text if self.searchable else None

    @property
    def keywords(self) -> str:
        return f"{self.subject or ''} {self.text}"


class Fact(StoredMemory):
    kind: Literal["fact"] = "fact"
    key: str
    subject: str
    value: str


class Artifact(StoredMemory):
    kind: Literal["artifact"] = "artifact"
    location: str
    note: str | None = None
    former_names: list[str] = Field(default_factory=list)
    description: str = ""  # its names in words, its everyday kind and its note

    @property
    def gist(self) -> str:
        return self.description

    @property
    def keywords(self) -> str:
        return f"{self.description} {self.location}"


class Claim(Versioned):
    """This source stated, or denied, this value for this key at this time."""

    kind: Literal["claim"] = "claim"
    subject: str
    key: str
    value: str
    text: str
    many: bool = False  # other values of the key stay true beside this one
    denies: bool = False
    explicit: bool = False
    at: datetime
    event_id: str
    episode_id: str | None = None
    fact_id: str | None = None
    agent: str | None = None
    conversation: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    importance: float | None = None
    pinned: bool = False
    expires_at: datetime | None = None


AnyMemory = Episode | Fact | Artifact
Entry = AnyMemory | Claim
