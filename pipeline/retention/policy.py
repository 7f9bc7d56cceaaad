"""Apply a tenant's settings, over `retention.toml`, to a memory, for drafts and for reads."""

import math
import re
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args

from memstream.pipeline.retention.transient import Transient
from memstream.pipeline.tables import table
from memstream.schemas.entries import AnyMemory, Fact, StoredMemory
from memstream.schemas.errors import InvalidInput
from memstream.schemas.memories import Kind
from memstream.schemas.retention import KindRule, RetentionRules, TenantRule

M = TypeVar("M", bound=StoredMemory)

DAY = 86_400
_DATED = re.compile(r"\d{4}-\d\d-\d\d\)")  # a relative date, resolved to a day
_EXPLICIT = 0.8
_ONE_OFF_FACTOR = 2 / 3
_GAP_LEFT = 0.85  # by each doubling of statements and uses


class Rule(NamedTuple):
    """Lengths are in seconds, and infinite for never."""

    importance: float
    half_life: float
    cold_after: float
    cold_at_age: float
    ttl: float
    on_expiry: str


@cache
def _defaults() -> TenantRule:
    return TenantRule.model_validate(table("retention/retention")["rules"])


def _is_one_off(fact: Fact) -> bool:
    dated = not fact.shape.attribute and _DATED.search(fact.text)
    return not fact.explicit and (not fact.shape.lasting or bool(dated))


def _first(layers: list[Any], name: str) -> Any:
    return next((value for layer in layers if (value := getattr(layer, name)) is not None), None)


class Policy:
    def __init__(self, tenant: str | None, *given: TenantRule) -> None:
        """The most specific rules come first."""
        layers = [*given, _defaults()]
        self._tenant = tenant
        self.hot_budget: int = _first(layers, "hot_budget")
        self.archive_after: float = _first(layers, "archive_after")
        self.short_lived: float = _first(layers, "short_lived")
        self.is_transient = Transient([p for layer in layers for p in layer.transient])
        self._function = _first(layers, "function")
        self.rules: dict[Kind, Rule] = {}
        for kind in get_args(Kind):
            tables: list[KindRule] = [t for layer in layers for t in (getattr(layer, kind), layer)]
            self.rules[kind] = Rule(*(_first(tables, name) for name in Rule._fields))
        self._attributes = {
            name: [layer.attributes[name] for layer in layers if name in layer.attributes]
            for layer in layers
            for name in layer.attributes
        }

    def importance(self, memory: AnyMemory, now: datetime) -> float:
        """From 0 to 1. It changes only by the day, so a prompt's block stays the same."""
        base, half_life = self._base_importance(memory)
        uses = memory.usage.uses if memory.usage else 0
        if boosts := uses + max(0, len(memory.sources) - 1):
            base = 1 - (1 - base) * _GAP_LEFT ** math.log2(1 + boosts)
        idle = max(0, (now - memory.used_at).days)
        value = round(base if memory.pinned else base * 0.5 ** (idle * DAY / half_life), 3)
        if self._function is None:
            return float(value)
        shown = memory.public(now, importance=value)
        try:
            own = float(self._function(shown, tenant=self._tenant, uses=uses, idle_days=idle))
        except Exception as error:  # it is the application's code
            raise InvalidInput(f"retention.function failed: {error!r}") from error
        return min(1.0, max(0.0, own))

    def _base_importance(self, memory: AnyMemory) -> tuple[float, float]:
        """A memory's importance before use and fading, and its half-life."""
        rule = self.rules[memory.kind]
        base, half_life = rule.importance, rule.half_life
        if memory.kind == "fact":
            names = memory.key or "", memory.shape.attribute or ""
            if _is_one_off(memory):
                # A lunch order is a fact too, but one of its day, and fades as its message does.
                base *= _ONE_OFF_FACTOR
                half_life = min(half_life, self.rules["episode"].half_life)
            elif rows := next(filter(None, map(self._attributes.get, names)), None):
                base = base if (own := _first(rows, "importance")) is None else own
                half_life = _first(rows, "half_life") or half_life
            base = max(base, _EXPLICIT) if memory.explicit else base
        return base if memory.given_importance is None else memory.given_importance, half_life

    def settle(self, memory: M, before: StoredMemory | None) -> M:
        """The memory with its ttl, pin and expiry set by this policy and the rulings on it."""
        own: Any = memory
        rulings = memory.rulings or (before.rulings if before else [])
        ttl = self.rules[memory.kind].ttl
        if before and before.ttl and before.stated_at == memory.stated_at:
            ttl = min(ttl, before.ttl)  # or a longer rule would bring back what has left reads
        update: dict[str, Any] = {"rulings": rulings, "ttl": None if math.isinf(ttl) else ttl}
        pins = [
            r for r in rulings if r.what != "expire" and not r.undone and r.order > memory.pinned_by
        ]
        update["pinned"] = pins[-1].what == "pin" if pins else memory.pinned_by > 0
        if memory.state in ("current", "expired"):
            ended = (r.what == "expire" and not r.undone and r.covers(memory) for r in rulings)
            update["state"] = "expired" if any(ended) else "current"
        if memory.kind == "artifact":
            update["transient"] = bool(memory.text) and self.is_transient(own.location)
        elif memory.kind == "episode" and own.action:
            update["transient"] = own.short_lived or self.is_transient(
                own.action.to or own.action.target
            )
        held = vars(memory)
        same = all(held[name] == value for name, value in update.items())
        return memory if same else memory.model_copy(update=update)


class Policies:
    def __init__(self, rules: RetentionRules | None = None) -> None:
        self._rules = rules or RetentionRules()
        self._built: dict[str | None, Policy] = {}

    @property
    def named(self) -> tuple[str, ...]:
        """The tenants that have rules of their own."""
        return tuple(self._rules.tenants)

    def of(self, tenant: str | None) -> Policy:
        own = self._rules.tenants.get(tenant or "")
        if own is None and self._rules.function is None:
            tenant = None  # they can all share one
        if tenant not in self._built:
            self._built[tenant] = Policy(tenant, *filter(None, (own, self._rules)))
        return self._built[tenant]
