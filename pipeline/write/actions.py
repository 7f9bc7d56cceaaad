"""The handler of an action event: it stores an episode, and updates artifacts or claims a fact."""

from typing import Any

from memstream.pipeline.artifacts.follow import follow
from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.exact import plain
from memstream.pipeline.store.kinds import subject_and_key
from memstream.pipeline.store.selection import select
from memstream.pipeline.tables import table
from memstream.pipeline.text.words import content_terms, tokenise
from memstream.pipeline.write.conversation import keeps_implicit, new_episode
from memstream.pipeline.write.prepare import file_action
from memstream.schemas.entries import Episode, Fact, Shape
from memstream.schemas.events import ActionEvent


def record_action(decision: Decision, event: ActionEvent) -> list[str]:
    draft, prepared = decision.draft, decision.prepared
    (turn,) = prepared.turns
    episodes = []
    for part, text in enumerate(turn.passages):
        fields = {"action": None if part else file_action(event), "metadata": event.metadata}
        episode = new_episode(prepared, (0, part), text=text, searchable=turn.searchable, **fields)
        episodes.append(draft.put(episode))
    if episodes[0].action:
        follow(draft, episodes[0])
    elif keeps_implicit(draft):
        _claim_outcome(decision, event, episodes[0])
    return [] if event.ok else ["the action failed"]


def _claim_outcome(decision: Decision, event: ActionEvent, episode: Episode) -> None:
    """Claim a fact for an action that is on no file: a failed attempt, or a success."""
    verbs = table("write/actions")
    subject = event.target[:256]
    said = content_terms(tokenise(episode.text[:300]))
    fields: dict[str, Any] = {
        "text": episode.text,
        "shape": Shape(values=said[:8], lasting=False, attribute=None if event.ok else "attempt"),
        "episode_ids": [episode.id],
    }
    if not event.ok:
        decision.add(subject, "failed attempt", plain(episode.text), many=True, **fields)
    elif event.action not in verbs["looking"]:
        undone = (verb for verb, undoing in verbs["undone_by"].items() if undoing == event.action)
        keys = [subject_and_key(subject, verb) for verb in undone]
        standing = decision.draft.find(Fact, select("fact", flag="current", key=keys))
        for fact in standing:
            decision.retract(fact, **fields)
        if not standing:
            decision.add(subject, event.action, plain(episode.text), many=False, **fields)
