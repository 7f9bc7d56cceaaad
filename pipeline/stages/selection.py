"""How entries are looked up: each carries tags, and a selection is a condition on them."""

from collections.abc import Set
from dataclasses import dataclass, replace

from memstream.pipeline.stages import paths
from memstream.schemas.entries import (
    PLACES,
    Artifact,
    Claim,
    Document,
    Entry,
    Episode,
    Fact,
    Reversal,
    Source,
    StoredMemory,
)
from memstream.schemas.fields import microseconds
from memstream.schemas.scope import digest

CURRENT = "current"
OUTDATED = "outdated"
FORGOTTEN = "forgotten"  # no read shows it, whatever time is asked about
SOURCE = "source"
UNREFINED = "unrefined"
FILE_ACTION = "file action"
OPENING = "opening"  # one of the user's first turns in a sitting
PINNED = "pinned"
HOT = "hot"
TIMELESS = "timeless"  # no rule's ttl can do anything more to it
TRANSIENT = "transient"
PRESENT = "present"  # an artifact that has not been deleted
PROFILE = "profile"  # a lasting fact, or an explicit one
PLAIN_KINDS = {None, "name", "number", "date"}
FOREVER = 2**62
_OPENING_TURNS = 6


@dataclass(frozen=True)
class Selection:
    """Bounds on `order` are exclusive. Times are in microseconds."""

    all_of: tuple[str, ...] = ()
    any_of: tuple[str, ...] | None = None
    none_of: tuple[str, ...] = ()
    above: int | None = None
    below: int | None = None
    starts_after: int | None = None
    starts_by: int | None = None
    ends_after: int | None = None
    used_by: int | None = None
    due_by: int | None = None
    each_of: tuple[tuple[str, ...], ...] = ()  # more sets like `any_of`

    def choices(self) -> tuple[tuple[str, ...], ...]:
        """Sets of tags, from each of which an entry must have one."""
        return self.each_of if self.any_of is None else (self.any_of, *self.each_of)

    def also(self, *choice: str) -> "Selection":
        return replace(self, each_of=(*self.each_of, choice))

    def without(self, *tags: str) -> "Selection":
        return replace(self, none_of=(*self.none_of, *tags))

    def ranges(self) -> list[tuple[str, int | None, int | None]]:
        """Each bounded field, with the values that it must lie strictly between."""
        bounds = [
            ("order", self.above, self.below),
            ("start", self.starts_after, None if self.starts_by is None else self.starts_by + 1),
            ("end", self.ends_after, None),
            ("used", None, None if self.used_by is None else self.used_by + 1),
            ("due", None, None if self.due_by is None else self.due_by + 1),
        ]
        return [bound for bound in bounds if bound[1:] != (None, None)]

    def admits(self, entry: Entry, tags: Set[str]) -> bool:
        if not all(tag in tags for tag in self.all_of) or not tags.isdisjoint(self.none_of):
            return False
        if any(map(tags.isdisjoint, self.choices())):
            return False
        ranges = self.ranges()
        values = numbers_of(entry) if ranges else {}
        return all(
            field in values
            and (low is None or values[field] > low)
            and (high is None or values[field] < high)
            for field, low, high in ranges
        )


ANY = Selection()


def made_by(seq: int, *tags: str) -> Selection:
    """The entries with these tags that one operation created."""
    return Selection(tags, above=seq * PLACES - 1, below=(seq + 1) * PLACES)


def tag(name: str, *values: str | None) -> str:
    """Values are hashed, so a tag is short and holds no one's words."""
    return f"{name}:{digest(*values)[:20]}"


def search_tags(memory: StoredMemory) -> set[str]:
    """The tags that a search can ask for, which a memory's vector carries too."""
    holding = {
        CURRENT: memory.state == "current",
        FORGOTTEN: memory.state == "forgotten" or (isinstance(memory, Source) and memory.withdrawn),
        OUTDATED: memory.outdated,
    }
    tags = {memory.kind, *(name for name, holds in holding.items() if holds)}
    for name, value in memory.metadata.items():
        tags.update(holds_value(name, v) for v in (value if isinstance(value, list) else [value]))
    return tags


def holds_value(name: str, value: object) -> str:
    """Values that `where` finds equal share a tag. A few others do too, and are sifted later."""
    if isinstance(value, int | float):
        return tag("metadata", name, repr(float(value) + 0.0))
    return tag("metadata", name, value if isinstance(value, str) else None)


def turn_at(sitting: str, position: int) -> str:
    return f"turn:{sitting}:{position}"


def tags_of(entry: Entry) -> set[str]:
    tags: set[str] = {entry.kind}
    if isinstance(entry, Source):
        tags.update([SOURCE, *(tag("marked", operation_id) for operation_id in entry.marks)])
    if isinstance(entry, Reversal):
        tags.update(f"undoes:{seq}" for seq in entry.targets)
    if isinstance(entry, Claim | Fact):
        tags.add(tag("slot", entry.slot))
    if isinstance(entry, Claim | Episode | Document):
        tags.add(tag("conversation", entry.conversation))
    if isinstance(entry, Claim):
        tags.update(tag("episode", episode_id) for episode_id in entry.episode_ids)
        tags.update(tag("doubts", slot) for slot in entry.doubts)
    if isinstance(entry, StoredMemory):
        tags |= search_tags(entry)
        tags |= _retention_tags(entry)
        if entry.subject:
            tags.add(about(entry.subject))
    if isinstance(entry, Fact) and entry.text:
        shape = entry.shape
        if shape.lasting or entry.explicit:
            tags.add(PROFILE)
        tags.add(tag("key", (entry.subject or "").casefold(), entry.key))
        tags.update(tag("term", term) for term in shape.words)
        tags.update(
            tag("attribute", name) for name in {shape.attribute, *shape.kinds} - PLAIN_KINDS
        )
        tags.update(about(name) for name in (shape.owner, *shape.aliases) if name)
        tags.update(tag("alias", name.casefold()) for name in shape.aliases)
    if isinstance(entry, Document):
        tags.add(tag("document", entry.document))
    if isinstance(entry, Artifact):
        tags |= place_tags(entry.location)
        tags.update(
            [PRESENT] * (entry.state in ("current", "expired")), [TRANSIENT] * entry.transient
        )
    if isinstance(entry, Episode):
        tags.update(entry.vacated + [FILE_ACTION] * bool(entry.vacated))
        if entry.fingerprint and (entry.erased or not entry.withdrawn):
            tags |= {tag("turns", entry.conversation), tag("said", entry.fingerprint)}
        if entry.unrefined and entry.live:
            tags.add(UNREFINED)
        if entry.sitting:
            tags.add(turn_at(entry.sitting, entry.position))
        if entry.role == "user" and entry.position < _OPENING_TURNS:
            tags.add(OPENING)
        if action := entry.action:
            tags.add(FILE_ACTION)
            for path in filter(None, (action.target, action.to)):
                tags |= place_tags(path)
    return tags


def _retention_tags(memory: StoredMemory) -> set[str]:
    holding = {
        PINNED: memory.pinned and memory.state == "current",
        HOT: _is_hot(memory),
        TIMELESS: memory.pinned or not memory.text or bool(memory.expiries),
    }
    return {
        *(name for name, holds in holding.items() if holds),
        *(tag("marked", ruling.by) for ruling in memory.rulings),
        *([lives_for(memory.ttl)] if memory.ttl else ()),
    }


def _is_hot(memory: StoredMemory) -> bool:
    return bool(memory.text) and not memory.cold and memory.kind != "document"


def lives_for(ttl: float) -> str:
    return f"ttl:{ttl}"


def about(subject: str) -> str:
    return tag("about", subject.casefold())


def place_tags(path: str) -> set[str]:
    return {tag("at", paths.key(path)), *(tag("under", folder) for folder in paths.folders(path))}


def numbers_of(entry: Entry) -> dict[str, int]:
    """`start` and `end` say when it holds.

    Only what can go cold has `used`, and only what will expire has `due`. So a range of either
    holds just what the janitor must deal with, however large the store is.
    """
    numbers = {"order": entry.order}
    if not isinstance(entry, StoredMemory):
        return numbers
    ends = [microseconds(end) for end in (entry.valid_to, entry.ends_at) if end is not None]
    numbers |= {"start": microseconds(entry.valid_from), "end": min(ends, default=FOREVER)}
    if _is_hot(entry) and not (entry.pinned and entry.state == "current"):
        numbers["used"] = microseconds(entry.used_at)
    if entry.due_at:
        numbers["due"] = microseconds(entry.due_at)
    if entry.kind == "artifact":
        numbers["changed"] = microseconds(entry.stated_at)
    return numbers
