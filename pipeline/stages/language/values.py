"""Which words of a clause are its value, and which only narrow its topic."""

from dataclasses import dataclass

from memstream.pipeline.stages.language.attributes import Attribute, Attributes
from memstream.pipeline.stages.language.clauses import Clause, Run
from memstream.pipeline.stages.language.subjects import (
    noun_phrase,
)
from memstream.pipeline.stages.language.words import (
    Word,
    mentions,
    phrases,
)

NARROWING = ("for", "during", "on", "at", "when", "in", "to")
LINKS = ("be", "become", "go", "call", "name", "set", "book", "schedule", "plan")


@dataclass(frozen=True)
class Slot:
    """Where a clause puts its value."""

    rest: Run  # the words that hold the value
    attribute: Attribute | None = None
    key: str = ""
    narrowing: Run = ()
    firm: bool = False  # the wording names the attribute; it is not guessed from the value
    changes: bool = False
    owner: str | None = None  # if not the subject's


def specific(run: Run, *, verbs: bool = False) -> Run:
    """The words that tell one topic from another."""
    return tuple(
        w
        for w in run
        if w.content
        and not w.among("neutral")
        and not (w.among("time_units") and not verbs)
        and not (w.among("vague") and w.term != "favourit")
        and not (w.verb and phrases("light").at([w]))
    )


def value_of(slot: Slot, clause: Clause, attributes: Attributes) -> tuple[Run, set[str]]:
    """The words of the value, and their kinds. With no kind, they are just the object."""
    rest = slot.rest
    if slot.firm and slot.attribute:
        first = noun_phrase(rest)
        if any(w.name for w in first) or slot.attribute.many:
            rest = first
    known = {
        p: m.meaning.name for m in attributes.values.within(rest) for p in range(m.start, m.end)
    }
    marked: list[Word] = []
    dates: list[Word] = []
    kinds: set[str] = set()
    for place, token in enumerate(rest):
        near = rest[max(place - 1, 0) : place + 2]
        if token.calendar or (token.number and any(w.calendar for w in near)):
            dates.append(token)
        elif token.number:
            spans = rest[place + 1 : place + 3]
            if (
                token.content
                and not any(w.low == "ago" for w in spans)
                and not is_year(rest, place)
            ):
                marked.append(token)
                kinds.add("number")
        elif token.name or place in known:
            marked.append(token)
            kinds |= {known[place]} if place in known else set()
            kinds |= {"name"} if token.name else set()
    if dates and (not marked or clause.verb in LINKS or slot.changes) and not slot.attribute:
        if clause.mood != "past" or slot.changes or mentions(clause.predicate, "changing"):
            return tuple(dates + marked), kinds | {"date"}
    if marked and not (slot.firm and slot.attribute and slot.attribute.many):
        return tuple(marked), kinds
    if timing := appointed_time(clause):
        return timing, kinds
    start = next((p for p, w in enumerate(rest) if w.content), len(rest))
    plain = tuple(w for w in noun_phrase(rest[start:]) if w.content and not is_timing(w))
    return specific(plain) or plain, kinds


def appointed_time(clause: Clause) -> Run:
    """The last words of "my flight is tomorrow", or of "the report is due next week"."""
    rest = tuple(w for w in clause.predicate[1:] if w.content or is_timing(w))
    timing = tuple(w for w in rest if is_timing(w))
    only = all(w in timing or w.low == "due" or w.verb in LINKS for w in rest)
    return timing if only and clause.verb == "be" and clause.mood != "past" else ()


def is_timing(token: Word) -> bool:
    return token.among("time_units") or token.low in ("last", "next")


def is_year(run: Run, place: int) -> bool:
    low = run[place].low
    dated = place > 0 and run[place - 1].low in ("in", "since", "during")
    return dated and len(low) == 4 and low.isdigit() and low.startswith(("19", "20"))


def purpose(clause: Clause, slot: Slot, value: Run) -> Run:
    """What the statement is limited to: "for tests", "on weekends", "in football"."""
    found: Run = ()
    if clause.front and clause.front[0].low in NARROWING:
        found += tuple(w for w in clause.front if not w.verb or w.among("noun_verbs"))
    run = slot.rest
    after = max((p for p, w in enumerate(run) if w in value), default=len(run))
    for place in range(after + 1, len(run) - 1):
        if run[place].low in NARROWING[:4]:
            phrase = noun_phrase(run[place + 1 :])
            found += tuple(w for w in phrase if not w.number and not (w.name and not w.calendar))
    return found
