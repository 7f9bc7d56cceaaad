"""Break a clause that says several things into clauses that each say one."""

from collections.abc import Iterator
from dataclasses import replace

from memstream.pipeline.stages.language.attributes import Attributes
from memstream.pipeline.stages.language.clauses import Clause, Run
from memstream.pipeline.stages.language.words import word

_MAX_ITEM_WORDS = 6


def atoms(clause: Clause, attributes: Attributes) -> Iterator[Clause]:
    if clause.mood in ("question", "fragment", "modal"):
        yield clause
        return
    yield from _introductions(clause, attributes)
    for half in _job(_without_company(clause, attributes), attributes):
        for part in _counts(half):
            yield from _items(part) if part.mood in ("present", "command") else [part]


def _job(clause: Clause, attributes: Attributes) -> list[Clause]:
    """ "I am a nurse at Acme" holds an occupation and an employer, which change separately."""
    run = clause.predicate
    lows = [w.low for w in run]
    if clause.mood != "present" or clause.negated or not clause.subject:
        return [clause]
    if clause.verb == "work" and "as" in lows[2:] and lows[1] in ("at", "for"):
        cut = lows.index("as", 2)
        return [replace(clause, predicate=part) for part in (run[:cut], run[:1] + run[cut:])]
    cut = next((p for p in range(2, len(run) - 1) if lows[p] == "at" and run[p + 1].name), 0)
    jobs = (m.meaning.name == "occupation" for m in attributes.values.within(run[:cut]))
    if cut and (lows[:2] == ["work", "as"] or (clause.verb == "be" and any(jobs))):
        work = word("work" if clause.subject[-1].low in ("i", "we") else "works")
        return [replace(clause, predicate=part) for part in (run[:cut], (work, *run[cut:]))]
    return [clause]


def _named_relative(run: Run, place: int, attributes: Attributes) -> tuple[int, int] | None:
    """For "my sister Priya" at this place, where the name starts and ends."""
    if run[place].low not in ("my", "our"):
        return None
    for noun in range(place + 1, min(place + 4, len(run))):
        match = attributes.nouns.at(run, noun)
        if match and match.meaning.person:
            start = end = match.end + (match.end < len(run) and run[match.end].low == ",")
            while end < len(run) and run[end].name and not run[end].calendar:
                end += 1
            return (start, end) if end > start else None
        if not run[noun].content:
            break
    return None


def _introductions(clause: Clause, attributes: Attributes) -> Iterator[Clause]:
    """ "My sister Priya ..." also says who the sister is."""
    run = clause.words
    for place in range(len(run)):
        if span := _named_relative(run, place, attributes):
            subject = tuple(w for w in run[place : span[0]] if w.low != ",")
            yield Clause((), subject, (), (word("is"), *run[span[0] : span[1]]), "present")


def _without_company(clause: Clause, attributes: Attributes) -> Clause:
    """ "With our cat Moppet" has its own clause by now, and outlives a change of address."""
    run = clause.predicate
    for place in range(3, len(run) - 1):
        span = run[place].low == "with" and _named_relative(run, place + 1, attributes)
        if span and clause.mood == "present":
            return replace(clause, predicate=run[:place] + run[span[1] :])
    return clause


def _counts(clause: Clause) -> Iterator[Clause]:
    """ "Five engineers across three time zones" holds two counts, which change separately."""
    run = clause.predicate
    places = [p for p in range(1, len(run) - 1) if run[p].number and run[p + 1].content]
    if clause.verb in ("be", "have") and len(places) == 2:
        link = places[1] - 1
        if run[link].low in ("across", "in", "with", "over") and not run[link + 1].calendar:
            yield replace(clause, predicate=run[:link])
            yield replace(clause, predicate=(run[0], *run[link + (clause.verb == "have") :]))
            return
    yield clause


def _items(clause: Clause) -> list[Clause]:
    """ "I speak French and German" is "I speak French" and "I speak German"."""
    run = clause.predicate
    ands = [place for place, token in enumerate(run) if token.low == "and"]
    if len(ands) != 1 or not 1 < ands[0] < len(run) - 1 or any(w.low == "between" for w in run):
        return [clause]
    last = run[ands[0] + 1 :]
    pieces: list[Run] = [()]
    for token in run[: ands[0]]:
        pieces = [*pieces, ()] if token.low == "," else [*pieces[:-1], (*pieces[-1], token)]
    head, *middle = [piece for piece in pieces if piece]
    if max(map(len, [last, *middle])) > _MAX_ITEM_WORDS or not any(w.content for w in last):
        return [clause]
    if middle and middle[0][0].name and not head[-1].name:  # "two clients, Ash and Elm"
        stem = tuple(w for w in head if not w.number)
        return [replace(clause, predicate=(*stem, word(":"), *item)) for item in (*middle, last)]
    start = _first_item(head, last)
    if last[-1].low == "one":
        last = (*last[:-1], head[-1])
    if start is None:
        return [clause]
    items = (head[start:], *middle, last)
    return [replace(clause, predicate=head[:start] + item) for item in items]


def _first_item(head: Run, last: Run) -> int | None:
    """Where the first item starts: it is built like the last one."""
    links = [place for place, token in enumerate(head) if token.among("prepositions")]
    if last[0].among("prepositions"):
        return next((place for place in links if head[place].low == last[0].low), None)
    if any(token.among("prepositions") for token in last):  # "Redis for this and Kafka for that"
        return 1 if links and links[0] > 1 and last[0].content == head[1].content else None
    if (
        head[-1].form != "gerund"
        and not head[-1].low.endswith("s")
        and len(last) > 1
        and last[0].content
        and not last[0].name
        and not head[-1].name
    ):
        return None  # "a shoe and gear deal"
    if len(head) < 2 or (links and links[-1] == len(head) - 1):
        return None
    opens_noun = last[0].among("determiners") or last[0].among("possessives") or last[0].number
    if opens_noun and not head[1].among("prepositions"):
        return 1
    start = links[-1] + 1 if links else 1
    return start if len(head) - start <= 4 else None
