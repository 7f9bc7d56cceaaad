"""For the writer: sort raw arrivals into events to decide, events to forward, and dead letters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from memstream.pipeline.adapters.log.protocol import TICK, Arrival, Log
from memstream.pipeline.text.redact import mask, mask_raw, redact
from memstream.pipeline.write.prepare import PreparedEvent, prepare_event
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import Event, decode_event, encode_event
from memstream.schemas.oplog import DeadLetter
from memstream.schemas.scope import ScopeKey

# A client stamps a write with its own time, to pass on its zone. A time that is this near to the
# write's arrival is taken for such a stamp, and not for one that the caller chose.
_STAMPING = timedelta(seconds=0.5)


@dataclass
class Intake:
    partition: int
    now: datetime
    events: list[tuple[Arrival, PreparedEvent]] = field(default_factory=list)
    strays: list[tuple[Arrival, ScopeKey, bytes]] = field(default_factory=list)  # to forward
    dead_letters: list[DeadLetter] = field(default_factory=list)

    @property
    def scopes(self) -> list[ScopeKey]:
        return list(dict.fromkeys(prepared.event.scope for _, prepared in self.events))

    def of(self, arrivals: Sequence[Arrival]) -> "Intake":
        """The part that came from a run of its arrivals."""
        first, last = arrivals[0].offset, arrivals[-1].offset
        return replace(
            self,
            events=[pair for pair in self.events if first <= pair[0].offset <= last],
            strays=[stray for stray in self.strays if first <= stray[0].offset <= last],
            dead_letters=[letter for letter in self.dead_letters if first <= letter.offset <= last],
        )

    def reject(self, arrival: Arrival, error: Exception, event: Event | None) -> None:
        cause = str(error) if isinstance(error, InvalidInput) else repr(error)
        self.dead_letters.append(
            DeadLetter(
                partition=self.partition,
                offset=arrival.offset,
                recorded_at=self.now,
                cause=mask(cause)[:1000],
                tenant=event.tenant if event else None,
                user=event.user if event else None,
                payload=mask_raw(arrival.raw),
            )
        )


def take_in(log: Log, partition: int, arrivals: Sequence[Arrival], now: datetime) -> Intake:
    """Decode, mask and prepare each arrival, giving it an id and a time if it has none."""
    intake = Intake(partition, now)
    for arrival in arrivals:
        if arrival.raw == TICK:
            continue
        event = None
        try:
            event = redact(decode_event(arrival.raw))
            dated = event.at is not None and event.at < arrival.written_at - _STAMPING
            arrived = min(arrival.written_at, now)
            at = min(event.at, arrived.astimezone(event.at.tzinfo)) if event.at else arrived
            event_id = event.id or f"{log.store_id}-{partition}-{arrival.offset}"
            event = event.model_copy(update={"id": event_id, "at": at})
            if log.partition_of(event.scope) == partition:
                intake.events.append((arrival, prepare_event(event, arrival.offset, dated=dated)))
            else:
                intake.strays.append((arrival, event.scope, encode_event(event)))
        except Exception as error:  # noqa: BLE001 - these steps are pure, so it would fail forever
            intake.reject(arrival, error, event)
    return intake
