"""Find facts again in a scope's stored messages, with today's models."""

from collections.abc import Iterator
from dataclasses import replace

from memstream.pipeline.stages import sources
from memstream.pipeline.stages.claiming import Claimant
from memstream.pipeline.stages.hearing import hear, turns_of_pretence
from memstream.pipeline.stages.language.speech import own_speech
from memstream.pipeline.stages.selection import CURRENT, Selection
from memstream.schemas.entries import Claim, Episode, Preference


def reextract(claimant: Claimant) -> list[str]:
    """It is one operation, and can be undone like any other."""
    draft = claimant.draft
    claims = draft.find(Claim, Selection(("claim",)))
    # What a person or the refiner has stated, corrected or taken back is left as it is.
    settled = {
        c.slot for c in claims if c.explicit or c.erased or c.is_marked("hidden") or c.refined
    }
    spared = {id_ for claim in claims if claim.slot in settled for id_ in claim.episode_ids}
    messages = list(_messages(draft.find(Episode, Selection(("episode", CURRENT)))))
    again = {e.id for m in messages if spared.isdisjoint(p.id for p in m) for e in m}
    outgoing = [claim for claim in claims if claim.live and again & {*claim.episode_ids}]
    sources.mark(draft, outgoing, claimant.operation_id, "overruled")

    choices = [p for p in draft.find(Preference, Selection(("preference",))) if p.live]
    before: dict[str | None, list[Episode]] = {}
    for passages in messages:
        first = passages[0]
        context = before.setdefault(first.conversation, [])
        said = own_speech("\n".join(p.text for p in passages)) if first.role == "user" else None
        pretending = {"pretending": turns_of_pretence(said, context)}
        if said and first.id in again:
            implicit = next((p.implicit for p in reversed(choices) if p.order < first.order), True)
            origin = {
                name: getattr(first, name)
                for name in ("sources", "agent", "conversation", "metadata")
            }
            then = replace(
                claimant, reading=replace(claimant.reading, at=first.valid_from), origin=origin
            )
            message = [first.model_copy(update=pretending), *passages[1:]]
            hear(then, said, message, context, implicit=implicit)
        heard = draft.each(Episode, [first.id])[0].model_copy(update=pretending)
        context[:] = [*context[-3:], heard]
    return []


def _messages(episodes: list[Episode]) -> Iterator[list[Episode]]:
    """Each message's passages."""
    passages: list[Episode] = []
    for episode in (e for e in episodes if e.role):
        if passages and (episode.fingerprint or episode.sources != passages[0].sources):
            yield passages
            passages = []
        passages.append(episode)
    if passages:
        yield passages
