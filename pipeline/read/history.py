"""For `history` and the console: a memory's earlier values, and the evidence for it."""

from itertools import islice

from memstream.pipeline.read.view import View
from memstream.pipeline.store.kinds import subject_and_key
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import select
from memstream.schemas.entries import PLACES, AnyMemory, Claim, Episode, Fact, Revision
from memstream.schemas.errors import NO_SUCH_MEMORY, NotFound
from memstream.schemas.memories import Memory
from memstream.schemas.reads import Timeline

_MAX_EVIDENCE = 20


def memory_in(store: Store, memory_id: str) -> AnyMemory:
    for entry in store.entries([memory_id]):
        if isinstance(entry, AnyMemory) and entry.text:
            return entry
    raise NotFound(NO_SUCH_MEMORY)


def timeline(view: View, memory_id: str) -> Timeline:
    """A fact's history is its key's facts; a plan's or record's, its revisions; else versions."""
    store = view.store
    memory = memory_in(store, memory_id)
    if isinstance(memory, Fact):
        values, reasons = _values(view, memory)
        versions = [v for fact in values for v in (*store.past_versions(fact.id), fact)]
        shown = [view.show(fact, reason=reasons.get(fact.id)) for fact in values]
    elif isinstance(memory, Revision):
        found = store.find(select(memory.kind, part_of=memory.series))
        standing = (r for r in found if isinstance(r, AnyMemory) and r.text)
        revisions = sorted(standing, key=lambda revision: (revision.valid_from, revision.order))
        versions = [v for r in revisions for v in (*store.past_versions(r.id), r)]
        shown = [view.show(revision) for revision in revisions]
    else:
        versions = [*store.past_versions(memory.id), memory]
        shown = [view.show(version) for version in versions if isinstance(version, AnyMemory)]
    records = map(store.operation_at, sorted({version.revised // PLACES for version in versions}))
    return Timeline(memories=shown, operations=[record.operation for record in records if record])


def evidence(view: View, memory_id: str) -> list[Memory]:
    """The latest messages or actions that a fact or an artifact rests on, oldest first."""
    store = view.store
    stored = memory_in(store, memory_id)
    ids: list[str] = []
    if isinstance(stored, Fact):
        found = store.find(select("claim", slot=stored.slot), newest_first=True)
        claims = (c for c in found if isinstance(c, Claim) and c.fact_id == stored.id)
        ids = [
            id_
            for claim in islice(claims, _MAX_EVIDENCE)
            for id_ in (*claim.episode_ids, *claim.quotes)
        ]
    elif stored.kind == "artifact":
        operation_ids = map(store.scope.operation_id, stored.sources[-_MAX_EVIDENCE:])
        records = filter(None, map(store.operation, operation_ids))
        changes = (change for record in records for change in record.operation.changes)
        ids = [change.memory_id for change in changes if change.effect == "added"]
    episodes = (
        e for e in store.entries(list(dict.fromkeys(ids))) if isinstance(e, Episode) and e.text
    )
    return [view.show(e) for e in sorted(episodes, key=lambda e: (e.valid_from, e.order))]


def _values(view: View, fact: Fact) -> tuple[list[Fact], dict[str, str | None]]:
    """The facts of its slot or key, and for each that has ended, the words that ended it."""
    keys = [subject_and_key(fact.subject, fact.key)] if fact.shape.attribute else []
    found = view.store.find(select("fact", project=fact.project).either(slot=fact.slot, key=keys))
    facts = [f for f in found if isinstance(f, Fact) and f.text]
    reasons: dict[str, str | None] = {fact.id: None}
    for slot in {f.slot for f in facts}:
        claims = view.store.find(select("claim", slot=slot))
        reasons |= view.folds.endings(claim for claim in claims if isinstance(claim, Claim))
    stated = (f for f in facts if f.id in reasons)
    return sorted(stated, key=lambda f: (f.valid_from, f.order)), reasons
