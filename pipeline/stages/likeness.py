"""How a statement compares with a stored fact: its key, its kind of value, its words."""

from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.words import terms
from memstream.pipeline.stages.reading import Rules
from memstream.pipeline.stages.selection import PLAIN_KINDS
from memstream.schemas.entries import Fact, Shape

_PARAPHRASE = 0.62


def classes_of(shape: Shape) -> set[str | None]:
    return {shape.attribute, *shape.kinds} - PLAIN_KINDS


def same_class(new: Shape, old: Shape) -> bool:
    return bool(classes_of(new) & classes_of(old))


def fits(new: Shape, old: Shape) -> bool:
    """Whether the new value is the same sort of thing as the old one, and not the same."""
    if {*new.values} <= old.words and ({*old.values} <= new.words or not new.kinds):
        return False
    if same_class(new, old):
        return True
    if ({*new.kinds} - PLAIN_KINDS and classes_of(old)) or (new.attribute and old.attribute):
        return False
    kinds = {*new.kinds} & {*old.kinds}
    return (
        bool(kinds)
        or ("name" in new.kinds and bool({*old.kinds} - PLAIN_KINDS))
        or (bool({*new.kinds} - PLAIN_KINDS) and "name" in old.kinds)
    )


def repeats(statement: Statement, fact: Fact, worthy: bool, rules: Rules) -> bool:
    new, old = statement.shape, fact.shape
    if new.negated != old.negated or new.lasting != old.lasting:
        return False
    if not new.lasting:  # an event is the same one only on the same terms, dates and all
        return statement.text == fact.text
    values, held = {*new.values}, {*old.values}
    if same_key(statement, fact) and new.qualifiers == old.qualifiers and statement.firm:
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
        old.attribute in statement.hints or same_class(new, old) or not {*new.terms} - old.words
    )
    if old.attribute and not fact.many and not related and statement.clause.verb != "be":
        return False  # "I work in Berlin", after "I live in Berlin"
    if not old.kinds and not held <= said:
        return False
    bar = _PARAPHRASE - 0.15 * ("restating" in statement.cues) + 0.1 * (not old.kinds)
    return rules.similarity(statement.text, fact.text) >= bar


def same_key(statement: Statement, fact: Fact) -> bool:
    new, old = statement.shape, fact.shape
    if new.attribute and old.attribute:
        return new.attribute == old.attribute and {*new.qualifiers} == {*old.qualifiers}
    return statement.firm and statement.key == fact.key
