"""For `conversation.py`: tell how many of an event's messages are stored already.

Each stored turn names the one that it follows, so a conversation is a tree: an answer that was
generated again starts a branch. A list of messages is a resend as far as it walks a path of it.
"""

from collections.abc import Sequence
from datetime import timedelta

from memstream.pipeline.store.selection import select
from memstream.pipeline.text.speech import without_context
from memstream.pipeline.write.draft import Draft
from memstream.pipeline.write.prepare import PreparedEvent
from memstream.schemas.entries import Episode
from memstream.schemas.events import MessageEvent
from memstream.schemas.messages import Message

_LONG_PAUSE = timedelta(hours=3)


def fingerprint(event: MessageEvent, message: Message) -> str:
    """A hash salted with the scope and conversation, which can outlive the words."""
    said = without_context(message.content).strip()
    return event.scope.id_in(event.project, event.conversation, message.role, message.name, said)


def latest_turns(draft: Draft, event: MessageEvent, count: int) -> list[Episode]:
    turns = select(flag="turn", project=event.project, conversation=event.conversation)
    return draft.find(Episode, turns, newest=count)


def place_after(last: Episode | None, prepared: PreparedEvent) -> tuple[str, int]:
    """The sitting and position of the turn that follows this one."""
    if last and last.sitting and abs(prepared.at - last.valid_from) <= _LONG_PAUSE:
        return last.sitting, last.position + last.passages
    return prepared.event.scope.id("sitting", prepared.event_id)[:12], 0


def count_resent(
    draft: Draft, event: MessageEvent, prints: Sequence[str], last: Episode | None
) -> tuple[int, str | None]:
    """Return how many leading messages are stored already, and the turn that the rest follow."""
    if last is None or not prints:
        return 0, None
    if len(prints) == 1:
        # Outside a conversation, or from another agent, the same words are a second statement.
        same_voice = event.conversation is not None and last.agent == event.agent
        return int(same_voice and last.fingerprint == prints[0]), last.id

    said: dict[str | None, list[Episode]] = {}
    for turn in draft.find(Episode, select(fingerprint=prints)):
        said.setdefault(turn.fingerprint, []).append(turn)
    found = 0, last.id
    ends: list[str] = []
    for length, mark in enumerate(prints, 1):
        ends = [t.id for t in said.get(mark, []) if length == 1 or t.follows in ends]
        if not ends:
            # Away from the tail, a path counts only when new turns follow it. A list that
            # matches whole is an old exchange said again, and may change what is true.
            break
        if last.id in ends:
            found = length, last.id
        elif length >= 2 and length < len(prints) and _branches(said, ends, prints[length]):
            found = length, ends[-1]
    return found


def _branches(said: dict[str | None, list[Episode]], ends: list[str], following: str) -> bool:
    return not any(turn.follows in ends for turn in said.get(following, []))
