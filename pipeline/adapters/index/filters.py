"""The one translation of a point into a payload, and of a selection into a Qdrant filter.

Qdrant Edge and the Qdrant client have the same filter classes, each in a module of its own.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from types import ModuleType
from typing import Any

from memstream.pipeline.store.points import Point
from memstream.pipeline.store.selection import Selection, Term
from memstream.schemas.errors import DamagedIndex
from memstream.schemas.scope import ScopeKey

SCOPE_FIELDS = ["tenant", "user"]
BODY_FIELDS = [*SCOPE_FIELDS, "kind", "body", "sum"]
Filter = Any  # of whichever library


class Filters:
    """With `packed_into`, all fields but the scope's share that payload field, and its index."""

    def __init__(
        self,
        library: ModuleType,
        range_class: Callable[..., Any],
        has_id: Callable[[Sequence[str]], Any],
        packed_into: str | None = None,
    ) -> None:
        self._q, self._range, self._has_id = library, range_class, has_id
        self._packed_into = packed_into
        self._any_of = lru_cache(maxsize=1024)(self._condition)

    def _by_field(self, terms: Iterable[Term]) -> dict[str, list[str | int]]:
        fields: dict[str, list[str | int]] = {}
        for field, value in terms:
            if self._packed_into and field not in SCOPE_FIELDS:
                field, value = self._packed_into, _packed(field, value)
            fields.setdefault(field, []).append(value)
        return fields

    def payload(self, scope: ScopeKey, point: Point) -> dict[str, Any]:
        payload: dict[str, Any] = {**self._by_field(point.terms), **point.numbers}
        payload.update(tenant=scope.tenant, user=scope.user, version=point.version)
        if point.body:
            kind = next((value for field, value in point.terms if field == "kind"), None)
            payload.update(kind=kind, body=point.body, sum=_checksum(scope, point.body))
        return payload

    def of(self, selection: Selection, scope: ScopeKey | None, ids: Sequence[str] = ()) -> Filter:
        """The selection within a scope, and among `ids` if any are given."""
        must = [self._has_id(ids)] if ids else []
        for field, value in zip(SCOPE_FIELDS, scope or (), strict=False):
            must.append(self._any_of(frozenset([(field, value)])))
        must += map(self._any_of, selection.choices)
        for field, low, high in selection.ranges:
            must.append(self._q.FieldCondition(key=field, range=self._range(gt=low, lt=high)))
        must_not = [self._any_of(selection.excluded)] if selection.excluded else None
        return self._q.Filter(must=must, must_not=must_not)

    def _condition(self, terms: frozenset[Term]) -> Any:
        """That a point has one of these terms. With none, no point passes."""
        q, options = self._q, []
        for field, values in (self._by_field(terms) or {"tenant": []}).items():
            match = q.MatchValue(value=values[0]) if len(values) == 1 else q.MatchAny(any=values)
            options.append(q.FieldCondition(key=field, match=match))
        return options[0] if len(options) == 1 else q.Filter(should=options)


@lru_cache(maxsize=4096)
def _packed(field: str, value: str | int) -> int:
    """A term as 63 bits. Edge takes a number from Python three times as fast as a text."""
    return int.from_bytes(blake2b(f"{field}:{value}".encode(), digest_size=8).digest()) >> 1


def _checksum(scope: ScopeKey, body: str) -> int:
    """It covers the scope, so a damaged filter cannot give one user another's point unnoticed."""
    return zlib.crc32(body.encode(), zlib.crc32(scope.key))


def body_of(scope: ScopeKey, payload: dict[str, Any]) -> str:
    """A stored point's body, once its checksum has been found right."""
    body: str = payload.get("body", "")
    if payload.get("sum") != (_checksum(scope, body) if body else None):
        raise DamagedIndex("the index is damaged; if this lasts, run `memstream rebuild`")
    return body
