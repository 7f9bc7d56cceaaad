"""Change the status of claims and episodes, and derive again all that rests on them."""

from collections.abc import Iterable

from memstream.pipeline.artifacts.follow import actions_on, places_of, refold
from memstream.pipeline.facts.derive import claims_of, derive_facts
from memstream.pipeline.store.selection import select
from memstream.pipeline.write import documents
from memstream.pipeline.write.draft import Draft
from memstream.schemas.entries import (
    PLACES,
    AnyMemory,
    AnySource,
    Artifact,
    Claim,
    Document,
    Episode,
    Fact,
    Mark,
    Summary,
)


def sources_of(draft: Draft, memory: AnyMemory) -> list[AnySource]:
    """What goes with a memory. A fact takes its episodes, but not their other facts."""
    if isinstance(memory, Fact):
        claims = [c for c in claims_of(draft, memory.slot) if c.fact_id == memory.id]
        episodes = draft.each(Episode, (id_ for c in claims for id_ in c.episode_ids))
        return [*claims, *episodes, *(d for c in claims if c.explicit for d in _denials(draft, c))]
    if isinstance(memory, Artifact):
        return [*actions_on(draft, memory)]
    if isinstance(memory, Document):
        return [*documents.passages_of(draft, memory.document)]
    return [memory, *draft.find(Claim, select("claim", cites=memory.id))]


def _denials(draft: Draft, claim: Claim) -> list[Claim]:
    """An explicit fact that ends another says so in the same words, in the same operation."""
    made = draft.find(Claim, select("claim").made_by(claim.order // PLACES))
    return [other for other in made if other.denies and other.text == claim.text]


def mark(draft: Draft, sources: Iterable[AnySource], operation_id: str, how: Mark) -> None:
    fresh = (draft.get(source_id) for source_id in dict.fromkeys(s.id for s in sources))
    marked = [
        source.model_copy(update={"marks": {**source.marks, operation_id: how}})
        for source in fresh
        if isinstance(source, Claim | Document | Episode) and not source.erased
    ]
    store_and_derive(draft, marked)


def store_and_derive(draft: Draft, sources: Iterable[AnySource], *, erasing: bool = False) -> None:
    slots: dict[str, None] = {}
    texts: dict[str, None] = {}
    actions: list[Episode] = []
    for source in sources:
        if isinstance(source, Episode):
            before = draft.get(source.id)
            source = source.model_copy(update={"state": source.standing})
            actions += [before] if isinstance(before, Episode) and before.action else []
            if not source.live:
                _drop_summary(draft, source.conversation, erasing)
        elif isinstance(source, Claim):
            slots[source.slot] = None
        elif isinstance(source, Document):
            texts[source.document] = None
        draft.put(source, scrub=erasing)
    for document in texts:
        documents.derive(draft, document)
    for slot in slots:
        derive_facts(draft, slot, recheck=True, erasing=erasing)
    if actions:
        refold(draft, places_of(actions), erasing=erasing)


def summary_id(draft: Draft, conversation: str | None) -> str:
    return draft.scope.id("summary", conversation)


def _drop_summary(draft: Draft, conversation: str | None, erasing: bool) -> None:
    """It may repeat anything that was said, so it lives only while all of that does."""
    for summary in draft.each(Summary, [summary_id(draft, conversation)]):
        draft.put(summary.model_copy(update={"text": ""}), scrub=erasing)
