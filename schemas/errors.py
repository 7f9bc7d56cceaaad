"""The one tree of exceptions."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError


class Error(Exception):
    """The base of every error that memstream raises."""


class InvalidInput(Error, ValueError):
    """An argument, event or setting is malformed or past a limit. Nothing was written."""


class TooLarge(InvalidInput):
    """To a caller it is bad input like any other. HTTP has a status for it."""


class WrongSetting(InvalidInput):
    """Found only once a write needs the setting. It is not that write's fault."""


class NotFound(Error, LookupError):
    """This scope has no such memory or operation."""


class Conflict(Error):
    """The request does not agree with what is stored."""


class Unavailable(Error):
    """The log, the index or a model cannot be reached now. Trying again may work."""


class DamagedIndex(Unavailable):
    """The index gave back other bytes than it was given. It heals from the log."""


class Denied(Error):
    """The caller is not allowed to do this."""


NO_SUCH_MEMORY = "this scope has no memory with that id"
NO_SUCH_OPERATION = "this scope has no operation with that id"
PUBLIC = InvalidInput, NotFound, Conflict, Unavailable, Denied


def name_of(error: Error) -> str:
    return next((kind.__name__ for kind in PUBLIC if isinstance(error, kind)), "Unavailable")


def error_named(name: str, message: str) -> Error:
    return next((kind for kind in PUBLIC if kind.__name__ == name), Unavailable)(message)


def describe(error: ValidationError) -> str:
    return describe_all(error.errors(include_input=False))


def describe_all(found: Sequence[Mapping[str, Any]]) -> str:
    """Name each field at fault. The values are left out, as they may hold secrets."""
    problems = []
    for problem in found[:5]:
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown field"
        field = ".".join(str(part)[:40] for part in problem["loc"])
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
