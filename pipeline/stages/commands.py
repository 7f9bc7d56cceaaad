"""Explicit facts and corrections. A command that cannot be carried out raises, and is refused."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from memstream.pipeline.stages.claiming import Claimant, plain
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.facts import claims_of
from memstream.pipeline.stages.language.extract import parse, statements, subject_named
from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.subjects import USER
from memstream.pipeline.stages.language.words import terms, tokenise
from memstream.pipeline.stages.language.worth import is_worth_keeping
from memstream.pipeline.stages.reconcile import Verdict
from memstream.schemas.entries import AnyMemory, Fact, Preference, Shape
from memstream.schemas.errors import Conflict, InvalidInput, NotFound
from memstream.schemas.events import ConfigureEvent, RememberEvent, UpdateEvent

NO_SUCH_MEMORY = "this scope has no memory with that id"


def memory_named(draft: Draft, memory_id: str) -> AnyMemory:
    found = draft.get(memory_id)
    if not isinstance(found, AnyMemory) or not found.text:
        raise NotFound(NO_SUCH_MEMORY)
    return found


def _statements_in(claimant: Claimant, text: str) -> list[Statement]:
    attributes = claimant.rules.attributes
    return statements(parse(text, attributes), USER, claimant.reading.at, attributes)


def understood(claimant: Claimant, text: str) -> Statement | None:
    """The statement, if the text makes just one."""
    return _only(_statements_in(claimant, text))


def _only(said: list[Statement]) -> Statement | None:
    return said[0] if len(said) == 1 and said[0].shape.values else None


def _separable(text: str, said: list[Statement]) -> bool:
    """Each statement stands alone, and together they leave out no word that matters."""
    kept = {term for s in said for term in terms([*tokenise(s.text), *s.clause.dropped])}
    whole = {*terms(tokenise(text))} <= kept
    return whole and all(s.ended is None and is_worth_keeping(s) for s in said)


def shape_of(text: str, owner: str, statement: Statement | None) -> Shape:
    if statement:
        return statement.shape.model_copy(update={"owner": owner})
    return Shape(owner=owner, values=terms(tokenise(text[:500]))[:16], lasting=False)


def remember(claimant: Claimant, event: RememberEvent) -> list[str]:
    text = event.text.strip()
    fields: dict[str, Any] = {
        "text": text,
        "explicit": True,
        "pinned": event.pin,
        "importance": event.importance,
        "expires_at": claimant.reading.at + timedelta(seconds=event.ttl) if event.ttl else None,
    }
    said = _statements_in(claimant, text)
    ending: list[Verdict] = []
    if len(said) > 1 and not event.key and not event.subject:
        if event.split and _separable(text, said):
            for verdict in claimant.weigh([s.as_explicit() for s in said], USER, ()):
                claimant.carry_out(verdict, **{k: v for k, v in fields.items() if k != "text"})
            return []
        # It is kept whole, but still ends what it contradicts.
        ending = [v for v in claimant.weigh(said, USER, ()) if v.effect in ("replace", "retract")]
    statement = _only(said)
    if statement and not event.key and not event.subject and statement.clause.subject:
        verdicts = claimant.weigh([statement.as_explicit()], USER, ())
        for verdict in verdicts:
            claimant.carry_out(verdict, **fields)
        if any(verdict.effect != "retract" for verdict in verdicts):
            return []
        if statement.ended is None:
            claimant.carry_out(Verdict("add", statement), **fields)
            return []
    subject = subject_named(event.subject, claimant.rules.attributes) if event.subject else USER
    shape = shape_of(text, subject, statement)
    if event.key or (statement and statement.ended is not None):
        # Its key alone says what replaces it, so no passing remark can.
        shape = shape.model_copy(update={"lasting": False})
    claimant.add(
        subject, event.key or "note", plain(text), many=not event.key, shape=shape, **fields
    )
    for verdict in ending:
        claimant.carry_out(replace(verdict, effect="retract"), text=text, explicit=True)
    return []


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
    shape = shape_of(text, fact.shape.owner, understood(claimant, text))
    inherited = {
        "attribute": shape.attribute or fact.shape.attribute,
        "lasting": fact.shape.lasting,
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
