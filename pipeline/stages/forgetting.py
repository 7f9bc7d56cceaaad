"""What "forget that ..." in a message names."""

from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.language.clauses import Run
from memstream.pipeline.stages.language.values import specific
from memstream.pipeline.stages.language.words import terms
from memstream.pipeline.stages.reading import Rules
from memstream.pipeline.stages.selection import CURRENT, Selection, tag
from memstream.schemas.entries import Fact

_TELLING = ("said", "told", "mentioned", "ever", "earlier")


def clearly_named(draft: Draft, request: Run, speaker: str, rules: Rules) -> list[Fact]:
    """The facts that account for every word of the request, if they are about one thing."""
    run = tuple(w for w in request if w.low not in _TELLING)
    tables = (rules.attributes.nouns, rules.attributes.verbs, rules.attributes.hints)
    matches = [match for table in tables for match in table.within(run)]
    wanted = {*terms(specific(run, verbs=True))}
    tags = [tag("term", term) for term in wanted] + [
        tag("attribute", m.meaning.name) for m in matches
    ]
    found = []
    for fact in draft.find(Fact, Selection(all_of=("fact", CURRENT), any_of=tuple(tags))):
        shape = fact.shape
        by_attribute = [m for m in matches if m.meaning.name == shape.attribute]
        explained = shape.words | {t for m in by_attribute for t in terms(run[m.start : m.end])}
        others = {w.term for w in run if w.low in shape.owner.lower().split() and w.content}
        if wanted <= explained | others and (shape.owner == speaker or others):
            found.append(fact)
    names_value = all({*fact.shape.values} & wanted for fact in found)
    return found if len(found) == 1 or names_value else []
