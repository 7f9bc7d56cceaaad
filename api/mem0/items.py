"""For `memory.py`: give a fact in the shapes that Mem0 returns, under an id that never changes."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Any

from memstream.mem0.filters import Ids, is_a_stand_in
from memstream.schemas.errors import InvalidInput
from memstream.schemas.memories import Memory, Operation

Item = dict[str, Any]

# An update makes a new fact. These keep, in its metadata, what Mem0 would not have changed.
FIRST_ID, FIRST_TIME, UPDATED = "mem0_id", "mem0_created_at", "mem0_updated_at"
_PROMOTED = (*Ids._fields, "actor_id", "role", "attributed_to", "expiration_date")
_NOT_METADATA = {*_PROMOTED, FIRST_ID, FIRST_TIME, UPDATED, "created_at", "updated_at"}


def public_id(user: str, fact: Memory) -> str:
    """Mem0's calls on one memory name no user, so its id must."""
    return f"{first_id(fact)}-{base64.urlsafe_b64encode(user.encode()).decode().rstrip('=')}"


def first_id(fact: Memory) -> str:
    return str(fact.metadata.get(FIRST_ID, fact.id))


def parts_of(memory_id: object) -> tuple[str, str] | None:
    """The user and the first fact's id, or None if it is no id of ours."""
    fact_id, _, user = str(memory_id).partition("-")
    try:
        return base64.urlsafe_b64decode(user + "==").decode(), fact_id
    except ValueError:
        return None


def own_metadata(given: Mapping[str, Any] | None) -> Item:
    """A caller's, without the names by which it could pass for someone else's memory."""
    if not isinstance(given, Mapping | None):
        raise InvalidInput("metadata: must be an object of names and values")
    taken = (*Ids._fields, "actor_id", FIRST_ID, FIRST_TIME, UPDATED)
    return {name: value for name, value in (given or {}).items() if name not in taken}


def expiry(value: object) -> str | None:
    if isinstance(value, datetime):
        value = value.date()
    try:
        return None if value is None else date.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise InvalidInput("expiration_date: must be a date, as YYYY-MM-DD") from None


def is_expired(fact: Memory) -> bool:
    return (
        str(fact.metadata.get("expiration_date") or "9999") < datetime.now(UTC).date().isoformat()
    )


def _time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()


def fields_of(user: str, fact: Memory) -> Item:
    """All that a filter can test, side by side, as in Mem0's payload."""
    ids = Ids(None if is_a_stand_in(user) else user, fact.agent, fact.conversation)
    began = _time(fact.valid_from)
    created = fact.metadata.get("created_at") or fact.metadata.get(FIRST_TIME, began)
    times = {"created_at": created, "updated_at": max(began, fact.metadata.get(UPDATED, ""))}
    return {**fact.metadata, **ids._asdict(), **times, "data": fact.text}


def item(user: str, fact: Memory) -> Item:
    fields = fields_of(user, fact)
    return {
        "id": public_id(user, fact),
        "memory": fact.text,
        "hash": hashlib.md5(fact.text.encode(), usedforsecurity=False).hexdigest(),
        "metadata": {k: v for k, v in fact.metadata.items() if k not in _NOT_METADATA} or None,
        **{name: fields[name] for name in ("created_at", "updated_at")},
        **{name: fields[name] for name in _PROMOTED if fields.get(name) is not None},
    }


def history_row(
    memory_id: str, event: str, times: Iterable[datetime], *values: Memory | None
) -> Item:
    """`times` are when the memory was made and when this happened. `values` are the old and new."""
    old, new = values
    created, updated = map(_time, times)
    labels = shown.metadata if (shown := new or old) else {}
    return {
        "id": hashlib.sha256(f"{memory_id} {event} {updated}".encode()).hexdigest()[:32],
        "memory_id": memory_id,
        "old_memory": old and old.text,
        "new_memory": new and new.text,
        "event": event,
        "created_at": created,
        "updated_at": updated,
        "is_deleted": event == "DELETE",
        "actor_id": labels.get("actor_id"),
        "role": labels.get("role"),
    }


def erased_history(memory_id: str, fact_id: str, log: Iterable[Operation]) -> list[Item]:
    """What happened to an erased memory, with no text, from its scope's log, oldest first."""
    events: list[tuple[str, datetime]] = []
    for operation in log:
        effects = {c.memory_id: c.effect for c in operation.changes if c.kind == "fact"}
        if effects.get(fact_id) in ("added", "erased"):
            events.append(("ADD" if effects[fact_id] == "added" else "DELETE", operation.at))
        elif fact_id in effects and operation.kind == "update":
            events.append(("UPDATE", operation.at))
            fact_id = next((id_ for id_, effect in effects.items() if effect == "added"), fact_id)
    return [history_row(memory_id, event, (events[0][1], at), None, None) for event, at in events]
