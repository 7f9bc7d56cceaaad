"""`connect` takes an address and settings, and gives the `Client` that an application holds."""

import atexit
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Self

from memstream.client.backend import Backend
from memstream.client.scope import Location, Scope, When
from memstream.schemas import reads
from memstream.schemas.errors import InvalidInput
from memstream.schemas.memories import Reextraction, Sweep, Verification
from memstream.schemas.settings import Config, Settings, load_settings

if TYPE_CHECKING:
    from memstream.client.local.store import Local


def connect(
    target: Location | None = None,
    *,
    index: str | None = None,
    key: str | None = None,
    config: Config = None,
) -> "Client":
    """Open a store, and create it if it is new.

    `target` is a directory, `kafka://host:port`, or the address of `memstream serve`, whose API
    key is `key`. It defaults to `MEMSTREAM_URL`, else the platform's data directory. `index` is a
    Qdrant server's URL; without it the index is in this process. `config` is a mapping of
    settings, or the path of a TOML file of them.
    """
    return Client(open_backend(load_settings(config, url=target, index=index, key=key)))


def open_backend(settings: Settings) -> Backend:
    """The backend that the settings' address calls for. Only its own modules are imported."""
    if settings.mode == "http":
        from memstream.client.remote.store import Remote

        return Remote(settings)
    from memstream.client.local.store import Local
    from memstream.consumers.wiring import open_parts

    return Local(open_parts(settings))


class Client:
    """Safe to share between threads. It is closed at exit if it is still open."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        atexit.register(self.close)

    @property
    def _connection(self) -> "Local":
        """For work that needs the log itself."""
        from memstream.client.local.store import Local

        if not isinstance(self._backend, Local):
            raise InvalidInput(
                "this cannot be done over HTTP; give the store's directory or broker"
            )
        return self._backend

    def scope(
        self,
        user: str | int,
        *,
        tenant: str | int = "default",
        project: Location | int | None = None,
        agent: str | None = None,
        conversation: str | int | None = None,
    ) -> Scope:
        """One user's memory. `agent` and `conversation` label writes, and don't narrow reads.

        With a `project`, writes belong to it, and reads see it and what belongs to no project.
        """
        labels = {"tenant": tenant, "user": user, "agent": agent, "conversation": conversation}
        return Scope(self._backend, reads.checked(reads.Labels, **labels, project=project))

    def users(self, tenant: str | int = "default") -> list[str]:
        """The tenant's users, without those who have been erased."""
        return self._backend.users(reads.checked(reads.Labels, tenant=tenant, user="-").tenant)

    def sweep(self, now: When = None) -> Sweep:
        """Run retention once, as of `now`: expire, move to the cold tier, and archive."""
        return self._backend.sweep(reads.checked(reads.Moment, now=now).now)

    def verify(self) -> Verification:
        """Replay the oplog into a scratch index, and compare the live one with it."""
        return self._backend.verify()

    def export(
        self,
        *,
        user: str | int | None = None,
        tenant: str | int | None = None,
        format: str | None = None,
    ) -> Iterator[str]:
        """Lines for `memstream import`: the whole store, a tenant or a user, with history.

        With `format="markdown"` or `"csv"`, all that is held on one user, for a person to read.
        """
        asked = reads.checked(reads.Selector, user=user, tenant=tenant, format=format)
        return self._backend.export(asked)

    def backup(self, directory: str | os.PathLike[str]) -> None:
        """Copy the store into a new directory, while writes go on. To restore, connect to that."""
        from memstream.client.local import rebuilding
        from memstream.pipeline.adapters.log.sqlite import SqliteLog

        store = self._connection
        given = {**store.parts.settings.model_dump(), "index": None, "refiner_model": None}
        settings = load_settings(given, url=directory, sweep_seconds=0)
        if settings.mode != "directory":
            raise InvalidInput("a backup goes into a directory; for a broker, use rebuild's into")
        if isinstance(store.parts.log, SqliteLog):
            store.parts.log.backup(settings.directory)
            return
        if any(settings.directory.glob("log.sqlite3")):
            raise InvalidInput(f"{settings.directory} holds a store already; name a new folder")
        with Client(open_backend(settings)) as other:
            rebuilding.copy(store, other._connection, None, False, lambda records: None)

    def rebuild(
        self,
        *,
        to: When = None,
        into: str | os.PathLike[str] | None = None,
        config: Config = None,
        extract: bool = False,
        dry_run: bool = False,
        progress: Callable[[int], None] = lambda records: None,
    ) -> list[Reextraction] | None:
        """Replay the oplog into a new index and switch to it, while reads and writes go on.

        With `into`, replay it into another store instead: up to the time `to`, and under the
        settings in `config`, which may name another embedder. With `extract`, also find facts
        again in the stored messages. If it is interrupted, call it again.

        With `extract` and `dry_run`, change nothing, and return what each user would gain and lose.
        """
        from memstream.client.local import rebuilding

        if into is None and (to is not None or config):
            raise InvalidInput("to and config need into; to go back in place, use rollback")
        if dry_run:
            if into is not None or not extract:
                raise InvalidInput("dry_run needs extract, and cannot be used with into")
            return list(rebuilding.rehearse_extraction(self._connection))
        if into is not None:
            until = reads.checked(reads.Until, to=to).to
            settings = config or self._connection.parts.settings.model_dump()
            with connect(into, config=settings) as other:
                rebuilding.copy(self._connection, other._connection, until, extract, progress)
        else:
            self._backend.rebuild(extract, progress)
        return None

    def close(self) -> None:
        """Release the store. On a directory, this first finishes the client's own writes."""
        atexit.unregister(self.close)
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
