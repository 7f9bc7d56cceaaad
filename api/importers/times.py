"""Read a time as people and spreadsheets write it, for the importers."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from dateutil import parser

from memstream.schemas.errors import InvalidInput
from memstream.schemas.fields import parse_time

DateOrder = Literal["dmy", "mdy"]

_NUMERIC = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")  # a spreadsheet's days, from 1954 to 2118
_EPOCH = re.compile(r"\d{1,3}(?:([, ])\d{3}){3,4}|\d{9,},\d+")
_SIGNED_ZONE = re.compile(r"\b(?:UTC|GMT) ?(?=[+-]\d)", re.IGNORECASE)
# Two, so that a field which the text lacks shows as a difference.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)  # noqa: DTZ001


class Ambiguous(InvalidInput):
    pass


def order_shown_by(text: str) -> DateOrder | None:
    if match := _NUMERIC.match(text.strip()):
        if int(match[1]) > 12 or (match[2] == "." and int(match[3]) <= 12):
            return "dmy"
        return "mdy" if int(match[3]) > 12 else None
    return None


def read_time(value: object, order: DateOrder | None = None) -> datetime | None:
    """The time, or None for a blank. No zone means UTC."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if not isinstance(value, str):
        try:
            return parse_time(value)
        except ValueError as error:
            raise InvalidInput(f"the time {error}") from None
    text = " ".join(value.split())
    if _SERIAL.fullmatch(text):
        seconds = round(float(text.replace(",", ".")) * 86_400)
        return datetime(1899, 12, 30, tzinfo=UTC) + timedelta(seconds=seconds)
    if match := _EPOCH.fullmatch(text):
        text = text.replace(match[1], "") if match[1] else text.replace(",", ".")
    with suppress(ValueError):
        return parse_time(text)
    return _spelt(text, order)


def _spelt(text: str, order: DateOrder | None) -> datetime:
    if match := _NUMERIC.match(text):
        order = order or order_shown_by(text)
        if order is None and int(match[1]) != int(match[3]):
            raise Ambiguous(
                f"{text} could have the day or the month first; give --date-order dmy or mdy"
            )
        day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
        century = "19" if int(match[4]) > 68 else "20"
        year = match[4] if len(match[4]) == 4 else century + match[4]
        if int(month) > 12:
            raise InvalidInput(f"{text} is not in the order {order}")
        text = f"{year}-{month}-{day}{text[match.end() :]}"
    try:
        with warnings.catch_warnings(action="error"):
            # dateutil would read "GMT+2" as POSIX does, two hours behind.
            one, other = (
                parser.parse(_SIGNED_ZONE.sub("", text), default=default) for default in _DEFAULTS
            )
        if one == other:
            return parse_time(one)
    except parser.UnknownTimezoneWarning:
        raise InvalidInput(f"the zone in {text:.60} is ambiguous; write it as an offset") from None
    except (ValueError, ArithmeticError):
        pass
    raise InvalidInput(f"cannot read {text!r:.60} as a full date; write it as 2026-03-01 09:00")
