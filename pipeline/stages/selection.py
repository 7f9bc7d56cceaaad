"""How entries are looked up: each carries tags, and a selection is a condition on them."""

from collections.abc import Set
from dataclasses import dataclass

from memstream.pipeline.stages import paths
from memstream.schemas.entries import (
    Artifact,
    Claim,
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
PLAIN_KINDS = {None, "name", "number", "date"}
FOREVER = 2**62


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
        if self.any_of is not None and tags.isdisjoint(self.any_of):
            return False
        start, end = span_of(entry)
        values = {"order": entry.order, "start": start, "end": end}
        return all(
            (low is None or values[field] > low) and (high is None or values[field] < high)
            for field, low, high in self.ranges()
        )


def tag(name: str, *values: str | None) -> str:
    """Values are hashed, so a tag is short and holds no one's words."""
    return f"{name}:{digest(*values)[:20]}"


def tags_of(entry: Entry) -> set[str]:
    tags: set[str] = {entry.kind}
    if isinstance(entry, Source):
        tags.update([SOURCE, *(tag("marked", operation_id) for operation_id in entry.marks)])
    if isinstance(entry, Reversal):
        tags.update(f"undoes:{seq}" for seq in entry.targets)
    if isinstance(entry, Claim | Fact):
        tags.add(tag("slot", entry.slot))
    if isinstance(entry, Claim | Episode):
        tags.add(tag("conversation", entry.conversation))
    if isinstance(entry, Claim):
        tags.update(tag("episode", episode_id) for episode_id in entry.episode_ids)
    if isinstance(entry, StoredMemory):
        tags.add(MEMORY)
        states = {CURRENT: entry.state == "current", FORGOTTEN: entry.state == "forgotten"}
        tags.update(name for name, holds in {**states, OUTDATED: entry.outdated}.items() if holds)
        if entry.subject:
            tags.add(about(entry.subject))
    if isinstance(entry, Fact) and entry.text:
        shape = entry.shape
        tags.add(tag("key", (entry.subject or "").casefold(), entry.key))
        tags.update(tag("term", term) for term in shape.words)
        tags.update(
            tag("attribute", name) for name in {shape.attribute, *shape.kinds} - PLAIN_KINDS
        )
        tags.update(about(name) for name in (shape.owner, *shape.aliases) if name)
        tags.update(tag("alias", name.casefold()) for name in shape.aliases)
    if isinstance(entry, Artifact):
        tags |= place_tags(entry.location)
    if isinstance(entry, Episode):
        tags.update(entry.vacated + [FILE_ACTION] * bool(entry.vacated))
        if entry.fingerprint and (entry.erased or not entry.withdrawn):
            tags |= {tag("turns", entry.conversation), tag("said", entry.fingerprint)}
        if entry.unrefined and entry.live:
            tags.add(UNREFINED)
        if entry.withdrawn:
            tags.add(FORGOTTEN)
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
