"""A streaming memory for AI agents.

Only the names exported here are public. They load on first use, so importing this is free.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memstream.client import Client, connect
    from memstream.connection import Receipt
    from memstream.consumers.verify import Verification
    from memstream.schemas.errors import (
        Conflict,
        Denied,
        Error,
        InvalidInput,
        NotFound,
        Unavailable,
    )
    from memstream.schemas.memories import Change, Context, History, Memory, Operation, Sweep
    from memstream.scope import Scope

__all__ = [
    "Change",
    "Client",
    "Conflict",
    "Context",
    "Denied",
    "Error",
    "History",
    "InvalidInput",
    "Memory",
    "NotFound",
    "Operation",
    "Receipt",
    "Scope",
    "Sweep",
    "Unavailable",
    "Verification",
    "connect",
]

_HOMES = {
    "client": "Client connect",
    "connection": "Receipt",
    "consumers.verify": "Verification",
    "schemas.errors": "Conflict Denied Error InvalidInput NotFound Unavailable",
    "schemas.memories": "Change Context History Memory Operation Sweep",
    "scope": "Scope",
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"memstream.{home}"), name)
    raise AttributeError(f"module 'memstream' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
