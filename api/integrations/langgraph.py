"""A LangGraph store. Each item is an explicit fact, with its value in the metadata."""

import asyncio
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

try:
    from langgraph.store import base
except ImportError as error:
    raise ImportError("LangGraphStore needs LangGraph: install memstream[langgraph]") from error

from memstream.client.connect import Client
from memstream.client.scope import Scope
from memstream.pipeline.read.where import dotted, parse_where
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import MAX_FACT_CHARS
from memstream.schemas.memories import Memory
from memstream.schemas.reads import MAX_RECALL
from memstream.schemas.scope import digest

Namespace = tuple[str, ...]


class LangGraphStore(base.BaseStore):
    """`user_at` is the place in a namespace that names the user: 1 for `("memories", user)`."""

    supports_ttl = True

    def __init__(self, client: Client, *, tenant: str = "default", user_at: int = 0) -> None:
        if not isinstance(user_at, int) or user_at < 0:
            raise InvalidInput("user_at: must be a place in a namespace, counted from 0")
        self._client = client
        self._tenant = tenant
        self._user_at = user_at

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return [self._do(op) for op in ops]

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _do(self, op: base.Op) -> base.Result:
        if isinstance(op, base.SearchOp):
            return self._search(op)
        if isinstance(op, base.ListNamespacesOp):
            return self._namespaces(op)
        if len(op.namespace) <= self._user_at:
            raise InvalidInput(f"namespace: has no user at place {self._user_at}")
        (scope,), name = self._scopes(op.namespace), digest(*op.namespace, str(op.key))
        if isinstance(op, base.PutOp) and op.value is not None:
            self._put(scope, name, op, op.value)
            return None
        stored = next(scope.memories(kinds="fact", where={"langgraph_item": name}), None)
        if isinstance(op, base.GetOp):
            return base.Item(**_fields(stored)) if stored else None
        if stored:
            scope.forget(stored.id)
        return None

    def _scopes(self, prefix: Namespace) -> list[Scope]:
        named = prefix[self._user_at : self._user_at + 1]
        users = named or self._client.users(self._tenant)
        return [self._client.scope(user, tenant=self._tenant, agent="langgraph") for user in users]

    def _put(self, scope: Scope, name: str, op: base.PutOp, value: Mapping[str, Any]) -> None:
        if op.index:
            texts = [text for path in op.index for text in base.get_text_at_path(value, path)]
        else:
            texts = list(_texts(value))
        metadata = {
            "langgraph_item": name,
            "langgraph_under": [digest(*op.namespace[:n]) for n in range(len(op.namespace) + 1)],
            "indexed": op.index is not False,
            "namespace": op.namespace,
            "item": str(op.key),
            "value": value,
            "updated_at": datetime.now(UTC),
        }
        text = "\n".join(texts).strip() or json.dumps(value, ensure_ascii=False, default=str)
        ttl = op.ttl * 60 if op.ttl else None
        scope.remember(text[:MAX_FACT_CHARS], key=name, ttl=ttl, metadata=metadata)

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        """As in LangGraph's own stores, the newest fill the places that a query leaves."""
        under = {"langgraph_under": digest(*op.namespace_prefix)}
        scopes, end = self._scopes(op.namespace_prefix), op.offset + op.limit
        try:
            parse_where(dict(dotted(op.filter or {}, leaves=True)))
        except ValueError as error:
            raise InvalidInput(f"filter: {error}") from None

        def passing(memories: Iterable[Memory]) -> list[Memory]:
            return [m for m in memories if _passes(m.metadata["value"], op.filter or {})]

        found: list[Memory] = []
        if op.query and op.query.strip() and end > 0:
            limit = MAX_RECALL if op.filter else min(end, MAX_RECALL)
            options: dict[str, Any] = {"kinds": "fact", "where": {**under, "indexed": True}}
            hits = (m for scope in scopes for m in scope.recall(op.query, limit=limit, **options))
            found = sorted(passing(hits), key=lambda memory: -(memory.score or 0))
        if len(found) < end:
            seen = {memory.id for memory in found}
            listed = (m for s in scopes for m in s.memories(kinds="fact", where=under))
            rest = passing(memory for memory in listed if memory.id not in seen)
            found += sorted(rest, key=lambda memory: memory.metadata["updated_at"], reverse=True)
        return [base.SearchItem(**_fields(m), score=m.score) for m in found[op.offset : end]]

    def _namespaces(self, op: base.ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((tuple(c.path) for c in conditions if c.match_type == "prefix"), ())
        prefix = prefix[: prefix.index("*")] if "*" in prefix else prefix
        every = {"langgraph_under": digest()}
        items = (m for s in self._scopes(prefix) for m in s.memories(kinds="fact", where=every))
        names = {tuple(memory.metadata["namespace"]) for memory in items}
        kept = {
            name[: op.max_depth] for name in names if all(_matches(name, c) for c in conditions)
        }
        return sorted(kept)[op.offset : op.offset + op.limit]


def _fields(memory: Memory) -> dict[str, Any]:
    stored = memory.metadata
    return {
        "namespace": tuple(stored["namespace"]),
        "key": stored["item"],
        "value": stored["value"],
        "created_at": min(memory.valid_from, datetime.fromisoformat(stored["updated_at"])),
        "updated_at": datetime.fromisoformat(stored["updated_at"]),
    }


def _passes(held: Any, wanted: Any) -> bool:
    """LangGraph's filters: objects nest, a missing field is None, and a list matches only whole."""
    if not isinstance(wanted, Mapping):
        return bool(held == (list(wanted) if isinstance(wanted, tuple) else wanted))
    if any(name.startswith("$") for name in wanted):
        return all(_holds(held, operator, value) for operator, value in wanted.items())
    return isinstance(held, Mapping) and all(
        _passes(held[name] if name in held else dict(dotted(held)).get(name), value)
        for name, value in wanted.items()
    )


def _holds(held: Any, operator: str, value: Any) -> bool:
    if operator in ("$eq", "$ne"):
        return (held == value) is (operator == "$eq")
    if operator in ("$gt", "$gte", "$lt", "$lte"):
        with suppress(TypeError, ValueError):  # it compares "4" as a number
            held, value = float(held), float(value)
    return parse_where({"field": {operator: value}}).admits({"field": held})


def _matches(namespace: Namespace, condition: base.MatchCondition) -> bool:
    size = len(condition.path)
    part = (
        namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    )
    return len(namespace) >= size and all(
        w in ("*", p) for w, p in zip(condition.path, part, strict=True)
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
