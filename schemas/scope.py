"""The unit of isolation and of order, and the ids that derive from it."""

from hashlib import blake2b
from typing import NamedTuple

import orjson

CANARY_TENANT = "memstream.canary"


def digest(*parts: str | int | None) -> str:
    """Hash the parts to 128 bits. They are framed as JSON, so no two lists run together."""
    return blake2b(orjson.dumps(parts), digest_size=16).hexdigest()


class ScopeKey(NamedTuple):
    """A tenant and a user. The public `Scope` is the object that makes calls on one."""

    tenant: str
    user: str

    @property
    def key(self) -> bytes:
        """The Kafka key of this scope's events."""
        return orjson.dumps([self.tenant, self.user])

    def id(self, *parts: str | int | None) -> str:
        """An id that no other scope can produce."""
        return digest(self.tenant, self.user, *parts)

    def id_in(self, project: str | None, *parts: str | int | None) -> str:
        """An id that no other project can produce. With no project, it is the scope's own."""
        return self.id(*parts) if project is None else self.id("project", project, *parts)

    def operation_id(self, event_id: str) -> str:
        return self.id("operation", event_id)
