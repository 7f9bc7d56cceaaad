"""A session and tools for the OpenAI Agents SDK."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

try:
    from agents import FunctionTool, SessionSettings
    from agents.run import CallModelData, ModelInputData
except ImportError as error:
    raise ImportError("this needs the OpenAI Agents SDK: install memstream[agents]") from error

from memstream.client.asynchronous import AsyncScope, plain
from memstream.client.scope import Scope
from memstream.integrations.best_effort import block_later
from memstream.schemas.memories import Memory
from memstream.schemas.reads import Labels, checked
from memstream.schemas.scope import digest


def function_tools(
    definitions: list[dict[str, Any]], call: Callable[[str, str], Awaitable[str]]
) -> list[FunctionTool]:
    def tool(name: str, description: str, input_schema: dict[str, Any]) -> FunctionTool:
        async def invoke(_: object, arguments: str) -> str:
            return await call(name, arguments)

        return FunctionTool(name, description, input_schema, invoke, strict_json_schema=False)

    return [tool(**definition) for definition in definitions]


class AgentsSession:
    """One conversation's history, for `Runner.run(session=)`. What is said in it is remembered.

    Each item is a record. That of a message only points to it, so a message that is forgotten or
    erased leaves the history too.
    """

    session_settings: SessionSettings | None = None

    def __init__(self, scope: Scope | AsyncScope, session_id: str) -> None:
        own = plain(scope)
        self.session_id = session_id
        self._scope = Scope(
            own._backend, checked(Labels, **own._labels | {"conversation": session_id})
        )
        self._prefix = f"agents-session/{digest(str(session_id))}/"

    async def get_items(self, limit: int | None = None) -> list[Any]:
        """The items, oldest first; with `limit`, the latest of them."""
        items = [item for _, item in await asyncio.to_thread(self._history)]
        limit = self.session_settings.limit if limit is None and self.session_settings else limit
        return items if limit is None else items[max(0, len(items) - limit) :]

    async def add_items(self, items: list[Any]) -> None:
        await asyncio.to_thread(self._add, items)

    async def pop_item(self) -> Any:
        """Remove the latest item and return it. What was learnt from a message goes with it."""
        return await asyncio.to_thread(self._pop)

    async def clear_session(self) -> None:
        """Empty the history. What was said stays in memory, until its conversation is erased."""
        await asyncio.to_thread(self._clear)

    async def with_memory(self, call: CallModelData[Any]) -> ModelInputData:
        """For `RunConfig(call_model_input_filter=)`: it adds the block to the instructions."""
        given = call.model_data
        block = await block_later(self._scope, list(given.input))
        return ModelInputData(given.input, "\n\n".join(filter(None, [given.instructions, block])))

    def _add(self, items: list[Any]) -> None:
        now = time.time_ns()
        for number, item in enumerate(items):
            value = {"item": item}
            if item.get("role") in ("user", "assistant"):
                value = {"role": item["role"], "event": self._scope.add([item]).id}
            self._scope.put(f"{self._prefix}{now:020}.{number:06}", value)

    def _history(self) -> list[tuple[Memory, Any]]:
        passages: dict[str, list[str]] = {}
        for turn in self._scope.memories(kinds="episode", conversation=self.session_id):
            passages.setdefault(turn.sources[0], []).append(turn.text)
        history = []
        for record in self._scope.records(prefix=self._prefix):
            if "item" in record.value:
                history.append((record, record.value["item"]))
            elif said := passages.get(record.value["event"]):
                history.append((record, {"role": record.value["role"], "content": "\n".join(said)}))
        return _without_orphans(history)

    def _pop(self) -> Any:
        if not (history := self._history()):
            return None
        record, item = history[-1]
        self._scope.forget(record.id)
        if event := record.value.get("event"):
            self._scope.undo(self._scope._scope.operation_id(event))
        return item

    def _clear(self) -> None:
        for record in self._scope.records(prefix=self._prefix):
            self._scope.forget(record.id)


def _without_orphans(history: list[tuple[Memory, Any]]) -> list[tuple[Memory, Any]]:
    """The API takes reasoning only before the very item that followed it. A message is not that."""
    kept: list[tuple[Memory, Any]] = []
    for record, item in history:
        while "role" in item and kept and kept[-1][1].get("type") == "reasoning":
            kept.pop()
        kept.append((record, item))
    return kept
