"""What one clause states: about whom, which attribute, which value, and in what manner."""

from dataclasses import dataclass, field, replace

from memstream.pipeline.stages.language.attributes import Attributes
from memstream.pipeline.stages.language.clauses import Clause, Run
from memstream.pipeline.stages.language.over import split_former, what_ended
from memstream.pipeline.stages.language.slots import slot_of
from memstream.pipeline.stages.language.subjects import (
    Subject,
    noun_phrase,
    relative,
)
from memstream.pipeline.stages.language.values import (
    is_year,
    purpose,
    specific,
    value_of,
)
from memstream.pipeline.stages.language.words import (
    mentioned,
    mentions,
    phrases,
    render,
    terms,
    word,
)
from memstream.schemas.entries import Shape

_CUES = ("replacing", "renewing", "adding", "passing", "bygone", "restating", "standing")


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
    told, former = split_former(clause)
    slot = slot_of(replace(clause, predicate=told), about, speaker, attributes)
    value, kinds = value_of(slot, clause, attributes)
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
    narrowing = slot.narrowing + (() if slot.changes else purpose(clause, slot, value))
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
        ended=None if former else what_ended(clause, about),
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
    cues = mentioned(everything, _CUES)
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


def _is_dated_long_ago(clause: Clause) -> bool:
    run = clause.words
    dated = any(is_year(run, p) and run[p - 1].low == "in" for p in range(len(run)))
    return clause.mood == "past" and (dated or bool(clause.front and clause.front[0].low == "when"))
