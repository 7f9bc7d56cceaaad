"""Answer a query from one scope."""

from dataclasses import replace

from memstream.pipeline.stages import rank
from memstream.pipeline.stages.language.attributes import Attributes
from memstream.pipeline.stages.language.words import phrases, terms, tokenise
from memstream.pipeline.stages.selection import OUTDATED, Selection, tag
from memstream.pipeline.view import View
from memstream.schemas.entries import Episode, Fact
from memstream.schemas.memories import Memory

_MIN_CANDIDATES = 50
_OUTDATED_CANDIDATES = 10


def recall(
    view: View, query: str, vector: bytes, limit: int, attributes: Attributes
) -> list[Memory]:
    # A fact is indexed under its attribute, so "where do I live?" finds "I moved to Berlin".
    asked = tokenise(query[:500])
    named = {
        m.meaning.name
        for table in (attributes.nouns, attributes.hints)
        for m in table.within(asked)
    }
    words = " ".join([query, *sorted(named)])
    store, selection = view.store, view.selection()
    # Outdated episodes are searched apart, or a value that changed often would crowd out the rest.
    searches = [
        (
            replace(selection, none_of=(*selection.none_of, OUTDATED)),
            max(_MIN_CANDIDATES, 2 * limit),
        )
    ]
    stale = replace(selection, all_of=(*selection.all_of, OUTDATED))
    searches.append((stale, max(_OUTDATED_CANDIDATES, limit)))
    dense = [hit for where, count in searches for hit in store.search(where, vector, count)]
    keyword = [hit for where, count in searches for hit in store.search(where, words, count)]
    hits = rank.fuse(dense, keyword)
    outdated = [_outdated(view, m, query) for m, _ in hits if isinstance(m, Episode) and m.outdated]
    return [view.show(memory, score) for memory, score in rank.rank(hits, outdated)[:limit]]


def _outdated(view: View, episode: Episode, query: str) -> rank.Outdated:
    retired = [fact for fact in view.store.entries(episode.retired) if isinstance(fact, Fact)]
    successors: list[Fact] = []
    if view.kinds is None or "fact" in view.kinds:
        slots = tuple(tag("slot", fact.slot) for fact in retired)
        holding: Selection = replace(view.selection(), any_of=slots)
        successors = [fact for fact in view.store.find(holding) if isinstance(fact, Fact)]
    asked = tokenise(query[:500])
    says_more = len(episode.text) > 2 * sum(len(fact.text) for fact in retired) + 40
    wanted = (
        says_more
        or (view.kinds is not None and "fact" not in view.kinds)
        or any(fact.id in episode.retired for fact in successors)  # true at the time asked about
        or any(phrases("looking_back").within(asked))
        or any({*fact.shape.values} & {*terms(asked)} for fact in retired if fact.shape.kinds)
    )
    return rank.Outdated(episode, successors, wanted)
