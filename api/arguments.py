"""Check the arguments of reads. Those of writes are checked by their events."""

from collections.abc import Callable, Iterable
from typing import TypeVar, cast, get_args

from memstream.schemas.errors import InvalidInput
from memstream.schemas.fields import parse_name, well_formed
from memstream.schemas.memories import Kind

T = TypeVar("T")

MAX_QUERY_CHARS = 100_000
MAX_RECALL = 1000
MAX_BUDGET = 1_000_000
MAX_OTHERS = 16


def checked(name: str, parse: Callable[[object], T], value: object) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise InvalidInput(f"{name}: {error}") from None


def optional(name: str, parse: Callable[[object], T], value: object) -> T | None:
    return None if value is None else checked(name, parse, value)


def parse_query(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("must be text, and not blank")
    if len(value) > MAX_QUERY_CHARS:
        raise ValueError(f"is longer than {MAX_QUERY_CHARS:,} characters")
    return well_formed(value)


def parse_count(value: object, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ValueError("must be a whole number, 1 or more")
    if most is not None and value > most:
        raise ValueError(f"must be at most {most:,}")
    return value


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def parse_users(value: object) -> list[str]:
    users = list(dict.fromkeys(map(parse_name, _listed(value))))
    if len(users) > MAX_OTHERS:
        raise ValueError(f"names more than {MAX_OTHERS} users")
    return users


def parse_kinds(value: object) -> list[Kind]:
    kinds = _listed(value)
    for kind in kinds:
        if kind not in get_args(Kind):
            raise ValueError(f"{kind!r} is not one of {', '.join(get_args(Kind))}")
    return cast(list[Kind], kinds)
