"""Find what goes with a memory, for `erasure.py`, and act on "forget that ..." in a message."""

from collections.abc import Iterable

from memstream.pipeline.facts import exact
from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.extract import is_to_the_agent
from memstream.pipeline.facts.subjects import USER
from memstream.pipeline.reversal import sources
from memstream.pipeline.store.selection import select
from memstream.pipeline.text.speech import to_forget
from memstream.pipeline.text.words import content_terms, tokenise
from memstream.pipeline.write.draft import Draft
from memstream.schemas.entries import AnyMemory, AnySource, Claim, Episode, Fact

_TELLING = ("said", "told", "mentioned", "ever", "earlier")
_EPISODES = select("episode")
_MOST_REPLIES = 500
# The share of a fact's words that a reply must hold to repeat it: the next reply, and any other.
_NEXT_SHARE, _LATER_SHARE = 0.5, 0.75


def with_replies(draft: Draft, memory: AnyMemory) -> list[AnySource]:
    """A memory's sources, and the agent's replies that repeat a fact among them."""
    to_remove = sources.sources_of(draft, memory)
    stated = {s.text: s for s in to_remove if isinstance(s, Claim) and s.text and not s.denies}
    spoken = [source for source in to_remove if isinstance(source, Episode)]
    return [*to_remove, *(e for claim in stated.values() for e in _replies(draft, claim, spoken))]


def _replies(draft: Draft, claim: Claim, spoken: list[Episode]) -> Iterable[Episode]:
    words, details = {*content_terms(tokenise(claim.text))}, {*exact.details(claim.text)}
    if not words:
        return
    next_turns = {(e.sitting, e.position + e.passages) for e in spoken}
    # An agent can have repeated a fact only where it could see it.
    turns = (
        _EPISODES.where(project=[claim.project, None])
        if claim.project and not claim.shared
        else _EPISODES
    )
    found = draft.each(Episode, draft.search_stored(turns, claim.text, _MOST_REPLIES))
    for reply in (*found, *draft.staged(turns)):
        if isinstance(reply, Episode) and reply.role in ("assistant", "tool"):
            held = words & {*content_terms(tokenise(reply.text))}
            if (reply.sitting, reply.position) in next_turns:
                repeats = bool(held & details) or len(held) >= _NEXT_SHARE * len(words)
            else:
                repeats = details <= held and len(held) >= max(2, _LATER_SHARE * len(words))
            if repeats and reply.valid_from >= claim.at:
                yield reply


def forget_on_request(
    decision: Decision, said: str, episodes: list[Episode], context: list[Episode]
) -> None:
    """Hide the facts that a "forget that ..." in this message clearly names."""
    draft, first = decision.draft, episodes[0]
    if first.pretending or not is_to_the_agent(first, context):
        return
    for request in to_forget(said):
        if named := _clearly_named(decision, request.of(said), first.subject or USER):
            # The request repeats what it asks to have forgotten, so it goes too.
            memories: list[AnyMemory] = [*named, *episodes]
            to_remove = [s for memory in memories for s in with_replies(draft, memory)]
            sources.mark(draft, to_remove, decision.operation_id, "hidden")


def _clearly_named(decision: Decision, request: str, speaker: str) -> list[Fact]:
    """The facts that account for every word of the request, if they are about one thing."""
    attributes = decision.rules.attributes
    run = [w for w in tokenise(request) if w.low not in _TELLING]
    tables = (attributes.nouns, attributes.verbs, attributes.hints)
    matches = [match for table in tables for match in table.within(run)]
    wanted = {*content_terms(w for w in run if not w.among("vague"))}
    names = [match.meaning.name for match in matches]
    sharing = select("fact", flag="current").either(word=wanted, attribute=names)
    if decision.project:
        sharing = sharing.where(project=[decision.project, None])
    found = []
    for fact in decision.draft.find(Fact, sharing):
        shape = fact.shape
        by_attribute = [m for m in matches if m.meaning.name == shape.attribute]
        explained = shape.words | {
            t for m in by_attribute for t in content_terms(run[m.start : m.end])
        }
        others = {w.term for w in run if w.low in shape.owner.lower().split() and w.content}
        if wanted <= explained | others and (shape.owner == speaker or others):
            found.append(fact)
    names_value = all({*fact.shape.values} & wanted for fact in found)
    return found if len(found) == 1 or names_value else []
