"""What one clause states: about whom, which attribute, which value, and in what manner."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

from memstream.pipeline.stages.language.attributes import Attribute, Attributes
from memstream.pipeline.stages.language.clauses import Clause, Run
from memstream.pipeline.stages.language.subjects import (
    Subject,
    head_attribute,
    noun_phrase,
    relative,
)
from memstream.pipeline.stages.language.words import (
    Match,
    Word,
    mentions,
    phrases,
    render,
    terms,
    word,
)
from memstream.schemas.entries import Shape

_CUES = ("replacing", "renewing", "adding", "passing", "bygone", "restating", "standing")
_NARROWING = ("for", "during", "on", "at", "when", "in", "to")
_TASKS = "remove delete close cancel end return clear finish sell disable kill complete".split()
_LINKS = ("be", "become", "go", "call", "name", "set", "book", "schedule", "plan")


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


@dataclass(frozen=True)
class Statement:
    clause: Clause
    about: Subject
    subject: str
    key: str
    many: bool
    shape: Shape
    firm: bool = False
    cues: frozenset[str] = frozenset()
    hints: frozenset[str] = frozenset()  # attributes that its words point to
    topics: frozenset[str] = frozenset()  # those that its subject points to
    former: Run = ()  # the value that it says is over: "from Leeds", "instead of tabs"
    ended: Run | None = None  # what it says has ended; empty if that is left unsaid
    text: str = ""
    explicit: bool = False
    to_a_person: bool = False  # said to another named speaker, not to the agent
    for_a_task: bool = False  # its message also asks for something
    aside: bool = False  # one of many things that its message says
    told: Run = field(default=(), repr=False)  # the predicate without `former`

    def as_explicit(self) -> "Statement":
        return replace(self, explicit=True)

    @property
    def value(self) -> str:
        own = self.shape.values if self.firm else sorted({*self.shape.values, *self.shape.terms})
        return " ".join(["not"] * self.shape.negated + list(own))


def interpret(clause: Clause, about: Subject, speaker: str, attributes: Attributes) -> Statement:
    clause, about = _upright(clause, about, speaker)
    cues = _cues(clause)
    told, former = _split_former(clause)
    slot = _slot(replace(clause, predicate=told), about, speaker, attributes)
    value, kinds = _value(slot, clause, attributes)
    if slot.attribute is None and not slot.firm and phrases("light").at(told):
        guessed = next(attributes.values.within(value), None)
        if (
            guessed
            and not any(w.name for w in value[: guessed.start])
            and not about.thing
            and not about.referring
        ):
            slot = replace(slot, attribute=guessed.meaning)
    if slot.changes or former:
        cues |= {"replacing", "changing"}

    values = terms(value) or terms(w for w in about.thing if w.name and about.anchored)
    narrowing = slot.narrowing + (() if slot.changes else _purpose(clause, slot, value))
    qualifiers = [t for t in terms(specific(narrowing)) if t not in values]
    name = slot.attribute.name if slot.attribute else slot.key
    labels = {w.term: w.low for w in narrowing}
    key = " ".join([*(labels[t] for t in qualifiers), name]) if name else clause.verb or "note"
    foremost = any(w.low.endswith("est") or w.term == "favourit" for w in slot.narrowing)
    single = slot.firm and (foremost or not (slot.attribute and slot.attribute.many))
    addressed = clause.subject[:1] != () and clause.subject[0].low == "you"
    owner = slot.owner or about.owner or (speaker if addressed else "")
    if "changing" in cues and any(w.low in ("my", "our", "me", "us") for w in told[:4]):
        owner = speaker  # "the doctor swapped my tablets"
        about = replace(about, owner=speaker, named=False, relation=None, thing=(), anchored=True)
    said = clause.front + about.thing + told
    lasting = clause.mood in ("present", "command", "future", "modal", "fragment") or slot.changes
    lasting |= "changing" in cues and clause.mood != "future"
    lasting |= bool(phrases("beginning").at(told)) or (
        clause.mood == "perfect" and clause.verb == "be"
    )
    aliases = []
    if slot.firm and slot.attribute and slot.attribute.person and "name" in kinds:
        relation = " ".join([*(labels[t] for t in qualifiers), slot.attribute.name])
        aliases = [render(w for w in value if w.name), relative(owner, relation)]
    shape = Shape(
        owner=owner,
        attribute=slot.attribute.name if slot.attribute else None,
        values=values,
        kinds=sorted(kinds),
        terms=[t for t in terms(specific(said, verbs=True)) if t not in values],
        qualifiers=qualifiers,
        label=render(about.words) if about.thing else name,
        negated=clause.negated and clause.verb not in ("stand", "bear"),
        lasting=lasting and not cues & {"bygone", "passing"},
        aliases=aliases,
    )
    tables = (attributes.nouns, attributes.hints, attributes.verbs)
    hints = {
        match.meaning.name
        for table in tables
        for match in table.within(clause.dropped + clause.words)
    }
    topics = {match.meaning.name for table in tables for match in table.within(about.thing)}
    shown = _thing_label(about) if about.thing and not slot.firm and owner == speaker else owner
    return Statement(
        clause,
        about,
        shown,
        key,
        many=not single or clause.negated or not shape.lasting or "adding" in cues,
        shape=shape,
        firm=slot.firm,
        cues=frozenset(cues),
        hints=frozenset(hints),
        topics=frozenset(topics),
        former=former,
        ended=None if former else _ended(clause, about),
        told=told,
    )


def _thing_label(about: Subject) -> str:
    return "the " + render(w for w in noun_phrase(about.thing) or about.thing if w.content)


def _upright(clause: Clause, about: Subject, speaker: str) -> tuple[Clause, Subject]:
    """Read "Priya is my sister", or "took over as my doctor", as "my sister is Priya"."""
    rest = tuple(w for w in clause.predicate[1:] if not w.among("adverbs"))
    lows = [w.low for w in rest]
    if about.named and clause.verb in ("replace", "succeed", "take") and "as" in lows[:-1]:
        role = rest[lows.index("as") + 1 :]
        role = role if not role[0].content else (word("the"), *role)
        new = (word("is"), *(word(w.text) for w in clause.subject))
        return Clause((), role, (), new, "present", (word("instead"),)), Subject(
            speaker, role[1:], role
        )
    becomes = clause.verb == "become"
    lone = len(clause.subject) == 1 and clause.subject[0].content and not clause.subject[0].verb
    if (clause.verb == "be" or becomes) and (about.named or lone) and not about.anchored:
        if rest and rest[0].low in ("my", "our"):
            name = tuple(word(w.text) for w in clause.subject)
            denial = tuple(w for w in clause.predicate[1:3] if w.low == "not")
            verb = word("is") if becomes else clause.predicate[0]
            swapped = Clause(
                (), rest, (), (verb, *denial, *name), "present" if becomes else clause.mood
            )
            cues = (word("instead"),) * becomes + clause.dropped + clause.predicate[1:3]
            return replace(swapped, dropped=cues), Subject(speaker, rest[1:], rest)
    if about.thing[-1:] and about.thing[-1].low == "name" and about.holder:
        return clause, about.holder  # "my dog's name is Rex"
    return clause, about


def _cues(clause: Clause) -> set[str]:
    everything = clause.dropped + clause.words
    cues = {name for name in _CUES if mentions(everything, name)}
    if mentions(everything, "briefly") and (
        (clause.mood != "past" and clause.mood != "perfect") or clause.verb in ("cancel", "miss")
    ):
        cues |= {"passing"} if "replacing" not in cues else set()
    run = clause.predicate
    if clause.mood not in ("future", "modal") and not clause.negated:
        # The verb itself, or one that it leads to: "they made us cut it".
        led = (p for p in range(1, min(len(run), 6)) if run[p - 1].low in ("us", "me", "to"))
        places = [0, *led] if clause.mood in ("past", "perfect") else [0]
        changes = any(
            phrases("changing").at(run, place) and not run[place].name for place in places
        )
        changes &= not phrases("acquiring").at(run)
        # "Got a raise to 70k", and "they made me Editor".
        changes |= any(
            phrases("changing").at((a,)) and b.low == "to" and c.number
            for a, b, c in zip(run, run[1:], run[2:], strict=False)
        )
        changes |= clause.verb == "make" and len(run) > 2 and run[1].low == "me" and run[2].name
        habit = (
            clause.mood == "present"
            and run
            and run[0].form in ("base", "third")
            and clause.verb != "be"
        )
        cues |= {"replacing", "changing"} if changes and not habit else set()
    if clause.mood in ("fragment", "command") and len(run) <= 3 and mentions(run, "changing"):
        cues.add("replacing")  # "Upgrade done"
    if _is_dated_long_ago(clause):
        cues.add("bygone")
    return cues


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


def _split_former(clause: Clause) -> tuple[Run, Run]:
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


def _slot(clause: Clause, about: Subject, speaker: str, attributes: Attributes) -> Slot:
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
    if clause.verb not in _LINKS and not changes:
        return Slot(rest, narrowing=about.thing)
    phrase = noun_phrase(about.thing)
    beyond = about.thing[len(phrase) :]
    content = specific(phrase)
    if not content and not head_attribute(phrase, attributes):
        return Slot(rest)
    slot = Slot(rest, key=content[-1].low if content else "", narrowing=content[:-1] + beyond)
    if found := head_attribute(phrase, attributes):
        slot = Slot(rest, found[0], narrowing=found[1] + beyond)
    kinds = _value(slot, clause, attributes)[1]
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
        if w.name and rest[place + 1 + len(lows)].low in _NARROWING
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
            return replace(slot, firm=bool(_value(slot, clause, attributes)[1]))
    if clause.verb not in ("have", "get", "adopt"):
        return None
    for match in attributes.nouns.within(phrase):
        tail = tuple(w for w in rest[match.end :] if w.low not in (",", "called", "named"))
        if match.meaning.person and tail and tail[0].name:
            return Slot(tail, match.meaning, firm=True, changes=clause.mood != "present")
    return None


def _value(slot: Slot, clause: Clause, attributes: Attributes) -> tuple[Run, set[str]]:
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
                and not _is_year(rest, place)
            ):
                marked.append(token)
                kinds.add("number")
        elif token.name or place in known:
            marked.append(token)
            kinds |= {known[place]} if place in known else set()
            kinds |= {"name"} if token.name else set()
    if dates and (not marked or clause.verb in _LINKS or slot.changes) and not slot.attribute:
        if clause.mood != "past" or slot.changes or mentions(clause.predicate, "changing"):
            return tuple(dates + marked), kinds | {"date"}
    if marked and not (slot.firm and slot.attribute and slot.attribute.many):
        return tuple(marked), kinds
    start = next((p for p, w in enumerate(rest) if w.content), len(rest))
    plain = tuple(w for w in noun_phrase(rest[start:]) if w.content and not _is_timing(w))
    return specific(plain) or plain, kinds


def _is_timing(token: Word) -> bool:
    return token.among("time_units") or token.low in ("last", "next")


def _is_year(run: Run, place: int) -> bool:
    low = run[place].low
    dated = place > 0 and run[place - 1].low in ("in", "since", "during")
    return dated and len(low) == 4 and low.isdigit() and low.startswith(("19", "20"))


def _is_dated_long_ago(clause: Clause) -> bool:
    run = clause.words
    dated = any(_is_year(run, p) and run[p - 1].low == "in" for p in range(len(run)))
    return clause.mood == "past" and (dated or bool(clause.front and clause.front[0].low == "when"))


def _purpose(clause: Clause, slot: Slot, value: Run) -> Run:
    """What the statement is limited to: "for tests", "on weekends", "in football"."""
    found: Run = ()
    if clause.front and clause.front[0].low in _NARROWING:
        found += tuple(w for w in clause.front if not w.verb or w.among("noun_verbs"))
    run = slot.rest
    after = max((p for p, w in enumerate(run) if w in value), default=len(run))
    for place in range(after + 1, len(run) - 1):
        if run[place].low in _NARROWING[:4]:
            phrase = noun_phrase(run[place + 1 :])
            found += tuple(w for w in phrase if not w.number and not (w.name and not w.calendar))
    return found


def _ended(clause: Clause, about: Subject) -> Run | None:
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
    return any(_is_timing(w) or w.calendar for w in run)
