"""Take the memories that reads have used, and publish them as touch events, in the background."""

import threading
from collections.abc import Iterable
from datetime import datetime

from memstream.consumers.upkeep.periodic import Periodic, attempt
from memstream.consumers.writing.visibility import Visibility
from memstream.consumers.writing.writer import Clock
from memstream.pipeline.adapters.log.protocol import Address, Log
from memstream.pipeline.retention.tiers import needs_touch
from memstream.schemas.entries import AnyMemory
from memstream.schemas.events import MAX_TOUCHED, TouchEvent, encode_event
from memstream.schemas.scope import ScopeKey

_NAME = "report of use"
_MAX_SCOPES = 10_000


class Touches:
    """A touch that cannot be sent is dropped. The next read of its memory makes another."""

    def __init__(self, log: Log, visibility: Visibility, clock: Clock, seconds: float) -> None:
        self._log = log
        self._visibility = visibility
        self._clock = clock
        self._waiting: dict[ScopeKey, tuple[datetime, set[str]]] = {}
        self._sent: dict[int, int] = {}
        self._lock = threading.Lock()
        self._sending = threading.Lock()
        self._sender = Periodic(_NAME, seconds, self.send)

    def note(self, scope: ScopeKey, memories: Iterable[AnyMemory], now: datetime) -> None:
        if not (used := [memory for memory in memories if needs_touch(memory, now)]):
            return
        with self._lock:
            ids = self._waiting[scope][1] if scope in self._waiting else set()
            ids.update(memory.id for memory in used)
            self._waiting[scope] = now, ids
            if len(self._waiting) >= _MAX_SCOPES or any(memory.cold for memory in used):
                self._sender.hurry()

    def send(self) -> list[Address]:
        """Publish what has been noted, and return the last touch's place in each partition."""
        with self._sending:
            with self._lock:
                waiting, self._waiting = self._waiting, {}
            events = [
                TouchEvent(**scope._asdict(), at=at, memory_ids=ids[start : start + MAX_TOUCHED])
                for scope, (at, touched) in waiting.items()
                for ids in [sorted(touched)]
                for start in range(0, len(ids), MAX_TOUCHED)
            ]
            if events:
                raw = [(event.scope, encode_event(event)) for event in events]
                for address in self._log.publish(raw, written_at=self._clock()):
                    self._visibility.published(address)
                    self._sent[address.partition] = address.offset
            return [Address(*latest) for latest in self._sent.items()]

    def close(self) -> None:
        self._sender.close()
        attempt(_NAME, self.send)
