"""For `history` and the console: a memory's earlier values, and the evidence for it."""

from itertools import islice, zip_longest

from memstream.pipeline.read.view import View
from memstream.pipeline.store.kinds import subject_and_key
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import select
from memstream.schemas.entries import PLACES, AnyMemory, Claim, Episode, Fact, Revision, Source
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
        shown = _in_turn(view, [version for version in versions if isinstance(version, AnyMemory)])
    records = map(store.operation_at, sorted({version.revised // PLACES for version in versions}))
    return Timeline(memories=shown, operations=[record.operation for record in records if record])


def _in_turn(view: View, versions: list[AnyMemory]) -> list[Memory]:
    """Each version of an artifact held from its own change until the next one's."""
    shown = list(map(view.show, versions))
    for place, (version, following) in enumerate(zip_longest(versions, versions[1:])):
        if version.kind == "artifact":
            dates: dict[str, object] = {"valid_from": version.stated_at}
            if following and version.state == "current":
                until = max(version.stated_at, following.valid_to or following.stated_at)
                dates |= {"state": "superseded", "valid_to": until}
            shown[place] = shown[place].model_copy(update=dates)
    return shown


def hidden_by(store: Store, memory: AnyMemory) -> list[str]:
    """The operations to undo, to bring a forgotten memory back."""
    if memory.kind == "artifact":
        record = store.operation_at(memory.revised // PLACES)
        return [record.operation.id] if record else []
    sources: list[Source] = [] if isinstance(memory, Fact) else [memory]
    if isinstance(memory, Fact):
        claims = store.find(select("claim", slot=memory.slot), newest_first=True)
        own = (c for c in claims if isinstance(c, Claim) and c.fact_id == memory.id)
        sources += islice((claim for claim in own if not claim.erased), 1)
    marks = ((by, how, source) for source in sources for by, how in source.marks.items())
    return [by for by, how, source in marks if how == "hidden" and by not in source.lapsed]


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
