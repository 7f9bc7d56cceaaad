"""`memstream.wrap`: an OpenAI or Anthropic client that reads memory, and then writes it.

Every request of both libraries goes through their client's `post`, whichever helper made it. So a
subclass with another `post` covers `create`, `parse` and `stream` alike, and is still their client.
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator
from typing import Any, TypeVar

from memstream.client.asynchronous import AsyncScope, plain
from memstream.client.scope import Scope
from memstream.integrations import best_effort
from memstream.integrations.model_apis import Api, Body, api_at
from memstream.schemas.errors import InvalidInput
from memstream.schemas.reads import ContextRead, checked

C = TypeVar("C")


def wrap(model_client: C, scope: Scope | AsyncScope, *, budget: int = 1000) -> C:
    """A copy of the client that adds the scope's context block to each call, and records it.

    `budget` is the block's most tokens. If memory is down, the call goes through with a warning.
    """
    own: Any = model_client
    if not callable(getattr(own, "post", None)) or not callable(getattr(own, "copy", None)):
        raise InvalidInput("wrap takes a client of the openai or the anthropic library")
    if not isinstance(scope := plain(scope), Scope):
        raise InvalidInput("wrap needs a scope, such as client.scope('kim')")
    checked(ContextRead, user="-", budget=budget)
    # To wrap a wrapped client changes its scope. One user's block must not come with another's.
    vendors = getattr(own, "_unwrapped", type(own))
    post = _awaited_post if inspect.iscoroutinefunction(vendors.post) else _post
    fields = {"post": post, "_unwrapped": vendors, "_memory": scope, "_budget": budget}
    wrapped: C = own.copy()
    wrapped.__class__ = type(vendors.__name__, (vendors,), fields)
    return wrapped


def _post(self: Any, path: str, **options: Any) -> Any:
    if (api := api_at(path)) is None or not (body := options.get("body")):
        return self._unwrapped.post(self, path, **options)
    if block := best_effort.block_for(self._memory, api.messages(body), self._budget):
        options["body"] = api.with_block(body, block)
    answer = self._unwrapped.post(self, path, **options)
    parsed = answer.parse() if _can_be_parsed(answer, options) else answer
    exchange = _Exchange(self._memory, api, body)
    if hasattr(parsed, "_iterator"):
        parsed._iterator = exchange.following(parsed._iterator)
    else:
        exchange.record(parsed)
    return answer


async def _awaited_post(self: Any, path: str, **options: Any) -> Any:
    if (api := api_at(path)) is None or not (body := options.get("body")):
        return await self._unwrapped.post(self, path, **options)
    if block := await best_effort.block_later(self._memory, api.messages(body), self._budget):
        options["body"] = api.with_block(body, block)
    answer = await self._unwrapped.post(self, path, **options)
    parsed = answer.parse() if _can_be_parsed(answer, options) else answer
    parsed = await parsed if inspect.isawaitable(parsed) else parsed
    exchange = _Exchange(self._memory, api, body)
    if hasattr(parsed, "_iterator"):
        parsed._iterator = exchange.following_later(parsed._iterator)
    else:
        await asyncio.to_thread(exchange.record, parsed)
    return answer


def _can_be_parsed(answer: Any, options: dict[str, Any]) -> bool:
    """Whether it is a raw response that gives its caller the same object, with nothing used up."""
    raw = getattr(answer, "http_response", None)
    return raw is not None and bool(raw.is_closed or options.get("stream"))


class _Exchange:
    """One call. A stream is recorded when it ends, or as far as its reader went."""

    def __init__(self, scope: Scope, api: Api, body: Body) -> None:
        self._scope, self._api, self._body = scope, api, body
        self._events: list[Any] = []

    def record(self, answer: Any = None) -> None:
        best_effort.record(
            self._scope, lambda: self._api.unanswered(self._body) + self._reply(answer)
        )

    def _reply(self, answer: Any) -> list[object]:
        if answer is not None and not hasattr(answer, "http_response"):
            return self._api.reply(answer)
        text = "".join(filter(None, map(self._api.text_in, self._events)))
        return [{"role": "assistant", "content": text}] if text else []

    def following(self, events: Iterator[Any]) -> Iterator[Any]:
        try:
            for event in events:
                self._events.append(event)
                yield event
        finally:
            self.record()

    async def following_later(self, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for event in events:
                self._events.append(event)
                yield event
        finally:
            await asyncio.to_thread(self.record)
