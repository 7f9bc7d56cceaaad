"""`AsyncMemory`: each call of `Memory`, on a thread."""

from collections.abc import Generator, Mapping
from typing import Any, Self

from memstream.client.asynchronous import awaited
from memstream.mem0.memory import Memory


class AsyncMemory:
    """`Memory`, with each call awaited."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        self._plain = Memory(config)

    @classmethod
    def from_config(cls, config_dict: Mapping[str, Any]) -> Self:
        """As `Memory.from_config`. The result may be awaited, as Mem0 1 had it."""
        return cls(config_dict)

    add = awaited(Memory.add)
    search = awaited(Memory.search)
    get = awaited(Memory.get)
    get_all = awaited(Memory.get_all)
    update = awaited(Memory.update)
    delete = awaited(Memory.delete)
    delete_all = awaited(Memory.delete_all)
    history = awaited(Memory.history)
    reset = awaited(Memory.reset)

    def close(self) -> None:
        self._plain.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await awaited(Memory.close)(self)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()
