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

    turns = _Turns(draft.find(Episode, select(fingerprint={*prints})))
    found = 0, last.id
    ends = turns.saying(prints[0])
    for length in range(1, len(prints) + 1):
        if not ends:
            break
        onward = turns.after(ends) & turns.saying(prints[length]) if length < len(prints) else 0
        # Away from the tail, a path counts only when new turns follow it. A list that matches
        # whole is an old exchange said again, and may change what is true.
        if ends & turns.bit_of(last.id):
            found = length, last.id
        elif 2 <= length < len(prints) and not onward:
            found = length, turns.newest_of(ends)
        ends = onward
    return found


class _Turns:
    """Stored turns, oldest first. A set of them is an integer, with one bit for each.

    Nearly every turn follows the one before it, so one shift takes a whole set a step forward. A
    thousand turns that all say "ok" then cost no more than a thousand that differ.
    """

    def __init__(self, turns: Sequence[Episode]) -> None:
        self._ids = [turn.id for turn in turns]
        self._bits = {turn.id: 1 << place for place, turn in enumerate(turns)}
        self._saying: dict[str | None, int] = {}
        self._in_line = 0  # those that follow the turn before them
        self._branches: dict[int, int] = {}  # the others, by the turn that they follow
        for turn in turns:
            bit, parent = self._bits[turn.id], self.bit_of(turn.follows)
            self._saying[turn.fingerprint] = self.saying(turn.fingerprint) | bit
            if parent << 1 == bit:
                self._in_line |= bit
            elif parent:
                self._branches[parent] = self._branches.get(parent, 0) | bit

    def bit_of(self, turn_id: str | None) -> int:
        return self._bits.get(turn_id or "", 0)

    def saying(self, fingerprint: str | None) -> int:
        return self._saying.get(fingerprint, 0)

    def after(self, turns: int) -> int:
        following = (turns << 1) & self._in_line
        for parent, children in self._branches.items():
            following |= children if turns & parent else 0
        return following

    def newest_of(self, turns: int) -> str:
        return self._ids[turns.bit_length() - 1]
