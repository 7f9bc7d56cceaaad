"""Which stored facts a statement says are over. When several could be meant, none is."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from memstream.pipeline.stages.known import Known
from memstream.pipeline.stages.language.clauses import Run
from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.subjects import head_attribute, noun_phrase
from memstream.pipeline.stages.language.values import specific
from memstream.pipeline.stages.language.words import mentions, phrases, terms, tokenise
from memstream.pipeline.stages.reading import Rules
from memstream.schemas.entries import Fact

_SAME_TOPIC = 0.45
_POINTING = ("it", "that", "them", "this", "him", "her", "one")
_DEATH = ("die", "pass away", "put down", "put to sleep")


def ended_by(
    statement: Statement, message: Sequence[Statement], known: Known, rules: Rules
) -> list[Fact]:
    if "passing" in statement.cues or any(mentions(s.clause.words, "reassuring") for s in message):
        return []
    states = [fact for fact in known.facts if fact.shape.lasting and not fact.shape.negated]
    own = [fact for fact in states if known.is_about(fact, statement.shape.owner)]
    if statement.former:
        named = _named(statement.former, own, rules)
        return named or _pointed_at(statement.former, message, own, known)
    if found := _by_verb(statement, states, known, rules) or _by_person(statement, states, rules):
        return found
    target = statement.ended
    if target is None or _is_limited(statement):
        return []
    about = statement.about
    if about.named or about.owner is None or (about.relation and statement.clause.passive):
        # "Acme ended my contract" and "her internship ended" can end the speaker's facts too.
        name = {*terms(about.words)}
        pointed = () if about.named else known.recent
        own = [f for f in states if f in own or name & {*f.shape.values} or f.id in pointed]
    own = [fact for fact in own if _can_end(statement, fact, rules)]
    if found := _named(target, own, rules):
        return found
    if (
        statement.aside
        or any(w.name for w in target)
        or any(rules.attributes.values.within(target))
    ):
        return []
    return _pointed_at(target, message, own, known) or _by_meaning(
        statement, message, own, known, rules
    )


def _is_limited(statement: Statement) -> bool:
    """ "No coffee after two" and "not on Mondays" limit a habit, and don't end it."""
    for link, following in pairwise(statement.clause.predicate):
        timing = following.calendar or following.among("time_units")
        if link.low in ("after", "before") and following.number and timing:
            return True
        if link.low in ("on", "during", "at") and timing and following.low.endswith("s"):
            return True
    return False


def _can_end(statement: Statement, fact: Fact, rules: Rules) -> bool:
    mine, theirs = statement.shape, fact.shape
    elsewhere = mine.qualifiers and theirs.qualifiers and not {*mine.qualifiers} & theirs.words
    if elsewhere and not statement.about.thing:
        return False
    if any(
        w.low in ("you", "your") for w in statement.clause.subject
    ) and statement.clause.verb not in ("drop", "stop", "skip"):
        return False
    if statement.aside and not theirs.kinds and not theirs.attribute and len(theirs.values) < 2:
        return False  # one shared word, in a long message, is chance
    denial = statement.clause.negated or statement.clause.verb == "use"
    if denial and mine.attribute and statement.firm:
        return mine.attribute == theirs.attribute and {*mine.values} <= theirs.words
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
    others = {*terms(clause.subject)} - {
        *terms(statement.about.words if statement.shape.owner in known.aliases else ())
    }
    found = []
    for fact in states:
        verbs = rules.attributes.ends.get(fact.shape.attribute or "")
        match = verbs and (verbs.at(run) or verbs.at(run, len(run) - len(clause.predicate)))
        if not match or not known.is_about(fact, statement.shape.owner) or fact.many:
            continue
        if (phrases("ends_loosely").at(clause.predicate) and match.end < 2) or match.meaning in (
            "sell",
            "give up",
            "die",
            "split",
        ):
            continue
        rest = run[match.end :]
        strangers = (
            others | {*terms(w for w in rest[:3] if w.name and not w.calendar)}
        ) - fact.shape.words
        unnamed = not specific(noun_phrase(rest)) and not any(w.low in _POINTING for w in rest[:1])
        if unnamed and (not strangers or {*terms(clause.subject)} & {*fact.shape.values}):
            found.append(fact)
    return found if len(found) == 1 else []


def _by_person(statement: Statement, states: list[Fact], rules: Rules) -> list[Fact]:
    """ "Our hamster died", "Rex was put down": the relation ends, and after a death all else."""
    clause, owner = statement.clause, statement.shape.owner.casefold()
    if clause.negated or clause.mood not in ("past", "perfect"):
        return []
    named = {w.text.casefold() for w in clause.predicate if w.name}
    run = tuple(w for w in clause.words if not w.name)
    for fact in states:
        names = {alias.casefold() for alias in fact.shape.aliases}
        verbs = rules.attributes.ends.get(fact.shape.attribute or "")
        if not verbs or not names:
            continue
        subject = owner in names and not statement.about.thing and statement.ended is not None
        for match in verbs.within(run):
            if match.meaning in _DEATH and (
                subject or (names & named and match.meaning.startswith("put"))
            ):
                rivals = [f for f in states if f.shape.aliases[1:] == fact.shape.aliases[1:]]
                if len(rivals) == 1 or owner != fact.shape.aliases[1].casefold():
                    return [fact, *(f for f in states if f.shape.owner.casefold() in names)]
    return []


def _named(target: Run, facts: list[Fact], rules: Rules) -> list[Fact]:
    said = {*terms(specific(target))}
    by_value = [fact for fact in facts if _holds_value(target, said, fact)]
    if by_value:
        overlap = {fact.id: len(said & fact.shape.words) for fact in by_value}
        return [fact for fact in by_value if overlap[fact.id] == max(overlap.values())]
    if any(w.name and not w.calendar for w in noun_phrase(target)):
        return []
    if any(w.name and not w.calendar for w in target[:4]):  # "used to live in York"
        facts = [fact for fact in facts if "name" not in fact.shape.kinds]
    for phrase in _noun_phrases(target)[:3]:
        newer = any(w.low == "old" for w in target)
        found = [f for f in facts if _is_topic(phrase, f, rules) and not (newer and _is_new(f))]
        if found:
            return found if len(found) == 1 else []
        if not mentions(phrase[-1:], "arrangements") and not mentions(target, "winding_down"):
            break
    return []


def _is_new(fact: Fact) -> bool:
    """Then "the old one" is what it replaced, and not the fact itself."""
    run = tokenise(fact.text)
    return (
        mentions(run, "changing") or mentions(run, "acquiring") or any(w.low == "new" for w in run)
    )


def _noun_phrases(run: Run) -> list[Run]:
    groups = (tuple(group) for content, group in groupby(run, lambda w: w.content) if content)
    plain = (tuple(w for w in specific(group) if not w.calendar) for group in groups)
    return [phrase for phrase in plain if phrase]


def _is_topic(phrase: Run, fact: Fact, rules: Rules) -> bool:
    shape = fact.shape
    if (
        len(phrase) > 1
        and mentions(phrase[-1:], "arrangements")
        and phrase[-1].term not in shape.words
    ):
        phrase = phrase[:-1]
    attribute = head_attribute(phrase, rules.attributes)
    if attribute and attribute[0].name in (shape.attribute, *shape.kinds):
        return {*terms(attribute[1])} <= shape.words
    if len(phrase) == 1 and mentions(phrase, "arrangements") and phrase[0].term not in shape.words:
        return False
    return all(any(_akin(term, held) for held in shape.words) for term in terms(phrase))


def _akin(one: str, other: str) -> bool:
    """ "Sponsor" and "sponsorship", which a stemmer leaves apart."""
    short, long = sorted((one, other), key=len)
    return one == other or (len(short) >= 6 and long.startswith(short))


def _holds_value(target: Run, said: set[str], fact: Fact) -> bool:
    shape = fact.shape
    values = {*shape.values}
    if not shape.kinds:
        return bool(values) and values <= said
    if {*shape.kinds} <= {"date", "number"}:
        return False
    # "Smith Academy" is not "Jones Academy".
    other_names = {
        *terms(w for w in noun_phrase(target) if w.name and not w.calendar)
    } - shape.words
    return bool(values & said) and not (other_names and values - said)


def _pointed_at(
    target: Run, message: Sequence[Statement], facts: list[Fact], known: Known
) -> list[Fact]:
    """ "He has outgrown it", "cancelled that plan": the rest, or the turn before, says what."""
    head = specific(noun_phrase(target))
    generic = not head or (len(head) == 1 and mentions(head, "arrangements"))
    if not generic or not target or target[0].among("prepositions") or message[0].aside:
        return []
    said = {term for s in message for term in terms(specific(s.clause.words))}
    hints = {hint for s in message for hint in s.hints}
    recent = [fact for fact in facts if fact.id in known.recent]
    linked = [f for f in recent if said & f.shape.words or f.shape.attribute in hints]
    if linked:
        return linked if len(linked) == 1 else []
    first = message[0]
    introduces = first.ended is None and not first.former and bool(specific(first.clause.words))
    pointing = any(w.low in _POINTING for w in target[:2])
    return recent if len(recent) == 1 and pointing and not introduces else []


def _by_meaning(
    statement: Statement,
    message: Sequence[Statement],
    facts: list[Fact],
    known: Known,
    rules: Rules,
) -> list[Fact]:
    """ "The loan" for "my mortgage". Only for what was just said, and a phrase that refers back."""
    target = statement.ended or ()
    phrase = noun_phrase(target)
    definite = not phrase or phrase[0].low in ("the", "my", "our", "that", "his", "her")
    definite |= mentions(target, "winding_down")
    if not definite or any(w.low == "old" for w in phrase):
        return []
    attribute = head_attribute(phrase, rules.attributes)
    told = " ".join(s.text for s in message)
    found = [
        fact
        for fact in facts
        if fact.id in known.recent
        and (attribute is None or not fact.shape.attribute)
        and not {*terms(specific(phrase)[-1:])} & fact.shape.words  # the same noun, but another one
        and rules.similarity(told, fact.text) >= _SAME_TOPIC
    ]
    return found if len(found) == 1 else []
