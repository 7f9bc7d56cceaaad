"""`connect`, and the client that it returns."""

import atexit
import os
from typing import Self

from memstream.arguments import checked
from memstream.connection import Connection
from memstream.consumers.opening import open_parts
from memstream.consumers.verify import Verification, verify
from memstream.pipeline.store import HEAD
from memstream.schemas.fields import parse_name
from memstream.schemas.settings import Config, load_settings
from memstream.scope import Scope


def connect(
    target: str | os.PathLike[str] | None = None,
    *,
    index: str | None = None,
    config: Config = None,
) -> "Client":
    """Open a store, and create it if it is new.

    `target` is a directory or `kafka://host:port`. It defaults to `MEMSTREAM_URL`, else the
    platform's data directory. `index` is a Qdrant server's URL; without it the index is in this
    process. `config` is a mapping of settings, or the path of a TOML file of them.
    """
    url = os.fspath(target) if isinstance(target, os.PathLike) else target
    return Client(Connection(open_parts(load_settings(config, url=url, index=index))))


class Client:
    """Safe to share between threads. It is closed at exit if it is still open."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        atexit.register(self.close)

    def scope(
        self,
        user: str | int,
        *,
        tenant: str | int = "default",
        agent: str | None = None,
        conversation: str | int | None = None,
    ) -> Scope:
        """One user's memory. `agent` and `conversation` label writes, and don't narrow reads."""
        labels = {"tenant": tenant, "user": user, "agent": agent, "conversation": conversation}
        return Scope(self._connection, labels)

    def users(self, tenant: str | int = "default") -> list[str]:
        """The tenant's users that have any operation."""
        wanted = checked("tenant", parse_name, tenant)
        self._connection.catch_up()
        scopes = self._connection.parts.index.scopes(HEAD)
        return sorted(scope.user for scope in scopes if scope.tenant == wanted)

    def verify(self) -> Verification:
        """Replay the oplog into a scratch index, and compare the live one with it."""
        self._connection.catch_up()
        return verify(self._connection.parts)

    def close(self) -> None:
        """Release the store. On a directory, this first finishes the client's own writes."""
        atexit.unregister(self.close)
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
