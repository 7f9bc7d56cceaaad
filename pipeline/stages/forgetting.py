"""What goes when a memory is forgotten or erased, and what "forget that ..." in a message names."""

from collections.abc import Iterable

from memstream.pipeline.stages import sources
from memstream.pipeline.stages.claiming import Claimant
from memstream.pipeline.stages.draft import Draft
from memstream.pipeline.stages.hearing import is_to_the_agent
from memstream.pipeline.stages.language import exact
from memstream.pipeline.stages.language.attributes import Attributes
from memstream.pipeline.stages.language.speech import to_forget
from memstream.pipeline.stages.language.subjects import USER
from memstream.pipeline.stages.language.words import terms, tokenise
from memstream.pipeline.stages.selection import CURRENT, Selection, tag
from memstream.schemas.entries import AnyMemory, Claim, Episode, Fact

_TELLING = ("said", "told", "mentioned", "ever", "earlier")
_EPISODES = Selection(("episode",))
_MOST_REPLIES = 500
# The share of a fact's words that a reply must hold to repeat it: the next reply, and any other.
_NEXT_SHARE, _LATER_SHARE = 0.5, 0.75


def with_replies(draft: Draft, memory: AnyMemory) -> list[sources.AnySource]:
    """A memory's sources, and the agent's replies that repeat a fact among them."""
    doomed = sources.behind(draft, memory)
    stated = {s.text: s for s in doomed if isinstance(s, Claim) and s.text and not s.denies}
    spoken = [source for source in doomed if isinstance(source, Episode)]
    return [*doomed, *(e for claim in stated.values() for e in _replies(draft, claim, spoken))]


def _replies(draft: Draft, claim: Claim, spoken: list[Episode]) -> Iterable[Episode]:
    words, details = {*terms(tokenise(claim.text))}, {*exact.details(claim.text)}
    if not words:
        return
    next_turns = {(e.sitting, e.position + e.passages) for e in spoken}
    found = draft.each(Episode, draft.search_stored(_EPISODES, claim.text, _MOST_REPLIES))
    for reply in (*found, *draft.staged(_EPISODES)):
        if isinstance(reply, Episode) and reply.role in ("assistant", "tool"):
            held = words & {*terms(tokenise(reply.text))}
            if (reply.sitting, reply.position) in next_turns:
                repeats = bool(held & details) or len(held) >= _NEXT_SHARE * len(words)
            else:
                repeats = details <= held and len(held) >= max(2, _LATER_SHARE * len(words))
            if repeats and reply.valid_from >= claim.at:
                yield reply


def forget_on_request(
    claimant: Claimant, said: str, episodes: list[Episode], context: list[Episode]
) -> None:
    draft, first = claimant.draft, episodes[0]
    if first.pretending or not is_to_the_agent(first, context):
        return
    for request in to_forget(said):
        speaker, attributes = first.subject or USER, claimant.rules.attributes
        if named := _clearly_named(draft, request.of(said), speaker, attributes):
            # The request repeats what it asks to have forgotten, so it goes too.
            memories: list[AnyMemory] = [*named, *episodes]
            doomed = [s for memory in memories for s in with_replies(draft, memory)]
            sources.mark(draft, doomed, claimant.operation_id, "hidden")


def _clearly_named(draft: Draft, request: str, speaker: str, attributes: Attributes) -> list[Fact]:
    """The facts that account for every word of the request, if they are about one thing."""
    run = [w for w in tokenise(request) if w.low not in _TELLING]
    tables = (attributes.nouns, attributes.verbs, attributes.hints)
    matches = [match for table in tables for match in table.within(run)]
    wanted = {*terms(w for w in run if not w.among("vague"))}
    tags = [tag("term", term) for term in wanted]
    tags += (tag("attribute", match.meaning.name) for match in matches)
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
