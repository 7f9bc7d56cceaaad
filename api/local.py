"""The reads of a store that is opened in this process. Every front door ends here."""

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar, get_args

from memstream import exporting
from memstream.connection import Connection
from memstream.consumers.verify import verify
from memstream.pipeline.adapters.index import Tenants
from memstream.pipeline.context import assemble
from memstream.pipeline.history import history, memory_in
from memstream.pipeline.recall import Hit
from memstream.pipeline.stages.language.subjects import subject_named
from memstream.pipeline.stages.reversal import NO_SUCH_OPERATION
from memstream.pipeline.stages.where import parse_where
from memstream.pipeline.store import EVERY_USER
from memstream.pipeline.view import View
from memstream.schemas import reads
from memstream.schemas.errors import InvalidInput, NotFound
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Context, Kind, Memory, Operation, Sweep, Verification
from memstream.schemas.oplog import OperationRecord
from memstream.schemas.scope import Scope
from memstream.schemas.status import Status
from memstream.status import Overseer

T = TypeVar("T")

WATCH_SECONDS = 0.02
_TOKENS_PER_LINE = 40


class Local(Connection):
    @cached_property
    def overseer(self) -> Overseer:
        """Only a server and `status` need one."""
        return Overseer(self.parts)

    def status(self) -> Status:
        self._check_open()
        return self.overseer.status()

    def view(self, read: reads.Read, **given: Any) -> View:
        if isinstance(read, reads.Filtered):
            try:
                given |= {
                    "kinds": read.kinds,
                    "as_of": read.as_of,
                    "where": parse_where(read.where),
                }
            except ValueError as error:
                raise InvalidInput(f"where: {error}") from None
        store = self.open(read.scope, read.after)
        return View(store, self.now(), self.parts.rules.policies.of(read.tenant), **given)

    def _with_others(self, view: View, users: Sequence[str]) -> list[View]:
        own = view.store.scope
        others = (own._replace(user=user) for user in dict.fromkeys(users) if user != own.user)
        return [view, *(replace(view, store=self.open(other)) for other in others)]

    def _timed(self, call: str) -> AbstractContextManager[object]:
        return self.parts.metrics.reads.labels(call).time() if self.parts.metrics else nullcontext()

    def _search(self, read: reads.RecallRead) -> tuple[View, list[Hit]]:
        view = self.view(read, since=read.since, until=read.until)
        views = self._with_others(view, read.also)
        with self.parts.right_of_way.reading():
            return view, self.parts.ranker.recall(
                views, read.query, read.limit, explain=read.explain
            )

    def search(self, read: reads.RecallRead) -> list[Memory]:
        """A recall that is no one's use of what it finds, and so keeps nothing hot."""
        return [hit.shown for hit in self._search(read)[1]]

    def recall(self, read: reads.RecallRead) -> list[Memory]:
        with self._timed("recall"):
            view, hits = self._search(read)
        self._touch(view, hits)
        return [hit.shown for hit in hits]

    def context(self, read: reads.ContextRead) -> Context:
        with self._timed("context"):
            return self._context(read)

    def _context(self, read: reads.ContextRead) -> Context:
        view, hits = self.view(read), None
        if read.query and read.query.strip():
            searched = replace(view, kinds=get_args(Kind)) if read.documents else view
            limit = min(reads.MAX_RECALL, max(10, read.budget // _TOKENS_PER_LINE))
            views = self._with_others(searched, read.also)
            with self.parts.right_of_way.reading():
                hits = self.parts.ranker.recall(views, read.query, limit, for_prompt=True)
        block, used = assemble(view, hits, read.budget, read.extra)
        self._touch(view, used)
        return block

    def _touch(self, view: View, hits: Sequence[Hit]) -> None:
        """A weak hit is not a use, or whatever resembles a common query would stay hot."""
        least = max((hit.shown.score or 0 for hit in hits), default=0) / 2
        strong = [hit for hit in hits if hit.shown.score is None or hit.shown.score >= least]
        own = view.store.scope
        for user in {hit.shown.user for hit in strong}:
            used = (hit.stored for hit in strong if hit.shown.user == user)
            self.parts.touches.note(own._replace(user=user or own.user), used, view.now)

    def memories(self, read: reads.MemoriesRead, *, newest_first: bool = False) -> reads.MemoryPage:
        subject = read.about and subject_named(read.about, self.parts.rules.attributes)
        listing = self.view(read).listing(
            subject, read.known_at, _place(read), newest_first=newest_first
        )
        return reads.MemoryPage(**_page(listing, read.limit))

    def get(self, read: reads.MemoryRead) -> Memory:
        view = self.view(read)
        return view.show(memory_in(view.store, read.memory_id))

    def history(self, read: reads.MemoryRead) -> reads.Timeline:
        found = history(self.view(read), read.memory_id)
        return reads.Timeline(memories=found.memories, operations=found.operations)

    def log(self, read: reads.LogRead) -> reads.OperationPage:
        records = self.open(read.scope, read.after).operations(
            since=microseconds(read.since) if read.since else None,
            before_seq=_place(read),
            page=read.limit + 1,
        )
        return reads.OperationPage(**_page(((r.seq, r.operation) for r in records), read.limit))

    def position(self, scope: Scope, after: str | None) -> OperationRecord | None:
        """The operation after which a watch begins; None if that is the start."""
        store = self.open(scope)
        if after is None:
            return store.operation_at(store.last_seq())
        if (record := store.operation(after)) is None and after != reads.START:
            raise NotFound(NO_SUCH_OPERATION)
        return record

    def operations_after(self, scope: Scope, seq: int) -> list[OperationRecord]:
        store = self.open(scope)
        return list(islice(store.operations(after_seq=seq), 256)) if store.last_seq() > seq else []

    def follow(self, scope: Scope, after: str | None) -> Generator[Operation | None, None, None]:
        record = self.position(scope, after)
        return self._follow(scope, record.seq if record else 0)

    def _follow(self, scope: Scope, seq: int) -> Generator[Operation | None, None, None]:
        while True:
            if records := self.operations_after(scope, seq):
                seq = records[-1].seq
                yield from (record.operation for record in records)
            else:
                yield None
                time.sleep(WATCH_SECONDS)

    def users(self, tenant: str) -> list[str]:
        self.catch_up()
        scopes = self.parts.index.scopes(EVERY_USER, Tenants((tenant,), only=True))
        return sorted(scope.user for scope in scopes)

    def export(self, selector: reads.Selector) -> Iterator[str]:
        self.catch_up()
        return exporting.lines(self.parts.log, selector.user, selector.tenant)

    def verify(self) -> Verification:
        self.catch_up()
        return verify(self.parts)

    def sweep(self, now: datetime | None) -> Sweep:
        self.catch_up()
        self._wait_for_all(self.parts.touches.send(), None)
        done = self.parts.janitor.sweep(now)
        if done.expired:
            self.purge()
        return done


def _place(read: reads.Paged) -> int | None:
    return int(read.cursor) if read.cursor else None


def _page(placed: Iterable[tuple[int, T]], limit: int) -> dict[str, Any]:
    found = list(islice(placed, limit + 1))
    following = str(found[limit - 1][0]) if len(found) > limit else None
    return {"items": [item for _, item in found[:limit]], "next": following}
