"""What a log must do. SQLite and Kafka each do it, under one contract test suite."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import NamedTuple, Protocol

from memstream.schemas.errors import Error
from memstream.schemas.oplog import DeadLetter, Record
from memstream.schemas.scope import ScopeKey

TICK = b'{"type":"tick"}'  # an event that asks for nothing


class Fenced(Error):
    """Another writer has taken this partition."""


class Address(NamedTuple):
    """Where a published event stands."""

    partition: int
    offset: int


def last_of_each(addresses: Iterable[Address]) -> list[Address]:
    """The last in each partition. To wait for these is to wait for all."""
    return [Address(*last) for last in dict(sorted(addresses)).items()]


class Arrival(NamedTuple):
    """An event as the log delivers it, not yet known to be readable."""

    offset: int
    raw: bytes
    written_at: datetime


class Backlog(NamedTuple):
    """The events that wait in one partition."""

    first: int  # the offset of the oldest
    events: int
    written_at: datetime  # of the oldest


class Tail(Protocol):
    """The right to append to one partition."""

    def exclusive(self) -> AbstractContextManager[None]:
        """Keep other writers out. What is appended inside is durable once it exits."""

    def read(self, start: int) -> Iterator[tuple[int, Record]]:
        """As `Log.read`, and certain to reach the last append of any writer."""

    def append(self, records: Sequence[Record], dead_letters: Sequence[DeadLetter]) -> int:
        """Append all or none, and return the position after them. The last is an offset record."""

    def last_seq(self, scope: ScopeKey, indexed: int) -> int:
        """The scope's last sequence number. `indexed` is what the index says that it is."""

    def close(self) -> None: ...


class Log(Protocol):
    store_id: str
    partitions: int

    @property
    def events_id(self) -> str | None:
        """It changes if events are numbered from the start again."""

    @property
    def max_record_bytes(self) -> int | None: ...

    def partition_of(self, scope: ScopeKey) -> int: ...

    def publish(
        self, events: Sequence[tuple[ScopeKey, bytes]], *, written_at: datetime
    ) -> list[Address]:
        """Return once every event is durable, or raise."""

    def forward(
        self, events: Sequence[tuple[ScopeKey, bytes]], written_at: datetime
    ) -> list[Address]:
        """As `publish`, for events that are acknowledged already, and so cannot be refused."""

    def events(self, partition: int, start: int, limit: int) -> list[Arrival]:
        """Events from an offset on, in order. Decided ones may be gone."""

    def read(self, partition: int, start: int, *, wait: float = 0) -> Iterator[tuple[int, Record]]:
        """Committed records from `start` to the end, each with the position after it.

        If there are none, wait up to `wait` seconds for the first.
        """

    def end(self, partition: int) -> int:
        """About the position after the last record."""

    def backlog(self, done: Sequence[int] | None = None) -> dict[int, Backlog]:
        """By partition, what waits after these offsets; by default, after the last decided."""

    def workers(self) -> int | None:
        """How many there are, or None if each client is its own writer."""

    def reopened(self) -> "Log":
        """The same log, for a reader that keeps a place of its own."""

    def tail(self, partition: int) -> Tail: ...

    def dead_letters(self) -> Iterator[DeadLetter]: ...

    def drop_dead_letters(self, to_remove: Callable[[DeadLetter], bool]) -> None:
        """Drop these, and the bytes of all that has been deleted, as far as the log can now."""

    def close(self) -> None: ...
