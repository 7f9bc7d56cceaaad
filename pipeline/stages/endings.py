"""Which stored facts a statement says are over. When several could be meant, none is."""

import itertools
from collections.abc import Sequence

from memstream.pipeline.stages.known import Known
from memstream.pipeline.stages.language.clauses import Run
from memstream.pipeline.stages.language.statements import Statement, specific
from memstream.pipeline.stages.language.subjects import head_attribute, noun_phrase
from memstream.pipeline.stages.language.words import mentions, phrases, terms
from memstream.pipeline.stages.reading import Rules
from memstream.schemas.entries import Fact

_SAME_TOPIC = 0.5
_POINTING = ("it", "that", "them", "this", "him", "her")


def ended_by(
    statement: Statement, message: Sequence[Statement], known: Known, rules: Rules
) -> list[Fact]:
    if "passing" in statement.cues:
        return []
    states = [fact for fact in known.facts if fact.shape.lasting and not fact.shape.negated]
    own = [fact for fact in states if known.is_about(fact, statement.shape.owner)]
    if statement.former:
        return _named(statement.former, own, rules) or _pointed_at(
            statement.former, message, own, known, rules
        )
    if found := _by_verb(statement, states, known, rules):
        return found
    if statement.ended is None or _is_limited(statement):
        return []
    if statement.about.named or statement.about.owner is None:
        # "Acme ended my contract" and "her internship ended" can end the speaker's facts too.
        name = {*terms(statement.about.words)}
        own += [
            f for f in states if name & {*f.shape.values} or (not name and f.id in known.recent)
        ]
        own += [f for f in states if statement.about.owner is None and f.id in known.recent]
    own = [f for f in {f.id: f for f in own}.values() if _can_end(statement, f, rules)]
    target = statement.ended
    if not specific(noun_phrase(target)):
        return _pointed_at(target, message, own, known, rules)
    return _named(target, own, rules) or _by_meaning(target, message, own, known, rules)


def _is_limited(statement: Statement) -> bool:
    """ "No coffee after two" and "not on Mondays" limit a habit, and don't end it."""
    run = statement.clause.predicate
    for link, following in itertools.pairwise(run):
        habitual = following.low.endswith("s") and (
            following.calendar or following.among("time_units")
        )
        if link.low in ("after", "before") and following.number and following.calendar:
            return True
        if link.low in ("on", "during", "at") and habitual:
            return True
    return False


def _can_end(statement: Statement, fact: Fact, rules: Rules) -> bool:
    mine, theirs = statement.shape, fact.shape
    if mine.qualifiers and theirs.qualifiers and not {*mine.qualifiers} & theirs.words:
        if not statement.about.thing:
            return False
    denial = statement.clause.negated or statement.clause.verb == "use"
    if denial and mine.attribute and theirs.attribute:
        return mine.attribute == theirs.attribute
    verbs = rules.attributes.ends.get(theirs.attribute or "")
    if verbs is None or (denial and theirs.attribute not in ("likes", "dislikes")):
        return True
    return any(verbs.within(statement.clause.words))


def _by_verb(statement: Statement, states: list[Fact], known: Known, rules: Rules) -> list[Fact]:
    """ "I resigned" and "we broke up" end an attribute without naming its value."""
    clause = statement.clause
    if clause.negated or clause.mood not in ("past", "perfect", "present") or statement.about.thing:
        return []
    run = clause.helpers[-1:] + clause.predicate
    found = []
    for fact in states:
        verbs = rules.attributes.ends.get(fact.shape.attribute or "")
        match = verbs and (verbs.at(run) or verbs.at(run, len(run) - len(clause.predicate)))
        if not match or not known.is_about(fact, statement.shape.owner) or fact.many:
            continue
        if match.meaning in (
            "leave",
            "finish",
            "end",
            "be over",
            "sell",
            "give up",
            "die",
            "split",
        ):
            continue
        rest = noun_phrase(run[match.end :])
        if not specific(rest) and not any(
            w.low in _POINTING or w.name for w in run[match.end :][:3]
        ):
            found.append(fact)
    return found if len(found) == 1 else []


def _named(target: Run, facts: list[Fact], rules: Rules) -> list[Fact]:
    said = {*terms(specific(target))}
    by_value = [fact for fact in facts if _holds_value(said, fact)]
    if by_value:
        overlap = {fact.id: len(said & fact.shape.words) for fact in by_value}
        return [fact for fact in by_value if overlap[fact.id] == max(overlap.values())]
    start = next((place for place, w in enumerate(target) if w in specific(target)), 0)
    phrase = specific(noun_phrase(target[start:]))
    if not phrase or any(w.name for w in phrase):
        return []
    attribute = head_attribute(phrase, rules.attributes)
    by_topic = []
    for fact in facts:
        shape = fact.shape
        if attribute and attribute[0].name in (shape.attribute, *shape.kinds):
            narrowing = {*terms(attribute[1])}
        elif phrase[-1].term in shape.words:
            narrowing = {*terms(phrase[:-1])}
        elif phrase[0].term in shape.words and (
            phrase[0].form == "gerund" or mentions(phrase[1:], "arrangements")
        ):
            narrowing = set() if mentions(phrase[1:], "arrangements") else {*terms(phrase[1:])}
        else:
            continue
        newer = any(w.low == "old" for w in target) and " new " in fact.text
        if (
            narrowing <= shape.words
            or (attribute and not shape.qualifiers and narrowing & shape.words)
        ) and not newer:
            by_topic.append(fact)
    return by_topic if len(by_topic) == 1 else []


def _holds_value(said: set[str], fact: Fact) -> bool:
    values = {*fact.shape.values}
    if fact.shape.kinds and fact.shape.kinds != ["date"]:
        return bool(values & said)
    return bool(values) and values <= said and not fact.shape.kinds


def _pointed_at(
    target: Run, message: Sequence[Statement], facts: list[Fact], known: Known, rules: Rules
) -> list[Fact]:
    """ "He has outgrown it": the message's other words, or the turn before, say what."""
    if not any(w.low in _POINTING or w.low in ("one", "old") for w in target[:3]):
        return []
    said = {term for statement in message for term in terms(specific(statement.clause.words))}
    hints = {hint for statement in message for hint in statement.hints}
    recent = [fact for fact in facts if fact.id in known.recent]
    linked = [f for f in recent if said & f.shape.words or f.shape.attribute in hints]
    if linked:
        return linked if len(linked) == 1 else []
    first = next((s for s in message if s.about.thing or specific(s.clause.predicate[1:])), None)
    introduces = (
        first is not None and first.ended is None and not first.former and first.about.anchored
    )
    return recent if len(recent) == 1 and not introduces else []


def _by_meaning(
    target: Run, message: Sequence[Statement], facts: list[Fact], known: Known, rules: Rules
) -> list[Fact]:
    """ "The loan" for "my mortgage". Only for what was just said, and a phrase that refers back."""
    phrase = noun_phrase(target)
    definite = bool(phrase) and phrase[0].low in ("the", "my", "our", "that", "his", "her")
    if not definite or any(w.name for w in phrase) or head_attribute(phrase, rules.attributes):
        return []
    if any(phrases("ends_loosely").at(s.clause.predicate) for s in message if s.ended == target):
        return []
    told = " ".join(statement.text for statement in message)
    found = [
        fact
        for fact in facts
        if fact.id in known.recent
        and not {*terms(specific(phrase))} & fact.shape.words
        and rules.similarity(told, fact.text) >= _SAME_TOPIC
    ]
    return found if len(found) == 1 else []
