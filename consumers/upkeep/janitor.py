"""For `sweep` and its timer: find where retention has work, and send the writer sweep events."""

import math
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from memstream.consumers.upkeep.archive import idle
from memstream.consumers.writing.projector import Projector
from memstream.consumers.writing.writer import Clock
from memstream.pipeline.adapters.log.protocol import Address, Log
from memstream.pipeline.retention import expiry, tiers
from memstream.pipeline.retention.expiry import PER_SWEEP
from memstream.pipeline.retention.policy import Policies, Policy
from memstream.pipeline.retention.tiers import EVERY_HOT
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import Selection, select
from memstream.schemas.events import SweepEvent, encode_event
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Sweep
from memstream.schemas.scope import ScopeKey

# A write or a touch is stamped a little before it shows in the index.
_SLACK_MICROSECONDS = 120 * 10**6
_Narrow = Callable[[Selection], Selection]


@dataclass
class Janitor:
    """It sends one event at a time, so that no one's write queues behind a whole sweep."""

    log: Log
    projector: Projector
    policies: Policies
    clock: Clock
    wait: Callable[[Address], None]  # until the index holds that event
    owns: Callable[[ScopeKey], bool]  # whether this process looks after a scope

    def __post_init__(self) -> None:
        self._swept_at: int | None = None
        self._turn = threading.Lock()

    def sweep(self, now: datetime | None = None) -> Sweep:
        """Expire, cool and archive all that is due at `now`."""
        with self._turn:
            started = self.clock()
            done: Counter[str] = Counter()
            for tenants, policy in self._groups():
                self._sweep_group(tenants, policy, now or started, done)
            self._swept_at = microseconds(started) - _SLACK_MICROSECONDS
            return Sweep(**done)

    def _groups(self) -> Iterator[tuple[_Narrow, Policy]]:
        """The tenants that share a policy, as a way to narrow a selection to them."""
        named = self.policies.named
        yield partial(Selection.without, tenant=named), self.policies.of(None)
        for tenant in named:
            yield partial(Selection.where, tenant=tenant), self.policies.of(tenant)

    def _stores(self, selection: Selection, tenants: _Narrow) -> Iterator[Store]:
        scopes = sorted(self.projector.index.scopes(tenants(selection)))
        return (Store(self.projector.index, scope) for scope in scopes if self.owns(scope))

    def _sweep_group(
        self, tenants: _Narrow, policy: Policy, now: datetime, done: Counter[str]
    ) -> None:
        due = [expiry.expiring(now), *tiers.cooling(policy, now)]
        # Rules change only with a restart, so only a first sweep looks for what they have missed.
        due += expiry.under_older_rule(policy, now) if self._swept_at is None else ()
        stores = {s.scope: s for selection in due for s in self._stores(selection, tenants)}
        for store in self._stores(select("activity").above("start", self._swept_at), tenants):
            if store.count(EVERY_HOT) > policy.hot_budget:
                stores[store.scope] = store
        for store in stores.values():
            if store.archived:  # it has an expiry due, and this brings it back
                done["expired"] += self._ask(store, now)
            hot = store.count(EVERY_HOT)
            work = sum(map(store.count, due)) + max(0, hot - policy.hot_budget)
            for _ in range(math.ceil(work / PER_SWEEP)):
                done["expired"] += self._ask(store, now) if self.owns(store.scope) else 0
            done["cooled"] += max(0, hot - store.count(EVERY_HOT))
        for store in (
            self._stores(idle(policy, now), tenants) if self.projector.archive.configured else ()
        ):
            self._ask(store, now, archive=True)
            done["archived"] += store.archived

    def _ask(self, store: Store, now: datetime, *, archive: bool = False) -> int:
        """Have the writer sweep one scope, and return how many memories expired."""
        scope, event_id = store.scope, uuid.uuid4().hex
        event = SweepEvent(**scope._asdict(), id=event_id, now=now, archive=archive)
        self.wait(*self.log.publish([(scope, encode_event(event))], written_at=self.clock()))
        record = store.operation(scope.operation_id(event_id))
        changes = record.operation.changes if record else []
        return sum(change.effect in ("expired", "erased") for change in changes)
