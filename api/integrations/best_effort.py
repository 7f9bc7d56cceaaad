"""For the integrations between an agent and its model: memory that never stops a call."""

import asyncio
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from memstream.client.scope import Scope
from memstream.schemas.messages import read_messages

T = TypeVar("T")

_PATIENCE_SECONDS = 5
_QUERY_CHARS = 10_000
_THREADS = ThreadPoolExecutor(32, thread_name_prefix="memstream-wrap")


def _attempt(what: str, call: Callable[[], T]) -> T | None:
    """The call's result, or None and a warning. One that is slow goes on by itself."""
    try:
        return _THREADS.submit(copy_context().run, call).result(_PATIENCE_SECONDS)
    except Exception as error:  # noqa: BLE001 - whatever it is, the model's call goes through
        cause = str(error) or f"no answer in {_PATIENCE_SECONDS} seconds"
        warnings.warn(f"memstream: {what}: {cause}", RuntimeWarning, stacklevel=2)
        return None


def block_for(scope: Scope, messages: list[object], budget: int = 1000) -> str:
    """The context block for the last thing that the user said."""

    def read() -> str:
        said = (m for item in reversed(messages) for m in read_messages([item])[0])
        query = next((m["content"] for m in said if m["role"] == "user" and m["content"]), "")
        return str(scope.context(query[:_QUERY_CHARS], budget=budget))

    return _attempt("the model is called without memory", read) or ""


async def block_later(scope: Scope, messages: list[object], budget: int = 1000) -> str:
    return await asyncio.to_thread(block_for, scope, messages, budget)


def record(scope: Scope, messages: Callable[[], list[object]]) -> None:
    _attempt("this exchange may not be remembered", lambda: (m := messages()) and scope.add(m))
