"""A scope as it will be once the batch is written. Handlers read it, and put entries into it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, islice
from typing import TypeVar, cast

from memstream.pipeline.retention.policy import Policy
from memstream.pipeline.store.kinds import embedded_text, numbers_of, terms_of
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import Selection, Term
from memstream.schemas.entries import PLACES, AnyMemory, AnySource, Entry, StoredMemory, Usage
from memstream.schemas.oplog import OperationRecord

E = TypeVar("E", bound=Entry)
Changed = list[tuple[Entry | None, Entry]]  # each entry before and after

_BOOKKEEPING = ("version", "order", "revised", "recorded_at", "embedded", "usage")


class Draft:
    """The stored entries, overlaid with the batch's. `keep` or `discard` ends each event.

    While nothing else writes to its scope, all that it has read stays true but for its overlay. So
    it asks the index nothing twice, and after `carry_on` it can serve the next batch as well.
    """

    def __init__(self, stored: Store, policy: Policy, last_seq: int | None = None) -> None:
        self.policy = policy
        self.scope = stored.scope
        self.seq = (stored.last_seq() if last_seq is None else last_seq) + 1  # of the event at hand
        self._stored = stored
        self._first_order = self.seq * PLACES  # above that of every stored entry
        self._found: dict[Selection, tuple[list[Entry], bool]] = {}  # and whether that was all
        self._read: dict[str, Entry | None] = {}
        self._unindexed: set[str] = set()
        self._looked_up: dict[str, OperationRecord | None] = {}
        self._last: OperationRecord | None = None
        self.scrubbed: set[str] = set()
        self._operations: dict[str, OperationRecord] = {}
        self._overlay: dict[str, tuple[Entry, set[Term]]] = {}
        self._by_term: dict[Term, set[str]] = {}  # overlay ids; may list too many
        self._before: dict[str, tuple[int, Entry | None]] = {}

    def operation(self, operation_id: str) -> OperationRecord | None:
        if operation_id in self._looked_up:
            return self._operations.get(operation_id) or self._looked_up[operation_id]
        return self._operations.get(operation_id) or self._stored.operation(operation_id)

    def expect(self, operations: Mapping[str, OperationRecord | None]) -> None:
        """Hear which of the batch's operations are stored already, from one look-up."""
        self._looked_up = dict(operations)

    def carry_on(self) -> None:
        """Hear that the index now holds all that was staged."""
        self._operations, self._looked_up, self._unindexed = {}, {}, set()

    @property
    def size(self) -> int:
        """About how many entries it holds."""
        return len(self._overlay) + len(self._read) + len(self._found)

    def operation_at(self, seq: int) -> OperationRecord | None:
        if self._last and self._last.seq == seq:
            return self._last
        own = (record for record in reversed(self._operations.values()) if record.seq == seq)
        return next(own, None) or self._stored.operation_at(seq)

    def operations(self) -> Iterator[OperationRecord]:
        """Newest first."""
        return chain(reversed(self._operations.values()), self._stored.operations())

    def past_versions(self, entry_id: str) -> list[Entry]:
        """Stored versions only, not staged ones. So an erasure is alone in its batch."""
        return self._stored.past_versions(entry_id)

    def get(self, entry_id: str) -> Entry | None:
        """An entry as it stands now, staged or stored."""
        if entry_id in self._overlay:
            return self._overlay[entry_id][0]
        return next(iter(self._read_stored([entry_id])), None)

    def _read_stored(self, ids: Sequence[str]) -> list[Entry]:
        if unread := [id_ for id_ in ids if id_ not in self._read]:
            found = {entry.id: entry for entry in self._stored.entries(unread)}
            self._read |= dict.fromkeys(unread) | found
        return [entry for entry in map(self._read.get, ids) if entry]

    def each(self, kind: type[E], ids: Iterable[str]) -> list[E]:
        """The entries of this class among these ids, in the order given."""
        wanted = list(dict.fromkeys(ids))
        unseen = [id_ for id_ in wanted if id_ not in self._overlay]
        found = {entry.id: entry for entry in self._read_stored(unseen)}
        found |= {id_: self._overlay[id_][0] for id_ in wanted if id_ in self._overlay}
        return [entry for entry in map(found.get, wanted) if isinstance(entry, kind)]

    def search_stored(
        self, selection: Selection, query: bytes | str, most: int
    ) -> dict[str, float]:
        """Scores by id, for a vector or some words. It does not see what `staged` gives."""
        return self._stored.search(selection, query, most)

    def staged(self, selection: Selection) -> list[Entry]:
        """The matching entries that this batch has added or changed."""
        return [entry for entry in self._overlaid(selection) if entry.id in self._unindexed]

    def _overlaid(self, selection: Selection) -> list[Entry]:
        near = (self._overlay[id_] for id_ in self._near(selection) if id_ in self._overlay)
        return [e for e, held in near if selection.admits(held, partial(numbers_of, e))]

    def find(self, kind: type[E], selection: Selection, *, newest: int | None = None) -> list[E]:
        return [entry for entry in self.select(selection, newest=newest) if isinstance(entry, kind)]

    def sources(self, selection: Selection) -> list[AnySource]:
        return [entry for entry in self.select(selection) if isinstance(entry, AnySource)]

    def select(self, selection: Selection, *, newest: int | None = None) -> list[Entry]:
        """All matching entries, or the newest few; oldest first either way."""
        found = self._overlaid(selection)
        if not newest or sum(entry.order >= self._first_order for entry in found) < newest:
            found += self._find_stored(selection, newest)
        found.sort(key=lambda entry: entry.order)
        return found[-newest:] if newest else found

    def _find_stored(self, selection: Selection, newest: int | None) -> list[Entry]:
        """Those that the overlay does not hide, newest first."""
        known, is_all = self._found.get(selection, ([], False))
        found = [entry for entry in known if entry.id not in self._overlay]
        if not is_all and (not newest or len(found) < newest):
            older = selection.between("order", None, self._first_order)
            stored = self._stored.find(older, newest_first=True, page=newest or 512)
            found = list(islice((e for e in stored if e.id not in self._overlay), newest))
            is_all = not newest or len(found) < newest
            self._found[selection] = found, is_all
            self._read |= {entry.id: entry for entry in found}
        return found[:newest]

    def _near(self, selection: Selection) -> Iterable[str]:
        """The ids in the overlay that pass the selection's rarest choice."""
        options = [[self._by_term.get(term, ()) for term in choice] for choice in selection.choices]
        rarest = min(options, key=lambda sets: sum(map(len, sets)), default=[self._overlay])
        return set().union(*rarest)

    def put(self, entry: E, *, scrub: bool = False, new: bool = False) -> E:
        """Stage the entry as a new version, unless it says what is stored already.

        With `scrub`, its earlier versions and their vectors are to be written over as well. `new`
        saves a look-up, for an entry whose id comes from the event at hand.
        """
        if scrub:
            self.scrubbed.add(entry.id)
        last = None if new else self.get(entry.id)
        entry = self.settled(entry, last)
        if entry.id not in self._before:
            if isinstance(last, type(entry)) and not scrub and same(last, entry):
                return last
            self._before[entry.id] = len(self._before), last
        place, before = self._before[entry.id]
        revised = self.seq * PLACES + place
        version = before.version + 1 if before else 1
        stamp: dict[str, object] = {
            "version": version,
            "order": before.order if before else revised,
            "revised": revised,
        }
        if isinstance(entry, AnyMemory):
            stamp["embedded"] = version if embedded_text(entry) else 0
            stamp["usage"] = _usage_after(before, entry)
            if isinstance(before, AnyMemory) and entry.id not in self.scrubbed:
                if embedded_text(before) == embedded_text(entry):  # its vector still applies
                    stamp["embedded"] = before.embedded
        staged: E = entry.model_copy(update=stamp)  # type: ignore[assignment]
        self._stage(staged)
        return staged

    def settled(self, entry: E, last: Entry | None) -> E:
        """The entry under the tenant's retention policy, as `put` would stage it."""
        if not isinstance(entry, StoredMemory):
            return entry
        return cast(E, self.policy.settle(entry, last if isinstance(last, StoredMemory) else None))

    def use(self, memory: AnyMemory, **change: object) -> Usage:
        """Change a memory's bookkeeping, which makes no version of it."""
        usage = _revised(memory.usage, **change)
        self._stage(memory.model_copy(update={"usage": usage}))
        return usage

    def count_stored(self, selection: Selection) -> int:
        """It does not see this batch's changes, so a sweep must be alone in its batch."""
        return self._stored.count(selection)

    def least_used(self, selection: Selection, limit: int) -> list[AnyMemory]:
        found = self._stored.lowest(selection, limit, "used")
        return [memory for memory in found if memory.id not in self._overlay]

    def _stage(self, entry: Entry) -> None:
        held = terms_of(entry)
        self._overlay[entry.id] = entry, held
        self._unindexed.add(entry.id)
        for term in held:
            self._by_term.setdefault(term, set()).add(entry.id)

    def changed(self, now: datetime) -> Changed:
        """Each entry that the event has changed, before and after."""
        changed = []
        for entry_id, (_, before) in self._before.items():
            entry, held = self._overlay[entry_id]
            entry = entry.model_copy(update={"recorded_at": now})
            self._overlay[entry_id] = entry, held
            changed.append((before, entry))
        return changed

    def keep(self, record: OperationRecord) -> None:
        """End the event at hand. Later events of the batch see its changes."""
        self._before, self.scrubbed = {}, set()
        self._operations[record.operation.id] = self._last = record
        self.seq += 1

    def discard(self) -> None:
        """End the event at hand, and drop its changes."""
        for entry_id, (_, before) in self._before.items():
            if before is None:
                del self._overlay[entry_id]
            else:
                self._stage(before)
        self._before, self.scrubbed = {}, set()


def _revised(usage: Usage | None, **change: object) -> Usage:
    usage = usage or Usage()
    return usage.model_copy(update={**change, "revision": usage.revision + 1})


def _usage_after(before: Entry | None, memory: StoredMemory) -> Usage | None:
    """A memory's bookkeeping after a change. To restate or pin a cold one makes it hot."""
    if not isinstance(before, StoredMemory):
        return None
    wanted = memory.state == "current" and (memory.pinned or memory.stated_at > before.stated_at)
    return _revised(before.usage, tier="hot") if before.cold and wanted else before.usage


def same(one: Entry, other: Entry) -> bool:
    """Whether two entries say the same, whatever their versions."""
    theirs = vars(other)
    return all(
        theirs[name] == value for name, value in vars(one).items() if name not in _BOOKKEEPING
    )
