"""The client's calls, to await. Each runs the plain one on a thread, so none is written twice."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, wraps
from itertools import islice
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    get_origin,
    get_type_hints,
)

from memstream.client.backend import Receipt
from memstream.client.connect import Client, connect
from memstream.client.scope import Location, Scope
from memstream.schemas.errors import Unavailable
from memstream.schemas.memories import Change, Operation
from memstream.schemas.settings import Config

P = ParamSpec("P")
T = TypeVar("T")

# Its own, as a waiting read holds a thread, and the loop's default pool has few.
_THREADS = ThreadPoolExecutor(128, thread_name_prefix="memstream-async")
_PAGE = 256


def _start(call: Callable[..., T], *arguments: Any, **named: Any) -> Future[T]:
    given = {name: v._receipt if isinstance(v, AsyncReceipt) else v for name, v in named.items()}
    return _THREADS.submit(copy_context().run, partial(call, *arguments, **given))


async def _run(call: Callable[..., T], *arguments: Any, **named: Any) -> T:
    return await asyncio.wrap_future(_start(call, *arguments, **named))


class AsyncReceipt:
    def __init__(self, receipt: Receipt) -> None:
        self.id, self.token, self._receipt = receipt.id, receipt.token, receipt

    async def wait(self, timeout: float | None = None) -> Operation:
        return await _run(self._receipt.wait, timeout)

    @property
    async def changes(self) -> list[Change]:
        return (await self.wait()).changes


class Stream(AsyncIterator[T], Generic[T]):
    """An iterator, awaited. The source gives None while it waits, so a task can be cancelled."""

    def __init__(self, source: Future[Iterator[T | None]], size: int) -> None:
        self._source = source
        self._size = size
        self._fetching: Future[list[T | None]] | None = None
        self._ready: list[T] = []

    async def __anext__(self) -> T:
        while not self._ready:
            # Shielded and kept, so that a timeout around this call loses nothing.
            source = await asyncio.shield(asyncio.wrap_future(self._source))
            self._fetching = self._fetching or _start(list, islice(source, self._size))
            fetched = await asyncio.shield(asyncio.wrap_future(self._fetching))
            self._fetching = None
            if not fetched:
                raise StopAsyncIteration
            self._ready = [item for item in reversed(fetched) if item is not None]
        return self._ready.pop()


class Listing(Stream[T]):
    """A stream with an end. To await it gives a list of all its items."""

    def __await__(self) -> Generator[Any, None, list[T]]:
        async def collect() -> list[T]:
            return [item async for item in self]

        return collect().__await__()


def awaited(
    call: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @wraps(call)
    async def method(self: Any, /, *arguments: P.args, **named: P.kwargs) -> T:
        return await _run(call, self._plain, *arguments, **named)

    return method


def _listed(
    call: Callable[Concatenate[Any, P], Iterator[T]],
) -> Callable[Concatenate[Any, P], Listing[T]]:
    @wraps(call)
    def method(self: Any, /, *arguments: P.args, **named: P.kwargs) -> Listing[T]:
        return Listing(_start(call, self._plain, *arguments, **named), _PAGE)

    return method


def _written(
    call: Callable[Concatenate[Scope, P], Receipt],
) -> Callable[Concatenate["AsyncScope", P], Coroutine[Any, Any, AsyncReceipt]]:
    @wraps(call)
    async def method(self: "AsyncScope", /, *arguments: P.args, **named: P.kwargs) -> AsyncReceipt:
        # A watch that was asked for before this write must not begin after it.
        if starting := [asyncio.wrap_future(watch) for watch in list(self._starting)]:
            await asyncio.shield(asyncio.gather(*starting, return_exceptions=True))
        return AsyncReceipt(await _run(call, self._plain, *arguments, **named))

    return method


class AsyncScope:
    """`Scope`, with each call awaited. `memories`, `records` and `watch` are for `async for`."""

    def __init__(self, plain: Scope, starting: set[Future[Any]]) -> None:
        self._plain = plain
        self._starting = starting

    # `_add_awaited_forms` makes the methods. These lines only give an editor their signatures.
    if TYPE_CHECKING:
        add = _written(Scope.add)
        act = _written(Scope.act)
        remember = _written(Scope.remember)
        update = _written(Scope.update)
        add_document = _written(Scope.add_document)
        plan = _written(Scope.plan)
        put = _written(Scope.put)
        configure = _written(Scope.configure)
        forget = _written(Scope.forget)
        erase = _written(Scope.erase)
        pin = _written(Scope.pin)
        unpin = _written(Scope.unpin)
        undo = _written(Scope.undo)
        rollback = _written(Scope.rollback)
        recall = awaited(Scope.recall)
        context = awaited(Scope.context)
        memories = _listed(Scope.memories)
        plans = awaited(Scope.plans)
        fetch = awaited(Scope.fetch)
        records = _listed(Scope.records)
        entities = awaited(Scope.entities)
        entity = awaited(Scope.entity)
        get = awaited(Scope.get)
        history = awaited(Scope.history)
        log = awaited(Scope.log)

    def watch(self, *, after: Operation | AsyncReceipt | str | None = None) -> Stream[Operation]:
        source: Future[Any] = _start(self._plain._follow, after=after)
        self._starting.add(source)
        source.add_done_callback(self._starting.discard)
        return Stream(source, 1)


def plain(scope: Scope | AsyncScope) -> Scope:
    """For an integration, which takes either and runs the calls on threads of its own."""
    return scope._plain if isinstance(scope, AsyncScope) else scope


def _add_awaited_forms() -> None:
    """Give `AsyncScope` each public method of `Scope`, in the form that its result calls for."""
    for name, method in inspect.getmembers(Scope, inspect.isfunction):
        if not name.startswith("_") and name not in vars(AsyncScope):
            result = get_type_hints(method)["return"]
            forms: dict[object, Any] = {Receipt: _written, Iterator: _listed}
            setattr(AsyncScope, name, forms.get(get_origin(result) or result, awaited)(method))


_add_awaited_forms()


class AsyncClient(Awaitable["AsyncClient"]):
    """`Client`, with each call but `scope` awaited."""

    def __init__(self, opening: Callable[[], Client]) -> None:
        self._opening = opening
        self._client: Client | None = None
        self._starting: set[Future[Any]] = set()

    @property
    def _plain(self) -> Client:
        if self._client is None:
            raise Unavailable("the client is not open; await connect_async(), or use `async with`")
        return self._client

    def scope(
        self,
        user: str | int,
        *,
        tenant: str | int = "default",
        project: Location | int | None = None,
        agent: str | None = None,
        conversation: str | int | None = None,
    ) -> AsyncScope:
        scope = self._plain.scope(
            user, tenant=tenant, project=project, agent=agent, conversation=conversation
        )
        return AsyncScope(scope, self._starting)

    users = awaited(Client.users)
    sweep = awaited(Client.sweep)
    verify = awaited(Client.verify)
    export = _listed(Client.export)
    backup = awaited(Client.backup)
    rebuild = awaited(Client.rebuild)
    close = awaited(Client.close)

    async def __aenter__(self) -> Self:
        self._client = self._client or await _run(self._opening)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()


def connect_async(
    target: Location | None = None,
    *,
    index: str | None = None,
    key: str | None = None,
    config: Config = None,
) -> AsyncClient:
    """As `connect`. Await it, or use it in `async with`."""
    return AsyncClient(partial(connect, target, index=index, key=key, config=config))
