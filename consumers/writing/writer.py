"""The writer: it takes a batch of events, appends what is decided to the oplog, and projects it.

`embedded.py` calls it on a directory, and a worker's lane on Kafka.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from typing import NamedTuple

from memstream.consumers.monitoring import tracing
from memstream.consumers.writing.drafts import Drafts
from memstream.consumers.writing.failures import belongs_to_the_event
from memstream.consumers.writing.intake import Intake, take_in
from memstream.consumers.writing.projector import Projector
from memstream.consumers.writing.report import Report
from memstream.pipeline.adapters.log.protocol import Arrival, Log, Tail
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.pipeline.reversal.erasure import is_erased_with
from memstream.pipeline.store.kinds import embedded_text
from memstream.pipeline.store.points import Watermark
from memstream.pipeline.store.scoped import Standing, Store
from memstream.pipeline.write.decide import decide
from memstream.pipeline.write.draft import Draft
from memstream.pipeline.write.prepare import PreparedEvent, Rules, prepare_event
from memstream.schemas.entries import StoredMemory
from memstream.schemas.errors import DamagedIndex, InvalidInput
from memstream.schemas.events import (
    EraseEvent,
    ProposalEvent,
    RestoreEvent,
    SweepEvent,
    decode_event,
)
from memstream.schemas.oplog import ChangeRecord, DeadLetter, OffsetRecord, Record, VectorRecord
from memstream.schemas.scope import ScopeKey

_logger = logging.getLogger("memstream.writer")

# A part is what is committed and projected at once. Events for the tagger take longer.
_PART = 64
_TAGGED_COUNTS_AS = 4
_SHOW_PREFERENCE = ("message", "configure")
# These bypass the draft, so each is a part by itself, and is decided under the lock.
_Alone = EraseEvent | RestoreEvent | SweepEvent

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class _Plan(NamedTuple):
    """What to append, provided that the oplog still ends where it did."""

    start: Watermark
    records: list[Record]
    intake: Intake | None = None  # None if the records only bring scopes back from the archive
    ends: tuple[datetime, ...] = ()  # when each stage ended, for the metrics
    drafts: Mapping[ScopeKey, Draft] = {}


@dataclass
class Writer:
    """It needs no state between batches, so a failed batch can simply be written again."""

    log: Log
    partition: int
    tail: Tail
    projector: Projector
    embedder: Embedder
    rules: Rules
    clock: Clock = system_clock
    on_visible: Callable[[Report], None] = lambda report: None
    yield_to_reads: Callable[[], None] = lambda: None
    _drafts: Drafts = field(default_factory=Drafts)

    def catch_up(self) -> Watermark:
        """Apply to the index whatever the oplog holds beyond it."""
        return self.projector.catch_up(self.partition, self.tail.read)

    def expect(self, raw: bytes) -> None:
        """Begin to embed and tag an event that is about to be published."""
        with suppress(InvalidInput):
            stamp = {"id": "expected", "at": self.clock()}
            self._prepare([prepare_event(decode_event(raw).model_copy(update=stamp), 0)])

    def _prepare(self, events: Sequence[PreparedEvent]) -> None:
        self.rules.models.prepare(t for r in events if self._is_tagged(r) for t in r.likely_speech)
        self.embedder.prepare(text for r in events for text in r.likely_texts)

    def _is_tagged(self, prepared: PreparedEvent) -> bool:
        event = prepared.event
        return event.type in ("message", "remember") and event.scope not in self._drafts.untagged

    def write(self, arrivals: Sequence[Arrival]) -> None:
        """Write a batch in parts. The models read later parts while earlier ones are decided."""
        parts = []
        for intake, part in self._parts(arrivals):
            self._prepare([prepared for _, prepared in intake.events])
            parts.append((intake, part))
        for intake, part in parts:
            try:
                self._write(intake, part)
            except DamagedIndex:
                if not self.projector.index.shared:
                    raise  # a private index is rebuilt whole, by its process
                self.projector.heal(self.partition, intake.scopes, self.tail.read)
                self._write(intake, part)

    def _parts(self, arrivals: Sequence[Arrival]) -> Iterator[tuple[Intake, Sequence[Arrival]]]:
        """Cut a batch into parts. An erasure, a restore or a sweep is a part by itself."""
        for start in range(0, len(arrivals), _PART):
            run = arrivals[start : start + _PART]
            intake = take_in(self.log, self.partition, run, self.clock())
            events = {arrival.offset: prepared for arrival, prepared in intake.events}
            part: list[Arrival] = []
            size = 0
            for arrival in run:
                weight = self._weight(events.get(arrival.offset))
                if part and size + weight > _PART:
                    yield intake.of(part), part
                    part, size = [], 0
                part.append(arrival)
                size += weight
            yield intake.of(part), part

    def _weight(self, prepared: PreparedEvent | None) -> int:
        if prepared and isinstance(prepared.event, _Alone):
            return _PART
        return _TAGGED_COUNTS_AS if prepared and self._is_tagged(prepared) else 1

    def _write(self, intake: Intake, arrivals: Sequence[Arrival]) -> None:
        """Decide on a batch, make it durable, then make it visible."""
        # 1. Decide. It is slow, so it is done before the lock, where the events allow that.
        alone = any(isinstance(prepared.event, _Alone) for _, prepared in intake.events)
        if alone:
            self._drafts.clear()
        plan = None if alone else self._plan(intake, arrivals, self.yield_to_reads)
        with self.tail.exclusive():
            # 2. If another process has appended since, the plan rests on old state: decide again.
            if plan is None or any(self.tail.read(plan.start.position)):
                plan = self._plan(intake, arrivals, lambda: None)
            if not plan.records:
                return
            # 3. Commit. The records, the dead letters and the offset go in together or not at all.
            is_erased_letter = self._erase_archive(intake, plan.records)
            dead_letters = plan.intake.dead_letters if plan.intake else []
            position = self.tail.append(plan.records, dead_letters)
        appended = self.clock()
        # 4. After an erasure, drop the copies of its words that are outside the oplog.
        if is_erased_letter:
            self.log.drop_dead_letters(is_erased_letter)
            self.embedder.clear()
            self.rules.models.clear()
        # 5. Project. After a crash here, the next catch-up applies the same records from the log.
        start, plain = plan.start.position, bool(plan.intake) and not alone
        if not self.projector.apply(self.partition, plan.records, start, position, present=plain):
            self.catch_up()
        elif plain:
            self._drafts.keep(plan.drafts, start, position)
        if plan.intake:
            ends = (*plan.ends, appended, self.clock())
            report = Report(plan.intake.events, plan.records, dead_letters, ends)
            self.on_visible(report)
            tracing.written(self.partition, report)
        for offset in (letter.offset for letter in dead_letters):  # its cause may quote it
            _logger.warning(
                "Dead letter at %d:%d; see `memstream dead-letters`", self.partition, offset
            )
        # 6. A plan may cover only the start of the batch. Then go on with the rest.
        if plan.records[-1] != self._reached(arrivals[-1].offset):
            self._write(intake, arrivals)

    def _plan(
        self, whole: Intake, arrivals: Sequence[Arrival], between: Callable[[], None]
    ) -> _Plan:
        """Decide on the arrivals against the index as it stands, and write nothing."""
        start = self.catch_up()
        begun = self.clock()
        # Events that the oplog has decided already, as before a crash, are passed over.
        if not (undecided := [a for a in arrivals if a.offset > start.offset]):
            return _Plan(start, [])
        intake = whole.of(undecided)  # a copy, as a plan may be dropped
        standings = self._standings(intake)
        if self._heal(standings, start):
            standings = self._standings(intake)
        if unarchived := self._unarchive(intake, standings):
            return _Plan(start, [*unarchived, self._reached(start.offset)])
        self._forward(intake)
        drafts = {scope: self._draft(scope, start, known) for scope, known in standings.items()}
        records, decided = list(self._decide(intake, drafts, between)), self.clock()
        for scope in {r.event.scope for _, r in intake.events if r.event.type in _SHOW_PREFERENCE}:
            self._drafts.note_preference(drafts[scope])
        try:
            records = self._with_vectors(records)
        except Exception as error:
            if not belongs_to_the_event(error):
                raise
            if len(undecided) > 1:  # one at a time, to learn whose text it is
                return self._plan(whole, undecided[:1], between)
            records, drafts = [], {}
            intake.reject(undecided[0], error, intake.events[0][1].event)
        records.append(self._reached(arrivals[-1].offset))
        return _Plan(start, records, intake, (begun, decided, self.clock()), drafts)

    def _standings(self, intake: Intake) -> dict[ScopeKey, Standing]:
        """One look-up for each scope."""
        asked: dict[ScopeKey, list[str]] = {}
        for _, prepared in intake.events:
            scope = prepared.event.scope
            asked.setdefault(scope, []).append(scope.operation_id(prepared.event_id))
        return {scope: self._store(scope).standing(ids) for scope, ids in asked.items()}

    def _draft(self, scope: ScopeKey, start: Watermark, known: Standing) -> Draft:
        draft = self._drafts.take(scope, start.position, known.seq)
        draft = draft or Draft(self._store(scope), self.rules.policies.of(scope.tenant), known.seq)
        draft.expect(known.operations)
        return draft

    def _heal(self, standings: Mapping[ScopeKey, Standing], start: Watermark) -> bool:
        """Restore the scopes for which the index knows fewer operations than the log does."""
        lost = [s for s, known in standings.items() if self.tail.last_seq(s, known.seq) > known.seq]
        # Another process may just have appended. Then this plan is dropped anyway.
        if lost and not any(self.tail.read(start.position)):
            self.projector.heal(self.partition, lost, self.tail.read)
        return bool(lost)

    def _store(self, scope: ScopeKey) -> Store:
        return Store(self.projector.index, scope)

    def _reached(self, offset: int) -> OffsetRecord:
        """The record which says that every event up to this offset is decided."""
        return OffsetRecord(
            partition=self.partition,
            offset=offset,
            partitions=self.log.partitions,
            events_id=self.log.events_id,
        )

    def _unarchive(self, intake: Intake, standings: Mapping[ScopeKey, Standing]) -> list[Record]:
        """Records that bring archived scopes back. They are appended before any decision."""
        unarchived: list[Record] = []
        latest = {r.event.scope: r for _, r in intake.events}
        for scope, prepared in latest.items():
            if (record := standings[scope].archive) is None:
                continue
            event = prepared.event
            if isinstance(event, SweepEvent):
                if event.archive or not record.due_at or record.due_at > (event.now or prepared.at):
                    continue
            wanted_at = None if isinstance(event, SweepEvent) else self.clock()
            back = {"revision": record.revision + 1, "archived": False, "wanted_at": wanted_at}
            unarchived.append(record.model_copy(update=back))
        return unarchived

    def _erase_archive(
        self, intake: Intake, records: list[Record]
    ) -> Callable[[DeadLetter], bool] | None:
        """Delete the scope's archive, and return a test for its dead letters."""
        event = intake.events[0][1].event if intake.events else None
        record = next((r for r in records if r.type == "operation" and not r.refusal), None)
        if not isinstance(event, EraseEvent | SweepEvent) or record is None:
            return None
        erased = [c.memory_id for c in record.operation.changes if c.effect == "erased"]
        if isinstance(event, SweepEvent) and not erased:
            return None
        store = self._store(event.scope)
        self.projector.archive.erase(store)
        texts = [m.text for m in store.entries(erased) if isinstance(m, StoredMemory)]
        return partial(is_erased_with, event=event, texts=texts)

    def _forward(self, intake: Intake) -> None:
        """Send on the events that came to the wrong partition. A repeat does no harm."""
        for written_at, group in groupby(intake.strays, lambda stray: stray[0].written_at):
            self.log.forward([(scope, raw) for _, scope, raw in group], written_at)

    def _decide(
        self, intake: Intake, drafts: Mapping[ScopeKey, Draft], between: Callable[[], None]
    ) -> Iterator[Record]:
        """The records of each event. One that fails by its own fault becomes a dead letter."""
        for number, (arrival, prepared) in enumerate(intake.events):
            if number:
                between()
            event, scope = prepared.event, prepared.event.scope
            if isinstance(event, SweepEvent) and (event.archive or self._store(scope).archived):
                policy, now = self.rules.policies.of(scope.tenant), event.now or prepared.at
                yield from self.projector.archive.put_away(self._store(scope), policy, now)
                continue
            try:
                limit = self.log.max_record_bytes
                records = decide(prepared, drafts[scope], self.rules, self.clock(), limit)
                if records and isinstance(event, ProposalEvent) and event.failure:
                    intake.reject(
                        arrival, InvalidInput(f"the refiner failed: {event.failure}"), event
                    )
                yield from records
            except Exception as error:
                if not belongs_to_the_event(error):
                    raise
                drafts[scope].discard()
                intake.reject(arrival, error, event)

    def _with_vectors(self, records: list[Record]) -> list[Record]:
        """The records, with a vector after each memory whose text needs a new one."""
        have = {(r.memory_id, r.version) for r in records if r.type == "vector" and r.vector}
        texts = [_text_to_embed(record, have) for record in records]
        vectors = self.embedder.embed(filter(None, texts))
        complete: list[Record] = []
        for record, text in zip(records, texts, strict=True):
            complete.append(record)
            if text and isinstance(record, ChangeRecord):
                complete.append(
                    VectorRecord(
                        tenant=record.tenant,
                        user=record.user,
                        seq=record.seq,
                        memory_id=record.entry.id,
                        version=record.entry.version,
                        model=self.embedder.name,
                        vector=vectors[text],
                    )
                )
        return complete


def _text_to_embed(record: Record, have: set[tuple[str, int]]) -> str | None:
    if not isinstance(record, ChangeRecord) or not isinstance(record.entry, StoredMemory):
        return None
    entry = record.entry
    wanted = entry.embedded == entry.version and (entry.id, entry.version) not in have
    return embedded_text(entry) if wanted else None
