"""Make, revoke and check API keys, for the gate and the command line. A file holds their hashes."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import platformdirs
from filelock import FileLock
from pydantic import ValidationError

from memstream.client.remote.key_format import KeyParts
from memstream.schemas.errors import Denied, InvalidInput, NotFound, Unavailable, describe
from memstream.schemas.fields import Frozen, Name
from memstream.schemas.reads import checked
from memstream.schemas.scope import ScopeKey, digest
from memstream.schemas.settings import Settings


class Grant(Frozen):
    """What a request may do. With no tenant, the server has no keys, and it may do anything."""

    id: str = ""
    tenant: Name | None = None
    user: Name | None = None
    read_only: bool = False
    admin: bool = False

    def tenant_for(self, asked: str | None) -> str:
        if self.tenant and asked not in (None, self.tenant):
            raise Denied("this key is for another tenant")
        return self.tenant or asked or "default"

    def check(self, user: str | None, *, writing: bool = False) -> None:
        """A user of None is all of them."""
        if self.user and user != self.user:
            raise Denied("this key is for one user only")
        if writing and self.read_only:
            raise Denied("this key can only read")

    def check_scope(self, scope: ScopeKey, *, writing: bool) -> None:
        self.tenant_for(scope.tenant)
        self.check(scope.user, writing=writing)


class Key(Grant):
    tenant: Name
    name: str = ""
    hash: str
    created_at: datetime
    revoked_at: datetime | None = None


class _File(Frozen):
    keys: list[Key]


def _hash(secret: str) -> str:
    """SHA-256 is enough: a key is 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, settings: Settings) -> None:
        name = f"{digest(settings.url, settings.topic_prefix)[:16]}.json"
        own = settings.directory / "keys.json" if settings.mode == "directory" else None
        self.path = (
            settings.keys_file or own or platformdirs.user_config_path("memstream") / "keys" / name
        )
        self._read: tuple[object, dict[str, Key]] = None, {}
        self._required = False

    def all(self) -> dict[str, Key]:
        try:
            status = self.path.stat()
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
            if stamp != self._read[0]:
                found = _File.model_validate_json(self.path.read_bytes()).keys
                self._read = stamp, {key.id: key for key in found}
        except FileNotFoundError:
            return {}
        except (OSError, ValidationError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise Unavailable(f"cannot read the keys in {self.path}: {cause}") from None
        return self._read[1]

    @property
    def required(self) -> bool:
        """Whether a key is needed. Once there has been one, that never turns false again."""
        self._required = self._required or bool(self.all())
        return self._required

    def grant(self, secret: str) -> Key | None:
        """The key that this secret belongs to, unless it is revoked."""
        key = self.all().get(KeyParts.read(secret).id)
        valid = key and not key.revoked_at and hmac.compare_digest(key.hash, _hash(secret))
        return key if valid else None

    def create(self, tenant: str, **limits: object) -> tuple[Key, str]:
        key_id = secrets.token_hex(6)
        secret = "_".join(KeyParts("msk", digest(tenant)[:16], key_id, secrets.token_hex(24)))
        fields = {"id": key_id, "hash": _hash(secret), "created_at": datetime.now(UTC)}
        key = checked(Key, tenant=tenant, **limits, **fields)
        if key.admin and (key.user or key.read_only):
            raise InvalidInput("an admin key cannot be bound to one user or to reading")
        self._change(lambda keys: {**keys, key.id: key})
        return key, secret

    def revoke(self, id_or_key: str) -> None:
        key_id = KeyParts.read(id_or_key).id or id_or_key

        def revoked(keys: dict[str, Key]) -> dict[str, Key]:
            if key_id not in keys:
                raise NotFound("there is no key with that id; see `memstream keys list`")
            at = keys[key_id].revoked_at or datetime.now(UTC)
            return {**keys, key_id: keys[key_id].model_copy(update={"revoked_at": at})}

        self._change(revoked)

    def _change(self, change: Callable[[dict[str, Key]], dict[str, Key]]) -> None:
        staged = Path(f"{self.path}.new")
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(f"{self.path}.lock"):
                text = _File(keys=list(change(self.all()).values())).model_dump_json(indent=2)
                staged.touch(mode=0o600)
                with staged.open("w", encoding="utf-8") as file:
                    file.write(text)
                    file.flush()
                    os.fsync(file.fileno())
                staged.replace(self.path)
        except OSError as error:
            raise Unavailable(f"cannot write the keys to {self.path}: {error}") from error
