"""Take JSON values from `files`, tell each one's format by its fields, and give its events."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from memstream.importers import chats, transcripts
from memstream.importers.items import WITHIN, Chain, Fields, Skipped, first_of, stable_id
from memstream.importers.json_values import Value
from memstream.importers.times import DateOrder, read_time
from memstream.schemas.errors import InvalidInput

_TIMES = ("at", "timestamp", "created_at", "create_time", "time", "date")
_WRAPPERS = ("results", "memories", "conversations", "data", "events")
_MEM0_LABELS = ("categories", "role", "actor_id", "expiration_date")
_UNKNOWN = "not an event, a message, a conversation, a Claude Code entry or a Mem0 memory"


def read_values(
    values: Iterable[Value | Skipped], order: DateOrder | None
) -> Iterator[tuple[int, Fields] | Skipped]:
    reader = _Reader(order)
    for item in values:
        if isinstance(item, Skipped):
            yield item
        else:
            yield from reader.read(item)
    yield from reader.transcript.events()


def _mem0_memory(fields: Fields, at: datetime | None) -> Fields:
    metadata = fields.get("metadata") or {}
    labels = {name: fields[name] for name in _MEM0_LABELS if fields.get(name)}
    return {
        "type": "remember",
        "id": stable_id("mem0", fields.get("id"), fields["memory"]),
        "user": fields.get("user_id"),
        "agent": fields.get("agent_id"),
        "conversation": fields.get("run_id"),
        "at": at,
        "text": fields["memory"],
        "metadata": {**labels, **metadata},
    }


class _Reader:
    def __init__(self, order: DateOrder | None) -> None:
        self.transcript = transcripts.Transcript()
        self._order = order
        self._chain = Chain()
        self._conversation: str | None = None
        self._last: datetime | None = None

    def read(self, item: Value, within: str = "") -> Iterator[tuple[int, Fields] | Skipped]:
        line, value = item.line, item.value
        if item.first:
            self._conversation = self._last = None
        try:
            if (inner := self._unwrapped(value)) is not None:
                for number, fields in enumerate(inner):
                    yield from self.read(
                        Value(line, fields, number == 0), f"{within}item {number + 1}: "
                    )
            else:
                yield from [(line, {**f, WITHIN: within}) for f in self._events(line, value)]
        except InvalidInput as error:
            yield Skipped(line, f"{within}{error}")
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            yield Skipped(line, f"{within}not in the form that its format has: {error!r:.100}")

    def _unwrapped(self, value: object) -> list[object] | None:
        if not isinstance(value, dict) or "type" in value:
            return value if isinstance(value, list) else None
        if isinstance(value.get("messages"), list):
            shared = {
                "conversation": first_of(value, "conversation", "conversation_id", "id"),
                "user": first_of(value, "user", "user_id"),
                "tenant": value.get("tenant"),
                "began": first_of(value, *_TIMES),
            }
            return [
                shared | (m if isinstance(m, dict) else {"role": "user", "content": m})
                for m in value["messages"]
            ]
        return next((value[name] for name in _WRAPPERS if isinstance(value.get(name), list)), None)

    def _events(self, line: int, value: object) -> Iterable[Fields]:
        if not isinstance(value, dict):
            raise InvalidInput(_UNKNOWN)
        if "mapping" in value:
            return chats.chatgpt(value)
        if "chat_messages" in value:
            return chats.claude(value)
        if transcripts.is_entry(value):
            self.transcript.read(line, value)
            return []
        if "role" in value and ("memory" not in value or "content" in value):
            return self._message(value)
        if "memory" in value:
            # Its text is that of its last update.
            at = read_time(first_of(value, "updated_at", "created_at"), self._order)
            return [_mem0_memory(value, at)]
        if "type" not in value:
            raise InvalidInput(_UNKNOWN)
        event_id = self._chain.next(value)
        at = read_time(value.get("at"), self._order)
        return [{**value, "id": event_id if value.get("id") is None else value["id"], "at": at}]

    def _message(self, value: Fields) -> list[Fields]:
        if str(value["role"]).strip().lower() in ("system", "developer"):
            return []
        at = read_time(first_of(value, *_TIMES), self._order)
        self._last = at or self._last or read_time(value.get("began"), self._order)
        name = first_of(value, "conversation", "conversation_id", "session_id", "thread_id")
        said = value.get("content", value.get("parts"))
        event_id = self._chain.next([name, value["role"], said, self._last])
        self._conversation = self._conversation or event_id
        event = {
            "type": "message",
            "id": event_id,
            "tenant": value.get("tenant"),
            "user": first_of(value, "user", "user_id"),
            "conversation": self._conversation if name is None else name,
            "at": self._last,
            "messages": {field: v for field, v in value.items() if field != "data"},
        }
        return [event]
