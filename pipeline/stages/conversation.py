"""Messages and actions: each becomes an episode, and may give facts."""

import re
from collections.abc import Sequence
from typing import Any

from memstream.pipeline.stages import artifacts, sources, turns
from memstream.pipeline.stages.claiming import Claimant, plain
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.forgetting import clearly_named
from memstream.pipeline.stages.language.extract import Parse, parse, statements
from memstream.pipeline.stages.language.speech import without_context
from memstream.pipeline.stages.language.subjects import USER
from memstream.pipeline.stages.language.words import terms, tokenise
from memstream.pipeline.stages.language.worth import is_small_talk
from memstream.pipeline.stages.reading import Reading, Rules, file_action
from memstream.pipeline.stages.selection import CURRENT, Selection, tag
from memstream.pipeline.tables import table
from memstream.schemas.entries import Episode, Fact, Preference, Shape
from memstream.schemas.events import ActionEvent, MessageEvent
from memstream.schemas.messages import Message

_CONTEXT_TURNS = 4
_ROLE_PLAY_TURNS = 6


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
        parsed = parse_message(message, rules)
        context = [e for e in before[-_CONTEXT_TURNS:] if e.live and e.valid_from <= reading.at]
        pretending = turns_of_pretence(parsed, context)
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
                        rules.refining and implicit and parsed and not is_small_talk(text)
                    ),
                    metadata=event.metadata,
                )
            )
            for part, text in enumerate(turn.passages)
        ]
        if parsed and (parsed.pretending or not pretending):
            hear(claimant, parsed, episodes, context, implicit=implicit)
        follows = episodes[0].id
        before += draft.each(Episode, [follows])
    remarks = [f"skipped {repeated} resent"] * bool(repeated)
    if skipped := event.skipped_parts:
        remarks.append(f"skipped {skipped} part{'s' * (skipped > 1)} without text")
    return remarks


def resent_in(reason: str) -> int:
    """How many messages an operation with this reason passed over."""
    return sum(map(int, re.findall(r"skipped (\d+) resent", reason)))


def parse_message(message: Message, rules: Rules) -> Parse | None:
    """Only what a user says can give facts."""
    return (
        parse(without_context(message.content), rules.attributes)
        if message.role == "user"
        else None
    )


def turns_of_pretence(parsed: Parse | None, context: Sequence[Episode]) -> int:
    if parsed and parsed.pretending is not None:
        return _ROLE_PLAY_TURNS + 1 if parsed.pretending else 0
    left = context[-1].pretending if context else 0
    return max(0, left - 1) if parsed else left


def hear(
    claimant: Claimant,
    parsed: Parse,
    episodes: list[Episode],
    context: list[Episode],
    *,
    implicit: bool,
) -> None:
    draft, rules = claimant.draft, claimant.rules
    name = episodes[0].subject
    speaker = name or USER
    earlier = [
        (e.text, e.role == "user" and e.subject == name) for e in context[-3:] if e.role != "tool"
    ]
    addressee = next((e.subject for e in reversed(context) if e.subject != name), None)
    said = statements(
        parsed,
        speaker,
        claimant.reading.at,
        rules.attributes,
        earlier if parsed.needs_context else (),
        addressee,
    )
    recent = [
        fact_id for episode in context if episode.subject == name for fact_id in episode.facts
    ]
    for verdict in claimant.weigh([s for s in said if implicit or s.explicit], speaker, recent):
        wanted = {*verdict.statement.shape.values}
        holder = episodes[0]
        if len(episodes) > 1:
            holder = max(episodes, key=lambda e: len(wanted & {*terms(tokenise(e.text))}))
        claimant.carry_out(verdict, episode_ids=[holder.id])
    for request in () if name and addressee else parsed.to_forget:
        if named := clearly_named(draft, request, speaker, rules):
            # The request repeats what it asks to have forgotten, so it goes too.
            doomed = [source for fact in named for source in sources.behind(draft, fact)]
            sources.mark(draft, [*doomed, *episodes], claimant.operation_id, "hidden")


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
