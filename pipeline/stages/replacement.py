"""Which stored fact a new value takes the place of."""

from collections.abc import Sequence
from itertools import takewhile

from memstream.pipeline.stages.known import Known
from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.subjects import noun_phrase
from memstream.pipeline.stages.language.values import specific
from memstream.pipeline.stages.language.words import phrases, render, terms, tokenise
from memstream.pipeline.stages.language.worth import is_worth_keeping
from memstream.pipeline.stages.likeness import classes_of, fits, same_class, same_key
from memstream.pipeline.stages.reading import Rules
from memstream.schemas.entries import Fact

# A new one of these never displaces an old one, however it is announced.
_ACCUMULATING = ("allergy", "condition", "likes", "dislikes", "language", "friend")
_BARE_MARGIN = 0.15  # short texts that share only "I" and "my" are already this near
_SAME_TOPIC = 0.38
_NEAR_TOPIC = 0.22


def can_succeed(statement: Statement, fact: Fact, known: Known) -> bool:
    new, old = statement.shape, fact.shape
    if new.negated or statement.cues & {"passing", "bygone"} or statement.clause.mood == "future":
        return False
    if statement.about.anchored and not known.is_about(fact, new.owner):
        return False
    if statement.former:
        return True
    if statement.aside:
        return same_class(new, old) and new.lasting
    return fits(new, old) or (_changes_to(statement) and not new.kinds and not old.kinds)


def _changes_to(statement: Statement) -> bool:
    run = statement.clause.predicate
    return bool(phrases("changing").at(run)) and any(w.low in ("to", "into") for w in run)


def replaced_by(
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
    if not statement.many and (same := [f for f in states if same_key(statement, f)]):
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
    said = {t for s in context for t in terms(specific(s.clause.words, verbs=True))} - {*new.values}
    shared = said & ({*old.terms, *old.qualifiers, *old.owner.lower().split()} - {"my"})
    if not old.kinds and not new.kinds and new.values[-1:] == old.values[-1:]:
        shared |= {*new.values[-1:]}  # "oat milk" and "soy milk"
    hinted = any(classes_of(old) & s.hints for s in context)
    classes = (rules.attributes.by_name.get(name or "") for name in classes_of(old))
    single = not fact.many or any(c and not c.many for c in classes)
    strong = "replacing" in cues or (fact.id in known.recent and _counts_again(statement, fact))

    if _differ(statement, fact, said):
        return 0
    if _is_next_version(statement, fact):
        return 6
    if not fits(new, old) and not (_recasts(statement, fact) and (shared or hinted)):
        return 0
    if not (strong or single or _is_on_topic(statement, fact, shared)):
        return 0
    if not _is_replaceable(statement, fact, shared):
        return 0
    if same_class(new, old):
        acquired = phrases("acquiring").at(statement.clause.predicate)
        doubtful = (old.qualifiers and not shared) or (acquired and not hinted)
        return 0 if doubtful and not strong else 4 + len(shared)
    if hinted and single:
        return 3 + len(shared) + bool({*new.kinds} & {*old.kinds})
    if shared or (old.values and {*old.values} <= said and "changing" in statement.cues):
        return 2 + len(shared)
    return int(strong and fact.id in known.recent and _follows_on(context, fact, rules))


def _topic(statement: Statement) -> set[str]:
    return {*terms(specific(noun_phrase(statement.about.thing)))}


def _counts_again(statement: Statement, fact: Fact) -> bool:
    """ "We're six now"."""
    numbers = "number" in statement.shape.kinds and "number" in fact.shape.kinds
    bare = statement.clause.verb == "be" and not _topic(statement) and not statement.firm
    return numbers and bare and "renewing" in statement.cues


def _is_next_version(statement: Statement, fact: Fact) -> bool:
    """The same name with another number: a version, or a dose."""
    new, old = statement.shape, fact.shape
    same_name = {value for value in new.values if not value[0].isdigit()} & {*old.values}
    numbers = "number" in new.kinds and "number" in old.kinds and not {*new.values} <= old.words
    apart = {*new.qualifiers} - old.words and old.qualifiers
    return bool(same_name) and numbers and not apart and not statement.aside


def _recasts(statement: Statement, fact: Fact) -> bool:
    """A value of no known kind replaces one only in "changed X to Y" or "dyed my X Y"."""
    new, old, run = statement.shape, fact.shape, statement.clause.predicate
    if statement.aside or {*new.values} <= old.words:
        return False
    rivals = new.attribute and old.attribute and new.attribute != old.attribute
    plain = (not old.kinds and not rivals) or (not new.kinds and not fact.many)
    of_mine = "changing" in statement.cues and 1 < len(run) <= 5 and run[1].low in ("my", "our")
    return plain and (_changes_to(statement) or of_mine)


def _is_on_topic(statement: Statement, fact: Fact, shared: set[str]) -> bool:
    """Its subject is the fact's topic, or it is the same sentence with "now" and another value."""
    topic = _topic(statement)
    if topic and topic <= fact.shape.words and not statement.about.referring:
        return True
    besides_verb = shared - {*terms(statement.clause.predicate[:1])}
    return "renewing" in statement.cues and statement.key == fact.key and bool(besides_verb)


def _is_replaceable(statement: Statement, fact: Fact, shared: set[str]) -> bool:
    new, old = statement.shape, fact.shape
    if old.attribute in _ACCUMULATING:
        return False
    if statement.aside and not ("changing" in statement.cues and (shared or same_class(new, old))):
        return False
    pointed = _changes_to(statement) or (new.lasting and not statement.aside)
    return bool(old.kinds or old.attribute or (shared and pointed))


def _follows_on(context: Sequence[Statement], fact: Fact, rules: Rules) -> bool:
    """Whether a change that shares no word with what was just said is still about that."""
    statement = context[0]
    new, about, clause = statement.shape, statement.about, statement.clause
    pointing = any(
        w.low in ("it", "that") for s in context for w in s.clause.words + s.clause.dropped
    )
    if (pointing or clause.mood == "fragment") and (not about.thing or about.referring):
        return True
    # "We cut over to Loki" names no topic, so it needs less likeness.
    lead = tuple(takewhile(lambda w: w.term not in new.values, clause.predicate))
    bare = not _topic(statement) and all(w.verb for w in specific(lead[1:]))
    bar = _NEAR_TOPIC if bare and not (statement.firm and new.attribute == "home") else _SAME_TOPIC
    return _likeness(context, fact, rules) >= bar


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
    if topic and not topic & old.words and not classes_of(old) & statement.topics:
        return True  # "my office moved"
    if topic - old.words and thing[-1].term in old.words:
        return True  # "the return flight", after "my flight"
    narrowing = {*new.qualifiers} - old.words - topic
    if narrowing and {*old.qualifiers} - said:
        return True  # "for search", after "for sessions"
    return bool(narrowing) and "changing" not in statement.cues and not said & {*old.terms}
