"""For `recall.py`: read "before I moved" in a query, and find when that was."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from memstream.pipeline.read.query import cue
from memstream.schemas.entries import AnyMemory
from memstream.schemas.memories import Memory

_SURE = 0.5  # the least score of the hit that dates the event
_SURE_TOO = 0.8  # of the best score, for another telling of it


class Anchor(NamedTuple):
    """An event, and the side of it that a query is after."""

    at: datetime
    before: bool

    def admits(self, memory: AnyMemory) -> bool:
        return memory.valid_from < self.at if self.before else memory.stated_at >= self.at


def anchored(text: str, recall: Callable[[str], list[Memory]]) -> tuple[str, Anchor | None]:
    """The query and its anchor. "Before" loses its clause, which would only find the event."""
    clause = cue("anchor").search(text)
    hits = recall(clause["event"]) if clause else []
    if not clause or not hits or (best := hits[0].score or 0) < _SURE:
        return text, None
    before = clause["side"].lower() == "before"
    tellings = [hit for hit in hits if (hit.score or 0) >= _SURE_TOO * best]
    rest = text.replace(clause[0], "before") if before and clause.start() else text
    return rest, Anchor((max if before else min)(hit.valid_from for hit in tellings), before)
