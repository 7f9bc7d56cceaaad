"""Turn a ChatGPT or Claude conversation into events, for `records`: the branch that was kept."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from memstream.importers.items import Fields, first_of, stable_id, text_parts
from memstream.importers.times import read_time

_EARLIEST = datetime.min.replace(tzinfo=UTC)


def chatgpt(conversation: Fields) -> Iterator[Fields]:
    nodes: dict[str, Fields] = {k: node for k, node in conversation["mapping"].items() if node}
    times = {k: (node.get("message") or {}).get("create_time") for k, node in nodes.items()}
    parents = {key: node.get("parent") for key, node in nodes.items()}
    path = _branch(parents, times, conversation.get("current_node"))
    turns = ((key, times[key], *_chatgpt_words(nodes[key].get("message") or {})) for key in path)
    began = first_of(conversation, "create_time", "update_time")
    name = first_of(conversation, "conversation_id", "id") or stable_id(
        conversation.get("title"), began
    )
    return _events("chatgpt", name, conversation.get("title"), began, turns)


def _chatgpt_words(message: Fields) -> tuple[str, str]:
    """A node's role and text. Hidden nodes, reasoning and tool calls have no text."""
    content, role = message.get("content") or {}, (message.get("author") or {}).get("role", "")
    shown = (
        role in ("user", "assistant")
        and content.get("content_type", "text") in ("text", "multimodal_text")
        and message.get("recipient") in (None, "all")
        and message.get("channel") != "analysis"
        and not (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    )
    return role, "\n".join(text_parts(content.get("parts"))) if shown else ""


def claude(conversation: Fields) -> Iterator[Fields]:
    listed = conversation["chat_messages"] or []
    messages: dict[str, Fields] = {m.get("uuid") or str(n): m for n, m in enumerate(listed)}
    times = {key: message.get("created_at") for key, message in messages.items()}
    parents = {key: message.get("parent_message_uuid") for key, message in messages.items()}
    if any(parent in messages for parent in parents.values()):
        path = _branch(parents, times, conversation.get("current_leaf_message_uuid"))
    else:
        path = _in_time_order(messages, times)
    turns = ((key, times[key], *_claude_words(messages[key])) for key in path)
    began = conversation.get("created_at")
    name = conversation.get("uuid") or stable_id(conversation.get("name"), began)
    return _events("claude", name, conversation.get("name"), began, turns)


def _claude_words(message: Fields) -> tuple[str, str]:
    """A message's role and text. `text` has placeholders, so `content` comes first."""
    role = "user" if str(message.get("sender")).lower() in ("human", "user") else "assistant"
    return role, "\n".join(text_parts(message.get("content") or message.get("text")))


def _in_time_order(messages: Mapping[str, Fields], times: Mapping[str, Any]) -> list[str]:
    """The ids by time. One without a time stays put, and a question precedes its answer."""
    places, last = {}, _EARLIEST
    for key in messages:
        places[key] = last = read_time(times[key]) or last
    path = sorted(messages, key=places.__getitem__)
    roles = {key: _claude_words(message)[0] for key, message in messages.items()}
    for n in range(len(path) - 1):
        answers_nothing = roles[path[n]] != "user" and (n == 0 or roles[path[n - 1]] != "user")
        if (
            answers_nothing
            and roles[path[n + 1]] == "user"
            and places[path[n]] == places[path[n + 1]]
        ):
            path[n], path[n + 1] = path[n + 1], path[n]
    return path


def _branch(parents: Mapping[str, Any], times: Mapping[str, Any], leaf: object) -> list[str]:
    """From the root to the leaf that the export names, or else to the newest."""
    if leaf not in parents:
        inner = set(parents.values())
        leaves = [key for key in reversed(list(parents)) if key not in inner]
        leaf = max(leaves, key=lambda key: read_time(times[key]) or _EARLIEST, default=None)
    path: dict[str, None] = {}
    while isinstance(leaf, str) and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def _events(
    agent: str, name: str, title: object, began: object, turns: Iterable[tuple[str, Any, str, str]]
) -> Iterator[Fields]:
    """An event for each turn. None is dated before the last, or a correction would lose."""
    spoken = [(key, read_time(at), role, text) for key, at, role, text in turns if text.strip()]
    known = [at for _, at, _, _ in spoken if at]
    last = min(filter(None, [read_time(began), *known[:1]]), default=None)
    for key, at, role, text in spoken:
        last = max(filter(None, (last, at)), default=None)
        yield {
            "type": "message",
            "id": stable_id(agent, name, key),
            "agent": agent,
            "conversation": name,
            "at": last,
            "messages": {"role": role, "content": text},
            "metadata": {"title": str(title)[:500]} if title else {},
        }
