"""What the writer tells of each append, for metrics."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from memstream.pipeline.adapters.log.protocol import Arrival
from memstream.pipeline.write.prepare import PreparedEvent
from memstream.schemas.oplog import DeadLetter, Record

STAGES = ("queue", "decide", "embed", "append", "project")


class Report(NamedTuple):
    events: Sequence[tuple[Arrival, PreparedEvent]]
    records: Sequence[Record]
    dead_letters: Sequence[DeadLetter]
    ends: Sequence[datetime]  # of each stage. The first begins when an event is written.
