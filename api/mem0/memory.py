"""`Memory`: Mem0's calls, each turned into calls on one user's scope. A memory is a fact."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Self

from memstream.client.connect import connect
from memstream.client.scope import Scope
from memstream.mem0 import items
from memstream.mem0.filters import Ids, matcher
from memstream.mem0.items import Item
from memstream.schemas import memories
from memstream.schemas.errors import InvalidInput, NotFound
from memstream.schemas.messages import read_messages
from memstream.schemas.reads import MAX_RECALL, Labels, checked

_UNSET: Any = object()
_TOP_K = 20


def _refuse(why: str, **given: object) -> None:
    if names := [name for name, value in given.items() if value not in (None, False)]:
        raise InvalidInput(f"{', '.join(names)}: memstream cannot honour this; {why}")


class Memory:
    """Mem0's `Memory`. All of its users are in one tenant of one store."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        if not isinstance(config, Mapping | None):
            raise InvalidInput('config: must be a mapping, as {"memstream": {"url": "./memory"}}')
        given = dict(config or {})
        settings, tenant = given.pop("memstream", None), given.pop("tenant", "default")
        given.pop("version", None)
        _refuse('its store and models are settings under "memstream"', **given)
        self._tenant = checked(Labels, tenant=tenant, user="-").tenant
        self._client = connect(config=settings)

    @classmethod
    def from_config(cls, config_dict: Mapping[str, Any]) -> Self:
        """`{"memstream": {…settings}}` names the store, and `"tenant"` a tenant in it."""
        return cls(config_dict)

    def _scope(self, user: str, agent: str | None = None, run: str | None = None) -> Scope:
        return self._client.scope(user, tenant=self._tenant, agent=agent, conversation=run)

    def add(
        self,
        messages: Any,
        *,
        user_id: str | None = None,
        agent_id: str | None = None,
        run_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        timestamp: Any = None,
        expiration_date: Any = None,
        infer: bool = True,
        memory_type: str | None = None,
        prompt: str | None = None,
    ) -> Item:
        """Keep the facts in the messages, or with `infer=False`, each message as it is."""
        _refuse("no language model writes its memories", memory_type=memory_type, prompt=prompt)
        ids = Ids.among({"user_id": user_id, "agent_id": agent_id, "run_id": run_id})
        scope, labels = (
            self._scope(ids.user, ids.agent_id, ids.run_id),
            items.own_metadata(metadata),
        )
        if expiration_date is not None:
            labels["expiration_date"] = items.expiry(expiration_date)
        if messages == []:
            return {"results": []}
        if infer:
            changes = scope.add(messages, metadata=labels, at=timestamp).changes
            return {"results": _inferred(scope, ids.user, changes)}
        return {"results": list(_verbatim(scope, ids.user, messages, labels, timestamp))}

    def get(self, memory_id: str) -> Item | None:
        found = self._current(memory_id)
        return found and {**items.item(*found), "score": None}

    def get_all(
        self,
        /,
        *,
        filters: Mapping[str, Any] | None = None,
        top_k: int = _TOP_K,
        show_expired: bool = False,
        **older: Any,
    ) -> Item:
        """The memories that pass the filters, oldest first. Mem0 1's arguments work too."""
        ids, conditions, top_k = _selection(filters, top_k, older)
        passes = matcher(conditions)
        found = (
            items.item(user, fact)
            for user in self._users(ids)
            for fact in self._scope(user).memories(
                kinds="fact", agent=ids.agent_id, conversation=ids.run_id
            )
            if passes(items.fields_of(user, fact)) and (show_expired or not items.is_expired(fact))
        )
        return {"results": list(islice(found, top_k))}

    def search(
        self,
        /,
        query: str,
        *,
        top_k: int = _TOP_K,
        filters: Mapping[str, Any] | None = None,
        threshold: float | None = 0.1,
        rerank: bool = False,
        explain: bool = False,
        reference_date: Any = None,
        show_expired: bool = False,
        **older: Any,
    ) -> Item:
        """The memories that best answer the query. The `reranker` setting decides on reranking."""
        _refuse("name the time in the query", reference_date=reference_date)
        if not isinstance(threshold, int | float | None) or not 0 <= (threshold or 0) <= 1:
            raise InvalidInput("threshold: must be a number from 0 to 1")
        ids, conditions, top_k = _selection(filters, top_k, older)
        passes, found = matcher(conditions), []
        depth = MAX_RECALL if conditions else min(MAX_RECALL, 2 * top_k + 1)
        for user in self._users(ids):
            for fact in self._scope(user).recall(
                query,
                limit=depth,
                kinds="fact",
                agent=ids.agent_id,
                conversation=ids.run_id,
                explain=explain,
            ):
                shown = (fact.score or 0) >= (threshold or 0) and passes(
                    items.fields_of(user, fact)
                )
                if shown and (show_expired or not items.is_expired(fact)):
                    details = {"score_details": fact.signals} if explain else {}
                    found.append({**items.item(user, fact), "score": fact.score, **details})
        return {"results": sorted(found, key=lambda hit: -hit["score"])[:top_k]}

    def update(
        self,
        memory_id: str,
        text: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expiration_date: Any = _UNSET,
        data: str | None = None,
    ) -> Item:
        text = data if text is None else text
        if text is None and metadata is None and expiration_date is _UNSET:
            raise InvalidInput("give at least one of text, metadata and expiration_date")
        user, fact = self._existing(memory_id)
        labels = items.own_metadata(metadata) | {
            items.FIRST_ID: items.first_id(fact),
            items.FIRST_TIME: items.fields_of(user, fact)["created_at"],
            items.UPDATED: datetime.now(UTC).isoformat(),
        }
        if expiration_date is not _UNSET:
            labels["expiration_date"] = items.expiry(expiration_date)
        scope = self._scope(user, fact.agent, fact.conversation)
        scope.update(fact.id, fact.text if text is None else text, metadata=labels)
        return {"message": "Memory updated successfully!"}

    def delete(self, memory_id: str) -> Item:
        """Erase the memory for good, with its earlier values and the messages that stated them."""
        user, fact = self._existing(memory_id)
        _erase(self._scope(user), fact)
        return {"message": "Memory deleted successfully!"}

    def delete_all(
        self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None
    ) -> Item:
        """Erase for good all that has these ids."""
        ids = Ids.among({"user_id": user_id, "agent_id": agent_id, "run_id": run_id})
        for scope in map(self._scope, self._users(ids)):
            if ids.agent_id:
                for memory in list(scope.memories(agent=ids.agent_id, conversation=ids.run_id)):
                    _erase(scope, memory)
            else:
                with suppress(NotFound):
                    scope.erase(conversation=ids.run_id, everything=not ids.run_id)
        return {"message": "Memories deleted successfully!"}

    def history(self, memory_id: str) -> list[Item]:
        """Each value that the memory has had. Of a deleted one, only that it had them."""
        if not (parts := items.parts_of(memory_id)) or not parts[0].strip():
            return []
        scope = self._scope(parts[0])
        try:
            values = _values(scope, scope.get(parts[1]))
        except NotFound:
            return items.erased_history(memory_id, parts[1], reversed(scope.log()))
        began, last = values[0].valid_from, values[-1]
        rows = [
            items.history_row(
                memory_id, "UPDATE" if old else "ADD", (began, new.valid_from), old, new
            )
            for old, new in zip([None, *values], values, strict=False)
        ]
        if last.valid_to:
            rows.append(items.history_row(memory_id, "DELETE", (began, last.valid_to), last, None))
        return [] if last.state == "forgotten" else rows

    def reset(self) -> None:
        """Erase every user of the tenant, for good."""
        for user in self._client.users(self._tenant):
            self._scope(user).erase(everything=True)

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _users(self, ids: Ids) -> list[str]:
        """As in Mem0, an agent_id or a run_id alone reaches all the users who have it."""
        return [ids.user_id] if ids.user_id else self._client.users(self._tenant)

    def _current(self, memory_id: str) -> tuple[str, memories.Memory] | None:
        if not (parts := items.parts_of(memory_id)) or not parts[0].strip():
            return None
        user, scope = parts[0], self._scope(parts[0])
        with suppress(NotFound):
            if (first := scope.get(parts[1])).state == "current" and first.kind == "fact":
                return user, first
        later = next(scope.memories(kinds="fact", where={items.FIRST_ID: parts[1]}), None)
        return (user, later) if later else None

    def _existing(self, memory_id: str) -> tuple[str, memories.Memory]:
        if found := self._current(memory_id):
            return found
        raise InvalidInput(f"Memory with id {memory_id} not found")


def _selection(
    filters: Mapping[str, Any] | None, top_k: int, older: Mapping[str, Any]
) -> tuple[Ids, Item, int]:
    """The ids, the other conditions and the limit. Mem0 1 took ids and `limit` as arguments."""
    _refuse(
        "Mem0 has no such argument", **dict.fromkeys(older.keys() - {*Ids._fields, "limit"}, True)
    )
    matcher(filters or {})
    conditions = {**(filters or {})}
    for name in Ids._fields:
        if older.get(name) is not None and conditions.setdefault(name, older[name]) != older[name]:
            raise InvalidInput(f"{name}: the argument and the filter disagree")
    top_k = older.get("limit", top_k)
    if not isinstance(top_k, int) or top_k < 0:
        raise InvalidInput("top_k: must be a whole number, 0 or more")
    others = {name: value for name, value in conditions.items() if name not in Ids._fields}
    return Ids.among(conditions), others, top_k


def _verbatim(scope: Scope, user: str, messages: Any, labels: Item, at: Any) -> Iterator[Item]:
    """A key of its own keeps each from being merged with another, or retired by one."""
    try:
        said = [
            m for m in read_messages(messages)[0] if m["role"] != "system" and m["content"].strip()
        ]
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    for message in said:
        who = {"actor_id": message["name"], "role": message["role"]}
        metadata = labels | {name: value for name, value in who.items() if value}
        receipt = scope.remember(message["content"], key=uuid.uuid4().hex, metadata=metadata, at=at)
        fact = scope.get(receipt.changes[0].memory_id)
        yield {"id": items.public_id(user, fact), "memory": fact.text, "event": "ADD", **who}


def _inferred(scope: Scope, user: str, changes: list[memories.Change]) -> list[Item]:
    results: dict[str, Item] = {}
    events = {"superseded": "DELETE", "retracted": "DELETE", "added": "ADD"}
    for effect, event in events.items():
        for fact in (
            scope.get(c.memory_id) for c in changes if (c.kind, c.effect) == ("fact", effect)
        ):
            id_ = items.public_id(user, fact)
            results[id_] = {
                "id": id_,
                "memory": fact.text,
                "event": "UPDATE" if id_ in results else event,
            }
    return list(results.values())


def _values(scope: Scope, fact: memories.Memory) -> list[memories.Memory]:
    """The facts that have been this memory, oldest first."""
    return [v for v in scope.history(fact.id) if items.first_id(v) == items.first_id(fact)]


def _erase(scope: Scope, memory: memories.Memory) -> None:
    with suppress(NotFound):  # it went with one that was erased before it
        for value in _values(scope, memory) if memory.kind == "fact" else [memory]:
            scope.erase(value.id)
