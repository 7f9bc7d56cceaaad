"""The one place where events become oplog records."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import groupby

from memstream.consumers.intake import Intake, take_in
from memstream.consumers.projector import Projector
from memstream.pipeline.adapters.embedder import Embedder
from memstream.pipeline.adapters.index import Watermark
from memstream.pipeline.adapters.log import Arrival, Log, Tail
from memstream.pipeline.stages.decide import decide
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.erasure import concerns
from memstream.pipeline.stages.reading import Rules
from memstream.pipeline.store import Store
from memstream.schemas.entries import StoredMemory
from memstream.schemas.errors import Denied, InvalidInput, Unavailable
from memstream.schemas.events import EraseEvent, ProposalEvent, RestoreEvent
from memstream.schemas.oplog import (
    ChangeRecord,
    DeadLetter,
    OffsetRecord,
    Record,
    VectorRecord,
)
from memstream.schemas.scope import Scope

_logger = logging.getLogger("memstream.writer")

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class Writer:
    """It keeps no state between batches, so a failed batch can simply be written again."""

    def __init__(
        self,
        log: Log,
        partition: int,
        tail: Tail,
        projector: Projector,
        embedder: Embedder,
        rules: Rules,
        *,
        clock: Clock = system_clock,
        on_visible: Callable[[float], None] = lambda seconds: None,
    ) -> None:
        self._log = log
        self._partition = partition
        self._tail = tail
        self._projector = projector
        self._embedder = embedder
        self._rules = rules
        self._clock = clock
        self._on_visible = on_visible

    def catch_up(self) -> Watermark:
        return self._projector.catch_up(self._partition, self._tail.read)

    def write(self, arrivals: Sequence[Arrival]) -> None:
        intake = take_in(self._log, self._partition, arrivals, self._rules, self._clock())
        # These two read and write past the draft, so each has a batch to itself.
        special = {
            a.offset for a, r in intake.readings if isinstance(r.event, EraseEvent | RestoreEvent)
        }
        if not special:
            self._write(intake, arrivals)
            return
        for _, group in groupby(
            arrivals, lambda arrival: arrival.offset in special and [arrival.offset]
        ):
            part = list(group)
            self._write(take_in(self._log, self._partition, part, self._rules, self._clock()), part)

    def _write(self, intake: Intake, arrivals: Sequence[Arrival]) -> None:
        """Decide on a batch, make it durable, then make it visible."""
        self._embedder.embed(text for _, r in intake.readings for text in r.likely_texts)  # slow
        with self._tail.exclusive():
            start, decided = self.catch_up()
            if decided >= arrivals[-1].offset:
                return
            self._forward(intake, after=decided)
            records = self._with_vectors(list(self._decide(intake, after=decided)))
            records.append(
                OffsetRecord(
                    partition=self._partition,
                    offset=arrivals[-1].offset,
                    partitions=self._log.partitions,
                )
            )
            dead_letters = [letter for letter in intake.dead_letters if letter.offset > decided]
            doomed = self._erased_letters(intake, records)
            position = self._tail.append(records, dead_letters)
        if doomed:
            self._log.drop_dead_letters(doomed)
            self._embedder.clear()
        if not self._projector.apply(self._partition, records, start, position):
            self.catch_up()

        visible = self._clock()
        for arrival, _ in intake.readings:
            if arrival.offset > decided:
                self._on_visible(max(0.0, (visible - arrival.written_at).total_seconds()))
        for letter in dead_letters:
            _logger.warning(
                "Dead letter at %d:%d: %s", letter.partition, letter.offset, letter.cause
            )

    def _erased_letters(
        self, intake: Intake, records: list[Record]
    ) -> Callable[[DeadLetter], bool] | None:
        """Asked before an erasure is appended, while the index still has its words."""
        event = intake.readings[0][1].event if intake.readings else None
        if not isinstance(event, EraseEvent):
            return None
        for record in records:
            if record.type == "operation" and not record.refusal:
                erased = [c.memory_id for c in record.operation.changes if c.effect == "erased"]
                before = Store(self._projector.index, event.scope).entries(erased)
                texts = [memory.text for memory in before if isinstance(memory, StoredMemory)]
                return partial(concerns, event=event, texts=texts)
        return None

    def _forward(self, intake: Intake, *, after: int) -> None:
        """At least once is enough: by now each has the id by which a repeat is recognised."""
        strays = (stray for stray in intake.strays if stray[0].offset > after)
        for written_at, group in groupby(strays, lambda stray: stray[0].written_at):
            self._log.publish([(scope, raw) for _, scope, raw in group], written_at=written_at)

    def _decide(self, intake: Intake, *, after: int) -> Iterator[Record]:
        drafts: dict[Scope, Draft] = {}
        for arrival, reading in intake.readings:
            if arrival.offset <= after:
                continue
            event, scope = reading.event, reading.event.scope
            if scope not in drafts:
                drafts[scope] = Draft(Store(self._projector.index, scope))
            try:
                records = decide(reading, drafts[scope], self._rules, now=self._clock())
                if records and isinstance(event, ProposalEvent) and event.failure:
                    intake.reject(
                        arrival, InvalidInput(f"the refiner failed: {event.failure}"), event
                    )
                yield from records
            except (Unavailable, Denied):
                raise
            except Exception as error:  # noqa: BLE001 - one event must not stop its partition
                drafts[scope].discard()
                intake.reject(arrival, error, event)

    def _with_vectors(self, records: list[Record]) -> list[Record]:
        have = {(r.memory_id, r.version) for r in records if r.type == "vector" and r.vector}
        gists = [_new_gist(record, have) for record in records]
        vectors = self._embedder.embed(filter(None, gists))
        complete: list[Record] = []
        for record, gist in zip(records, gists, strict=True):
            complete.append(record)
            if gist and isinstance(record, ChangeRecord):
                complete.append(
                    VectorRecord(
                        tenant=record.tenant,
                        user=record.user,
                        seq=record.seq,
                        memory_id=record.entry.id,
                        version=record.entry.version,
                        model=self._embedder.name,
                        vector=vectors[gist],
                    )
                )
        return complete


def _new_gist(record: Record, have: set[tuple[str, int]]) -> str | None:
    if not isinstance(record, ChangeRecord) or not isinstance(record.entry, StoredMemory):
        return None
    entry = record.entry
    wanted = entry.embedded == entry.version and (entry.id, entry.version) not in have
    return entry.gist if wanted else None
