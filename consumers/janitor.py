"""Find the scopes in which retention has something to do, and ask their writer to do it."""

import math
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime

from memstream.consumers.archive import idle
from memstream.consumers.projector import Projector
from memstream.consumers.writer import Clock
from memstream.pipeline.adapters.index import Tenants
from memstream.pipeline.adapters.log import Address, Log
from memstream.pipeline.points import ACTIVE
from memstream.pipeline.stages import retention
from memstream.pipeline.stages.policy import Policies, Policy
from memstream.pipeline.stages.retention import EVERY_HOT, PER_SWEEP
from memstream.pipeline.stages.selection import Selection
from memstream.pipeline.store import Store
from memstream.schemas.events import SweepEvent, encode_event
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Sweep
from memstream.schemas.scope import Scope

# A write or a touch is stamped a little before it shows in the index.
_SLACK_MICROSECONDS = 120 * 10**6


class Janitor:
    """It sends one event at a time, so that no one's write queues behind a whole sweep."""

    def __init__(
        self,
        log: Log,
        projector: Projector,
        policies: Policies,
        *,
        clock: Clock,
        wait: Callable[[Address], None],
        owns: Callable[[Scope], bool] = lambda scope: True,
    ) -> None:
        self._log = log
        self._index = projector.index
        self._archiving = projector.archive.configured
        self._policies = policies
        self._clock = clock
        self._wait = wait
        self._owns = owns
        self._swept_at: int | None = None
        self._turn = threading.Lock()

    def sweep(self, now: datetime | None = None) -> Sweep:
        with self._turn:
            started = self._clock()
            done: Counter[str] = Counter()
            for tenants, policy in self._groups():
                self._sweep_group(tenants, policy, now or started, done)
            self._swept_at = microseconds(started) - _SLACK_MICROSECONDS
            return Sweep(**done)

    def _groups(self) -> Iterator[tuple[Tenants, Policy]]:
        named = self._policies.named
        yield Tenants(named), self._policies.of(None)
        for tenant in named:
            yield Tenants((tenant,), only=True), self._policies.of(tenant)

    def _stores(self, selection: Selection, tenants: Tenants) -> Iterator[Store]:
        scopes = sorted(self._index.scopes(selection, tenants))
        return (Store(self._index, scope) for scope in scopes if self._owns(scope))

    def _sweep_group(
        self, tenants: Tenants, policy: Policy, now: datetime, done: Counter[str]
    ) -> None:
        due = [retention.expiring(now), *retention.cooling(policy, now)]
        # Rules change only with a restart, so only a first sweep looks for what they have missed.
        due += retention.unstamped(policy, now) if self._swept_at is None else ()
        stores = {s.scope: s for selection in due for s in self._stores(selection, tenants)}
        for store in self._stores(Selection((ACTIVE,), starts_after=self._swept_at), tenants):
            if store.count(EVERY_HOT) > policy.hot_budget:
                stores[store.scope] = store
        for store in stores.values():
            if store.archived:  # it has an expiry due, and this brings it back
                done["expired"] += self._ask(store, now)
            hot = store.count(EVERY_HOT)
            work = sum(map(store.count, due)) + max(0, hot - policy.hot_budget)
            for _ in range(math.ceil(work / PER_SWEEP)):
                done["expired"] += self._ask(store, now) if self._owns(store.scope) else 0
            done["cooled"] += max(0, hot - store.count(EVERY_HOT))
        for store in self._stores(idle(policy, now), tenants) if self._archiving else ():
            self._ask(store, now, archive=True)
            done["archived"] += store.archived

    def _ask(self, store: Store, now: datetime, *, archive: bool = False) -> int:
        """Returns how many memories expired."""
        scope, event_id = store.scope, uuid.uuid4().hex
        event = SweepEvent(**scope._asdict(), id=event_id, now=now, archive=archive)
        self._wait(*self._log.publish([(scope, encode_event(event))], written_at=self._clock()))
        record = store.operation(scope.operation_id(event_id))
        changes = record.operation.changes if record else []
        return sum(change.effect in ("expired", "erased") for change in changes)
