"""What a clause says is over: a thing that has ended, or a value that was left behind."""

from itertools import pairwise

from memstream.pipeline.stages.language.clauses import Clause, Run
from memstream.pipeline.stages.language.subjects import (
    Subject,
    noun_phrase,
)
from memstream.pipeline.stages.language.values import (
    is_timing,
)
from memstream.pipeline.stages.language.words import (
    mentions,
    phrases,
    word,
)

_TASKS = "remove delete close cancel end return clear finish sell disable kill complete".split()


def split_former(clause: Clause) -> tuple[Run, Run]:
    run = clause.predicate
    lows = [w.low for w in run]
    changing = mentions(run, "changing") or clause.verb == "go"
    for place in range(1, len(run) - 1):
        pair = lows[place : place + 2]
        if pair in (["instead", "of"], ["rather", "than"], [",", "not"], ["and", "not"]):
            return run[:place], run[place + 2 :]
        if changing and lows[place] in ("from", "off") and "to" in lows[place + 2 :]:
            end = lows.index("to", place + 2)
            return run[:place] + run[end:], run[place + 1 : end]
        if changing and lows[place] == "from" and "to" in lows[:place] and run[place + 1].content:
            return run[:place], noun_phrase(run[place + 1 :])
    if clause.verb in ("replace", "swap", "trade", "ditch", "drop", "leave", "dump", "exchange"):
        for place in range(2, len(run) - 1):
            if lows[place] in ("with", "for"):
                old = tuple(w for w in run[1:place] if w.low not in ("in", "out"))
                if any(w.name for w in old):
                    return (word("switched"), word("to"), *run[place + 1 :]), old
                return run, old
    return run, ()


def what_ended(clause: Clause, about: Subject) -> Run | None:
    if clause.mood == "question":
        return None
    run = clause.predicate
    lows = [w.low for w in clause.words]
    pairs = set(pairwise(lows))
    late = "anymore" in lows or pairs & {("any", "more"), ("after", "all"), ("any", "longer")}
    if ("no", "longer") in pairs or (clause.negated and late):
        return about.thing + run
    if ("used", "to") in pairs and clause.mood == "past":
        return about.thing + run[2:]
    target = _ended_by_verb(clause, about)
    return clause.words if not target and mentions(clause.words, "winding_down") else target


def _ended_by_verb(clause: Clause, about: Subject) -> Run | None:
    run = clause.predicate
    ongoing = (
        run[0].form == "gerund"
        and clause.mood == "present"
        and clause.verb not in ("drop", "cancel", "quit", "give")
    )
    if clause.negated or ongoing or clause.mood in ("modal", "future"):
        return None
    plain = tuple(w for w in run if not w.among("adverbs") or w.low in ("back", "away"))
    acts, happens = phrases("ends_object").at(plain), phrases("ends_subject").at(plain)
    happens = happens or phrases("ends_subject").at(clause.helpers[-1:] + plain)
    if acts is None and (target := _ended_around(plain)):
        return target
    if (
        clause.mood == "present"
        and run[0].form in ("base", "third")
        and clause.verb != "be"
        and about.thing
    ):
        return None  # "support ends at five"
    other = about.thing or (about.words if about.named or about.relation else ())
    rest = plain[acts.end :] if acts else ()
    if rest and rest[0].low in ("on", "with", "of", "from", "as") and not _is_date(rest[1:3]):
        rest = rest[1:]
    has_object = any(w.content and not _is_date((w,)) for w in noun_phrase(rest))
    if other and not has_object and (happens or (acts and clause.passive)):
        for_a_day = clause.verb in ("close", "shut") and any(
            w.low in ("today", "yesterday", "early") for w in run
        )
        owned = [place for place, w in enumerate(other) if w.low == "'s"]
        return None if for_a_day else other[owned[-1] + 1 :] if owned and about.relation else other
    if acts is None:
        return () if happens else None
    if clause.mood == "command" and acts.meaning in _TASKS:
        return None
    allowed = any(w.low == "can" for w in clause.helpers)
    if (
        clause.mood == "present"
        and run[0].form in ("base", "third")
        and clause.verb != "be"
        and not allowed
    ):
        return None  # a habit: "I sell furniture"
    if phrases("ends_loosely").at(plain):
        after = rest[len(noun_phrase(rest)) :]
        if (
            after[:1]
            and after[0].low in ("at", "in", "on", "by", "to", "into")
            and not _is_date(after[1:3])
        ):
            return None
    toward_me = about.named and any(w.low in ("my", "our", "me", "us") for w in rest)
    return (other if toward_me else ()) + rest


def _ended_around(run: Run) -> Run:
    """The object of "gave it up" or "got my braces off"."""
    for place in range(2, min(len(run), 6)):
        apart = run[place].among("prepositions") or run[place].low in ("away", "back")
        match = apart and phrases("ends_object").at((run[0], run[place]))
        last = not any(w.content and not _is_date((w,)) for w in run[place + 1 : place + 3])
        if match and match.end == 2 and last and not run[1].among("prepositions"):
            return run[1:place]
    return ()


def _is_date(run: Run) -> bool:
    return any(is_timing(w) or w.calendar for w in run)
