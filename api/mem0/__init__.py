"""Mem0's `Memory` and `AsyncMemory`, on memstream. `docs/mem0.md` lists the differences."""

from memstream.mem0.asynchronous import AsyncMemory
from memstream.mem0.memory import Memory

__all__ = ["AsyncMemory", "Memory"]
