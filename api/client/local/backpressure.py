"""Tell `Connection.publish` when to wait, so one tenant's bulk writes don't delay another's.

A partition is decided in order, so the only fair place to wait is before it.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import monotonic

from memstream.pipeline.adapters.log.protocol import Address, last_of_each
from memstream.schemas.errors import Error

_SHARED_WINDOW = 2
_SHARED_SECONDS = 30  # after another writer was last seen
_WARY_SECONDS = 2  # at first, until any other writer has had time to show
_PATIENCE = 5
_TENANTS = 1000


@dataclass
class _Flow:
    shared_until: float
    waiting: deque[Address] = field(default_factory=deque)
    last: dict[int, int] = field(default_factory=dict)


class Backpressure:
    """A tenant may have `window` events undecided, or only two while anyone else is writing."""

    def __init__(self, window: int, wait: Callable[[Address, float], None]) -> None:
        self._window = max(window, _SHARED_WINDOW)
        self._wait = wait
        self._flows: OrderedDict[str, _Flow] = OrderedDict()
        self._lock = threading.Lock()
        self._suspended_until = 0.0

    def admit(self, tenant: str) -> int:
        """Wait for room, and return how many events may be published now."""
        now = monotonic()
        with self._lock:
            flow = self._flows.setdefault(tenant, _Flow(now + _WARY_SECONDS))
            self._flows.move_to_end(tenant)
            if len(self._flows) > _TENANTS:
                self._flows.popitem(last=False)
            # Half the window may stay undecided, and the other half is let in, so both sides work.
            half = (_SHARED_WINDOW if now < flow.shared_until else self._window) // 2
            due = [flow.waiting.popleft() for _ in range(len(flow.waiting) - half)]
        if now < self._suspended_until:
            return self._window
        try:
            for address in last_of_each(due):
                self._wait(address, _PATIENCE)
        except Error:
            # The writer is down or stuck. That must not keep a write from being durable.
            self._suspended_until = monotonic() + 10 * _PATIENCE
        return half

    def published(self, tenant: str, addresses: Sequence[Address]) -> None:
        with self._lock:
            flow = self._flows.get(tenant) or _Flow(0)
            for address in addresses:
                # A gap in its own offsets is someone else's event.
                if address.offset > flow.last.get(address.partition, address.offset) + 1:
                    flow.shared_until = monotonic() + _SHARED_SECONDS
                flow.last[address.partition] = max(
                    address.offset, flow.last.get(address.partition, 0)
                )
                flow.waiting.append(address)
