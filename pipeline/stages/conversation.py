"""Messages and actions: each becomes an episode, and may give facts."""

import re
from typing import Any

from memstream.pipeline.stages import artifacts, turns
from memstream.pipeline.stages.claiming import Claimant
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.forgetting import forget_on_request
from memstream.pipeline.stages.hearing import hear, turns_of_pretence
from memstream.pipeline.stages.language.exact import plain
from memstream.pipeline.stages.language.small_talk import is_small_talk
from memstream.pipeline.stages.language.speech import own_speech
from memstream.pipeline.stages.language.words import terms, tokenise
from memstream.pipeline.stages.reading import Reading, file_action
from memstream.pipeline.stages.selection import CURRENT, Selection, tag
from memstream.pipeline.tables import table
from memstream.schemas.entries import Episode, Fact, Preference, Shape
from memstream.schemas.events import ActionEvent, MessageEvent

_CONTEXT_TURNS = 4


def keeps_implicit(draft: Draft) -> bool:
    choices = [p for p in draft.find(Preference, Selection(all_of=("preference",))) if p.live]
    return choices[-1].implicit if choices else True


def record_messages(claimant: Claimant, event: MessageEvent) -> list[str]:
    draft, reading, rules = claimant.draft, claimant.reading, claimant.rules
    before = turns.latest(draft, event.conversation, _CONTEXT_TURNS)
    prints = [turns.fingerprint(event, turn.message) for turn in reading.turns if turn.message]
    repeated, follows = turns.resent(draft, event, prints, before[-1] if before else None)
    implicit = keeps_implicit(draft)
    for number, turn in enumerate(reading.turns[repeated:], repeated):
        message = turn.message
        assert message is not None
        speech = own_speech(message.content) if message.role == "user" else None
        context = [e for e in before[-_CONTEXT_TURNS:] if e.live and e.valid_from <= reading.at]
        pretending = turns_of_pretence(speech, context)
        sitting, position = turns.place_after(before[-1] if before else None, reading)
        episodes = [
            draft.put(
                _episode(
                    reading,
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
                    unrefined=bool(
                        rules.refining
                        and implicit
                        and speech is not None
                        and not is_small_talk(text)
                    ),
                    metadata=event.metadata,
                )
            )
            for part, text in enumerate(turn.passages)
        ]
        if speech:
            hear(claimant, speech, episodes, context, implicit=implicit)
            forget_on_request(claimant, speech, episodes, context)
        follows = episodes[0].id
        before += draft.each(Episode, [follows])
    remarks = [f"skipped {repeated} resent"] * bool(repeated)
    if skipped := event.skipped_parts:
        remarks.append(f"skipped {skipped} part{'s' * (skipped > 1)} without text")
    return remarks


def resent_in(reason: str) -> int:
    """How many messages an operation with this reason passed over."""
    return sum(map(int, re.findall(r"skipped (\d+) resent", reason)))


def record_action(claimant: Claimant, event: ActionEvent) -> list[str]:
    draft, reading = claimant.draft, claimant.reading
    (turn,) = reading.turns
    episodes = [
        draft.put(
            _episode(
                reading,
                (0, part),
                text=text,
                searchable=turn.searchable,
                action=None if part else file_action(event),
                metadata=event.metadata,
            )
        )
        for part, text in enumerate(turn.passages)
    ]
    if episodes[0].action:
        artifacts.follow(draft, episodes[0])
    elif keeps_implicit(draft):
        _claim_outcome(claimant, event, episodes[0])
    return [] if event.ok else ["the action failed"]


def _claim_outcome(claimant: Claimant, event: ActionEvent, episode: Episode) -> None:
    """The latest success of a verb on a target is current. Every failed attempt stays so."""
    verbs = table("actions")
    subject = event.target[:256]
    said = terms(tokenise(episode.text[:300]))
    fields: dict[str, Any] = {
        "text": episode.text,
        "shape": Shape(values=said[:8], lasting=False, attribute=None if event.ok else "attempt"),
        "episode_ids": [episode.id],
    }
    if not event.ok:
        claimant.add(subject, "failed attempt", plain(episode.text), many=True, **fields)
    elif event.action not in verbs["looking"]:
        undone = (verb for verb, undoing in verbs["undone_by"].items() if undoing == event.action)
        keys = tuple(tag("key", subject.casefold(), verb) for verb in undone)
        standing = claimant.draft.find(Fact, Selection(all_of=("fact", CURRENT), any_of=keys))
        for fact in standing:
            claimant.retract(fact, **fields)
        if not standing:
            claimant.add(subject, event.action, plain(episode.text), many=False, **fields)


def _episode(reading: Reading, place: tuple[int, ...], **fields: Any) -> Episode:
    event = reading.event
    return Episode(
        id=event.scope.id("episode", reading.event_id, *place),
        sources=[reading.event_id],
        valid_from=reading.at,
        agent=event.agent,
        conversation=event.conversation,
        **fields,
    )
