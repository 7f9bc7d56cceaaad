"""`Tools`: the tools' definitions in each vendor's form, and the answer to a call of one."""

import asyncio
import json
from collections.abc import Awaitable, Mapping
from typing import Any, Generic, TypeVar, overload

from pydantic.json_schema import GenerateJsonSchema

from memstream.client.asynchronous import AsyncScope, plain
from memstream.client.scope import Scope
from memstream.integrations.tool_kinds import TOOLS
from memstream.pipeline.text.speech import CONTEXT_CLOSE, CONTEXT_OPEN
from memstream.schemas.errors import Error, InvalidInput
from memstream.schemas.events import parse_json
from memstream.schemas.reads import checked

S = TypeVar("S", Scope, AsyncScope)
Arguments = str | Mapping[str, Any] | None


class _PlainSchema(GenerateJsonSchema):
    """With no titles, unions or references, which some models read badly."""

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        if schema["type"] == "model":  # it is then written out in place
            return dict(self.model_schema(schema))
        return super().generate_inner(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


class Tools(Generic[S]):
    """Tool definitions for a model, and the code that answers its calls, on one scope."""

    def __init__(self, scope: S, *, read_only: bool = False) -> None:
        self._scope = plain(scope)
        self._awaited = isinstance(scope, AsyncScope)
        self._tools = {tool.name: tool for tool in TOOLS if not (read_only and tool.writes)}

    def anthropic(self) -> list[Any]:
        """For `tools=` in Anthropic's Messages API."""
        definitions = []
        for name, tool in self._tools.items():
            schema = tool.model_json_schema(schema_generator=_PlainSchema)
            del schema["title"]
            for field in schema["properties"].values():
                if field.get("default", "") is None:
                    del field["default"]
            description = " ".join(schema.pop("description").split())
            definitions.append({"name": name, "description": description, "input_schema": schema})
        return definitions

    def openai(self, *, responses: bool = False) -> list[Any]:
        """For `tools=` in OpenAI's Chat Completions, or with `responses`, in its Responses API."""
        functions = (
            {
                "name": d["name"],
                "description": d["description"],
                "parameters": d["input_schema"],
                "strict": False,
            }
            for d in self.anthropic()
        )
        return [{"type": "function", **(f if responses else {"function": f})} for f in functions]

    def openai_agents(self) -> list[Any]:
        """For `Agent(tools=)` in the OpenAI Agents SDK."""
        from memstream.integrations.openai_agents import function_tools

        return function_tools(self.anthropic(), self._call_later)

    def pydantic_ai(self) -> Any:
        """For `Agent(toolsets=[…])` in Pydantic AI. It also adds the block to the instructions."""
        from memstream.integrations.pydantic_ai import toolset

        return toolset(self.anthropic(), self._call_later, self._scope)

    @overload
    def call(self: "Tools[Scope]", name: str, arguments: Arguments = None) -> str: ...
    @overload
    def call(
        self: "Tools[AsyncScope]", name: str, arguments: Arguments = None
    ) -> Awaitable[str]: ...
    def call(self, name: str, arguments: Arguments = None) -> str | Awaitable[str]:
        """Run a tool, and return its result or its error as text. On an async scope, await it.

        The text is inside the context markers, so it is not stored if it comes back in a message.
        """
        return (self._call_later if self._awaited else self._call)(name, arguments)

    async def _call_later(self, name: str, arguments: Arguments) -> str:
        return await asyncio.to_thread(self._call, name, arguments)

    def _call(self, name: str, arguments: Arguments) -> str:
        try:
            result = self._run(name, arguments)
        except Error as error:
            result = {"error": str(error)}
        text = json.dumps(result, ensure_ascii=False).replace("<", "\\u003c")
        return result.get("context") or f"{CONTEXT_OPEN}{text}{CONTEXT_CLOSE}"

    def _run(self, name: str, arguments: Arguments) -> dict[str, Any]:
        if name not in self._tools:
            raise InvalidInput(f"there is no such tool; use one of {', '.join(self._tools)}")
        given = (
            parse_json(arguments)
            if isinstance(arguments, str) and arguments.strip()
            else arguments or {}
        )
        if not isinstance(given, Mapping):
            raise InvalidInput("the arguments must be a JSON object")
        # Models send null, or nothing between quotes, for what they mean to leave out.
        tool = self._tools[name]
        fields = {str(f): v for f, v in given.items() if v not in (None, "") or f in tool.exact}
        return checked(tool, **fields).run(self._scope)

    def _writes(self, name: str) -> bool:
        return self._tools[name].writes
