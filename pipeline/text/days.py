"""Find the days that a query asks about and those that a memory is of, for recall and the index."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from memstream.pipeline.text.dates import (
    WEEKDAYS,
    named_dates,
    relative_dates,
    seasons,
    without_seasons,
)
from memstream.schemas.entries import StoredMemory

_YEARS_BACK = 20  # for "in March"
_LIKELY = 0.7
# People tell of a day in the week after it.
_TOLD_WITHIN = timedelta(days=8)
_TOLD_LATER = 0.33
_MAX_SPANS = 8
_READ_CHARS = 500

_PAST = re.compile(r"[^e\s]ed\b|\b(?:was|were|did|had|went|got|saw|met|made|took|ago)\b", re.I)
_BARE_WEEKDAY = re.compile(
    rf"(?<!on )(?<!last )(?<!next )(?<!this )\b(?={'|'.join(WEEKDAYS)})", re.I
)
_LATELY = re.compile(
    r"\b(?:the )?(?:last|past) (?:(\d{1,3}|few|couple of) )?(day|week|month)s?\b", re.I
)
_EARLIER = re.compile(r"\b(?:earlier(?! \w)|just now|(?:moment|minute|hour)s? ago)\b", re.I)
_VAGUE_COUNTS = {"": 1, "few": 3, "couple of": 3}
_LENGTHS = {"day": 1, "week": 7, "month": 31}


class Span(NamedTuple):
    first: date
    last: date
    weight: float = 1

    def overlaps(self, first: date, last: date) -> bool:
        return first <= self.last and last >= self.first


def asked(query: str, now: datetime) -> list[Span]:
    """The spans of days that a query names. With no year, the latest counts most."""
    query, today = query[:_READ_CHARS], now.date()
    spans = list(_lately(query, today))
    if _EARLIER.search(query):
        spans.append(Span(today, today, _LIKELY))
    weekdays = _BARE_WEEKDAY.sub("on ", query)
    for past in (True,) if _PAST.search(query) else (True, False):
        spans += (Span(d.first, d.last) for d in relative_dates(weekdays, now, past=past))
    spans += (Span(*season) for season in seasons(query, today))
    for named in list(named_dates(without_seasons(query)))[:_MAX_SPANS]:
        years = [named.year] if named.year else range(now.year + 1, now.year - _YEARS_BACK, -1)
        options = list(filter(None, map(named.span, years)))
        latest = next((o for o in options if o[0] <= today), None)
        spans += (Span(*o, 1 if named.year or o == latest else _LIKELY) for o in options)
    return list(dict.fromkeys(spans))


def _lately(query: str, today: date) -> Iterator[Span]:
    """Spans such as "the past week", which end today. "Last week" is read in `dates.py`."""
    for match in _LATELY.finditer(query):
        if match[1] or not match[0].lower().startswith("last"):
            count = _VAGUE_COUNTS.get((match[1] or "").lower()) or int(match[1])
            with suppress(OverflowError):
                yield Span(today - timedelta(days=count * _LENGTHS[match[2].lower()]), today)


def mentioned(memory: StoredMemory) -> list[Span]:
    text, said = memory.text, memory.valid_from
    spans = [
        Span(d.first, d.last) for d in relative_dates(text, said, past=bool(_PAST.search(text)))
    ]
    for named in named_dates(text):
        years = [named.year] if named.year else (said.year - 1, said.year, said.year + 1)
        if options := list(filter(None, map(named.span, years))):
            spans.append(Span(*min(options, key=lambda option: abs(option[0] - said.date()))))
    return spans[:_MAX_SPANS]


def _happened(memory: StoredMemory) -> set[date]:
    """The days on which it was first and last said, in its speaker's zone."""
    return {memory.valid_from.date(), memory.stated_at.date()}


def match(memory: StoredMemory, wanted: list[Span]) -> float:
    """From 0 to 1: how surely the memory is of one of these times."""
    told = mentioned(memory)
    best = 0.0
    for span in wanted:
        # To mention a whole year says little about one day of it.
        longest = max(span.last - span.first, timedelta(days=7))
        if any(span.overlaps(t.first, t.last) and t.last - t.first <= longest for t in told):
            best = max(best, span.weight)
        for day in _happened(memory):
            if span.overlaps(day, day):
                best = max(best, span.weight)
            elif timedelta() < day - span.last <= _TOLD_WITHIN:
                best = max(best, span.weight * _TOLD_LATER)
    return best


def labels_of(memory: StoredMemory) -> set[str]:
    """The days, months or years under which a memory is indexed."""
    labels = set()
    for first, last, _ in (*(Span(day, day) for day in _happened(memory)), *mentioned(memory)):
        days = _days(first, last)
        if len(days) > 31:
            labels.add(str(first.year))
        else:
            labels.update(day[:7] for day in days)
            labels.update(day for day in days if len(days) <= 7)
    return labels


def labels_for(wanted: list[Span]) -> list[str]:
    """Every memory that is of one of these times has one of these labels."""
    labels: set[str] = set()
    for first, last, _ in wanted:
        days = _days(first, last)
        labels.update(day if len(days) < 28 else day[:7] for day in days)
        if len(days) >= 365:
            labels.add(str(first.year))
    return sorted(labels)


def _days(first: date, last: date) -> list[str]:
    return [date.fromordinal(n).isoformat() for n in range(first.toordinal(), last.toordinal() + 1)]
