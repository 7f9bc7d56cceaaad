"""A streaming memory for AI agents.

Only the names exported here and by `memstream.mem0` are public.
They load on first use, so importing this is free.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memstream.client.asynchronous import AsyncClient, AsyncReceipt, AsyncScope, connect_async
    from memstream.client.backend import Receipt
    from memstream.client.connect import Client, connect
    from memstream.client.scope import Scope
    from memstream.integrations.langgraph import LangGraphStore as LangGraphStore
    from memstream.integrations.openai_agents import AgentsSession as AgentsSession
    from memstream.integrations.tools import Tools
    from memstream.integrations.wrapper import wrap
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

# AgentsSession and LangGraphStore are public too, but need extras, unlike a star import.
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
    "wrap",
]

_HOMES = {
    "client.asynchronous": "AsyncClient AsyncReceipt AsyncScope connect_async",
    "client.backend": "Receipt",
    "client.connect": "Client connect",
    "integrations.langgraph": "LangGraphStore",
    "integrations.openai_agents": "AgentsSession",
    "integrations.tools": "Tools",
    "integrations.wrapper": "wrap",
    "schemas.errors": "Conflict Denied Error InvalidInput NotFound Unavailable",
    "schemas.memories": (
        "Change Context Entity History Link Memory Operation Reextraction Step Sweep Verification"
    ),
    "client.scope": "Scope",
}


def __getattr__(name: str) -> object:
    if name == "mem0":
        return import_module("memstream.mem0")
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"memstream.{home}"), name)
    raise AttributeError(f"module 'memstream' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
