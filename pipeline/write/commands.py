"""The handlers of `remember`, `update`, `settle` and `configure`. An error refuses the event."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.derive import claims_of
from memstream.pipeline.facts.exact import plain
from memstream.pipeline.facts.judge import Verdict
from memstream.pipeline.facts.statements import describe
from memstream.pipeline.facts.subjects import USER, subject_named
from memstream.pipeline.store.kinds import subject_and_key
from memstream.pipeline.text.speech import TextRange
from memstream.pipeline.work import projects
from memstream.schemas.entries import NOTE, AnyMemory, Fact, Preference, Shape
from memstream.schemas.errors import NO_SUCH_MEMORY, Conflict, InvalidInput, NotFound
from memstream.schemas.events import ConfigureEvent, RememberEvent, SettleEvent, UpdateEvent
from memstream.schemas.memories import is_seen_in

_JUDGED_WHOLE = 300  # characters


def memory_named(decision: Decision, memory_id: str) -> AnyMemory:
    """The memory with this id, in any state but erased. Otherwise it raises `NotFound`."""
    found = decision.draft.get(memory_id)
    if isinstance(found, AnyMemory) and found.text and is_seen_in(decision.project, found.project):
        return found
    raise NotFound(NO_SUCH_MEMORY)


def shape_of(decision: Decision, text: str, owner: str, *, lasting: bool = True) -> Shape:
    shape = describe(text, decision.rules.attributes, lasting=lasting).shape
    return shape.model_copy(update={"owner": owner})


def remember(decision: Decision, event: RememberEvent) -> list[str]:
    """Claim an explicit fact: under its key or subject, or else as the judge places it."""
    text = event.text.strip()
    fields: dict[str, Any] = {
        "explicit": True,
        "pinned": event.pin,
        "importance": event.importance,
        "expires_at": decision.prepared.at + timedelta(seconds=event.ttl) if event.ttl else None,
    }
    if event.key or event.subject:
        subject = subject_named(event.subject, decision.rules.attributes) if event.subject else USER
        # A key alone says what replaces its fact, so no passing remark can.
        fields |= {"text": text, "shape": shape_of(decision, text, subject, lasting=not event.key)}
        if not event.key:
            fields["shared"] = projects.is_shared(decision, text, fields["shape"])
        elif decision.project:
            fields["overrides"] = [subject_and_key(subject, event.key.casefold())]
        decision.add(subject, event.key or NOTE, plain(text), many=not event.key, **fields)
    else:
        verdicts = judge_whole(decision, text, split=bool(event.split))
        for verdict in projects.placed(decision, verdicts):
            decision.carry_out(verdict, **fields)
    return []


def judge_whole(decision: Decision, text: str, *, split: bool = False) -> list[Verdict]:
    """The verdicts on a text that must be kept, all of it, whatever the models make of it."""
    utterance = decision.utterance(text)
    parts = [s.as_explicit() for s in utterance.statements if s.sure]
    whole = describe(text, decision.rules.attributes).as_explicit()
    if split and utterance.covers(parts, TextRange(0, len(text))):
        verdicts = decision.judge(utterance, parts)
    elif len(parts) > 1 or len(text) > _JUDGED_WHOLE:
        # It ends what it contradicts. Nothing retires it, as that would take its other parts too.
        whole = replace(whole, shape=whole.shape.model_copy(update={"lasting": False}))
        ended = (v for v in decision.judge(utterance, parts) if v.effect in ("replace", "retract"))
        return [Verdict("add", whole), *(Verdict("retract", whole, v.fact) for v in ended)]
    else:
        parts = [whole]
        verdicts = decision.judge(utterance, parts)
    kept = {verdict.statement.place for verdict in verdicts if verdict.effect != "retract"}
    return verdicts + [Verdict("add", part) for part in parts if part.place not in kept]


def update(decision: Decision, event: UpdateEvent) -> list[str]:
    """Claim a new value for a fact, which supersedes it."""
    fact = memory_named(decision, event.memory_id)
    if not isinstance(fact, Fact):
        raise InvalidInput(f"only a fact can be updated, and this one's kind is {fact.kind}")
    if event.if_version not in (None, fact.version):
        raise Conflict(f"the memory is at version {fact.version}, not {event.if_version}")
    # Made before the fact was replaced, as on a device that was offline, it counts by its time.
    unaware = fact.state == "superseded" and decision.prepared.at < (
        fact.recorded_at or fact.valid_from
    )
    if fact.state != "current" and not unaware:
        raise Conflict(f"the memory is {fact.state}; update the current one")
    text = event.text.strip()
    # An explicit fact that is not lasting is closed to the judge, and a correction is explicit.
    lasting = fact.shape.lasting or not fact.explicit
    shape = shape_of(decision, text, fact.shape.owner, lasting=lasting)
    inherited = {
        "attribute": shape.attribute or fact.shape.attribute,
        "speaker": fact.shape.speaker,
    }
    # A correction must win, even over a claim from a clock that runs ahead of this one.
    claims = claims_of(decision.draft, fact.slot)
    at = max(decision.prepared.at, *(c.at for c in claims if not unaware or c.fact_id == fact.id))
    fields = {"text": text, "shape": shape.model_copy(update=inherited), "explicit": True, "at": at}
    if plain(text) == plain(fact.text):
        decision.repeat(fact, **fields, expires_at=fact.expires_at)
    else:
        decision.supersede(fact, plain(text), **fields, expires_at=fact.expires_at)
    return []


def settle(decision: Decision, event: SettleEvent) -> list[str]:
    """End a doubt. Its claims hold no words, so nothing outlives the erasure of either fact."""
    older = memory_named(decision, event.memory_id)
    if not isinstance(older, Fact) or older.state != "current" or older.newer != event.newer:
        raise Conflict("that doubt has been settled or has changed since")
    newer = memory_named(decision, event.newer)
    assert isinstance(newer, Fact)
    if event.true == "newer":
        decision.retract(older, at=max(newer.valid_from, older.stated_at))
        return ["the newer value is true"]
    decision.settle(older, at=max(decision.prepared.at, newer.stated_at))
    if event.true == "both":
        return ["both values are true"]
    decision.retract(newer, at=newer.stated_at)
    return ["the older value is true"]


def configure(decision: Decision, event: ConfigureEvent) -> list[str]:
    preference_id = decision.draft.scope.id("preference", decision.prepared.event_id)
    decision.draft.put(Preference(id=preference_id, implicit=event.implicit))
    return [f"implicit facts are {'on' if event.implicit else 'off'}"]
