"""Forgetting, which hides, and erasing, which writes each affected record again, empty."""

import json
from collections.abc import Iterator, Sequence

from memstream.pipeline.stages import sources
from memstream.pipeline.stages.blanks import blank
from memstream.pipeline.stages.claiming import Claimant
from memstream.pipeline.stages.commands import memory_named
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.forgetting import with_replies
from memstream.pipeline.stages.selection import SOURCE, Selection, tag
from memstream.schemas.entries import (
    PLACES,
    Artifact,
    Claim,
    Document,
    Entry,
    Episode,
    Fact,
    StoredMemory,
    without_usage,
)
from memstream.schemas.errors import NotFound
from memstream.schemas.events import EraseEvent, Event, ForgetEvent
from memstream.schemas.oplog import ChangeRecord, DeadLetter, VectorRecord
from memstream.schemas.scope import Scope

# What an earlier version keeps of its own when it takes the present one's content.
_OWN = ("version", "revised", "recorded_at", "valid_to")


def forget(claimant: Claimant, event: ForgetEvent) -> list[str]:
    draft = claimant.draft
    # After a double click, one undo must be enough.
    if event.memory_id and memory_named(draft, event.memory_id).state == "forgotten":
        return ["it is forgotten already"]
    sources.mark(draft, _selected(draft, event), claimant.operation_id, "hidden")
    return []


def erase(claimant: Claimant, event: EraseEvent) -> list[str]:
    draft = claimant.draft
    derived = Selection(any_of=("fact", "artifact"))
    named = [e.id for e in draft.select(derived)] if event.everything else [event.memory_id or ""]
    wipe(draft, _selected(draft, event), named)
    return []


def wipe(draft: Draft, doomed: Sequence[sources.AnySource], derived: Sequence[str]) -> None:
    """A memory whose sources were all withdrawn is derived from nothing, so it must be named."""
    blanks = {source.id: blank(source) for source in doomed if not source.erased}
    sources.restate(draft, blanks.values(), erasing=True)
    for memory in map(draft.get, derived):
        if isinstance(memory, Fact | Artifact) and memory.text:
            draft.put(blank(memory), scrub=True)


def _selected(draft: Draft, event: ForgetEvent | EraseEvent) -> list[sources.AnySource]:
    if event.memory_id is not None:
        return with_replies(draft, memory_named(draft, event.memory_id))
    within = SOURCE if event.conversation is None else tag("conversation", event.conversation)
    found: list[sources.AnySource] = [
        *draft.find(Episode, Selection(all_of=("episode", within))),
        *draft.find(Claim, Selection(all_of=("claim", within))),
        *draft.find(Document, Selection(all_of=("document", within))),
    ]
    if not found and event.conversation is not None:
        raise NotFound("this scope has no conversation of that name")
    return found


def rewrite(
    scope: Scope, versions: Sequence[Entry], present: Entry, model: str
) -> Iterator[ChangeRecord | VectorRecord]:
    """Each earlier version again, under its own key, holding only what the present one does."""
    for past in versions:
        seq = past.revised // PLACES
        own = {name: value for name, value in vars(past).items() if name in _OWN}
        if isinstance(past, StoredMemory) and isinstance(present, StoredMemory):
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
        entry = without_usage(present).model_copy(update=own)
        yield ChangeRecord(**scope._asdict(), seq=seq, entry=entry, rewritten=True)


def concerns(letter: DeadLetter, event: Event, texts: Sequence[str]) -> bool:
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
        return True
    return any(map(holds, filter(None, texts))) or bool(
        event.conversation and holds(event.conversation, '"')
    )
