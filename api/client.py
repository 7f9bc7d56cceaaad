"""`connect`, and the client that it returns."""

import atexit
import os
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Self

from memstream import exporting
from memstream.arguments import checked, optional
from memstream.connection import Connection
from memstream.consumers.opening import open_parts
from memstream.consumers.rebuild import rebuild
from memstream.consumers.verify import Verification, verify
from memstream.pipeline.store import EVERY_SCOPE
from memstream.schemas.errors import InvalidInput
from memstream.schemas.fields import parse_name, parse_time
from memstream.schemas.memories import Sweep
from memstream.schemas.settings import Config, load_settings
from memstream.scope import Scope, When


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
    return Client(Connection(open_parts(load_settings(config, url=target, index=index))))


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
        scopes = self._connection.parts.index.scopes(EVERY_SCOPE)
        return sorted(scope.user for scope in scopes if scope.tenant == wanted)

    def sweep(self, now: When = None) -> Sweep:
        """Run retention once, as of `now`: expire, move to the cold tier, and archive."""
        moment = optional("now", parse_time, now)
        parts = self._connection.parts
        self._connection.catch_up()
        for address in parts.touches.send():
            parts.visibility.wait(address, None)
        done = parts.janitor.sweep(moment)
        if done.expired:
            self._connection.purge()
        return done

    def verify(self) -> Verification:
        """Replay the oplog into a scratch index, and compare the live one with it."""
        self._connection.catch_up()
        return verify(self._connection.parts)

    def export(
        self, *, user: str | int | None = None, tenant: str | int | None = None
    ) -> Iterator[str]:
        """Lines for `memstream import`: the whole store, a tenant or a user, with history."""
        names = optional("user", parse_name, user), optional("tenant", parse_name, tenant)
        self._connection.catch_up()
        return exporting.lines(self._connection.parts.log, *names)

    def rebuild(
        self,
        *,
        to: When = None,
        into: str | os.PathLike[str] | None = None,
        config: Config = None,
        extract: bool = False,
        progress: Callable[[int], None] = lambda records: None,
    ) -> None:
        """Replay the oplog into a new index and switch to it, while reads and writes go on.

        With `into`, replay it into another store instead: up to the time `to`, and under the
        settings in `config`, which may name another embedder. With `extract`, also find facts
        again in the stored messages. If it is interrupted, call it again.
        """
        until = optional("to", parse_time, to)
        self._connection.catch_up()
        if into is None:
            if until or config:
                raise InvalidInput("to and config need into; to go back in place, use rollback")
            rebuild(self._connection.parts, progress)
            if extract:
                self._extract_again()
            return
        with connect(into, config=config or self._connection.parts.settings.model_dump()) as other:
            if other._connection.parts.log.store_id == self._connection.parts.log.store_id:
                raise InvalidInput("into: that is this store")
            records = exporting.lines(self._connection.parts.log, None, None, until)
            exporting.restore_all(other._connection, islice(records, 1, None), progress)
            if extract:
                other._extract_again()

    def _extract_again(self) -> None:
        for tenant, user in self._connection.parts.index.scopes(EVERY_SCOPE):
            self.scope(user, tenant=tenant)._command("reextract", at=None)

    def close(self) -> None:
        """Release the store. On a directory, this first finishes the client's own writes."""
        atexit.unregister(self.close)
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
