"""The handler of an action event: it stores an episode, and updates artifacts or claims a fact."""

from memstream.pipeline.artifacts.follow import follow
from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.exact import plain
from memstream.pipeline.store.kinds import subject_and_key
from memstream.pipeline.store.selection import select
from memstream.pipeline.tables import table
from memstream.pipeline.work import lessons
from memstream.pipeline.write.conversation import keeps_implicit, new_episode
from memstream.pipeline.write.prepare import file_action
from memstream.schemas.entries import Episode, Fact
from memstream.schemas.events import ActionEvent


def record_action(decision: Decision, event: ActionEvent) -> list[str]:
    draft, prepared = decision.draft, decision.prepared
    (turn,) = prepared.turns
    implicit = keeps_implicit(draft)
    if not event.ok and implicit and lessons.count_repeat(decision, event, turn.passages):
        return ["the action failed again"]
    worked = event.ok and event.action not in table("write/actions")["looking"]
    episodes = []
    for part, text in enumerate(turn.passages):
        own = {} if part else {"action": file_action(event), "worked": worked}
        fields = {"text": text, "searchable": turn.searchable, "metadata": event.metadata, **own}
        episodes.append(draft.put(new_episode(prepared, (0, part), **fields), new=True))
    first = episodes[0]
    if not event.ok:
        if implicit:
            lessons.claim_failure(decision, event, first, turn.passages)
        return ["the action failed"]
    if first.action:
        follow(draft, first)
    elif worked and implicit:
        _claim_success(decision, event, first)
    return lessons.close_failures(decision, event, first, learning=implicit)


def _claim_success(decision: Decision, event: ActionEvent, episode: Episode) -> None:
    """Claim a fact for an action that is on no file, or end the one that it takes back."""
    subject, fields = lessons.subject_of(event), lessons.outcome(episode.text, [episode.id])
    undone_by = table("write/actions")["undone_by"]
    keys = [subject_and_key(subject, verb) for verb in undone_by if undone_by[verb] == event.action]
    taken_back = select("fact", flag="current", project=event.project, key=keys)
    standing = decision.draft.find(Fact, taken_back) if keys else []
    for fact in standing:
        decision.retract(fact, **fields)
    if not standing:
        decision.add(subject, event.action, plain(episode.text), many=False, **fields)
