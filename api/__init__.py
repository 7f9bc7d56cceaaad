"""A streaming memory for AI agents.

Only the names exported here are public. They load on first use, so importing this is free.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memstream.client.asynchronous import AsyncClient, AsyncReceipt, AsyncScope, connect_async
    from memstream.client.backend import Receipt
    from memstream.client.connect import Client, connect
    from memstream.client.scope import Scope
    from memstream.integrations.langgraph import LangGraphStore as LangGraphStore
    from memstream.integrations.tools import Tools
    from memstream.schemas.errors import (
        Conflict,
        Denied,
        Error,
        InvalidInput,
        NotFound,
        Unavailable,
    )
    from memstream.schemas.memories import (
        Change,
        Context,
        Entity,
        History,
        Link,
        Memory,
        Operation,
        Reextraction,
        Step,
        Sweep,
        Verification,
    )

# LangGraphStore is public too. It needs an extra, which a star import must not.
__all__ = [
    "AsyncClient",
    "AsyncReceipt",
    "AsyncScope",
    "Change",
    "Client",
    "Conflict",
    "Context",
    "Denied",
    "Entity",
    "Error",
    "History",
    "InvalidInput",
    "Link",
    "Memory",
    "NotFound",
    "Operation",
    "Receipt",
    "Reextraction",
    "Scope",
    "Step",
    "Sweep",
    "Tools",
    "Unavailable",
    "Verification",
    "connect",
    "connect_async",
]

_HOMES = {
    "client.asynchronous": "AsyncClient AsyncReceipt AsyncScope connect_async",
    "client.backend": "Receipt",
    "client.connect": "Client connect",
    "integrations.langgraph": "LangGraphStore",
    "integrations.tools": "Tools",
    "schemas.errors": "Conflict Denied Error InvalidInput NotFound Unavailable",
    "schemas.memories": (
        "Change Context Entity History Link Memory Operation Reextraction Step Sweep Verification"
    ),
    "client.scope": "Scope",
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"memstream.{home}"), name)
    raise AttributeError(f"module 'memstream' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
