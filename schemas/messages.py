"""OpenAI, Anthropic, LangChain and AI SDK messages, read into one plain form."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from memstream.schemas.fields import Frozen, Name, Text

MAX_MESSAGES = 2000

MESSAGES_SCHEMA = {
    "description": "A string, or one or more messages in OpenAI, Anthropic or LangChain form.",
    "type": ["string", "object", "array"],
    "items": {"type": ["string", "object"]},
    "minItems": 1,
    "maxItems": MAX_MESSAGES,
}

Role = Literal["user", "assistant", "system", "tool"]

_ROLES: dict[str, Role] = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_TEXT_PARTS = {"text", "input_text", "output_text", "refusal"}
_CALL_PARTS = {"tool_use", "server_tool_use", "tool_call", "tool-call", "function_call"}
_RESULT_PARTS = {"tool_result", "tool-result", "function_call_output"}


class Message(Frozen):
    role: Role
    content: Text
    name: Name | None = None


def read_messages(given: object) -> tuple[list[dict[str, Any]], int]:
    """Return plain messages, and how many parts (images, audio, reasoning) had no text to keep."""
    if _is_pair(given) or not isinstance(given, list | tuple):
        given = [given]
    assert isinstance(given, list | tuple)
    if not given:
        raise ValueError("messages: the list is empty")
    if len(given) > MAX_MESSAGES:
        raise ValueError(f"messages: more than {MAX_MESSAGES} in one event; send them in parts")
    messages: list[dict[str, Any]] = []
    skipped = 0
    for position, item in enumerate(given):
        try:
            fields = _fields(item)
            parts = list(_parts(fields))
        except ValueError as error:
            raise ValueError(f"messages.{position}: {error}") from None
        skipped += sum(text is None for _, text in parts)
        # A tool's result travels inside a user message, but is not the user's own words.
        for role in dict.fromkeys(role for role, _ in parts):
            content = "\n".join(text for owner, text in parts if owner == role and text)
            messages.append({"role": role, "content": content, "name": fields.get("name") or None})
    return messages, skipped


def _is_pair(item: object) -> bool:
    """LangChain's shorthand, ("user", "Hello")."""
    return isinstance(item, tuple) and len(item) == 2 and str(item[0]).lower() in _ROLES


def _fields(item: Any) -> Mapping[str, Any]:
    if isinstance(item, str):
        return {"role": "user", "content": item}
    if _is_pair(item):
        return {"role": item[0], "content": item[1]}
    fields = _mapping(item)
    if isinstance(fields.get("data"), Mapping):  # LangChain's messages_to_dict
        return {"type": fields.get("type"), **fields["data"]}
    if fields.get("type") in tuple(_CALL_PARTS | _RESULT_PARTS):  # an item of OpenAI's Responses
        return {"role": "assistant", "content": [fields]}
    if "parts" in fields and not fields.get("content"):  # the AI SDK's
        return {**fields, "content": fields["parts"]}
    if _is_no_message(fields):
        return {"role": "assistant", "content": [{"type": "other"}]}
    return fields


def _role(fields: Mapping[str, Any]) -> Role | None:
    spelt = str(fields.get("role") or fields.get("type") or "user").strip().lower()
    return _ROLES.get(spelt.removesuffix("messagechunk"))


def _is_no_message(fields: Mapping[str, Any]) -> bool:
    """Such as reasoning, or a web search. One with words of its own is more likely a mistake."""
    worded = any(isinstance(fields.get(n), str) and fields[n] for n in ("content", "text"))
    return not fields.get("role") and _role(fields) is None and not worded


def _mapping(item: Any) -> Mapping[str, Any]:
    if hasattr(item, "model_dump"):
        item = item.model_dump()
    elif hasattr(item, "content") and hasattr(item, "__dict__"):
        item = {"type": getattr(item, "type", None), **vars(item)}
    if not isinstance(item, Mapping):
        raise ValueError(f"must be text or an object, not {type(item).__name__}")
    return item


def _parts(fields: Mapping[str, Any]) -> Iterator[tuple[Role, str | None]]:
    role = _role(fields)
    if role is None:
        raise ValueError("role must be user, assistant, system or tool")
    calls = fields.get("tool_calls") or fields.get("function_call") or []
    calls = [_mapping(call) for call in (calls if isinstance(calls, list | tuple) else [calls])]
    if "content" not in fields and not calls:
        raise ValueError("has no content")
    for part in _listed(fields.get("content")):
        kind = str(part.get("type", "text"))
        if kind in _RESULT_PARTS:
            for inner in _listed(part.get("content", part.get("output"))):
                yield "tool", _text(inner)
        elif kind not in _CALL_PARTS:
            yield role, _text(part)
        elif not calls:  # LangChain lists a call both as a part and in tool_calls
            yield role, _call(part)
    for call in calls:
        yield role, _call(call)
    if "content" in fields and not fields["content"]:
        yield role, str(fields.get("refusal") or "")


def _listed(content: object) -> list[Mapping[str, Any]]:
    if content is None:
        return []
    if isinstance(content, int | float):
        content = str(content)
    parts = content if isinstance(content, list | tuple) else [content]
    return [{"text": part} if isinstance(part, str) else _mapping(part) for part in parts]


def _text(part: Mapping[str, Any]) -> str | None:
    text = part.get("text", part.get("refusal", part.get("value")))
    return text if str(part.get("type", "text")) in _TEXT_PARTS and isinstance(text, str) else None


def _call(call: Mapping[str, Any]) -> str:
    function = _mapping(call.get("function") or call)
    arguments = next((function[k] for k in ("arguments", "input", "args") if k in function), "")
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str)
    return f"Called {function.get('name') or function.get('toolName', 'a tool')}({arguments})"
