"""The `retention` setting. A field that is None is inherited from the table around it."""

import math
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ImportString

from memstream.schemas.fields import Strict

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_DURATION = re.compile(
    r"(\d+(?:\.\d+)?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week|y|year)s?"
)
_LONGEST = 1000 * _UNITS["y"]


def parse_duration(value: object) -> float:
    """Seconds. Anything past a thousand years is for ever."""
    if isinstance(value, str):
        text = value.strip().lower()
        if text == "never":
            return math.inf
        if text.isdecimal():
            value = float(text)
        elif not text.endswith("ms") and (match := _DURATION.fullmatch(text)):
            value = float(match[1]) * _UNITS[match[2][0]]
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        raise ValueError(
            'must be seconds above 0, a length such as "90m", "12h" or "30d", or "never"'
        )
    return math.inf if value > _LONGEST else float(value)


Duration = Annotated[float, BeforeValidator(parse_duration)]


class ImportanceRule(Strict):
    importance: Annotated[float, Field(ge=0, le=1)] | None = None
    half_life: Duration | None = None


class KindRule(ImportanceRule):
    cold_after: Duration | None = None
    cold_at_age: Duration | None = None
    ttl: Duration | None = None
    on_expiry: Literal["hide", "erase"] | None = None


class TenantRule(KindRule):
    hot_budget: Annotated[int, Field(ge=0)] | None = None
    archive_after: Duration | None = None
    short_lived: Duration | None = None
    transient: list[str] = Field(default_factory=list)
    function: ImportString[Callable[..., float]] | None = None
    attributes: dict[str, ImportanceRule] = Field(default_factory=dict)
    episode: KindRule = KindRule()
    fact: KindRule = KindRule()
    artifact: KindRule = KindRule()
    document: KindRule = KindRule()
    plan: KindRule = KindRule()
    record: KindRule = KindRule()


class RetentionRules(TenantRule):
    tenants: dict[str, TenantRule] = Field(default_factory=dict)
