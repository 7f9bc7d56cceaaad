"""The handler of `rebuild --extract`: find a scope's facts again in its stored messages."""

from collections.abc import Iterator
from dataclasses import replace

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.extract import extract_facts, role_play_turns_left
from memstream.pipeline.reversal import sources
from memstream.pipeline.store.selection import select
from memstream.pipeline.text.speech import own_speech
from memstream.schemas.entries import Claim, Episode, Preference
from memstream.schemas.events import ReextractEvent


def reextract(decision: Decision, event: ReextractEvent) -> list[str]:
    """Withdraw the claims that were extracted, and make new ones. It can be undone."""
    draft = decision.draft
    claims = draft.find(Claim, select("claim"))
    # What a person or the refiner has stated, corrected or taken back is left as it is.
    settled = {
        c.slot for c in claims if c.explicit or c.erased or c.is_marked("hidden") or c.refined
    }
    spared = {id_ for claim in claims if claim.slot in settled for id_ in claim.episode_ids}
    messages = list(_messages(draft.find(Episode, select("episode", flag="current"))))
    again = {e.id for m in messages if spared.isdisjoint(p.id for p in m) for e in m}
    outgoing = [claim for claim in claims if claim.live and again & {*claim.episode_ids}]
    sources.mark(draft, outgoing, decision.operation_id, "overruled")

    choices = [p for p in draft.find(Preference, select("preference")) if p.live]
    before: dict[tuple[str | None, str | None], list[Episode]] = {}
    for passages in messages:
        first = passages[0]
        context = before.setdefault((first.project, first.conversation), [])
        said = own_speech("\n".join(p.text for p in passages)) if first.role == "user" else None
        pretending = {"pretending": role_play_turns_left(said, context)}
        if said and first.id in again:
            implicit = next((p.implicit for p in reversed(choices) if p.order < first.order), True)
            origin = {
                name: getattr(first, name)
                for name in ("sources", "project", "agent", "conversation", "metadata")
            }
            then = replace(
                decision, prepared=replace(decision.prepared, at=first.valid_from), origin=origin
            )
            message = [first.model_copy(update=pretending), *passages[1:]]
            extract_facts(then, said, message, context, implicit=implicit)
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
