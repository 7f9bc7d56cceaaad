"""The handler of the refiner's proposals: it accepts those that rest on what is still stored."""

from typing import Any

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.derive import claims_of
from memstream.pipeline.facts.exact import plain
from memstream.pipeline.facts.subjects import subject_named
from memstream.pipeline.reversal import sources
from memstream.pipeline.store.selection import select
from memstream.pipeline.work import projects
from memstream.pipeline.write.commands import judge_whole, shape_of
from memstream.pipeline.write.conversation import keeps_implicit
from memstream.schemas.entries import NOTE, Claim, Episode, Fact, Mark, Summary
from memstream.schemas.events import ProposalEvent, ProposedClaim


def is_grounded(claim: ProposedClaim, episodes: set[str], memories: set[str]) -> bool:
    """Whether it cites episodes that the model was shown, and names a memory that it was."""
    if not claim.episodes or not {*claim.episodes} <= episodes:
        return False
    if claim.effect == "add":
        return bool(claim.text.strip()) and claim.memory_id in (None, *memories)
    return claim.memory_id in memories and (claim.effect != "replace" or bool(claim.text.strip()))


def consider(decision: Decision, event: ProposalEvent) -> list[str]:
    draft = decision.draft
    shown = draft.each(Episode, event.episodes)
    waiting = {episode.id for episode in shown if episode.unrefined}
    for episode in shown:
        again = event.retry and episode.live and episode.role == "user"
        draft.put(episode.model_copy(update={"unrefined": again}))
    if event.retry:
        return ["the refiner will try again"]
    if event.failure:
        return ["the refiner failed; see the dead letters"]
    # The model may have worked any of its input into any of its output.
    remembered = draft.each(Fact, event.memories)
    if any(not e.live for e in shown) or any(f.state == "forgotten" for f in remembered):
        for episode in draft.each(Episode, waiting):
            draft.put(episode.model_copy(update={"unrefined": episode.live}))
        return ["dropped: what the model was shown has since been taken back"]
    if not waiting or not keeps_implicit(draft):
        return ["dropped: these episodes need no refining"]

    cited, named = {episode.id for episode in shown}, {fact.id for fact in remembered}
    accepted = [
        is_grounded(claim, cited, named) and _accept(decision, claim) for claim in event.claims
    ]
    summary_id = sources.summary_id(draft, event.project, event.conversation)
    stored = draft.get(summary_id)
    if event.summary and event.summary_version == (stored.version if stored else 0):
        labels = {"project": event.project, "conversation": event.conversation}
        draft.put(Summary.model_validate({"id": summary_id, "text": event.summary, **labels}))
    rejected = accepted.count(False)
    return [f"rejected {rejected} of {len(accepted)} proposed"] if rejected else []


def _accept(decision: Decision, proposed: ProposedClaim) -> bool:
    """Make the claim that is proposed, or return False."""
    draft = decision.draft
    episodes = draft.each(Episode, proposed.episodes)
    spoken = [episode for episode in episodes if episode.role == "user"]
    if not spoken:  # the assistant's words alone are no fact
        return False
    text = proposed.text.strip()
    subject = subject_named(proposed.subject, decision.rules.attributes)
    last = max(spoken, key=lambda episode: episode.valid_from)
    fields: dict[str, Any] = {
        "text": text,
        "refined": True,
        "shape": shape_of(decision, text, subject),
        "at": last.valid_from,
        "episode_ids": [episode.id for episode in spoken],
        "sources": [episode.sources[0] for episode in spoken],
        "agent": last.agent,
        "metadata": last.metadata,
    }
    if proposed.effect == "add":
        _add(decision, proposed, subject, fields)
        return True
    (fact,) = draft.each(Fact, [proposed.memory_id or ""])
    if not projects.may_change(decision, fact, text or last.text):
        if proposed.effect == "replace":
            overrides = [fact.id, fact.slot]
            decision.add(subject, NOTE, plain(text), many=True, overrides=overrides, **fields)
        return proposed.effect != "retract"
    claims = claims_of(draft, fact.slot)
    own = [claim for claim in claims if claim.fact_id == fact.id and claim.live]
    if proposed.effect == "repeat":
        _reinstate(decision, fact, claims, fields)
    elif any(claim.explicit and claim.at >= last.valid_from for claim in own):
        return False  # what someone asked to have kept outranks a model's reading
    elif own and all({*claim.episode_ids} & {*fields["episode_ids"]} for claim in own):
        # The fast lane misread this very message, so its claim was never true.
        if proposed.effect == "replace":
            decision.supersede(fact, plain(text), many=own[0].many, **fields)
        sources.mark(draft, own, decision.operation_id, "overruled")
    elif last.valid_from < fact.valid_from:
        return False
    elif proposed.effect == "replace":
        decision.supersede(fact, plain(text), **fields)
    else:
        decision.retract(fact, **fields)
    return True


def _add(decision: Decision, proposed: ProposedClaim, subject: str, fields: dict[str, Any]) -> None:
    """Claim a new fact, unless extraction found it already. It retires nothing."""
    text = fields["text"]
    stated = decision.draft.find(Claim, select("claim", cites=fields["episode_ids"]))
    values = {*fields["shape"].values}
    for fact in decision.draft.each(Fact, (c.fact_id or "" for c in stated if c.live)):
        if plain(fact.text) == plain(text) or (values and values == {*fact.shape.values}):
            return
    verdicts = judge_whole(decision, text)
    repeated = next((v.fact for v in verdicts if v.effect == "repeat"), None)
    if repeated and projects.may_change(decision, repeated, text):
        decision.repeat(repeated, **fields)
    else:
        fields["shared"] = projects.is_shared(decision, text, fields["shape"])
        decision.add(subject, proposed.key.casefold(), plain(text), many=True, **fields)


def _reinstate(decision: Decision, fact: Fact, claims: list[Claim], fields: dict[str, Any]) -> None:
    """The fact still holds. If the fast lane ended it on these episodes, that is taken back."""
    wrong = [
        claim
        for claim in claims
        if claim.live
        and claim.fact_id != fact.id
        and {*claim.episode_ids} & {*fields["episode_ids"]}
    ]
    if fact.state != "current" and wrong:
        for claim in wrong:
            how: Mark = "overruled" if claim.denies else "beside"
            sources.mark(decision.draft, [claim], decision.operation_id, how)
    elif fact.state == "current" and not {*fields["sources"]} <= {*fact.sources}:
        decision.repeat(fact, **fields | {"text": fields["text"] or fact.text, "shape": fact.shape})
