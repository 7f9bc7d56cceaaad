"""For `wrapper.py`: where each model API keeps its messages, its instructions and its reply."""

from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

Body = Mapping[str, Any]


class Api(NamedTuple):
    said: str  # the field that holds the conversation
    with_block: Callable[[Body, str], Body]
    reply: Callable[[Any], list[object]]  # the messages of a whole answer
    text_in: Callable[[Any], str | None]  # the text in one event of a stream

    def messages(self, body: Body) -> list[Any]:
        given = body.get(self.said) or []
        return [given] if isinstance(given, str) else list(given)

    def unanswered(self, body: Body) -> list[object]:
        """What has come since the model last spoke. All before it was recorded by earlier calls."""
        return list(takewhile(_is_input, reversed(self.messages(body))))[::-1]


def _is_input(item: Any) -> bool:
    if not isinstance(item, Mapping):
        return isinstance(item, str)
    is_result = str(item.get("type")).endswith("_output")
    return is_result or item.get("role") in ("user", "tool", "system", "developer")


def _chat_with_block(body: Body, block: str) -> Body:
    """After the application's own instructions, so that those stay in a prompt cache."""
    messages = list(body.get("messages") or ())
    place = len(list(takewhile(lambda m: m.get("role") in ("system", "developer"), messages)))
    messages.insert(place, {"role": "system", "content": block})
    return {**body, "messages": messages}


def _appended(field: str) -> Callable[[Body, str], Body]:
    def with_block(body: Body, block: str) -> Body:
        own = body.get(field)
        if own and not isinstance(own, str):
            return {**body, field: [*own, {"type": "text", "text": block}]}
        return {**body, field: f"{own}\n\n{block}" if own else block}

    return with_block


def _chat_text(chunk: Any) -> str | None:
    return next((c.delta.content for c in chunk.choices or () if c.delta and not c.index), None)


_CHAT = Api(
    "messages", _chat_with_block, lambda answer: [c.message for c in answer.choices[:1]], _chat_text
)
_RESPONSES = Api(
    "input",
    _appended("instructions"),
    lambda answer: list(answer.output or ()),
    lambda event: event.delta if event.type == "response.output_text.delta" else None,
)
_ANTHROPIC = Api(
    "messages",
    _appended("system"),
    lambda answer: [{"role": "assistant", "content": answer.content}],
    lambda event: (
        getattr(event.delta, "text", None) if event.type == "content_block_delta" else None
    ),
)
_BY_PATH = {"/chat/completions": _CHAT, "/responses": _RESPONSES, "/v1/messages": _ANTHROPIC}


def api_at(path: str) -> Api | None:
    return _BY_PATH.get(path.partition("?")[0])
