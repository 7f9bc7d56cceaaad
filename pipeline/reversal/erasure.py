"""The handlers of `forget`, which hides, and `erase`, which writes records again without text."""

import json
from collections.abc import Iterator, Sequence

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.reversal import sources
from memstream.pipeline.reversal.forgetting import with_replies
from memstream.pipeline.store.kinds import blank
from memstream.pipeline.store.selection import select
from memstream.pipeline.write.commands import memory_named
from memstream.pipeline.write.draft import Draft
from memstream.schemas import entries
from memstream.schemas.errors import NotFound
from memstream.schemas.events import EraseEvent, Event, ForgetEvent
from memstream.schemas.memories import is_seen_in
from memstream.schemas.oplog import ChangeRecord, DeadLetter, VectorRecord
from memstream.schemas.scope import ScopeKey

# What an earlier version keeps of its own when it takes the present one's content.
_OWN = ("version", "revised", "recorded_at", "valid_to")


def forget(decision: Decision, event: ForgetEvent) -> list[str]:
    draft = decision.draft
    # After a double click, one undo must be enough.
    if event.memory_id and memory_named(decision, event.memory_id).state == "forgotten":
        return ["it is forgotten already"]
    sources.mark(draft, _selected(decision, event), decision.operation_id, "hidden")
    return []


def erase(decision: Decision, event: EraseEvent) -> list[str]:
    draft = decision.draft
    derived = select("fact", "artifact")
    if event.project:
        derived = derived.where(project=event.project)
    named = [e.id for e in draft.select(derived)] if event.everything else [event.memory_id or ""]
    erase_sources(draft, _selected(decision, event), named)
    return ["only what was written in this project"] if event.everything and event.project else []


def erase_sources(
    draft: Draft, to_remove: Sequence[entries.AnySource], derived: Sequence[str]
) -> None:
    """Blank these sources, and any of the `derived` memories that outlasts that."""
    blanks = {source.id: blank(source) for source in to_remove if not source.erased}
    sources.store_and_derive(draft, blanks.values(), erasing=True)
    for memory in map(draft.get, derived):
        if isinstance(memory, entries.Fact | entries.Artifact) and memory.text:
            draft.put(blank(memory), scrub=True)


def _selected(decision: Decision, event: ForgetEvent | EraseEvent) -> list[entries.AnySource]:
    draft = decision.draft
    if event.memory_id is not None:
        found = with_replies(draft, memory_named(decision, event.memory_id))
        return sources.with_quoting(draft, found)
    said = select("episode", "claim", "document", "plan", "record")
    if event.conversation is None:
        return draft.sources(said.where(project=event.project) if event.project else said)
    named = draft.sources(said.where(conversation=event.conversation))
    if not (found := [source for source in named if is_seen_in(event.project, source.project)]):
        raise NotFound("this scope has no conversation of that name")
    return sources.with_quoting(draft, found)


def rewrite(
    scope: ScopeKey, versions: Sequence[entries.Entry], present: entries.Entry, model: str
) -> Iterator[ChangeRecord | VectorRecord]:
    """Each earlier version again, under its own key, holding only what the present one does."""
    for past in versions:
        seq = past.revised // entries.PLACES
        own = {name: value for name, value in vars(past).items() if name in _OWN}
        if isinstance(past, entries.StoredMemory) and isinstance(present, entries.StoredMemory):
            own |= {"embedded": 0, "state": past.state if present.text else "forgotten"}
            if past.embedded == past.version:
                yield VectorRecord(
                    **scope._asdict(),
                    seq=seq,
                    memory_id=past.id,
                    version=past.version,
                    model=model,
                    vector=b"",
                )
        entry = entries.without_usage(present).model_copy(update=own)
        yield ChangeRecord(**scope._asdict(), seq=seq, entry=entry, rewritten=True)


def is_erased_with(letter: DeadLetter, event: Event, texts: Sequence[str]) -> bool:
    """Whether an erasure takes this dead letter. One that could not be read has no known owner."""

    def holds(text: str, quotes: str = "") -> bool:
        spellings = (json.dumps(text, ensure_ascii=plain)[1:-1] for plain in (True, False))
        return any(
            f"{quotes}{spelling}{quotes}" in letter.payload for spelling in (text, *spellings)
        )

    named = holds(event.user, '"') and (event.tenant == "default" or holds(event.tenant, '"'))
    if (letter.tenant, letter.user) != tuple(event.scope) and not (letter.user is None and named):
        return False
    if isinstance(event, EraseEvent) and event.everything:
        return (
            event.project is None
            or holds(event.project, '"')
            or any(map(holds, filter(None, texts)))
        )
    return any(map(holds, filter(None, texts))) or bool(
        event.conversation and holds(event.conversation, '"')
    )
