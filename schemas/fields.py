"""The field types that events share, with their limits."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from typing import Annotated, Any
from uuid import UUID

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict

MAX_NAME_CHARS = 256
MAX_METADATA_BYTES = 16 * 1024
MAX_METADATA_DEPTH = 8
_METADATA_TOO_LARGE = f"is larger than {MAX_METADATA_BYTES} bytes"
MAX_VALUE_BYTES = 256 * 1024
MAX_VALUE_DEPTH = 32
_VALUE_TOO_LARGE = f"is larger than {MAX_VALUE_BYTES:,} bytes as JSON"

_SURROGATE = re.compile("[\ud800-\udfff]")
_EPOCH_TEXT = re.compile(r"\d{9,}(\.\d+)?")
# 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so the two do not overlap in use.
_MILLISECONDS_FROM = 1e11
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Strict(Frozen):
    """It refuses unknown fields: a misspelt "tenant" must not mean the default tenant."""

    model_config = ConfigDict(extra="forbid")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold, with U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse_name(value: object) -> str:
    """Read an identifier. It is never trimmed or repaired: two names must not become one."""
    if isinstance(value, int | UUID) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str):
        raise ValueError(f"must be text or an integer, not {type(value).__name__}")
    if not value.strip():
        raise ValueError("must not be empty or blank")
    if len(value) > MAX_NAME_CHARS:
        raise ValueError(f"is longer than {MAX_NAME_CHARS} characters")
    if _SURROGATE.search(value):
        raise ValueError("holds a lone surrogate")
    return value


def parse_time(value: object) -> datetime:
    """Read a datetime, ISO 8601 text, or epoch seconds or milliseconds. No zone means UTC."""
    try:
        moment = _moment(value)
        moment = moment if moment.utcoffset() is not None else moment.replace(tzinfo=UTC)
        moment.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            "must be ISO 8601 (2026-03-01T09:00:00Z) or epoch seconds or milliseconds"
        ) from None
    return moment


def _moment(value: object) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    if isinstance(value, str):
        text = value.strip().upper().removesuffix(" UTC")
        if not _EPOCH_TEXT.fullmatch(text):
            return datetime.fromisoformat(text)
        value = float(text)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError
    return datetime.fromtimestamp(value / 1000 if value >= _MILLISECONDS_FROM else value, UTC)


def end_of_day(value: object) -> object:
    """For an upper bound: a date alone means the whole of that day. Any other time is unchanged."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = date.fromisoformat(value.strip())
    return datetime.combine(value, time.max) if type(value) is date else value


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty or blank")
    return text


def path_as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _text(value: object) -> object:
    return well_formed(value) if isinstance(value, str) else value


def parse_metadata(value: object) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise ValueError("must be an object of names and values")
    plain: Any = _plain(value, MAX_METADATA_DEPTH, count())
    if len(orjson.dumps(plain)) > MAX_METADATA_BYTES:
        raise ValueError(_METADATA_TOO_LARGE)
    return dict(plain)


def _plain(value: object, depth: int, seen: Iterator[int]) -> object:
    if next(seen) > MAX_METADATA_BYTES:  # each value takes a byte at least, so stop early
        raise ValueError(_METADATA_TOO_LARGE)
    if isinstance(value, Mapping | list | tuple):
        if depth == 0:
            raise ValueError(f"is nested more than {MAX_METADATA_DEPTH} deep")
        if isinstance(value, Mapping):
            return {well_formed(str(k)): _plain(v, depth - 1, seen) for k, v in value.items()}
        return [_plain(item, depth - 1, seen) for item in value]
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    return _scalar(value)


def parse_value(value: object) -> object:
    """A record's value. Unlike metadata it is never converted: what JSON would alter is refused."""
    exact = _exact(value, MAX_VALUE_DEPTH, count())
    if len(orjson.dumps(exact)) > MAX_VALUE_BYTES:
        raise ValueError(_VALUE_TOO_LARGE)
    return exact


def _exact(value: object, depth: int, seen: Iterator[int]) -> object:
    if next(seen) > MAX_VALUE_BYTES:
        raise ValueError(_VALUE_TOO_LARGE)
    if isinstance(value, str):
        if _SURROGATE.search(value):
            raise ValueError("holds a lone surrogate")
        return value
    if not isinstance(value, Mapping | list | tuple):
        return _scalar(value)
    if depth == 0:
        raise ValueError(f"is nested more than {MAX_VALUE_DEPTH} deep")
    if not isinstance(value, Mapping):
        return [_exact(item, depth - 1, seen) for item in value]
    if not all(type(name) is str for name in value):
        raise ValueError("has a key that is not plain text, which JSON cannot")
    return {_exact(k, depth, seen): _exact(v, depth - 1, seen) for k, v in value.items()}


def _scalar(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("holds NaN or infinity, which JSON cannot")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError("holds an integer of more than 64 bits; send it as text")
    if isinstance(value, float):
        return float(value)  # NumPy's are a subclass, which the encoder refuses
    if value is None or isinstance(value, int):
        return value
    raise ValueError(f"holds a {type(value).__name__}, which JSON cannot")


Name = Annotated[str, BeforeValidator(parse_name, json_schema_input_type=str | int)]
Project = Annotated[Name, BeforeValidator(path_as_text, json_schema_input_type=str | int)]
Value = Annotated[Any, BeforeValidator(parse_value)]
Text = Annotated[str, BeforeValidator(_text)]
Time = Annotated[datetime, BeforeValidator(parse_time, json_schema_input_type=str | float)]
Metadata = Annotated[dict[str, Any], BeforeValidator(parse_metadata)]
