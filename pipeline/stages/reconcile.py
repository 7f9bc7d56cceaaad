"""Decide whether each statement adds a fact, repeats one, replaces one or ends one.

A fact is replaced only on evidence of structure: the same key, or a cue of change with the same
subject, topic and kind of value. Meaning can link two topics, but never decides alone. When two
facts could be meant, both stay.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile
from typing import Literal

from memstream.pipeline.stages.endings import ended_by
from memstream.pipeline.stages.known import Known
from memstream.pipeline.stages.language.statements import Statement, specific
from memstream.pipeline.stages.language.subjects import noun_phrase
from memstream.pipeline.stages.language.words import phrases, render, terms, tokenise
from memstream.pipeline.stages.language.worth import is_worth_keeping
from memstream.pipeline.stages.reading import Rules
from memstream.pipeline.stages.selection import PLAIN_KINDS
from memstream.schemas.entries import Fact, Shape

# A new one of these never displaces an old one, however it is announced.
_ACCUMULATING = ("allergy", "condition", "likes", "dislikes", "language", "friend")
_PARAPHRASE = 0.62
_BARE_MARGIN = 0.15  # short texts that share only "I" and "my" are already this near
_SAME_TOPIC = 0.38
_NEAR_TOPIC = 0.22


@dataclass(frozen=True)
class Verdict:
    effect: Literal["add", "repeat", "replace", "retract"]
    statement: Statement
    fact: Fact | None = None


def reconcile(
    message: Sequence[Statement], known: Known, at: datetime, rules: Rules
) -> Iterator[Verdict]:
    earlier = replace(known, facts=[fact for fact in known.facts if fact.valid_from <= at])
    ended = {f.id: (f, s) for s in message for f in ended_by(s, message, earlier, rules)}
    open_ = [s for s in message if s.shape.values and (s.ended is None or s.former)]
    settled: set[int] = {id(statement) for _, statement in ended.values() if statement.ended}
    taken = set(ended)

    for fact, ending in ended.values():
        heirs = [s for s in open_ if id(s) not in settled and _can_succeed(s, fact, known)]
        heirs.sort(key=lambda s: (not _same_class(s.shape, fact.shape), not s.shape.kinds))
        if heirs:
            settled.add(id(heirs[0]))
            yield Verdict("replace", heirs[0], fact)
        else:
            yield Verdict("retract", ending, fact)

    keys: set[tuple[str, str]] = set()
    for statement in open_:
        if id(statement) in settled or statement.ended is not None:
            continue
        own = [f for f in known.facts if f.id not in taken and _concerns(statement, f, known)]
        worthy = statement.explicit or is_worth_keeping(statement)
        if (statement.subject, statement.key) in keys and "replacing" not in statement.cues:
            statement = replace(statement, many=True)  # "I work at Ash and Elm"
        if same := next((f for f in own if _repeats(statement, f, worthy, rules)), None):
            yield Verdict("repeat", statement, same)
        elif old := _replaced(
            statement, message, [f for f in own if f.valid_from <= at], known, rules
        ):
            taken.add(old.id)
            yield Verdict("replace", statement, old)
        elif worthy:
            yield Verdict("add", statement)
        else:
            continue
        keys.add((statement.subject, statement.key))

    # With nothing stored to end, "I don't drink any more" is still worth knowing.
    for statement in message:
        negative = statement.ended is not None and statement.clause.negated
        if negative and id(statement) not in settled and is_worth_keeping(statement):
            yield Verdict("add", statement)


def _concerns(statement: Statement, fact: Fact, known: Known) -> bool:
    """Whether the two have one subject. A name that the fact mentions counts: "Acme", "Prod"."""
    if known.is_about(fact, statement.shape.owner):
        return True
    if statement.about.owner is None or (statement.about.referring and not statement.about.thing):
        return fact.id in known.recent and fact.shape.owner != "user"
    unplaced = not statement.about.anchored and not statement.firm
    if statement.about.named and unplaced and {*terms(statement.about.words)} & fact.shape.words:
        return True
    # A fact about "Standup" or "Rent", which a capital letter made look like a person.
    return (
        fact.shape.owner.lower() in [w.low for w in statement.clause.words if w.content]
        and not fact.shape.attribute
    )


def _classes(shape: Shape) -> set[str | None]:
    return {shape.attribute, *shape.kinds} - PLAIN_KINDS


def _same_class(new: Shape, old: Shape) -> bool:
    return bool(_classes(new) & _classes(old))


def _fits(new: Shape, old: Shape) -> bool:
    """Whether the new value is the same sort of thing as the old one, and not the same."""
    if {*new.values} <= old.words and ({*old.values} <= new.words or not new.kinds):
        return False
    if _same_class(new, old):
        return True
    if ({*new.kinds} - PLAIN_KINDS and _classes(old)) or (new.attribute and old.attribute):
        return False
    kinds = {*new.kinds} & {*old.kinds}
    return (
        bool(kinds)
        or ("name" in new.kinds and bool({*old.kinds} - PLAIN_KINDS))
        or (bool({*new.kinds} - PLAIN_KINDS) and "name" in old.kinds)
    )


def _can_succeed(statement: Statement, fact: Fact, known: Known) -> bool:
    new, old = statement.shape, fact.shape
    if new.negated or statement.cues & {"passing", "bygone"} or statement.clause.mood == "future":
        return False
    if statement.about.anchored and not known.is_about(fact, new.owner):
        return False
    if statement.former:
        return True
    if statement.aside:
        return _same_class(new, old) and new.lasting
    return _fits(new, old) or (_changes_to(statement) and not new.kinds and not old.kinds)


def _changes_to(statement: Statement) -> bool:
    run = statement.clause.predicate
    return bool(phrases("changing").at(run)) and any(w.low in ("to", "into") for w in run)


def _repeats(statement: Statement, fact: Fact, worthy: bool, rules: Rules) -> bool:
    new, old = statement.shape, fact.shape
    if new.negated != old.negated or new.lasting != old.lasting:
        return False
    if not new.lasting:  # an event is the same one only on the same terms, dates and all
        return statement.text == fact.text
    values, held = {*new.values}, {*old.values}
    if _same_key(statement, fact) and new.qualifiers == old.qualifiers and statement.firm:
        numbered = "number" in new.kinds or "date" in new.kinds or statement.many
        return values == held or (
            not numbered and "replacing" not in statement.cues and values < held
        )
    said = new.words | {*terms(statement.about.words)}
    shared = (
        (values <= old.words and held <= said)
        if new.kinds or old.kinds
        else held & said and values & old.words
    )
    if statement.about.named and held and held <= {*terms(statement.about.words)} and not new.kinds:
        shared = True  # "Kubernetes is what we run on"
    if not shared or (
        new.attribute
        and old.attribute
        and new.attribute != old.attribute
        and statement.firm
        and not fact.many
    ):
        return False
    if new.qualifiers and old.qualifiers and not {*new.qualifiers} & old.words:
        return False
    if new.kinds and values == held and said <= old.words and not new.attribute:
        return True
    if said <= old.words | {*terms(statement.about.words)} and statement.firm <= (
        new.attribute == old.attribute
    ):
        return worthy
    if new.attribute and new.attribute == old.attribute and values == held and not new.qualifiers:
        return True
    if statement.firm and old.attribute and new.attribute != old.attribute:
        return False
    related = (
        old.attribute in statement.hints or _same_class(new, old) or not {*new.terms} - old.words
    )
    if old.attribute and not fact.many and not related and statement.clause.verb != "be":
        return False  # "I work in Berlin", after "I live in Berlin"
    if not old.kinds and not held <= said:
        return False
    bar = _PARAPHRASE - 0.15 * ("restating" in statement.cues) + 0.1 * (not old.kinds)
    return rules.similarity(statement.text, fact.text) >= bar


def _same_key(statement: Statement, fact: Fact) -> bool:
    new, old = statement.shape, fact.shape
    if new.attribute and old.attribute:
        return new.attribute == old.attribute and {*new.qualifiers} == {*old.qualifiers}
    return statement.firm and statement.key == fact.key


def _replaced(
    statement: Statement,
    message: Sequence[Statement],
    facts: list[Fact],
    known: Known,
    rules: Rules,
) -> Fact | None:
    new = statement.shape
    if statement.cues & {"passing", "bygone"}:
        return None
    states = [fact for fact in facts if fact.shape.lasting]
    if opposite := [fact for fact in states if _contradicts(statement, fact)]:
        return opposite[-1]
    if new.negated or statement.cues & {"adding"}:
        return None
    states = [fact for fact in states if not fact.shape.negated]
    if not statement.many and (same := [f for f in states if _same_key(statement, f)]):
        return next((fact for fact in same if not fact.many), same[0] if len(same) == 1 else None)

    if (not new.lasting and not new.kinds) or (
        statement.clause.mood == "future" and not any("replacing" in s.cues for s in message)
    ):
        return None
    # A clause with no subject matter of its own speaks of its neighbours, in a short message.
    others = [s for s in message if s is not statement and not s.aside and not _stands_alone(s)]
    context = [
        statement,
        *(s for s in others if not s.about.anchored or s.shape.owner == new.owner),
    ]
    cues = {cue for s in context for cue in s.cues}
    if any(s.ended is not None for s in context):
        cues.add("renewing")
    if statement.firm and statement.about.words[:1] and statement.about.words[0].low == "the":
        cues.add("renewing")  # "the port is 8443", after "our API's port is 8080"
    if "adding" in cues or not cues & {"replacing", "renewing"}:
        return None
    told_apart = any(s.hints and "renewing" in s.cues for s in context)  # "..., this is home now"
    if not (new.lasting or told_apart or "replacing" in cues or "renewing" in statement.cues):
        return None
    scores = {f.id: _link(statement, context, f, cues, known, rules) for f in states}
    best = [f for f in states if scores[f.id] == max([1, *scores.values()])]
    best = [f for f in best if f.id in known.recent] if len(best) > 1 else best
    return best[0] if len(best) == 1 else None


def _stands_alone(statement: Statement) -> bool:
    """A clause with its own subject matter, whose cues say nothing of its neighbours."""
    return bool(statement.shape.kinds) and statement.ended is None and is_worth_keeping(statement)


def _contradicts(statement: Statement, fact: Fact) -> bool:
    new, old = statement.shape, fact.shape
    if not new.lasting or {*new.qualifiers} - old.words:
        return False
    if {new.attribute, old.attribute} == {"likes", "dislikes"}:
        return new.negated == old.negated and new.values == old.values
    if new.negated == old.negated or not new.values:
        return False
    if new.attribute and new.attribute == old.attribute:
        return {*new.values} <= {*old.values}
    return new.words <= old.words and {*old.values} <= new.words and new.attribute == old.attribute


def _link(
    statement: Statement,
    context: Sequence[Statement],
    fact: Fact,
    cues: set[str],
    known: Known,
    rules: Rules,
) -> int:
    """How strongly a message that tells of a change is tied to this fact; 0 if it is not."""
    new, old = statement.shape, fact.shape
    strong = "replacing" in cues
    said = {t for s in context for t in terms(specific(s.clause.words, verbs=True))} - {*new.values}
    shared = said & ({*old.terms, *old.qualifiers, *old.owner.lower().split()} - {"my"})
    if not old.kinds and not new.kinds and new.values[-1:] == old.values[-1:]:
        shared |= {*new.values[-1:]}  # "oat milk" and "soy milk"
    named_old = bool(old.values) and {*old.values} <= said
    hinted = any(_classes(old) & s.hints for s in context)
    classes = [rules.attributes.by_name.get(name or "") for name in _classes(old)]
    single = not fact.many or any(c and not c.many for c in classes)

    same_name = {v for v in new.values if not v[0].isdigit()} & {*old.values}
    if same_name and "number" in new.kinds and "number" in old.kinds and not statement.aside:
        apart = {*new.qualifiers} - old.words and old.qualifiers  # a version, or a dose
        return 0 if apart or {*new.values} <= old.words or _differ(statement, fact, said) else 6
    if not _fits(new, old):
        # Values of no known kind: only "changed X to Y", said of X, replaces one.
        recast = (
            "changing" in statement.cues
            and len(statement.clause.predicate) <= 5
            and bool(statement.clause.predicate[1:])
            and statement.clause.predicate[1].low in ("my", "our")
        )
        plain = not old.kinds and not {*new.values} <= old.words and not statement.aside
        plain &= not (new.attribute and old.attribute and new.attribute != old.attribute)
        to_plain = (
            not new.kinds
            and not statement.aside
            and not {*new.values} <= old.words
            and not fact.many
        )
        if not ((plain or to_plain) and (_changes_to(statement) or recast) and (shared or hinted)):
            return 0
    topic = {*terms(specific(noun_phrase(statement.about.thing)))}
    on_topic = bool(topic) and topic <= old.words and not statement.about.referring
    # The two differ in little but their values, and the new one says "now".
    on_topic |= (
        not strong
        and "renewing" in statement.cues
        and statement.key == fact.key
        and bool(shared - {*terms(statement.clause.predicate[:1])})
    )
    counts_again = "number" in new.kinds and "number" in old.kinds and fact.id in known.recent
    strong |= (
        counts_again
        and statement.clause.verb == "be"
        and not topic
        and not statement.firm
        and "renewing" in statement.cues
    )
    if (
        not (strong or single or on_topic)
        or old.attribute in _ACCUMULATING
        or _differ(statement, fact, said)
    ):
        return 0
    if not (
        old.kinds
        or old.attribute
        or ((shared and _changes_to(statement)) or (shared and new.lasting and not statement.aside))
    ):
        return 0
    if statement.aside and not ("changing" in statement.cues and (shared or _same_class(new, old))):
        return 0
    if _same_class(new, old):
        acquired = phrases("acquiring").at(statement.clause.predicate)
        vague = old.qualifiers and not shared and not strong
        return 0 if vague or (acquired and not strong and not hinted) else 4 + len(shared)
    if hinted and single:
        return 3 + len(shared) + bool({*new.kinds} & {*old.kinds})
    if shared or (named_old and "changing" in statement.cues):
        return 2 + len(shared)
    if fact.id not in known.recent or not strong:
        return 0
    pointing = any(
        w.low in ("it", "that") for s in context for w in s.clause.words + s.clause.dropped
    )
    if (pointing or statement.clause.mood == "fragment") and (
        not statement.about.thing or statement.about.referring
    ):
        return 1
    # "We cut over to Loki" names no topic, so it needs less to be tied to what was just said.
    run = tuple(takewhile(lambda w: w.term not in new.values, statement.clause.predicate))
    bare = not topic and not [
        w for w in specific(run[1:]) if w.term not in new.values and not w.verb
    ]
    bar = _NEAR_TOPIC if bare and not (statement.firm and new.attribute == "home") else _SAME_TOPIC
    return int(_likeness(context, fact, rules) >= bar)


def _likeness(context: Sequence[Statement], fact: Fact, rules: Rules) -> float:
    """Rare names are noise to an embedder, so the texts are compared without values too."""
    told = " ".join(s.text for s in context)
    values = {*context[0].shape.values, *fact.shape.values}
    bare = [render(w for w in tokenise(text) if w.term not in values) for text in (told, fact.text)]
    return max(rules.similarity(told, fact.text), rules.similarity(*bare) - _BARE_MARGIN)


def _differ(statement: Statement, fact: Fact, said: set[str]) -> bool:
    """Whether the statement is about another thing, or limited to another purpose."""
    new, old = statement.shape, fact.shape
    if statement.firm and new.attribute and old.attribute and new.attribute != old.attribute:
        return True
    about = statement.about
    thing = () if about.referring else specific(noun_phrase(about.thing))
    if not thing and statement.firm and not new.attribute:
        thing = tuple(
            w for w in specific(statement.clause.predicate) if w.low in statement.key.split()
        )
    topic = {*terms(thing)}
    if topic and not topic & old.words and not _classes(old) & statement.topics:
        return True  # "my office moved"
    if topic - old.words and thing[-1].term in old.words:
        return True  # "the return flight", after "my flight"
    narrowing = {*new.qualifiers} - old.words - topic
    if narrowing and {*old.qualifiers} - said:
        return True  # "for search", after "for sessions"
    return bool(narrowing) and "changing" not in statement.cues and not said & {*old.terms}
