"""The one place where events become oplog records."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from typing import NamedTuple

from memstream.consumers.writing.failures import belongs_to_the_event
from memstream.consumers.writing.intake import Intake, take_in
from memstream.consumers.writing.projector import Projector
from memstream.consumers.writing.report import Report
from memstream.pipeline.adapters.log.protocol import Arrival, Log, Tail
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.pipeline.reversal.erasure import is_erased_with
from memstream.pipeline.store.kinds import embedded_text
from memstream.pipeline.store.points import Watermark
from memstream.pipeline.store.scoped import Store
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

_PART = 16
# These read and write past the draft, so each is a part by itself, and is decided under the lock.
_Alone = EraseEvent | RestoreEvent | SweepEvent

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class _Plan(NamedTuple):
    """What to append, provided that the oplog still ends where it did."""

    start: Watermark
    records: list[Record]
    intake: Intake | None = None  # None if the records only bring scopes back from the archive
    ends: tuple[datetime, ...] = ()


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
        on_visible: Callable[[Report], None] = lambda report: None,
        yield_to_reads: Callable[[], None] = lambda: None,
    ) -> None:
        self._log = log
        self._partition = partition
        self._tail = tail
        self._projector = projector
        self._embedder = embedder
        self._rules = rules
        self._clock = clock
        self._on_visible = on_visible
        self._yield_to_reads = yield_to_reads

    def catch_up(self) -> Watermark:
        return self._projector.catch_up(self._partition, self._tail.read)

    def expect(self, raw: bytes) -> None:
        """Begin to embed and tag an event that is about to be published."""
        with suppress(InvalidInput):
            stamp = {"id": "expected", "at": self._clock()}
            self._prepare([prepare_event(decode_event(raw).model_copy(update=stamp), 0)])

    def _prepare(self, events: Sequence[PreparedEvent]) -> None:
        self._rules.models.prepare(text for r in events for text in r.likely_speech)
        self._embedder.prepare(text for r in events for text in r.likely_texts)

    def write(self, arrivals: Sequence[Arrival]) -> None:
        """The models read the parts, one after another, while they are being decided."""
        parts = []
        for intake, part in self._parts(arrivals):
            self._prepare([prepared for _, prepared in intake.events])
            parts.append((intake, part))
        for intake, part in parts:
            try:
                self._write(intake, part)
            except DamagedIndex:
                if self._projector.index.shared:  # a private one is rebuilt whole, by its process
                    self._projector.heal(self._partition, intake.scopes, self._tail.read)
                raise

    def _parts(self, arrivals: Sequence[Arrival]) -> Iterator[tuple[Intake, Sequence[Arrival]]]:
        for start in range(0, len(arrivals), _PART):
            run = arrivals[start : start + _PART]
            intake = take_in(self._log, self._partition, run, self._clock())
            special = {a.offset for a, r in intake.events if isinstance(r.event, _Alone)}
            for _, group in groupby(run, partial(_part_key, special)):
                part = list(group)
                yield intake.of(part), part

    def _write(self, intake: Intake, arrivals: Sequence[Arrival]) -> None:
        """Decide on a batch, make it durable, then make it visible."""
        alone = any(isinstance(prepared.event, _Alone) for _, prepared in intake.events)
        plan = (
            None if alone else self._plan(intake, arrivals, self._yield_to_reads)
        )  # slow: no lock
        with self._tail.exclusive():
            if plan is None or any(self._tail.read(plan.start.position)):  # another was quicker
                plan = self._plan(intake, arrivals, lambda: None)
            if not plan.records:
                return
            to_remove = self._prepare_erasure(intake, plan.records)
            dead_letters = plan.intake.dead_letters if plan.intake else []
            position = self._tail.append(plan.records, dead_letters)
        appended = self._clock()
        if to_remove:
            self._log.drop_dead_letters(to_remove)
            self._embedder.clear()
            self._rules.models.clear()
        if not self._projector.apply(self._partition, plan.records, plan.start.position, position):
            self.catch_up()
        if plan.intake:
            ends = (*plan.ends, appended, self._clock())
            self._on_visible(Report(plan.intake.events, plan.records, dead_letters, ends))
        for letter in dead_letters:  # not its cause, which may quote it
            _logger.warning(
                "Dead letter at %d:%d; see `memstream dead-letters`",
                letter.partition,
                letter.offset,
            )
        if plan.records[-1] != self._reached(arrivals[-1].offset):
            self._write(intake, arrivals)

    def _plan(
        self, whole: Intake, arrivals: Sequence[Arrival], between: Callable[[], None]
    ) -> _Plan:
        start = self.catch_up()
        begun = self._clock()
        if not (undecided := [a for a in arrivals if a.offset > start.offset]):
            return _Plan(start, [])
        intake = whole.of(undecided)  # a copy, as a plan may be dropped
        self._heal(intake, start)
        if unarchived := self._unarchive(intake):
            return _Plan(start, [*unarchived, self._reached(start.offset)])
        self._forward(intake)
        records, decided = list(self._decide(intake, between)), self._clock()
        try:
            records = self._with_vectors(records)
        except Exception as error:
            if not belongs_to_the_event(error):
                raise
            if len(undecided) > 1:  # one at a time, to learn whose text it is
                return self._plan(whole, undecided[:1], between)
            records = []
            intake.reject(undecided[0], error, intake.events[0][1].event)
        records.append(self._reached(arrivals[-1].offset))
        return _Plan(start, records, intake, (begun, decided, self._clock()))

    def _heal(self, intake: Intake, start: Watermark) -> None:
        """The log gives sequence numbers. An index that knows of fewer has lost points."""
        indexed = {scope: self._store(scope).last_seq() for scope in intake.scopes}
        lost = [scope for scope, seq in indexed.items() if self._tail.last_seq(scope, seq) > seq]
        # Another process may just have appended. Then this plan is dropped anyway.
        if lost and not any(self._tail.read(start.position)):
            self._projector.heal(self._partition, lost, self._tail.read)

    def _store(self, scope: ScopeKey) -> Store:
        return Store(self._projector.index, scope)

    def _reached(self, offset: int) -> OffsetRecord:
        return OffsetRecord(
            partition=self._partition,
            offset=offset,
            partitions=self._log.partitions,
            events_id=self._log.events_id,
        )

    def _unarchive(self, intake: Intake) -> list[Record]:
        """An archived scope comes back, in an append of its own, before its events are decided."""
        unarchived: list[Record] = []
        latest = {r.event.scope: r for _, r in intake.events}
        for scope, prepared in latest.items():
            if (record := self._store(scope).archive()) is None or not record.archived:
                continue
            event = prepared.event
            if isinstance(event, SweepEvent):
                if event.archive or not record.due_at or record.due_at > (event.now or prepared.at):
                    continue
            wanted_at = None if isinstance(event, SweepEvent) else self._clock()
            back = {"revision": record.revision + 1, "archived": False, "wanted_at": wanted_at}
            unarchived.append(record.model_copy(update=back))
        return unarchived

    def _prepare_erasure(
        self, intake: Intake, records: list[Record]
    ) -> Callable[[DeadLetter], bool] | None:
        """Delete the scope's archive, and pick its dead letters while the words remain."""
        event = intake.events[0][1].event if intake.events else None
        record = next((r for r in records if r.type == "operation" and not r.refusal), None)
        if not isinstance(event, EraseEvent | SweepEvent) or record is None:
            return None
        erased = [c.memory_id for c in record.operation.changes if c.effect == "erased"]
        if isinstance(event, SweepEvent) and not erased:
            return None
        store = self._store(event.scope)
        self._projector.archive.erase(store)
        texts = [m.text for m in store.entries(erased) if isinstance(m, StoredMemory)]
        return partial(is_erased_with, event=event, texts=texts)

    def _forward(self, intake: Intake) -> None:
        """At least once is enough: by now each has the id by which a repeat is recognised."""
        for written_at, group in groupby(intake.strays, lambda stray: stray[0].written_at):
            self._log.forward([(scope, raw) for _, scope, raw in group], written_at)

    def _decide(self, intake: Intake, between: Callable[[], None]) -> Iterator[Record]:
        drafts: dict[ScopeKey, Draft] = {}
        for arrival, prepared in intake.events:
            if drafts:
                between()
            event, scope = prepared.event, prepared.event.scope
            if isinstance(event, SweepEvent) and (event.archive or self._store(scope).archived):
                policy, now = self._rules.policies.of(scope.tenant), event.now or prepared.at
                yield from self._projector.archive.put_away(self._store(scope), policy, now)
                continue
            if scope not in drafts:
                drafts[scope] = Draft(self._store(scope), self._rules.policies.of(scope.tenant))
            try:
                limit = self._log.max_record_bytes
                records = decide(prepared, drafts[scope], self._rules, self._clock(), limit)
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
        have = {(r.memory_id, r.version) for r in records if r.type == "vector" and r.vector}
        texts = [_text_to_embed(record, have) for record in records]
        vectors = self._embedder.embed(filter(None, texts))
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
                        model=self._embedder.name,
                        vector=vectors[text],
                    )
                )
        return complete


def _part_key(special: set[int], arrival: Arrival) -> int | None:
    return arrival.offset if arrival.offset in special else None


def _text_to_embed(record: Record, have: set[tuple[str, int]]) -> str | None:
    if not isinstance(record, ChangeRecord) or not isinstance(record.entry, StoredMemory):
        return None
    entry = record.entry
    wanted = entry.embedded == entry.version and (entry.id, entry.version) not in have
    return embedded_text(entry) if wanted else None
