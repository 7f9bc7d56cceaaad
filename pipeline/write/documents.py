"""The handler of `add_document`. Of a source's versions, the newest that stands is current."""

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.write import series
from memstream.schemas.entries import Document
from memstream.schemas.events import DocumentEvent


def add(decision: Decision, event: DocumentEvent) -> list[str]:
    draft, prepared = decision.draft, decision.prepared
    document = draft.scope.id_in(event.project, "document", event.source)
    (turn,) = prepared.turns
    current = [p for p in series.members(draft, document) if p.state == "current"]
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
                project=event.project,
                agent=event.agent,
                conversation=event.conversation,
                metadata=event.metadata,
            )
        )
    series.derive(draft, document)
    return []
