"""A toolset for Pydantic AI."""

from collections.abc import Awaitable, Callable
from typing import Any

try:
    from pydantic_ai import FunctionToolset, RunContext, Tool
except ImportError as error:
    raise ImportError("this needs Pydantic AI: install memstream[pydantic-ai]") from error

from memstream.client.scope import Scope
from memstream.integrations.best_effort import block_later


def toolset(
    definitions: list[dict[str, Any]],
    call: Callable[[str, dict[str, Any]], Awaitable[str]],
    scope: Scope,
) -> FunctionToolset[Any]:
    def tool(name: str, description: str, input_schema: dict[str, Any]) -> Tool[Any]:
        async def invoke(**arguments: Any) -> str:
            return await call(name, arguments)

        return Tool.from_schema(invoke, name, description, input_schema)

    async def block(run: RunContext[Any]) -> str:
        parts = [run.prompt] if isinstance(run.prompt, str) else run.prompt or ()
        return await block_later(scope, [" ".join(p for p in parts if isinstance(p, str))])

    return FunctionToolset([tool(**d) for d in definitions], id="memstream", instructions=block)
