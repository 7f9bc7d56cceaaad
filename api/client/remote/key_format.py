"""The parts of an API key. The server makes keys, and the outbox is named for their tenant part."""

from typing import NamedTuple, Self

from pydantic import SecretStr


class KeyParts(NamedTuple):
    """The form of a key."""

    prefix: str = ""
    tenant: str = ""
    id: str = ""
    random: str = ""

    @classmethod
    def read(cls, text: str) -> Self:
        return cls(*text.strip().split("_", 3))


def tenant_mark(key: SecretStr | None) -> str:
    """The part of a key that all keys of its tenant share."""
    return "_".join(KeyParts.read(key.get_secret_value())[:2]) if key else ""
