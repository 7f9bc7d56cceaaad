"""For `memory.py`: read Mem0's ids and filters, and test a memory's fields against them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from memstream.pipeline.read.where import parse_where
from memstream.schemas.errors import InvalidInput

Test = Callable[[Mapping[str, Any]], bool]


class Ids(NamedTuple):
    """Whose memories are meant. They are our user, agent and conversation."""

    user_id: str | None
    agent_id: str | None
    run_id: str | None

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> "Ids":
        ids = cls(*(_one_id(name, given.get(name)) for name in cls._fields))
        if not any(ids):
            raise InvalidInput("give at least one of user_id, agent_id and run_id")
        return ids

    @property
    def user(self) -> str:
        """With no user_id, a stand-in. It has a space, which no user_id may, so it is no one's."""
        return self.user_id or (f"agent {self.agent_id}" if self.agent_id else f"run {self.run_id}")


def _one_id(name: str, value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, Mapping | list | tuple | set) or len(str(value).split()) != 1:
        raise InvalidInput(f"{name}: must be one id, with no white space in it")
    return str(value).strip()


def is_a_stand_in(user: str) -> bool:
    return user.startswith(("agent ", "run "))


def matcher(filters: object) -> Test:
    """All of the conditions must hold."""
    if not isinstance(filters, Mapping):
        raise InvalidInput("filters: must be an object of names and conditions")
    tests = [_test_of(name, condition) for name, condition in filters.items()]
    return lambda fields: all(test(fields) for test in tests)


def _test_of(name: str, condition: Any) -> Test:
    if name in ("AND", "OR", "NOT"):
        if not isinstance(condition, list):
            raise InvalidInput(f"filters: {name} takes a list of conditions")
        tests, join = list(map(matcher, condition)), all if name == "AND" else any
        return lambda fields: join(test(fields) for test in tests) != (name == "NOT")
    if condition == "*":
        return lambda fields: True
    if not isinstance(condition, Mapping):
        condition = {"in" if isinstance(condition, list) else "eq": condition}
    others = {operator: value for operator, value in condition.items() if operator != "icontains"}
    part = str(condition.get("icontains", "")).casefold()
    try:
        where = parse_where({name: others} if others else {})
    except ValueError as error:
        raise InvalidInput(f"filters: {error}") from None
    return lambda fields: where.admits(fields) and part in str(fields.get(name, "")).casefold()
