"""How a memory came to be what it is."""

from itertools import islice

from memstream.pipeline.stages.commands import NO_SUCH_MEMORY
from memstream.pipeline.stages.periods import periods
from memstream.pipeline.stages.selection import Selection, tag
from memstream.pipeline.store import Store
from memstream.pipeline.view import View
from memstream.schemas.entries import PLACES, AnyMemory, Claim, Episode, Fact
from memstream.schemas.errors import NotFound
from memstream.schemas.memories import History, Memory

_MAX_EVIDENCE = 20


def memory_in(store: Store, memory_id: str) -> AnyMemory:
    for entry in store.entries([memory_id]):
        if isinstance(entry, AnyMemory) and entry.text:
            return entry
    raise NotFound(NO_SUCH_MEMORY)


def history(view: View, memory_id: str) -> History:
    """A fact's history is its key's facts. That of anything else is its own versions."""
    store = view.store
    memory = memory_in(store, memory_id)
    if isinstance(memory, Fact):
        values, reasons = _values(store, memory)
        versions = [v for fact in values for v in (*store.past_versions(fact.id), fact)]
        shown = [view.show(fact, reason=reasons.get(fact.id)) for fact in values]
    else:
        versions = [*store.past_versions(memory.id), memory]
        shown = [view.show(version) for version in versions if isinstance(version, AnyMemory)]
    records = map(store.operation_at, sorted({version.revised // PLACES for version in versions}))
    return History(shown, (record.operation for record in records if record))


def evidence(view: View, memory_id: str) -> list[Memory]:
    """The latest messages or actions that a fact or an artifact rests on, oldest first."""
    store = view.store
    stored = memory_in(store, memory_id)
    ids: list[str] = []
    if isinstance(stored, Fact):
        found = store.find(Selection(("claim", tag("slot", stored.slot))), newest_first=True)
        claims = (c for c in found if isinstance(c, Claim) and c.fact_id == stored.id)
        ids = [id_ for claim in islice(claims, _MAX_EVIDENCE) for id_ in claim.episode_ids]
    elif stored.kind == "artifact":
        operation_ids = map(store.scope.operation_id, stored.sources[-_MAX_EVIDENCE:])
        records = filter(None, map(store.operation, operation_ids))
        changes = (change for record in records for change in record.operation.changes)
        ids = [change.memory_id for change in changes if change.effect == "added"]
    episodes = (e for e in store.entries(ids) if isinstance(e, Episode) and e.text)
    return [view.show(e) for e in sorted(episodes, key=lambda e: (e.valid_from, e.order))]


def _values(store: Store, fact: Fact) -> tuple[list[Fact], dict[str | None, str]]:
    """The facts, and for each that has ended, the words that ended it."""
    related = [tag("slot", fact.slot)]
    if fact.shape.attribute:
        related.append(tag("key", (fact.subject or "").casefold(), fact.key))
    found = store.find(Selection(("fact",), tuple(related)))
    facts = [f for f in found if isinstance(f, Fact) and f.text]
    reasons: dict[str | None, str] = {}
    stated = {fact.id}
    for slot in {f.slot for f in facts}:
        claims = store.find(Selection(("claim", tag("slot", slot))))
        for period in periods(claim for claim in claims if isinstance(claim, Claim)):
            stated.add(period.claims[0].fact_id or "")
            if period.ended_by and period.ended_by.live:
                reasons[period.claims[0].fact_id] = period.ended_by.text
    return sorted(
        (f for f in facts if f.id in stated), key=lambda f: (f.valid_from, f.order)
    ), reasons
