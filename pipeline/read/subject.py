"""For `recall.py`: work out whom a query is about, and whether they were ever mentioned."""

from collections.abc import Sequence
from dataclasses import replace

from memstream.pipeline.entities.graph import USER
from memstream.pipeline.entities.mentions import HE, SHE, SPEAKER, Mention, mentions
from memstream.pipeline.entities.names import nicknames
from memstream.pipeline.read import people
from memstream.pipeline.read.query import Query, stems_of
from memstream.pipeline.read.shortlist import Shortlist
from memstream.pipeline.read.view import View
from memstream.pipeline.store.kinds import keywords_of, speaker_of
from memstream.pipeline.text.attributes import Attributes
from memstream.pipeline.text.searching import searchable, spaced
from memstream.pipeline.text.words import render, tokenise
from memstream.schemas.entries import AnyMemory, Episode

_HITS_FOR_A_NAME = 16
_SHORT_QUESTION = 24  # words. A longer prompt is about more than the one whom it names.


def with_speakers(query: Query, view: View, shortlist: Shortlist, attributes: Attributes) -> Query:
    """The query, knowing which of those who have spoken it names, by any name."""
    speakers = {name: name for name in map(speaker_of, shortlist.memories) if name}
    named = query.naming(speakers)
    if (
        1 <= len(speakers) <= 2
        and not named.speakers
        and (mention := _first_named(query, attributes))
    ):
        shortlist.read_holding(f"hey hi {mention.root}", _HITS_FOR_A_NAME)
        read = shortlist.memories
        if len({*map(speaker_of, read)} - {None}) == 1:  # all of them address the other speaker
            read += view.highest(view.selection().without(speaker=map(str.casefold, speakers)), 4)
        turns = [memory for memory in read if isinstance(memory, Episode)]
        return query.naming({t.subject: t.subject for t in turns if t.subject} | nicknames(turns))
    return named


def _first_named(query: Query, attributes: Attributes) -> Mention | None:
    found = mentions(query.words, attributes)
    return next((m for m in found if m.root not in (SPEAKER, HE, SHE) and not m.unsure), None)


def with_person(query: Query, view: View, shortlist: Shortlist, attributes: Attributes) -> Query:
    """The query with the one to whom "my manager's son" leads, and the memories of them."""
    mention = _first_relative(query, attributes)
    if mention is None or not view.shows_speech:
        return query
    phrase = render(query.words[mention.start : mention.end])
    topic = " ".join(stem for stem in query.stems if stem not in stems_of(phrase))
    if mention.root.casefold() == view.store.scope.user.casefold() and not query.speakers:
        mention = replace(mention, root=SPEAKER)
    _, nodes, read = people.reach(view, attributes, mention, topic or phrase)
    if not nodes:
        unknown = _is_asked_about(query, mention) and not _may_be_meant(mention, read, attributes)
        return replace(
            query, unknown=unknown and not query.speakers, subject=frozenset(stems_of(phrase))
        )
    theirs = {id_: memory for node in nodes for id_, memory in node.memories.items()}
    shortlist.add(theirs.values())
    names = " and ".join(node.names[0] for node in nodes if node.names and node.names[0] != USER)
    return query.about_one(phrase, names, frozenset(theirs), far=len(mention.hops) > 1)


def _first_relative(query: Query, attributes: Attributes) -> Mention | None:
    if not any(match.meaning.person for match in attributes.nouns.within(query.words)):
        return None
    for mention in mentions(query.words, attributes):
        hops = [hop for hop in mention.hops if hop.attribute.person]
        if hops and hops == mention.hops[: len(hops)] and mention.root not in (HE, SHE):
            return replace(
                mention, hops=hops, end=mention.end - 2 * (len(mention.hops) - len(hops))
            )
    return None


def _may_be_meant(mention: Mention, read: Sequence[AnyMemory], attributes: Attributes) -> bool:
    """Whether some memory has the last relation, in words that do not say whose it is."""
    wanted = mention.hops[-1]
    for memory in read:
        run = tokenise(keywords_of(memory))
        found = [m for m in mentions(run, attributes) if m.root not in (HE, SHE)]
        owned = sum(hop.attribute == wanted.attribute for m in found for hop in m.hops)
        if wanted.plural or wanted.attribute.many:  # "my friends" lead to no one in the graph
            owned -= sum(m.root == mention.root and len(m.hops) == len(mention.hops) for m in found)
        nouns = attributes.nouns.within(tokenise(memory.text))
        if sum(noun.meaning == wanted.attribute for noun in nouns) > max(0, owned):
            return True
    return False


def names_a_stranger(
    query: Query, views: Sequence[View], read: Sequence[AnyMemory], attributes: Attributes
) -> bool:
    """Whether it asks about a name that is in no memory. A search by words ranks a name high."""
    mention = None if query.speakers else _first_named(query, attributes)
    if mention is None or not _is_asked_about(query, mention):
        return False
    parts = [f" {part} " for part in searchable(mention.root).split()]
    users = " ".join(view.store.scope.user for view in views)
    texts = (spaced(text) for text in (users, *map(keywords_of, read)))
    return not any(part in text for text in texts for part in parts)


def _is_asked_about(query: Query, mention: Mention) -> bool:
    """As in "Where does Zed live?" or "What is Zed's job?", but not "Should I visit Lisbon?"."""
    words, start = query.words, mention.start
    others = [w.low for w in (*words[:start], *words[mention.end :])]
    if len(words) > _SHORT_QUESTION:
        return False
    before = words[start - 1] if start else None
    if before and before.low == "about":
        return True
    owns = any(w.low == "'s" for w in words[start : mention.end + 1])
    as_subject = before is None or before.among("auxiliaries")
    return (owns or as_subject) and not {"i", "me", "my", "we", "our"} & {*others[2:]}
