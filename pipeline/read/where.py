"""Parse a read's `where`, and test a memory's metadata against it, for a view."""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from memstream.pipeline.store.kinds import metadata_pair
from memstream.pipeline.store.selection import Selection
from memstream.schemas.fields import parse_metadata, parse_time

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
_OPERATORS = ("eq", "ne", "in", "nin", *_ORDERS, "contains", "exists")
_WANTS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("in", "nin"), ((list,), "a list")),
    **dict.fromkeys(_ORDERS, ((int, float, str), "a number, text or a time")),
    "exists": ((bool,), "true or false"),
}


class Condition(NamedTuple):
    name: str
    operator: str
    value: Any

    def holds(self, metadata: Mapping[str, Any]) -> bool:
        stored = metadata.get(self.name)
        items = stored if isinstance(stored, list) else [stored]
        if self.operator == "exists":
            return bool((stored is not None) == self.value)
        if self.operator in _ORDERS:
            return any(_in_order(_ORDERS[self.operator], item, self.value) for item in items)
        if self.operator == "contains" and isinstance(stored, str):
            return isinstance(self.value, str) and self.value in stored
        equal = any(_equal(held, wanted) for held in (stored, *items) for wanted in self.options)
        return equal != (self.operator in ("ne", "nin"))

    @property
    def options(self) -> list[Any]:
        return self.value if self.operator in ("in", "nin") else [self.value]


@dataclass(frozen=True)
class Where:
    conditions: tuple[Condition, ...] = ()

    def admits(self, metadata: Mapping[str, Any]) -> bool:
        return all(condition.holds(metadata) for condition in self.conditions)

    def narrow(self, selection: Selection) -> Selection:
        """Add the conditions that an index can test: equality with plain values."""
        for condition in self.conditions:
            plain = all(isinstance(value, str | int | float) for value in condition.options)
            if condition.operator in ("eq", "in") and plain:
                pairs = (metadata_pair(condition.name, value) for value in condition.options)
                selection = selection.where(metadata=pairs)
        return selection


def parse_where(given: object) -> Where:
    conditions = []
    for name, test in parse_metadata(given).items():
        if name.startswith("$") or (name in ("AND", "OR", "NOT") and isinstance(test, list)):
            raise ValueError(f"unknown operator {name!r}; all conditions apply together")
        if test == {}:
            raise ValueError(f"{name}: has no operator")
        for spelt, value in test.items() if isinstance(test, dict) else [("eq", test)]:
            known = spelt.removeprefix("$").lower()
            if known not in _OPERATORS:
                raise ValueError(f"{name}: unknown operator {spelt!r}; use {', '.join(_OPERATORS)}")
            if known in _WANTS and not isinstance(value, _WANTS[known][0]):
                raise ValueError(f"{name}: {spelt} takes {_WANTS[known][1]}")
            conditions.append(Condition(name, known, value))
    return Where(tuple(conditions))


def dotted(
    fields: Mapping[str, Any], path: str = "", *, leaves: bool = False
) -> Iterator[tuple[str, Any]]:
    """Nested fields under dotted names. With `leaves`, an object of `$` operators stays whole."""
    for name, value in fields.items():
        if isinstance(value, Mapping) and not (leaves and any(k.startswith("$") for k in value)):
            yield from dotted(value, f"{path}{name}.", leaves=leaves)
        else:
            yield f"{path}{name}", value


def _equal(one: object, other: object) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _in_order(compare: Callable[[Any, Any], bool], stored: object, bound: object) -> bool:
    if isinstance(stored, str) and isinstance(bound, str):
        with suppress(ValueError):  # two times may be in two zones
            return compare(parse_time(stored), parse_time(bound))
        return compare(stored, bound)
    numbers = all(isinstance(v, int | float) and not isinstance(v, bool) for v in (stored, bound))
    return numbers and compare(stored, bound)
