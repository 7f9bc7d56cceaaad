"""What a scope stores: memories with the writer's own fields, and the sources behind them."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field

from memstream.schemas.fields import Frozen
from memstream.schemas.memories import UNFINISHED, Kind, Memory, State

# An entry's `order` is its operation's sequence number times this, plus its place in the operation.
PLACES = 2**20
NOTE = "note"  # the key of a fact that has no attribute, and was given no key
# The attributes of the facts that come from a failed action.
ATTEMPT = "attempt"
LESSON = "lesson"
_MAX_WRITERS = 20
_FILLER_CHARS = 12
_ID = re.compile(r"[0-9a-f-]{16}")  # as a key, it tells a reader nothing
_PUBLIC = tuple(Memory.model_fields)
EntryKind = Kind | Literal["claim", "preference", "reversal", "summary"]
# The first release put a label and a colon before each.
_Hash = Annotated[str, AfterValidator(lambda stored: stored.rpartition(":")[2])]


class Versioned(Frozen):
    """The writer fills these in when it stores an entry."""

    id: str
    version: int = 1
    order: int = 0  # of the first version
    revised: int = 0  # the order of this version
    recorded_at: datetime | None = None
    project: str | None = None  # this one is the handler's to give


class Usage(Frozen):
    """Bookkeeping: it has one record in the oplog, which is overwritten, and no history."""

    revision: int = 0
    uses: int = 0
    used_at: datetime | None = None
    tier: Literal["hot", "cold"] = "hot"


RulingKind = Literal["pin", "unpin", "expire"]


class Ruling(Frozen):
    """What an operation decided about a memory itself. It outlasts each new derivation."""

    by: str
    order: int
    what: RulingKind
    through: datetime  # the last statement that it is about: a later one ends an expiry
    undone: bool = False

    def covers(self, memory: "StoredMemory") -> bool:
        return self.through >= memory.stated_at


class StoredMemory(Memory, Versioned):
    """A memory with the fields that only the writer and the index use."""

    embedded: int = 0  # the version whose vector record still applies; 0 if there is none
    restated_at: datetime | None = None  # when a fact was last said, or an artifact last changed
    given_importance: float | None = None
    expires_at: datetime | None = None  # by its own ttl
    ttl: float | None = None  # by the rule for its kind
    pinned_by: int = 0  # the order of the claim that pins it
    rulings: list[Ruling] = Field(default_factory=list)
    transient: bool = False
    # A fact or an artifact may have several writers. These are the latest of the others.
    also_by: list[str] = Field(default_factory=list)  # agents
    also_in: list[str] = Field(default_factory=list)  # conversations
    usage: Usage | None = None

    @property
    def stated_at(self) -> datetime:
        return self.restated_at or self.valid_from

    @property
    def used_at(self) -> datetime:
        used = self.usage and self.usage.used_at
        return max(used, self.stated_at) if used else self.stated_at

    @property
    def cold(self) -> bool:
        return self.usage is not None and self.usage.tier == "cold"

    @property
    def expiries(self) -> list[Ruling]:
        return [r for r in self.rulings if r.what == "expire" and r.covers(self)]

    @property
    def ends_at(self) -> datetime | None:
        """When it expires. Once an expiry is undone, it does not."""
        if not (self.expires_at or self.ttl) or any(ruling.undone for ruling in self.expiries):
            return None
        ruled = (
            self.stated_at + timedelta(seconds=self.ttl) if self.ttl and not self.pinned else None
        )
        return min(filter(None, (self.expires_at, ruled)), default=None)

    @property
    def due_at(self) -> datetime | None:
        """When the janitor must expire it, unless that is done."""
        return self.ends_at if self.text and not self.expiries else None

    @property
    def public_version(self) -> int:
        return self.version

    def public(self, now: datetime, **given: Any) -> Memory:
        """The memory as a caller gets it at this time."""
        own = vars(self)
        fields = {name: own[name] for name in _PUBLIC}
        fields["tier"] = "cold" if self.cold else "hot"
        fields["version"] = self.public_version
        fields["value"] = self.value if self.kind == "record" else None  # a fact's is only a hash
        end = self.ends_at
        if self.state == "expired" or (self.state == "current" and end and end <= now):
            fields.update(state="expired", valid_to=end)
        return Memory(**{**fields, **given})


# What a later operation can do to a source: forget it, find it never true, or find that it ends
# no other value after all.
Mark = Literal["hidden", "overruled", "beside"]


class Source(Versioned):
    """What an event said. Everything else is derived from these, and follows their status."""

    undone: bool = False
    marks: dict[str, Mark] = Field(default_factory=dict)  # by the id of the operation that made it
    lapsed: list[str] = Field(default_factory=list)  # those of the operations that are undone
    erased: bool = False

    def is_marked(self, mark: Mark) -> bool:
        return any(kind == mark and by not in self.lapsed for by, kind in self.marks.items())

    @property
    def withdrawn(self) -> bool:
        return self.undone or self.is_marked("overruled")

    @property
    def live(self) -> bool:
        return self.standing == "current"

    @property
    def standing(self) -> State:
        if self.erased or self.is_marked("hidden"):
            return "forgotten"
        return "retracted" if self.withdrawn else "current"


class FileAction(Frozen):
    """An action that changes artifacts, as their fold reads it."""

    verb: Literal["create", "edit", "copy", "move", "delete"]
    target: str
    to: str | None = None
    note: str | None = None


class Episode(StoredMemory, Source):
    """One passage of a message, or an action, as it happened."""

    kind: Literal["episode"] = "episode"
    # A message's first passage has these two. They make the conversation a tree of turns.
    fingerprint: str | None = None
    follows: str | None = None
    # A sitting is a stretch of a conversation without a long pause. Its passages are numbered.
    sitting: str | None = None
    position: int = 0
    passages: int = 1  # of its message, from this one on
    pretending: int = 0  # how many more of the speaker's turns belong to a role play
    action: FileAction | None = None
    worked: bool = False  # an action that succeeded, and may have changed something
    # Of an erased move or delete: the hash of its place, then those of the folders above it.
    vacated: list[_Hash] = Field(default_factory=list)
    searchable: bool = True
    short_lived: bool = False  # all that it acted on was made and soon deleted
    facts: list[str] = Field(default_factory=list)  # that it states
    retired: list[str] = Field(default_factory=list)  # those of them that have ended
    unrefined: bool = False  # it waits for the refiner

    def adds_nothing_to(self, facts: Sequence[Memory]) -> bool:
        """Whether these facts of its own are all but the whole of it."""
        return bool(facts) and len(self.text) <= sum(len(f.text) + _FILLER_CHARS for f in facts)


class Shape(Frozen):
    """The labels by which a fact is listed, searched and valued. Its words are stems."""

    owner: str = ""  # whom it is about; empty for the outcome of an action
    speaker: str = ""  # who said it, if the message named them
    attribute: str | None = None
    values: list[str] = Field(default_factory=list)  # its names, ids and numbers
    kinds: list[str] = Field(default_factory=list)  # empty if it has none of those
    terms: list[str] = Field(default_factory=list)  # its other words
    aliases: list[str] = Field(default_factory=list)  # a name, and the relation that it stands for
    # A state, not an event. An explicit fact that is not lasting is never shown to the judge.
    lasting: bool = True
    # Only the first release wrote these three. They stay so that its records replay unchanged.
    qualifiers: list[str] = Field(default_factory=list)
    label: str = ""
    negated: bool = False

    @property
    def words(self) -> set[str]:
        return {*self.values, *self.terms, *self.qualifiers}


class Fact(StoredMemory):
    """One value of a slot, for one period. It is derived from claims."""

    kind: Literal["fact"] = "fact"
    slot: str
    value: str
    many: bool = False
    explicit: bool = False
    shape: Shape = Shape()
    overrides: list[str] = Field(default_factory=list)  # see `Claim.overrides`

    @property
    def labelled(self) -> str:
        """Its text, after the key that its writer gave, unless the text has that: "plan: pro"."""
        key = self.key or NOTE
        given = self.explicit and (not self.shape.lasting or key != self.shape.attribute)
        said = re.search(rf"(?i)\b{re.escape(key)}\b", self.text) if given else True
        return self.text if said or key == NOTE or _ID.search(key) else f"{key}: {self.text}"


class Artifact(StoredMemory):
    """A file or other thing, derived from the actions on it."""

    kind: Literal["artifact"] = "artifact"
    note: str | None = None
    former_names: list[str] = Field(default_factory=list)
    description: str = ""  # its names in words, its everyday kind and its note
    location: str


class Document(StoredMemory, Source):
    """One passage of one version of a reference text, whose source is its `location`."""

    kind: Literal["document"] = "document"
    document: str  # a salted hash of its source
    location: str

    @property
    def series(self) -> str:
        return self.document


class Revision(StoredMemory, Source):
    """What one `plan` or `put` said. Of those in a series, the newest that stands is current."""

    series: str  # a salted hash of its project, kind and key
    number: int = 1  # it counts the series' revisions, and is the version that callers see

    @property
    def public_version(self) -> int:
        return self.number


class Plan(Revision):
    kind: Literal["plan"] = "plan"

    @property
    def open(self) -> bool:
        return any(step.status in UNFINISHED for step in self.steps or ())


class JsonRecord(Revision):
    """A record of `put`. Its text is only a masked preview of its value."""

    kind: Literal["record"] = "record"


class Claim(Source):
    """This source stated, or denied, this value for this key at this time.

    Periods are derived from `slot` and `value`. Both are salted hashes, so a claim that is erased
    still ends the period before it. A key with many values has a slot for each.
    """

    kind: Literal["claim"] = "claim"
    slot: str
    value: str
    many: bool = False  # it does not end the slot's other values
    denies: bool = False
    doubts: list[str] = Field(default_factory=list)  # other slots, whose value it may have replaced
    settles: bool = False  # it states no value, and ends the earlier doubts on its slot
    shared: bool = False  # it was made in `project`, but its fact belongs to none
    # In its project, it hides the facts of no project that have one of these: an id, a slot, or a
    # hash of a subject and a key.
    overrides: list[str] = Field(default_factory=list)
    quotes: list[str] = Field(default_factory=list)  # other sources, whose words it repeats
    rewords: bool = False  # it repeats its fact in more detail, so the fact takes its words
    subject: str | None = None
    key: str | None = None
    text: str = ""
    shape: Shape = Shape()
    explicit: bool = False
    refined: bool = False  # the refiner proposed it
    at: datetime
    event_id: str
    sources: list[str] = Field(default_factory=list)  # if made later: the events that it cites
    episode_ids: list[str] = Field(default_factory=list)
    fact_id: str | None = None
    agent: str | None = None
    conversation: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    importance: float | None = None
    pinned: bool = False
    expires_at: datetime | None = None


class Preference(Source):
    """One `configure` call. The newest live one holds."""

    kind: Literal["preference"] = "preference"
    implicit: bool


class Reversal(Source):
    """An undo or rollback. An operation is undone while a live reversal names it."""

    kind: Literal["reversal"] = "reversal"
    targets: list[int]  # sequence numbers


class Summary(Versioned):
    """The refiner's running summary of a conversation."""

    kind: Literal["summary"] = "summary"
    conversation: str | None = None
    text: str


InSeries = Document | Plan | JsonRecord
AnyMemory = Episode | Fact | Artifact | InSeries
AnySource = Claim | Episode | InSeries | Preference | Reversal
Entry = AnyMemory | Claim | Preference | Reversal | Summary


R = TypeVar("R", bound=Revision)


def fetched(current: Iterable[R], project: str | None) -> R | None:
    """Of the revisions that a scope sees for one key: its own project's, or else the newest."""
    return max(current, key=lambda r: (r.project == project, r.valid_from, r.order), default=None)


def other_writers(labels: Iterable[str | None], own: str | None) -> list[str]:
    """For `also_by` or `also_in`: the last few of these labels, without a memory's own."""
    latest = dict.fromkeys(label for label in reversed(list(labels)) if label and label != own)
    return list(latest)[:_MAX_WRITERS][::-1]


def without_usage(entry: Entry) -> Entry:
    """The entry as a change record holds it."""
    used = isinstance(entry, StoredMemory) and entry.usage
    return entry.model_copy(update={"usage": None}) if used else entry
