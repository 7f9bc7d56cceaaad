"""For `judge.py`: look up the stored facts that a message could repeat, replace or end."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from memstream.pipeline.facts.subjects import USER
from memstream.pipeline.store.selection import select
from memstream.pipeline.write.draft import Draft
from memstream.pipeline.write.prepare import Rules
from memstream.schemas.entries import Fact
from memstream.schemas.fields import microseconds

_NEAREST = 12  # more than are judged, as some will be another speaker's
_BY_ATTRIBUTE = 4
# A change often shares no word with what it changes. These two signs make up for that.
_SAME_ATTRIBUTE = 0.2
_JUST_STATED = 0.1


class Candidate(NamedTuple):
    fact: Fact
    nearness: float  # a cosine, raised by the signs above


class Candidates:
    """The facts of one speaker that had not ended when the message was said.

    They are of the message's project or of none, so no message changes another project's.
    """

    def __init__(
        self,
        draft: Draft,
        rules: Rules,
        name: str | None,
        at: datetime,
        recent: Iterable[str],
        project: str | None,
    ) -> None:
        self._draft, self._rules, self._name = draft, rules, name
        self._moment = microseconds(at)
        self._projects = {project, None}
        self._facts = select("fact", project=self._projects)
        self._open = self._facts.without(flag="forgotten").above("end", self._moment)
        self._recent = set(recent)
        self._attributes: set[str | None] = set()

    def near(self, texts: Sequence[str], attributes: set[str], floor: float) -> list[Candidate]:
        """The facts that are near these texts or share an attribute, the nearest first."""
        vectors = list(self._rules.embed(texts).values())
        cosines: dict[str, float] = {}
        for vector in vectors:
            for id_, cosine in self._draft.search_stored(self._open, vector, _NEAREST).items():
                cosines[id_] = max(cosine, cosines.get(id_, -1))
        least = floor - _SAME_ATTRIBUTE - _JUST_STATED
        wanted = [id_ for id_, cosine in cosines.items() if self._rules.scale(cosine) >= least]
        found = [*self._draft.each(Fact, [*wanted, *self._recent]), *self._draft.staged(self._open)]
        if attributes:
            found += self._draft.find(
                Fact, self._open.where(attribute=attributes), newest=_BY_ATTRIBUTE
            )
        facts = {f.id: f for f in found if isinstance(f, Fact) and self._may_change(f)}
        cosines |= self._cosines([f for f in facts.values() if f.id not in cosines], vectors)
        scored = (
            Candidate(
                fact,
                self._rules.scale(cosines[fact.id])
                + _SAME_ATTRIBUTE * (fact.shape.attribute in attributes)
                + _JUST_STATED * (fact.id in self._recent),
            )
            for fact in facts.values()
        )
        kept = [candidate for candidate in scored if candidate.nearness >= floor]
        self._attributes.update(candidate.fact.shape.attribute for candidate in kept)
        return sorted(kept, key=lambda c: (c.nearness, c.fact.order), reverse=True)

    def taken_back(self, attribute: str) -> list[Fact]:
        """An attribute's last few facts that are undone or forgotten, and may return."""
        having = self._facts.where(attribute=attribute)
        found = self._draft.find(Fact, having, newest=_BY_ATTRIBUTE)
        return [f for f in reversed(found) if f.text and _is_taken_back(f) and self._is_open_to(f)]

    def offered(self, attribute: str) -> bool:
        """Whether `near` has given a fact of this attribute."""
        return attribute in self._attributes

    def name_of(self, relation: str) -> str:
        """ "Priya" for "my sister", if a fact has said so."""
        naming = self._open.where(alias=relation.casefold())
        return next((f.shape.aliases[0] for f in self._draft.find(Fact, naming, newest=1)), "")

    def _cosines(self, facts: list[Fact], vectors: list[bytes]) -> dict[str, float]:
        """Score the facts that the search did not, such as those of this very batch."""
        own = self._rules.embed(fact.text for fact in facts)
        queries = np.stack([np.frombuffer(vector, "<f4") for vector in vectors])
        return {f.id: float((queries @ np.frombuffer(own[f.text], "<f4")).max()) for f in facts}

    def _may_change(self, fact: Fact) -> bool:
        ended = fact.valid_to and microseconds(fact.valid_to) <= self._moment
        gone = ended or fact.state == "expired" or _is_taken_back(fact)
        return not gone and fact.project in self._projects and self._is_open_to(fact)

    def _is_open_to(self, fact: Fact) -> bool:
        """Whether this speaker's words can change it."""
        # Never an action's fact, which has no owner, nor an explicit one that is not `lasting`:
        # that has a `key`, or holds several statements that must not go together.
        if not fact.shape.owner or (fact.explicit and not fact.shape.lasting):
            return False
        return _is_told_by(fact, self._name)


def _is_taken_back(fact: Fact) -> bool:
    """Forgotten, or undone: an undone fact is stored as ending when it began."""
    return fact.state == "forgotten" or fact.valid_to == fact.valid_from


def _is_told_by(fact: Fact, name: str | None) -> bool:
    """Whether this speaker stated it. The first release kept the name in `owner`."""
    if fact.shape.speaker or name is None:
        return fact.shape.speaker == (name or "")
    return fact.shape.owner != USER and fact.shape.owner.partition("'s ")[0] == name
