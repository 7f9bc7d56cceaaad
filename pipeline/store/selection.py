"""The fields by which points are looked up, and a selection: a condition on those fields.

`kinds.py` gives each entry its fields. A draft tests a selection in memory, and an index turns it
into a Qdrant filter.
"""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, TypedDict, Unpack

from memstream.schemas.entries import PLACES, EntryKind
from memstream.schemas.scope import digest

PointKind = EntryKind | Literal["operation", "past", "head", "archive", "activity", "position"]
Flag = Literal[
    "current",
    "outdated",  # an episode that states a fact which has ended
    "forgotten",  # no read shows it, whatever time is asked about
    "hidden",  # forgotten, but not erased
    "doubted",  # a current fact that a later one may have replaced
    "pinned",
    "hot",
    "exempt",  # no rule's ttl can do anything more to it
    "profile",  # a lasting fact, or an explicit one
    "turn",  # the first passage of a message
    "opening",  # one of the user's first turns in a sitting
    "unrefined",  # it waits for the refiner
    "file action",
    "change",  # an action that succeeded, and may have changed something
    "failure",  # the fact of a failed action, while no success has closed it
    "lesson",  # a fact that says what fixed a failure
    "latest",  # the newest plan or record of its series that is not undone, whatever its state
    "open",  # a plan with a step left to do
    "present",  # an artifact that has not been deleted
    "transient",  # an artifact that is only a by-product
    "vacant",  # the head of a user who has been erased, or never had a memory
]
# `start` and `end` say when a memory holds, and `due` when it expires. Times are in microseconds.
Number = Literal["order", "start", "end", "used", "due", "changed", "version"]
Texts = str | Iterable[str | None] | None
Term = tuple[str, str | int]  # a field, and one of its values


class Fields(TypedDict, total=False):
    """A point may have several values for each."""

    tenant: Texts
    user: Texts
    kind: PointKind | Iterable[PointKind]
    flag: Flag | Iterable[Flag]
    day: Texts  # the days, months and years that a memory is of
    metadata: Texts  # see `kinds.metadata_pair`
    project: Texts  # None is a value too: that of what belongs to no project
    agent: Texts
    conversation: Texts
    speaker: Texts  # in lower case
    overrides: Texts  # see `kinds.overrides_of`
    slot: Texts  # of a claim or a fact
    doubts: Texts  # the slots whose value a claim may have replaced
    cites: Texts  # the sources that a claim rests on, or quotes
    key: Texts  # see `kinds.subject_and_key`
    about: Texts  # a subject, in lower case
    alias: Texts  # a name, or the relation that it stands for, in lower case
    attribute: Texts
    word: Texts  # a stem in a fact
    at: Texts  # the location of an artifact or an action
    under: Texts  # each folder above that
    fingerprint: Texts
    turn: Texts  # see `kinds.turn_at`
    part_of: Texts  # the series of a passage, plan or record, or the entry of a past version
    marked_by: Texts  # the operations that forgot, overruled, pinned or expired it
    undoes: int | Iterable[int]  # sequence numbers
    ttl: int | Iterable[int]  # in milliseconds


INTEGER_FIELDS = ("undoes", "ttl")
# These would hold people's words, so only a hash of each value is stored.
_HASHED = frozenset(
    "project agent conversation speaker about alias attribute word at under".split()
)


@lru_cache(maxsize=4096)
def hashed(*values: str | None) -> str:
    return digest(*values)[:20]


def terms(**fields: Unpack[Fields]) -> set[Term]:
    """Each value of each field. It serves both to index a point and to select it."""
    found: set[Term] = set()
    given: Mapping[str, Any] = fields
    for field, values in given.items():
        for value in (values,) if values is None or isinstance(values, (str, int)) else values:
            found.add((field, hashed(value) if field in _HASHED else value))  # type: ignore[arg-type]
    return found


@dataclass(frozen=True)
class Selection:
    """Each method returns a narrower selection."""

    choices: tuple[frozenset[Term], ...] = ()  # a point must have a term from each
    excluded: frozenset[Term] = frozenset()
    ranges: tuple[tuple[Number, int | None, int | None], ...] = ()  # both bounds are exclusive

    def where(self, **fields: Unpack[Fields]) -> "Selection":
        """Every one of these fields must hold one of the values given for it."""
        added = (frozenset(terms(**{name: v})) for name, v in fields.items())  # type: ignore[arg-type]
        return Selection((*self.choices, *added), self.excluded, self.ranges)

    def either(self, **fields: Unpack[Fields]) -> "Selection":
        """At least one of these fields must hold one of the values given for it."""
        return Selection((*self.choices, frozenset(terms(**fields))), self.excluded, self.ranges)

    def both(self, other: "Selection") -> "Selection":
        """The other's conditions on fields must hold too. Its ranges are not taken."""
        return Selection(self.choices + other.choices, self.excluded | other.excluded, self.ranges)

    def without(self, **fields: Unpack[Fields]) -> "Selection":
        return Selection(self.choices, self.excluded | terms(**fields), self.ranges)

    def between(self, number: Number, above: int | None, below: int | None) -> "Selection":
        """Strictly between. None is no bound, and earlier bounds on the number still hold."""
        for field, low, high in self.ranges:
            if field == number:
                above = max((v for v in (low, above) if v is not None), default=None)
                below = min((v for v in (high, below) if v is not None), default=None)
        if above is None and below is None:
            return self
        ranges = (*self.unbounded(number).ranges, (number, above, below))
        return Selection(self.choices, self.excluded, ranges)

    def above(self, number: Number, value: int | None) -> "Selection":
        return self.between(number, value, None)

    def up_to(self, number: Number, value: int) -> "Selection":
        return self.between(number, None, value + 1)

    def made_by(self, seq: int) -> "Selection":
        """Only the entries that the operation with this sequence number created."""
        return self.between("order", seq * PLACES - 1, (seq + 1) * PLACES)

    def unbounded(self, number: Number) -> "Selection":
        """The one method that widens: it drops the bounds on a number."""
        ranges = tuple(bounds for bounds in self.ranges if bounds[0] != number)
        return Selection(self.choices, self.excluded, ranges)

    @cached_property
    def tests_only_kind(self) -> bool:
        fields = {field for choice in (*self.choices, self.excluded) for field, _ in choice}
        return not self.ranges and fields <= {"kind"}

    def admits(self, held: Set[Term], numbers: Callable[[], Mapping[str, int]] = dict) -> bool:
        """Test a point in memory. Its numbers are worked out only if they are needed."""
        if any(map(held.isdisjoint, self.choices)) or not held.isdisjoint(self.excluded):
            return False
        values = numbers() if self.ranges else {}
        return all(
            field in values
            and (low is None or values[field] > low)
            and (high is None or values[field] < high)
            for field, low, high in self.ranges
        )


def select(*kinds: PointKind, **fields: Unpack[Fields]) -> Selection:
    """Points of one of these kinds, or of any kind, whose fields hold one of the values given."""
    return (ANY.where(kind=kinds) if kinds else ANY).where(**fields)


ANY = Selection()
NOTHING = ANY.either()
FOREVER = 2**62
