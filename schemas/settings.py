"""Settings: arguments first, then MEMSTREAM_* variables, then memstream.toml."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from memstream.schemas.errors import InvalidInput, describe
from memstream.schemas.fields import path_as_text
from memstream.schemas.retention import RetentionRules
from memstream.schemas.text_files import decode_text

Config = Mapping[str, Any] | str | os.PathLike[str] | None
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _location(value: object) -> object:
    if isinstance(value, os.PathLike) or (isinstance(value, str) and "://" not in value):
        return Path(value).expanduser().absolute().as_posix()
    return value


def _capitals(value: object) -> object:
    return value.strip().upper() if isinstance(value, str) else value


class Settings(BaseSettings):
    """`docs/settings.md` describes each field."""

    model_config = SettingsConfigDict(
        env_prefix="MEMSTREAM_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    url: Annotated[str, BeforeValidator(path_as_text)] = Field(
        default_factory=lambda: platformdirs.user_data_dir("memstream")
    )
    timeout: float = Field(default=30, gt=0, le=3600)
    key: SecretStr | None = None
    outbox: Folder | None = None
    batch_size: int = Field(default=128, ge=1, le=10_000)

    index: str | None = None
    index_key: SecretStr | None = None
    cache_dir: Folder = Field(default_factory=lambda: platformdirs.user_cache_path("memstream"))
    flush_seconds: float = Field(default=10, gt=0)

    embedder: str = "Xenova/all-MiniLM-L6-v2"
    embedder_path: Folder | None = None
    embedder_dimensions: int = Field(default=384, ge=1)
    embedder_pooling: Literal["mean", "cls"] | None = None
    embedder_query_prefix: str = ""
    embedder_text_prefix: str = ""
    embedder_threads: int | None = Field(default=None, ge=1, le=1024)
    embedder_device: Literal["cpu", "cuda", "coreml", "directml"] = "cpu"
    embedder_url: str | None = Field(default=None, pattern=r"^https?://")
    embedder_key: SecretStr | None = None

    reranker: str | None = None
    ranking: dict[str, Annotated[float, Field(ge=0, le=1000)]] = Field(default_factory=dict)

    fact_models: Folder | None = None
    attributes: Folder | None = None

    retention: RetentionRules = RetentionRules()
    sweep_seconds: float = Field(default=600, ge=0, le=10**8)
    touch_seconds: float = Field(default=30, gt=0, le=10**8)
    archive: Annotated[str, BeforeValidator(_location)] | None = None
    archive_options: dict[str, Any] = Field(default_factory=dict, repr=False)

    refiner_model: str | None = None
    refiner_api: Literal["openai", "anthropic"] = "openai"
    refiner_url: str | None = Field(default=None, pattern=r"^https?://")
    refiner_key: SecretStr | None = None
    refiner_timeout: float = Field(default=60, gt=0)
    refiner_attempts: int = Field(default=5, ge=1)
    refiner_turns: int = Field(default=8, ge=1, le=50)
    refiner_delay: float = Field(default=20, ge=0)
    refiner_instructions: dict[str, str] = Field(default_factory=dict)

    topic_prefix: str = Field(default="memstream", pattern=r"^[\w.-]+$", max_length=200)
    partitions: int = Field(default=12, ge=1)
    replication: int | None = Field(default=None, ge=1)
    erasure_seconds: float = Field(default=3600, ge=1)
    session_timeout: float = Field(default=10, ge=1)
    kafka_tls: bool = False
    kafka_ca: Folder | None = None
    kafka_certificate: Folder | None = None
    kafka_certificate_key: Folder | None = None
    kafka_user: str | None = None
    kafka_password: SecretStr | None = None
    kafka_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(_capitals)
    ] = "PLAIN"

    keys_file: Folder | None = None
    rate_limit: float = Field(default=500, gt=0)
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(default=None, ge=0, le=65535)
    log_format: Literal["text", "json"] = "text"
    freshness_seconds: float = Field(default=10, gt=0)
    canary_seconds: float | None = Field(default=None, ge=0, le=10**8)

    @property
    def mode(self) -> Literal["directory", "kafka", "http"]:
        scheme, is_url, _ = self.url.lower().partition("://")
        choices = "give a directory, kafka://host:port or http://host:port"
        if not self.url.strip():
            raise InvalidInput(f"the target is blank; {choices}")
        if is_url and scheme not in ("kafka", "http", "https"):
            raise InvalidInput(f"cannot open a {scheme}:// address; {choices}")
        if not is_url:
            return "directory"
        return "kafka" if scheme == "kafka" else "http"

    @property
    def directory(self) -> Path:
        return Path(self.url).expanduser().absolute()


def load_settings(config: Config = None, **given: object) -> Settings:
    """`config` is a mapping of settings or a TOML file. Arguments that are None are not given."""
    arguments = {name: value for name, value in given.items() if value is not None}
    if isinstance(config, Mapping):
        arguments = {**config, **arguments}
        config = None
    try:
        return Settings(**{**_read_file(config), **EnvSettingsSource(Settings)(), **arguments})
    except ValidationError as error:
        raise InvalidInput(f"bad setting: {describe(error)}") from None


def _read_file(named: str | os.PathLike[str] | None) -> dict[str, Any]:
    path = Path(named or "memstream.toml")
    if not named and not path.exists():
        return {}
    return read_toml(path)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(path.read_bytes(), path))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InvalidInput(f"cannot read {path}: {error}") from None
