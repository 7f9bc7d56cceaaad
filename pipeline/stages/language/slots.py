"""Which attribute a clause gives a value to, by its form."""

from dataclasses import replace

from memstream.pipeline.stages.language.attributes import Attribute, Attributes
from memstream.pipeline.stages.language.clauses import Clause, Run
from memstream.pipeline.stages.language.subjects import (
    Subject,
    head_attribute,
    noun_phrase,
)
from memstream.pipeline.stages.language.values import (
    LINKS,
    NARROWING,
    Slot,
    specific,
    value_of,
)
from memstream.pipeline.stages.language.words import (
    Match,
    phrases,
)


def slot_of(clause: Clause, about: Subject, speaker: str, attributes: Attributes) -> Slot:
    run = clause.predicate
    if clause.mood == "fragment":
        return Slot(run)
    if about.thing and not (
        phrases("changing").at(run) and run[1:] and run[1].low in ("my", "our", "me", "us")
    ):
        return _slot_of_thing(clause, about, attributes)
    rest = tuple(w for w in run[1:] if not w.among("adverbs"))
    names = clause.verb in ("be", "call", "name") and rest and rest[0].name
    if about.relation and names:
        narrowing = head_attribute(clause.subject, attributes)
        return Slot(
            rest, about.relation, "", narrowing[1] if narrowing else (), True, owner=speaker
        )
    lows = [w.low for w in rest]
    if clause.verb == "live" and lows[:1] == ["with"] and "in" in lows[:-1]:
        return Slot(rest[lows.index("in") + 1 :], attributes.by_name["home"], firm=True)
    status = attributes.values.at(run)
    if (
        status
        and status.meaning.name == "marital status"
        and not any(w.name and not w.calendar for w in rest)
    ):
        return Slot(run[:1], status.meaning, firm=True, changes=clause.mood != "present")
    if (
        clause.mood == "perfect"
        and clause.verb == "be"
        and rest[1:]
        and rest[0].low in ("at", "with")
        and rest[1].name
    ):
        return Slot(rest[1:], attributes.by_name["employer"], firm=True)
    if clause.negated and clause.verb in ("stand", "bear") and rest:
        return Slot(rest, attributes.by_name["dislikes"], firm=True)
    return (
        _slot_of_verb(clause, attributes)
        or _slot_of_number(clause, rest)
        or _slot_of_object(clause, rest, attributes)
        or Slot(_after_change(run))
    )


def _after_change(run: Run) -> Run:
    """The object, or what follows "to" in "renamed the branch to trunk"."""
    links = [place for place, w in enumerate(run[:-1]) if w.low in ("to", "into")]
    links = [place for place in links if run[place + 1].form != "base"] or links
    return run[links[-1] + 1 :] if links and phrases("changing").at(run) else run[1:]


def _slot_of_thing(clause: Clause, about: Subject, attributes: Attributes) -> Slot:
    """ "My X is Y", and "my X moved to Y"."""
    rest = clause.predicate[1:]
    changes = bool(phrases("changing").at(clause.predicate)) and any(w.low == "to" for w in rest)
    if clause.verb not in LINKS and not changes:
        return Slot(rest, narrowing=about.thing)
    phrase = noun_phrase(about.thing)
    beyond = about.thing[len(phrase) :]
    content = specific(phrase)
    if not content and not head_attribute(phrase, attributes):
        return Slot(rest)
    slot = Slot(rest, key=content[-1].low if content else "", narrowing=content[:-1] + beyond)
    if found := head_attribute(phrase, attributes):
        slot = Slot(rest, found[0], narrowing=found[1] + beyond)
    kinds = value_of(slot, clause, attributes)[1]
    # "My car is dirty" and "my car is in the shop" describe it, and give it no new value.
    lead = next((w for w in rest if not w.among("adverbs")), None)
    placed = lead is not None and lead.low in ("in", "at", "with", "from", "near")
    located = slot.attribute is None or slot.attribute.name == "home"
    chosen = any(w.term == "favourit" for w in phrase) or (
        found and found[0].name in ("major", "occupation")
    )
    chosen = chosen and bool(specific(noun_phrase(rest)))
    firm = (bool(kinds) and (located or not placed)) or bool(chosen)
    if slot.attribute and kinds and kinds <= {"number", "date"} and slot.attribute.kind != "number":
        firm = False
    firm &= clause.mood != "past" or changes
    if not firm:
        return Slot(rest, narrowing=about.thing)
    return replace(slot, firm=True, changes=changes)


def _slot_of_verb(clause: Clause, attributes: Attributes) -> Slot | None:
    """ "I live in Y", and "I moved to Y"."""
    run = tuple(w for w in clause.predicate if not w.among("adverbs") or w.low == "back")
    helper = tuple(w for w in clause.helpers if w.verb in ("be", "get"))[-1:]
    for table, changes in ((attributes.changes, True), (attributes.verbs, False)):
        for start in (helper + run, run):
            match = table.at(start) or table.at(_without_manner(start))
            if match is None:
                continue
            rest = start[match.end :] if table.at(start) else _without_manner(start)[match.end :]
            coming = clause.mood == "future" or (changes and run[0].form == "gerund")
            if not coming and _suits(match, rest, changes, attributes):
                moved = (
                    changes and clause.mood != "command" and run[0].low != "settled" * bool(helper)
                )
                return Slot(rest, match.meaning, firm=True, changes=moved)
    return None


def _without_manner(run: Run) -> Run:
    return tuple(w for w in run if w.low not in ("full", "time", "full-time", "remotely", "here"))


def _suits(match: Match[Attribute], rest: Run, changes: bool, attributes: Attributes) -> bool:
    """Whether these words can be a value of the attribute: "I moved to Linux" is no address."""
    attribute = match.meaning
    phrase = noun_phrase(rest)
    content = [w for w in phrase if w.content and not w.among("time_units")]
    if not content:
        return False
    if attribute.kind == "number":
        return content[0].number
    known = next(attributes.values.within(phrase), None)
    if attribute.many or (known and known.meaning == attribute):
        return True
    if known and attribute.name != "occupation" and (changes or attribute.name == "home"):
        return False
    if any(w.calendar for w in content):
        return False
    bare = phrase[0].content and not content[0].among("vague") and not content[0].verb
    named = any(w.name for w in phrase) and (phrase[0].content or not changes or phrase[-1].name)
    if attribute.name == "home":
        dwelling = head_attribute(phrase, attributes)
        return (
            named
            or bare
            or any(w.name for w in rest[:6])
            or bool(dwelling and dwelling[0] == attribute)
        )
    if attribute.kind == "name" or attribute.person:
        return (named and phrase[0].content) or (bare and not changes) or (named and not changes)
    return phrase[0].low not in ("my", "her", "his", "the") or named


def _slot_of_number(clause: Clause, rest: Run) -> Slot | None:
    """An age, or a count: "we are up to seven engineers"."""
    if clause.verb not in ("be", "have", "own", "employ", "grow", "manage") and not (
        clause.predicate[0].low == "got" and clause.mood == "present"
    ):
        return None
    place = next((p for p, w in enumerate(rest[:6]) if w.number and not w.calendar), None)
    if place is None:
        return None
    counted = noun_phrase(rest[place + 1 :])
    lows = [w.low for w in counted]
    alone = clause.subject and clause.subject[0].low != "we" and clause.verb == "be" and not place
    if alone and (not counted or lows[:2] == ["years", "old"]) and rest[0].term.isdigit():
        return Slot(rest[:1], Attribute("age", kind="number"), firm=True)
    counted = counted or noun_phrase(rest[:place])[-1:]  # "a team of five"
    if not counted or counted[-1].among("time_units") or {"more", "new", "other"} & {*lows}:
        return None
    if clause.mood == "past" and clause.verb != "grow":
        return None
    where = tuple(
        w
        for w in rest[place + 1 + len(lows) :]
        if w.name and rest[place + 1 + len(lows)].low in NARROWING
    )
    narrowing = counted[:-1] + where
    return Slot(
        rest[place : place + 1],
        key=f"{counted[-1].low} count",
        narrowing=narrowing,
        firm=True,
        changes=clause.verb == "grow",
    )


def _slot_of_object(clause: Clause, rest: Run, attributes: Attributes) -> Slot | None:
    """ "I have a dog called Rex", and "we changed the port to 8443"."""
    phrase = noun_phrase(rest)
    after = tuple(
        w for w in rest[len(phrase) :] if w.low not in ("over", "up", "down", "in", "out")
    )
    definite = bool(phrase) and phrase[0].low in ("the", "my", "our")
    recast = (
        definite
        and clause.mood in ("past", "perfect")
        and not phrases("conveying").at(clause.predicate)
    )
    recast &= (
        any(w.name or w.number for w in after[1:3]) and after[0].low != "with" if after else False
    )
    if (
        (recast or phrases("changing").at(clause.predicate))
        and after
        and after[0].low in ("to", "for", "with")
    ):
        noun = specific(phrase)
        if found := head_attribute(phrase, attributes):
            return Slot(after[1:], found[0], narrowing=found[1], firm=True, changes=True)
        if noun:
            slot = Slot(after[1:], key=noun[-1].low, narrowing=noun[:-1], changes=True)
            return replace(slot, firm=bool(value_of(slot, clause, attributes)[1]))
    if clause.verb not in ("have", "get", "adopt"):
        return None
    for match in attributes.nouns.within(phrase):
        tail = tuple(w for w in rest[match.end :] if w.low not in (",", "called", "named"))
        if match.meaning.person and tail and tail[0].name:
            return Slot(tail, match.meaning, firm=True, changes=clause.mood != "present")
    return None
