"""The handler of a message event: it stores each new turn as episodes, and extracts their facts."""

from typing import Any

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.extract import extract_facts, role_play_turns_left
from memstream.pipeline.reversal.forgetting import forget_on_request
from memstream.pipeline.store.selection import select
from memstream.pipeline.text.small_talk import is_small_talk
from memstream.pipeline.text.speech import own_speech
from memstream.pipeline.write import resent
from memstream.pipeline.write.draft import Draft
from memstream.pipeline.write.prepare import PreparedEvent
from memstream.schemas.entries import Episode, Preference
from memstream.schemas.events import MessageEvent

_CONTEXT_TURNS = 4


def keeps_implicit(draft: Draft) -> bool:
    """Whether this user lets messages and actions give facts."""
    choices = [p for p in draft.find(Preference, select("preference")) if p.live]
    return choices[-1].implicit if choices else True


def record_messages(decision: Decision, event: MessageEvent) -> list[str]:
    draft, prepared, rules = decision.draft, decision.prepared, decision.rules
    before = resent.latest_turns(draft, event, _CONTEXT_TURNS)
    prints = [resent.fingerprint(event, turn.message) for turn in prepared.turns if turn.message]
    repeated, follows = resent.count_resent(draft, event, prints, before[-1] if before else None)
    implicit = keeps_implicit(draft)
    for number, turn in enumerate(prepared.turns[repeated:], repeated):
        message = turn.message
        assert message is not None
        speech = own_speech(message.content) if message.role == "user" else None
        context = [e for e in before[-_CONTEXT_TURNS:] if e.live and e.valid_from <= prepared.at]
        pretending = role_play_turns_left(speech, context)
        sitting, position = resent.place_after(before[-1] if before else None, prepared)
        refining = rules.refining and implicit and speech is not None
        episodes = []
        for part, text in enumerate(turn.passages):
            episode = new_episode(
                prepared,
                (number, part),
                sitting=sitting,
                position=position + part,
                passages=len(turn.passages) - part,
                text=text,
                role=message.role,
                subject=message.name,
                fingerprint=None if part else prints[number],
                follows=None if part else follows,
                pretending=pretending,
                unrefined=refining and not is_small_talk(text),
                metadata=event.metadata,
            )
            episodes.append(draft.put(episode, new=True))
        if speech:
            extract_facts(decision, speech, episodes, context, implicit=implicit)
            forget_on_request(decision, speech, episodes, context)
        follows = episodes[0].id
        before += draft.each(Episode, [follows])
    decision.resent = repeated
    remarks = [f"skipped {repeated} resent"] if repeated else []
    if skipped := event.skipped_parts:
        remarks.append(f"skipped {skipped} part{'s' * (skipped > 1)} without text")
    return remarks


def new_episode(prepared: PreparedEvent, place: tuple[int, ...], **fields: Any) -> Episode:
    event = prepared.event
    return Episode(
        id=event.scope.id("episode", prepared.event_id, *place),
        sources=[prepared.event_id],
        valid_from=prepared.at,
        project=event.project,
        agent=event.agent,
        conversation=event.conversation,
        **fields,
    )
