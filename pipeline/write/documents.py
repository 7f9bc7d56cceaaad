"""The handler of `add_document`. Of a source's versions, the newest that stands is current."""

from itertools import groupby

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.store.selection import select
from memstream.pipeline.write.draft import Draft
from memstream.schemas.entries import Document
from memstream.schemas.events import DocumentEvent


def passages_of(draft: Draft, document: str) -> list[Document]:
    """The passages of every version of a document, oldest first."""
    found = draft.find(Document, select("document", part_of=document))
    return sorted(found, key=lambda passage: (passage.valid_from, passage.order))


def add(decision: Decision, event: DocumentEvent) -> list[str]:
    draft, prepared = decision.draft, decision.prepared
    document = draft.scope.id("document", event.source)
    (turn,) = prepared.turns
    current = [p for p in passages_of(draft, document) if p.state == "current"]
    if [(p.text, p.metadata) for p in current] == [(t, event.metadata) for t in turn.passages]:
        return ["the document is unchanged"]
    for number, text in enumerate(turn.passages):
        draft.put(
            Document(
                id=draft.scope.id("passage", prepared.event_id, number),
                document=document,
                text=text,
                location=event.source,
                sources=[prepared.event_id],
                valid_from=prepared.at,
                agent=event.agent,
                conversation=event.conversation,
                metadata=event.metadata,
            )
        )
    derive(draft, document)
    return []


def derive(draft: Draft, document: str) -> None:
    """Set the state of each passage from the versions that stand."""
    replaced_at = None
    for _, group in groupby(reversed(passages_of(draft, document)), lambda p: p.sources):
        version = list(group)
        for passage in reversed(version):
            state = passage.standing
            if state == "current" and replaced_at:
                state = "superseded"
            draft.put(passage.model_copy(update={"state": state, "valid_to": replaced_at}))
        if not version[0].withdrawn:
            replaced_at = version[0].valid_from
