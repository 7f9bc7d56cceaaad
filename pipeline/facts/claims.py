"""`Decision`, which every handler gets: it turns verdicts and explicit facts into claims."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from memstream.pipeline.facts.candidates import Candidates
from memstream.pipeline.facts.derive import add_claim
from memstream.pipeline.facts.exact import plain
from memstream.pipeline.facts.judge import Verdict, judge_statements
from memstream.pipeline.facts.statements import Statement, Utterance
from memstream.pipeline.write.draft import Draft
from memstream.pipeline.write.prepare import PreparedEvent, Rules
from memstream.schemas.entries import NOTE, Claim, Fact


@dataclass
class Decision:
    """One event being decided, with its scope's draft and the rules."""

    draft: Draft
    prepared: PreparedEvent
    rules: Rules
    _numbers: "count[int]" = field(default_factory=count)
    origin: dict[str, Any] = field(default_factory=dict)  # where its claims are not the event's own
    resent: int = 0  # messages that were passed over, as they are stored already

    @property
    def operation_id(self) -> str:
        return self.draft.scope.operation_id(self.prepared.event_id)

    @property
    def project(self) -> str | None:
        project: str | None = self.origin.get("project", self.prepared.event.project)
        return project

    def _claim(self, **fields: Any) -> None:
        prepared, event = self.prepared, self.prepared.event
        origin = {
            "id": self.draft.scope.id("claim", prepared.event_id, next(self._numbers)),
            "at": prepared.at,
            "event_id": prepared.event_id,
            "project": event.project,
            "agent": event.agent,
            "conversation": event.conversation,
            "metadata": getattr(event, "metadata", None) or {},
        }
        add_claim(self.draft, Claim(**{**origin, **self.origin, **fields}))

    def add(self, subject: str, key: str, value: str, *, many: bool, **fields: Any) -> None:
        """Claim a value for a subject's key. Unless there can be `many`, it ends the last one."""
        scope = self.draft.scope
        home = None if fields.get("shared") else self.project
        slot = scope.id_in(
            home, "slot", subject.casefold(), key.casefold(), value if many else None
        )
        self._claim(
            slot=slot, value=scope.id("value", value), many=many, subject=subject, key=key, **fields
        )

    def _claim_on(self, fact: Fact, **fields: Any) -> None:
        """A claim in a fact's slot. The slot stays in its project, wherever the claim is made."""
        shared = fact.project is None and self.project is not None
        home = {"slot": fact.slot, "project": fact.project or self.project, "shared": shared}
        self._claim(**{**fields, **home})

    def repeat(self, fact: Fact, **fields: Any) -> None:
        same = {name: getattr(fact, name) for name in ("value", "many", "subject", "key")}
        self._claim_on(fact, **same, **fields)

    def supersede(self, fact: Fact, value: str, **fields: Any) -> None:
        """Claim a new value in a fact's slot, which ends that fact."""
        inherited = {"subject": fact.subject, "key": fact.key}
        self._claim_on(fact, **{**inherited, **fields}, value=self.draft.scope.id("value", value))

    def retract(self, fact: Fact, **fields: Any) -> None:
        """Claim that a fact no longer holds."""
        self._claim_on(fact, value=fact.value, denies=True, **fields)

    def settle(self, fact: Fact, **fields: Any) -> None:
        """Claim that no earlier doubt on a fact stands. It denies a value that nothing has."""
        self._claim_on(fact, value="", denies=True, settles=True, **fields)

    def utterance(self, text: str, question: str = "", **context: Any) -> Utterance:
        """The text as the tagger reads it."""
        words = self.rules.models.tag(text, question)
        at, attributes = self.prepared.at, self.rules.attributes
        return Utterance(text, words, at, attributes, question=question, **context)

    def judge(
        self, utterance: Utterance, statements: Sequence[Statement], recent: Iterable[str] = ()
    ) -> list[Verdict]:
        """The verdicts on these statements. `recent` are the speaker's last few facts."""
        candidates = Candidates(
            self.draft, self.rules, utterance.name, utterance.at, recent, self.project
        )
        return judge_statements(utterance, statements, candidates, self.rules)

    def _is_exact(self, statement: Statement) -> bool:
        """Whether it sets a one-valued row of the `attributes` setting, as a `key` would."""
        attributes = self.rules.attributes
        own = attributes.own(statement.shape.attribute)
        return own is not None and not own.many and attributes.is_plainly_own(statement.said)

    def carry_out(self, verdict: Verdict, **given: Any) -> None:
        """Make the claim that a verdict calls for."""
        statement, fact = verdict.statement, verdict.fact
        fields: dict[str, Any] = {
            "text": statement.text,
            "shape": statement.shape,
            "explicit": statement.explicit,
            "doubts": [doubted.slot for doubted in verdict.doubts],
            "shared": verdict.shared,
            "overrides": list(verdict.overrides),
            **given,
        }
        value = plain(statement.text)
        if fact is None and statement.explicit and not statement.shape.lasting:
            # The judge never sees it, so its words alone tell when it is stated again.
            self.add(statement.subject, NOTE, value, many=True, **fields)
        elif fact is None and self._is_exact(statement):
            self.add(statement.subject, statement.key, value, many=False, **fields)
        elif fact is None:
            # It has a slot of its own, so only a verdict on this very fact can end it.
            slot = self.draft.scope.id("slot", self.prepared.event_id, next(self._numbers))
            labels = {"subject": statement.subject, "key": statement.key}
            self._claim(slot=slot, value=self.draft.scope.id("value", value), **labels, **fields)
        elif verdict.effect == "repeat":
            self.repeat(fact, rewords=verdict.rewords, **fields)
        elif verdict.effect == "retract":
            self.retract(fact, **fields)
        else:
            # The new value takes over the old one's labels, so that the same queries find it.
            kept = {
                "owner": fact.shape.owner,
                "attribute": fact.shape.attribute or statement.shape.attribute,
                "lasting": fact.shape.lasting or statement.shape.lasting,
            }
            if statement.shape.aliases:
                kept["owner"], fields["subject"] = statement.shape.owner, statement.subject
            fields["key"] = fact.key if fact.shape.attribute else statement.key
            self.supersede(
                fact, value, **fields | {"shape": statement.shape.model_copy(update=kept)}
            )
