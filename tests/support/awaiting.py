"""The async client behind the plain client's calls, so that one set of tests holds both."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator

import memstream


class Awaiting:
    def __init__(self, inner, loop):
        self._inner, self._loop = inner, loop

    @classmethod
    def connect(cls, target):
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        return cls(None, loop)._run(lambda: memstream.connect_async(target))

    def _run(self, call):
        async def run():
            result = call()
            waits = inspect.isawaitable(result) and not isinstance(result, AsyncIterator)
            return await result if waits else result

        result = asyncio.run_coroutine_threadsafe(run(), self._loop).result()
        if isinstance(result, AsyncIterator):
            return (item for item in iter(lambda: self._run(lambda: anext(result, None)), None))
        ours = memstream.AsyncClient | memstream.AsyncScope | memstream.AsyncReceipt
        return Awaiting(result, self._loop) if isinstance(result, ours) else result

    def __getattr__(self, name):
        if not callable(getattr(type(self._inner), name, None)):
            return self._run(lambda: getattr(self._inner, name))

        def call(*arguments, **named):
            plain = {k: v._inner if isinstance(v, Awaiting) else v for k, v in named.items()}
            return self._run(lambda: getattr(self._inner, name)(*arguments, **plain))

        return call
