"""For the reversals: change the status of sources, and derive again all that rests on them."""

from collections.abc import Iterable

from memstream.pipeline.artifacts.follow import actions_on, places_of, refold
from memstream.pipeline.facts.derive import claims_of, derive_facts
from memstream.pipeline.store.selection import select
from memstream.pipeline.write import series
from memstream.pipeline.write.draft import Draft
from memstream.schemas import entries


def sources_of(draft: Draft, memory: entries.AnyMemory) -> list[entries.AnySource]:
    """The sources that go with a memory. A fact takes its episodes, not their other facts."""
    if isinstance(memory, entries.Fact):
        claims = [c for c in claims_of(draft, memory.slot) if c.fact_id == memory.id]
        episodes = draft.each(entries.Episode, (id_ for c in claims for id_ in c.episode_ids))
        if not memory.shape.owner:  # all the claims on an action hold its words
            claims += draft.find(entries.Claim, select("claim", cites=[e.id for e in episodes]))
        return [*claims, *episodes, *(d for c in claims if c.explicit for d in _denials(draft, c))]
    if isinstance(memory, entries.Artifact):
        return [*actions_on(draft, memory)]
    if isinstance(memory, entries.InSeries):
        return [*series.members(draft, memory.series)]
    return [memory, *draft.find(entries.Claim, select("claim", cites=memory.id))]


def with_quoting(draft: Draft, sources: list[entries.AnySource]) -> list[entries.AnySource]:
    """These sources, and the lessons that repeat words of theirs."""
    quotable = {s.id for s in sources if s.kind == "claim" or (s.kind == "episode" and not s.role)}
    citing = draft.find(entries.Claim, select("claim", cites=quotable)) if quotable else []
    return [*sources, *(claim for claim in citing if not quotable.isdisjoint(claim.quotes))]


def _denials(draft: Draft, claim: entries.Claim) -> list[entries.Claim]:
    """The claims by which an explicit fact ended others. They hold the same words."""
    made = draft.find(entries.Claim, select("claim").made_by(claim.order // entries.PLACES))
    return [other for other in made if other.denies and other.text == claim.text]


def mark(
    draft: Draft, sources: Iterable[entries.AnySource], operation_id: str, how: entries.Mark
) -> None:
    """Put an operation's mark, such as "hidden", on each source."""
    fresh = (draft.get(source_id) for source_id in dict.fromkeys(s.id for s in sources))
    marked = [
        source.model_copy(update={"marks": {**source.marks, operation_id: how}})
        for source in fresh
        if isinstance(source, entries.Claim | entries.InSeries | entries.Episode)
        and not source.erased
    ]
    store_and_derive(draft, marked)


def store_and_derive(
    draft: Draft, sources: Iterable[entries.AnySource], *, erasing: bool = False
) -> None:
    """Stage changed sources, and derive the series, facts and artifacts that rest on them."""
    slots: dict[str, None] = {}
    versioned: dict[str, None] = {}
    actions: dict[str | None, list[entries.Episode]] = {}  # by project
    for source in sources:
        if isinstance(source, entries.Episode):
            before = draft.get(source.id)
            source = source.model_copy(update={"state": source.standing})
            if isinstance(before, entries.Episode) and before.action:
                actions.setdefault(before.project, []).append(before)
            if not source.live:
                _drop_summary(draft, source, erasing)
        elif isinstance(source, entries.Claim):
            slots[source.slot] = None
        elif isinstance(source, entries.InSeries):
            versioned[source.series] = None
        draft.put(source, scrub=erasing)
    for name in versioned:
        series.derive(draft, name)
    for slot in slots:
        derive_facts(draft, slot, recheck=True, erasing=erasing)
    for project, episodes in actions.items():
        refold(draft, project, places_of(episodes), erasing=erasing)


def summary_id(draft: Draft, project: str | None, conversation: str | None) -> str:
    return draft.scope.id_in(project, "summary", conversation)


def _drop_summary(draft: Draft, turn: entries.Episode, erasing: bool) -> None:
    """Empty a conversation's summary, which may repeat anything that was said in it."""
    for summary in draft.each(
        entries.Summary, [summary_id(draft, turn.project, turn.conversation)]
    ):
        draft.put(summary.model_copy(update={"text": ""}), scrub=erasing)
