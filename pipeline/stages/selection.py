"""How entries are looked up: each carries tags, and a selection is a condition on them."""

from collections.abc import Set
from dataclasses import dataclass, replace

from memstream.pipeline.stages import paths
from memstream.schemas.entries import (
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

MEMORY = "memory"
CURRENT = "current"
OUTDATED = "outdated"
FORGOTTEN = "forgotten"  # no read shows it, whatever time is asked about
SOURCE = "source"
UNREFINED = "unrefined"
FILE_ACTION = "file action"
OPENING = "opening"  # one of the user's first turns in a sitting
PINNED = "pinned"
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
        ]
        return [bound for bound in bounds if bound[1:] != (None, None)]

    def admits(self, entry: Entry, tags: Set[str]) -> bool:
        if not all(tag in tags for tag in self.all_of) or not tags.isdisjoint(self.none_of):
            return False
        if any(map(tags.isdisjoint, self.choices())):
            return False
        start, end = span_of(entry)
        values = {"order": entry.order, "start": start, "end": end}
        return all(
            (low is None or values[field] > low) and (high is None or values[field] < high)
            for field, low, high in self.ranges()
        )


ANY = Selection()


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
    tags = {MEMORY, memory.kind, *(name for name, holds in holding.items() if holds)}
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
    if isinstance(entry, StoredMemory):
        tags |= search_tags(entry)
        if entry.pinned:
            tags.add(PINNED)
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


def about(subject: str) -> str:
    return tag("about", subject.casefold())


def place_tags(path: str) -> set[str]:
    return {tag("at", paths.key(path)), *(tag("under", folder) for folder in paths.folders(path))}


def span_of(entry: Entry) -> tuple[int, int]:
    """From when to when the entry holds."""
    if not isinstance(entry, StoredMemory):
        return 0, FOREVER
    ends = [microseconds(end) for end in (entry.valid_to, entry.expires_at) if end is not None]
    return microseconds(entry.valid_from), min(ends, default=FOREVER)
