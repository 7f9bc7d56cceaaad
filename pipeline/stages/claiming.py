"""Turn verdicts into claims."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from memstream.pipeline.stages import facts
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.known import look_up
from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.reading import Reading, Rules
from memstream.pipeline.stages.reconcile import Verdict, reconcile
from memstream.schemas.entries import Claim, Fact, Shape


def plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")


@dataclass
class Claimant:
    """Makes the claims of one event."""

    draft: Draft
    reading: Reading
    rules: Rules
    _numbers: "count[int]" = field(default_factory=count)
    origin: dict[str, Any] = field(default_factory=dict)  # where its claims are not the event's own

    @property
    def operation_id(self) -> str:
        return self.draft.scope.operation_id(self.reading.event_id)

    def _claim(self, **fields: Any) -> None:
        reading, event = self.reading, self.reading.event
        origin = {
            "id": self.draft.scope.id("claim", reading.event_id, next(self._numbers)),
            "at": reading.at,
            "event_id": reading.event_id,
            "agent": event.agent,
            "conversation": event.conversation,
            "metadata": getattr(event, "metadata", {}),
        }
        facts.add_claim(self.draft, Claim(**{**origin, **self.origin, **fields}))

    def add(self, subject: str, key: str, value: str, *, many: bool, **fields: Any) -> None:
        scope = self.draft.scope
        slot = scope.id("slot", subject.casefold(), key.casefold(), value if many else None)
        self._claim(
            slot=slot, value=scope.id("value", value), many=many, subject=subject, key=key, **fields
        )

    def repeat(self, fact: Fact, **fields: Any) -> None:
        same = {name: getattr(fact, name) for name in ("slot", "value", "many", "subject", "key")}
        self._claim(**same, **fields)

    def replace(self, fact: Fact, value: str, **fields: Any) -> None:
        inherited = {"slot": fact.slot, "subject": fact.subject, "key": fact.key}
        self._claim(**{**inherited, **fields}, value=self.draft.scope.id("value", value))

    def retract(self, fact: Fact, **fields: Any) -> None:
        self._claim(slot=fact.slot, value=fact.value, denies=True, **fields)

    def weigh(
        self, message: Sequence[Statement], speaker: str, recent: Iterable[str]
    ) -> list[Verdict]:
        if not message:
            return []
        statements, known = look_up(self.draft, message, speaker, recent, self.reading.at)
        return list(reconcile(statements, known, self.reading.at, self.rules))

    def carry_out(self, verdict: Verdict, **given: Any) -> None:
        statement, fact = verdict.statement, verdict.fact
        fields = {"text": statement.text, "shape": statement.shape, "explicit": statement.explicit}
        if fact is None:
            key = (
                statement.key
                if statement.shape.lasting or not statement.firm
                else f"past {statement.key}"
            )
            value = statement.value if statement.shape.lasting else plain(statement.text)
            self.add(statement.subject, key, value, many=statement.many, **fields | given)
        elif verdict.effect == "repeat":
            self.repeat(fact, **fields | given)
        elif verdict.effect == "retract":
            self.retract(fact, **fields | given)
        else:
            fields |= {"text": _in_context(statement, fact), "shape": _inherit(statement, fact)}
            if statement.firm:
                fields["key"] = statement.key
            self.replace(fact, statement.value, **fields | given)


def _in_context(statement: Statement, fact: Fact) -> str:
    """ "Cut it to 15 minutes" says what it is about only with the old fact's topic before it."""
    topic = fact.shape.label
    if (
        statement.firm
        or not topic
        or topic.rpartition(" ")[2].casefold() in statement.text.casefold()
    ):
        return statement.text
    return f"{topic[0].upper()}{topic[1:]}: {statement.text}"


def _inherit(statement: Statement, fact: Fact) -> Shape:
    """The new value takes over the old one's topic, so that the next change finds it too."""
    new, old = statement.shape, fact.shape
    if statement.firm and (new.attribute or not old.attribute):
        return new.model_copy(update={"lasting": True})
    topic = [term for term in dict.fromkeys(old.terms + new.terms) if term not in old.values]
    kept = {"owner": old.owner, "attribute": old.attribute, "qualifiers": old.qualifiers}
    return new.model_copy(update={**kept, "terms": topic[:16], "label": old.label, "lasting": True})
