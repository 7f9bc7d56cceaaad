"""Say where the facts of a message in a project belong: to the project, or to the person.

A personal fact belongs to no project, so every project sees it. Any other fact of no project is
never changed from inside one. The project gets a fact of its own, which overrides it there.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.judge import Verdict
from memstream.pipeline.facts.statements import Statement
from memstream.pipeline.store.kinds import subject_and_key
from memstream.pipeline.tables import table
from memstream.pipeline.text.speech import TextRange
from memstream.pipeline.text.words import tokenise
from memstream.pipeline.write.prepare import Rules
from memstream.schemas.entries import Fact, Shape

_READ_CHARS = 500
_NEAREST_EXAMPLES = 3


def placed(decision: Decision, verdicts: Sequence[Verdict]) -> Sequence[Verdict]:
    """The verdicts as they are to be carried out in the decision's project."""
    if decision.project is None:
        return verdicts
    by_statement: dict[TextRange, list[Verdict]] = {}
    for verdict in verdicts:
        by_statement.setdefault(verdict.statement.place, []).append(verdict)
    return [verdict for own in by_statement.values() for verdict in _place(decision, own)]


def _place(decision: Decision, verdicts: list[Verdict]) -> Iterator[Verdict]:
    """Place the verdicts on one statement."""
    statement = verdicts[0].statement
    kept: list[Verdict] = []
    overrides: list[str] = []
    for verdict in verdicts:
        if (fact := verdict.fact) is None or may_change(decision, fact, statement.said):
            kept.append(verdict)
        else:  # with the slot, it also hides the values that come later
            overrides += [fact.id] if verdict.effect == "retract" else [fact.id, fact.slot]
    if overrides and all(verdict.effect == "retract" for verdict in kept):
        kept.append(Verdict("add", statement))
    for verdict in kept:
        if verdict.fact:
            shared = verdict.fact.project is None
        else:
            shared = not overrides and is_shared(decision, statement.said, statement.shape)
        doubts = tuple(fact for fact in verdict.doubts if (fact.project is None) == shared)
        hidden = () if shared else (*overrides, *_own_key(decision.rules, statement))
        yield replace(verdict, shared=shared, doubts=doubts, overrides=hidden)


def _own_key(rules: Rules, statement: Statement) -> list[str]:
    """A project has one package manager, whether or not the judge saw another."""
    attribute = rules.attributes.named(statement.shape.attribute)
    if attribute and attribute.work and not attribute.many:
        return [subject_and_key(statement.subject, attribute.name.casefold())]
    return []


def may_change(decision: Decision, fact: Fact, said: str) -> bool:
    """Whether these words, said in the decision's project, can change the fact itself."""
    if fact.project == decision.project:
        return True
    return not _names_the_work(said) and is_shared(decision, fact.text, fact.shape)


def is_shared(decision: Decision, text: str, shape: Shape) -> bool:
    """Whether a statement in a project is about the person. It takes two signs of three.

    When in doubt it stays in the project, where it can mislead no other.
    """
    text = text[:_READ_CHARS]
    attribute = decision.rules.attributes.named(shape.attribute)
    if decision.project is None or _names_the_work(text) or (attribute and attribute.work):
        return False
    words = {word.low for word in tokenise(text)}
    of_the_speaker = not words.isdisjoint(("i", "my", "me", "myself")) or bool(shape.aliases)
    signs = of_the_speaker + (attribute is not None) - ("here" in words)
    return signs == 2 or (signs == 1 and _reads_as_personal(decision.rules, text))


def _names_the_work(text: str) -> bool:
    return re.search(table("work/projects")["names_the_work"], text[:_READ_CHARS]) is not None


def _reads_as_personal(rules: Rules, text: str) -> bool:
    """Whether it is nearer in meaning to the personal examples than to those about work."""
    own = np.frombuffer(rules.embed([text])[text], "<f4")

    def nearness(side: str) -> float:
        examples = rules.embed(table("work/projects")[side]).values()
        cosines = sorted(float(own @ np.frombuffer(example, "<f4")) for example in examples)
        return sum(cosines[-_NEAREST_EXAMPLES:])

    return nearness("personal") > nearness("work")
