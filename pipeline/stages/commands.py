"""Explicit facts and corrections. A command that cannot be carried out raises, and is refused."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from memstream.pipeline.stages.claiming import Claimant
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.facts import claims_of
from memstream.pipeline.stages.language.exact import plain
from memstream.pipeline.stages.language.speech import Stretch
from memstream.pipeline.stages.language.statements import describe
from memstream.pipeline.stages.language.subjects import USER, subject_named
from memstream.pipeline.stages.reconcile import Verdict
from memstream.schemas.entries import NOTE, AnyMemory, Fact, Preference, Shape
from memstream.schemas.errors import Conflict, InvalidInput, NotFound
from memstream.schemas.events import ConfigureEvent, RememberEvent, UpdateEvent

NO_SUCH_MEMORY = "this scope has no memory with that id"
_JUDGED_WHOLE = 300  # characters


def memory_named(draft: Draft, memory_id: str) -> AnyMemory:
    found = draft.get(memory_id)
    if not isinstance(found, AnyMemory) or not found.text:
        raise NotFound(NO_SUCH_MEMORY)
    return found


def shape_of(claimant: Claimant, text: str, owner: str, *, lasting: bool = True) -> Shape:
    shape = describe(text, claimant.rules.attributes, lasting=lasting).shape
    return shape.model_copy(update={"owner": owner})


def remember(claimant: Claimant, event: RememberEvent) -> list[str]:
    text = event.text.strip()
    fields: dict[str, Any] = {
        "explicit": True,
        "pinned": event.pin,
        "importance": event.importance,
        "expires_at": claimant.reading.at + timedelta(seconds=event.ttl) if event.ttl else None,
    }
    if event.key or event.subject:
        subject = subject_named(event.subject, claimant.rules.attributes) if event.subject else USER
        # A key alone says what replaces its fact, so no passing remark can.
        fields |= {"text": text, "shape": shape_of(claimant, text, subject, lasting=not event.key)}
        claimant.add(subject, event.key or NOTE, plain(text), many=not event.key, **fields)
    else:
        for verdict in weigh_whole(claimant, text, split=bool(event.split)):
            claimant.carry_out(verdict, **fields)
    return []


def weigh_whole(claimant: Claimant, text: str, *, split: bool = False) -> list[Verdict]:
    """The verdicts on a text that must be kept, all of it, whatever the models make of it."""
    utterance = claimant.utterance(text)
    parts = [s.as_explicit() for s in utterance.statements if s.sure]
    whole = describe(text, claimant.rules.attributes).as_explicit()
    if split and utterance.covers(parts, Stretch(0, len(text))):
        verdicts = claimant.weigh(utterance, parts)
    elif len(parts) > 1 or len(text) > _JUDGED_WHOLE:
        # It ends what it contradicts. Nothing retires it, as that would take its other parts too.
        whole = replace(whole, shape=whole.shape.model_copy(update={"lasting": False}))
        ended = (v for v in claimant.weigh(utterance, parts) if v.effect in ("replace", "retract"))
        return [Verdict("add", whole), *(Verdict("retract", whole, v.fact) for v in ended)]
    else:
        parts = [whole]
        verdicts = claimant.weigh(utterance, parts)
    kept = {verdict.statement.place for verdict in verdicts if verdict.effect != "retract"}
    return verdicts + [Verdict("add", part) for part in parts if part.place not in kept]


def update(claimant: Claimant, event: UpdateEvent) -> list[str]:
    fact = memory_named(claimant.draft, event.memory_id)
    if not isinstance(fact, Fact):
        raise InvalidInput(f"only a fact can be updated, and this one's kind is {fact.kind}")
    if event.if_version not in (None, fact.version):
        raise Conflict(f"the memory is at version {fact.version}, not {event.if_version}")
    # Made before the fact was replaced, as on a device that was offline, it counts by its time.
    unaware = fact.state == "superseded" and claimant.reading.at < (
        fact.recorded_at or fact.valid_from
    )
    if fact.state != "current" and not unaware:
        raise Conflict(f"the memory is {fact.state}; update the current one")
    text = event.text.strip()
    # An explicit fact that is not lasting is closed to the judge, and a correction is explicit.
    lasting = fact.shape.lasting or not fact.explicit
    shape = shape_of(claimant, text, fact.shape.owner, lasting=lasting)
    inherited = {
        "attribute": shape.attribute or fact.shape.attribute,
        "speaker": fact.shape.speaker,
    }
    # A correction must win, even over a claim from a clock that runs ahead of this one.
    claims = claims_of(claimant.draft, fact.slot)
    at = max(claimant.reading.at, *(c.at for c in claims if not unaware or c.fact_id == fact.id))
    fields = {"text": text, "shape": shape.model_copy(update=inherited), "explicit": True, "at": at}
    if plain(text) == plain(fact.text):
        claimant.repeat(fact, **fields, expires_at=fact.expires_at)
    else:
        claimant.replace(fact, plain(text), **fields, expires_at=fact.expires_at)
    return []


def configure(claimant: Claimant, event: ConfigureEvent) -> list[str]:
    preference_id = claimant.draft.scope.id("preference", claimant.reading.event_id)
    claimant.draft.put(Preference(id=preference_id, implicit=event.implicit))
    return [f"implicit facts are {'on' if event.implicit else 'off'}"]
