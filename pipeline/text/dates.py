"""Dates in text. Relative ones are resolved against the time and zone in which they were said."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_COUNTS = {"a": 1, "an": 1, "a couple of": 2, "a couple": 2} | {
    name: n for n, name in enumerate("one two three four five six seven eight nine ten".split(), 1)
}
_DAYS = {
    "the day before yesterday": -2,
    "the day after tomorrow": 2,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
}
_STEPS = {"last": -1, "this past": -1, "this": 0, "next": 1}
_COUNT = rf"\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))}"
_UNIT = "day|week|month|year"
# The month in which each begins, north of the equator. A zone does not tell the hemisphere.
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_SEASON = re.compile(
    rf"\b(?:(?P<step>{'|'.join(_STEPS)}) (?P<stepped>{'|'.join(_SEASONS)})"
    rf"|(?P<named>{'|'.join(_SEASONS)}),? (?:of )?(?P<year>(?:19|20)\d\d))\b",
    re.IGNORECASE,
)
_NUMERIC = re.compile(r"(?<![\w./])([0-3]?\d)([./])([0-3]?\d)\2((?:19|20)\d\d)(?![\w/]|\.\d)")
_RELATIVE = re.compile(
    rf"""\b(?:(?P<day>{"|".join(_DAYS)})
    |(?P<ago>{_COUNT})\s(?P<ago_unit>{_UNIT})s?\sago
    |in\s(?P<ahead>{_COUNT})\s(?P<ahead_unit>{_UNIT})s?
    |(?<!the\s)(?P<step>{"|".join(_STEPS)})\s(?P<unit>weekend|{_UNIT})
    |(?P<which>{"|".join(_STEPS)}|on)\s(?P<weekday>{"|".join(WEEKDAYS)})
    )\b(?:'s)?""".replace("\n    ", ""),
    re.IGNORECASE,
)


_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DAY = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_CUE = "in|of|during|since|from|until|early|late|mid|last|this|next|around|before|after"
_NAMED = re.compile(
    rf"""\b(?:(?P<iso>{_YEAR}-\d\d(?:-\d\d)?)
    |(?P<cue>(?:{_CUE})[ -])?(?:(?P<before>{_DAY})[ ]?(?:of[ ])?)?(?P<month>{_MONTH})\b\.?
     (?:[ ](?:the[ ])?(?P<after>{_DAY})\b(?!:))?(?:,?[ ]?(?:of[ ])?(?P<year>{_YEAR}))?
    |(?:{_CUE}|spring|summer|autumn|fall|winter)[ ](?P<only>{_YEAR})(?!-)
    )(?!\w)""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


# Most texts hold no date, and these tell that ten times as fast.
_MAY_NAME = re.compile("|".join([*_MONTHS, "19", "20"]))
_RELATIVE_CUES = "day week month year night tomorrow morning afternoon evening".split()


class Named(NamedTuple):
    year: int | None
    month: int | None = None
    day: int | None = None

    def span(self, year: int) -> tuple[date, date] | None:
        """Its first and last day in that year, unless the year has no such day."""
        try:
            month = self.month or 12
            last = date(year, month, self.day or monthrange(year, month)[1])
            return date(year, self.month or 1, self.day or 1), last
        except ValueError:
            return None


def named_dates(text: str) -> Iterator[Named]:
    """Dates such as "3 March". Where "4/3/2025" can be read in two ways, it gives both."""
    if not _MAY_NAME.search(text.lower()):
        return
    for first, mark, second, year in _NUMERIC.findall(text):
        readings = [(int(second), int(first)), (int(first), int(second))]
        possible = [(month, day) for month, day in readings if 1 <= month <= 12 and day]
        # With dots the day comes first, wherever that can be.
        yield from (Named(int(year), *pair) for pair in possible[: 1 if mark == "." else 2])
    for match in _NAMED.finditer(text):
        if numbers := match["iso"] or match["only"]:
            yield Named(*map(int, numbers.split("-")))
            continue
        day, year, month = match["before"] or match["after"], match["year"], match["month"]
        # Alone, "may" is a verb and "April" is a person.
        if (day or year or match["cue"]) and (month != "may" or year or match["cue"]):
            yield Named(
                int(year) if year else None,
                _MONTHS.index(month[:3].casefold()) + 1,
                int(day.rstrip("stndrhSTNDRH")) if day else None,
            )


class Dated(NamedTuple):
    end: int  # of the words in the text
    first: date
    last: date
    label: str


def relative_dates(text: str, said_at: datetime, *, past: bool) -> Iterator[Dated]:
    """Dates such as "yesterday". With `past`, "on Friday" looks back and not ahead."""
    lower = text.lower()
    for match in _RELATIVE.finditer(text) if any(cue in lower for cue in _RELATIVE_CUES) else ():
        parts = {name: value.lower() for name, value in match.groupdict().items() if value}
        if past and "ahead" in parts:
            continue  # "I did it in a day" is a duration
        try:
            yield Dated(match.end(), *_resolve(parts, said_at.date(), past))
        except (OverflowError, ValueError):
            continue  # before the year 1


def seasons(text: str, today: date) -> Iterator[tuple[date, date]]:
    """The first and last day of each season that the text names: "last spring", "summer 2024"."""
    for match in _SEASON.finditer(text):
        month = _SEASONS[(match["stepped"] or match["named"]).lower()]
        year = int(match["year"] or today.year)
        near = [_season(y, month) for y in range(year - 2, year + 2) if 1 <= y < date.max.year]
        step = _STEPS.get((match["step"] or "").lower())
        if step is None:  # the winter of a year may be at either end of it
            yield from (span for span in near if year in (span[0].year, span[1].year))
        elif step < 0:
            yield from [span for span in near if span[1] < today][-1:]
        elif step > 0:
            yield from [span for span in near if span[0] > today][:1]
        else:
            yield min(near, key=lambda span: abs(span[0] + timedelta(days=45) - today))


def _season(year: int, month: int) -> tuple[date, date]:
    first = date(year, month, 1)
    return first, _shift(first, "month", 2)[1]


def without_seasons(text: str) -> str:
    return _SEASON.sub("", text)


def without_dates(text: str) -> str:
    """The text without its dates. A weekday or year stays: "the Monday class"."""
    bare = _RELATIVE.sub(lambda match: match[0] if match["weekday"] else "", text)
    bare = _NUMERIC.sub("", without_seasons(bare))
    bare = _NAMED.sub(lambda m: "" if not m["only"] and any(named_dates(m[0])) else m[0], bare)
    return bare if any(map(str.isalnum, bare)) else text


def is_only_a_date(text: str) -> bool:
    return not any(map(str.isalnum, _RELATIVE.sub("", text)))


def with_dates(text: str, said_at: datetime, *, past: bool) -> str:
    """The text with each relative date resolved, in brackets after it."""
    for found in reversed(list(relative_dates(text, said_at, past=past))):
        text = f"{text[: found.end]} ({found.label}){text[found.end :]}"
    return text


def _resolve(parts: dict[str, str], today: date, past: bool) -> tuple[date, date, str]:
    if "day" in parts:
        return _shift(today, "day", _DAYS[parts["day"]])
    for name, sign in (("ago", -1), ("ahead", 1)):
        if name in parts:
            count = _COUNTS.get(parts[name]) or int(parts[name])
            return _shift(today, parts[f"{name}_unit"], sign * count)
    if "step" in parts:
        return _shift(today, parts["unit"], _STEPS[parts["step"]])
    ahead = (WEEKDAYS.index(parts["weekday"]) - today.weekday()) % 7
    step = _STEPS.get(parts["which"], 0)
    if step < 0 or (past and not step and ahead):
        return _shift(today, "day", ahead - 7)
    return _shift(today, "day", ahead or 7 * step)


def _shift(today: date, unit: str, steps: int) -> tuple[date, date, str]:
    if unit == "day":
        day = today + timedelta(days=steps)
        return day, day, day.isoformat()
    if unit == "year":
        year = today.year + steps
        return date(year, 1, 1), date(year, 12, 31), str(year)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + steps, 12)
        first = date(year, month + 1, 1)
        return first, first.replace(day=monthrange(year, month + 1)[1]), first.isoformat()[:7]
    monday = today + timedelta(days=7 * steps - today.weekday())
    first = monday + timedelta(days=5 if unit == "weekend" else 0)
    return first, monday + timedelta(days=6), f"{unit} of {first.isoformat()}"
