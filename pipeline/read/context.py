"""For the context handler: choose from a view and a query's hits what goes into the block."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import chain, islice

from memstream.pipeline.read import block
from memstream.pipeline.read.block import Block, Line
from memstream.pipeline.read.query import cue
from memstream.pipeline.read.recall import Hit
from memstream.pipeline.read.scoring.relevance import LEAST_SCORE
from memstream.pipeline.read.view import View
from memstream.pipeline.store.selection import Selection
from memstream.pipeline.text import days
from memstream.pipeline.text.small_talk import is_courtesy, is_small_talk, to_the_point
from memstream.schemas.entries import AnyMemory, Episode, Fact
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Context

_CONVERSATIONS = 15
_FILES = 8
_PLANS = 10
_LESSONS = 5
_FAILURES = 3
_FAILING_FOR = timedelta(days=7)  # an older failure has more likely been given up than is still met
_CANDIDATES = 200
# Of the standing part: what each section may take before those after it have had their turn.
_SHARES = {block.PROFILE: 0.45, block.LESSONS: 0.35, block.FAILURES: 0.15, block.FILES: 0.15}
_ONLY_RECENT = (block.LESSONS, block.FAILURES, block.FILES, block.DIGEST)
_STANDING_SHARE = 0.25  # of a block that also answers a query
_PLANS_SHARE = 0.45
_PINNED_SHARE = 0.5


def assemble(
    view: View,
    query: str | None,
    hits: Sequence[Hit] | None,
    budget: int,
    extra: Mapping[str, object],
) -> tuple[Context, list[Hit]]:
    """The block. Its standing part comes first, and is the same for every query.

    Also returns the memories that count as used: not those shown only for being recent.
    """
    project = view.store.project
    standing = {
        section: [block.line_for(section, m, view.show(m), budget, project) for m in memories]
        for section, memories in _standing(view).items()
    }
    page = Block(budget)
    # What was talked of lately bears on few queries, so it gives way to those that answer this one.
    digest = [] if hits is None else standing.pop(block.DIGEST)
    plans, pinned = standing.pop(block.PLANS), standing.pop(block.PINNED)
    page.take(plans, max([int(budget * _PLANS_SHARE), *(line.tokens + 4 for line in plans[:1])]))
    page.take(pinned, None if hits is None else int(budget * _PINNED_SHARE))
    stop = 0 if hits is None else min(page.left, int(budget * (1 - _STANDING_SHARE)))
    if hits is None:
        last = page.reserve(block.extra_lines(extra))
    room = page.left - stop
    for section, lines in standing.items():
        page.take(lines, min(int(room * _SHARES.get(section, 1)), page.left - stop))
    page.take(chain(plans, *standing.values()), page.left - stop)
    if hits is not None:
        last = page.reserve(block.extra_lines(extra))
        page.next_part()
        if query and cue("talks").search(query.lower()):
            page.take(digest, page.left // 2)
        page.take(_relevant(hits, budget, project))
        left_over = chain(plans, pinned, standing[block.PROFILE])
        page.take(replace(line, section=block.MORE) for line in left_over)
    used = (line for line in page.lines if line.section not in _ONLY_RECENT)
    return page.render(last), [Hit(u.stored, u.shown) for u in used if u.stored and u.shown]


def _relevant(hits: Sequence[Hit], budget: int, project: str | None) -> Iterator[Line]:
    answered = bool(hits) and (hits[0].shown.score or 0) >= LEAST_SCORE
    for stored, shown in hits if answered else ():
        if stored.role == "user" and is_courtesy(stored.text):
            continue
        section = block.REFERENCE if stored.kind == "document" else block.RELEVANT
        yield block.line_for(section, stored, shown, budget, project)


def _standing(view: View) -> dict[str, list[AnyMemory]]:
    """Each section's memories, the most deserving first."""
    current = view.selection().without(flag="outdated")
    others = current.without(flag="pinned")
    profile = view.highest(others.where(flag="profile"), _CANDIDATES, "start")
    profile = [fact for fact in profile if not _is_over(fact, view.now.date())]
    openings = view.highest(others.where(flag="opening"), _CANDIDATES, "start")
    files = view.highest(others.where(kind="artifact"), _FILES, "changed")
    return {
        block.PLANS: view.highest(current.where(flag="open"), _PLANS, "start"),
        block.PINNED: view.highest(current.where(flag="pinned"), _CANDIDATES, "start"),
        block.PROFILE: sorted(profile, key=lambda fact: (-view.importance(fact), -fact.order)),
        block.LESSONS: _lessons(view, others),
        block.FAILURES: _failures(view, others),
        block.FILES: files,
        block.DIGEST: list(islice(_digest(openings), _CONVERSATIONS)),
    }


def _is_over(fact: AnyMemory, today: date) -> bool:
    """Whether it tells of an event on a day that has passed, and not of how something began."""
    if not isinstance(fact, Fact) or fact.shape.attribute or not any(map(str.isdigit, fact.text)):
        return False
    told = days.mentioned(fact)
    over = bool(told) and all(span.last < today for span in told)
    return over and not cue("lasting").search(fact.text.lower())


def _lessons(view: View, among: Selection) -> list[AnyMemory]:
    """The latest. Of the errors that one success ended, the first tends to recur."""
    latest = view.highest(among.where(flag="lesson"), 8 * _LESSONS, "start")
    latest.sort(key=lambda lesson: (lesson.valid_from, -lesson.order), reverse=True)
    return _one_for_each_target(latest)[:_LESSONS]


def _one_for_each_target(facts: Iterable[AnyMemory]) -> list[AnyMemory]:
    chosen: dict[tuple[str | None, ...], AnyMemory] = {}
    for fact in facts:
        chosen.setdefault((fact.project, fact.subject), fact)
    return list(chosen.values())


def _failures(view: View, among: Selection) -> list[AnyMemory]:
    """Those that recur, or at which work stopped. A way round any other has likely been found."""
    recent = among.where(flag="failure").above("used", microseconds(view.now - _FAILING_FOR))
    failures = view.highest(recent, 8 * _FAILURES, "used")
    last = view.highest(among.where(flag="change"), 1, "start") if failures else []
    stopped = (f for f in failures if len(f.sources) > 1 or all(f.order > c.order for c in last))
    return _one_for_each_target(stopped)[:_FAILURES]


def _digest(openings: Sequence[AnyMemory]) -> Iterator[AnyMemory]:
    """For each recent conversation, the first thing of substance that the user said in it."""
    conversations: dict[tuple[str | None, ...], list[Episode]] = {}
    for turn in sorted(openings, key=lambda turn: (turn.valid_from, turn.order), reverse=True):
        if isinstance(turn, Episode):
            conversations.setdefault((turn.project, turn.conversation or turn.sitting), []).append(
                turn
            )
    for turns in conversations.values():
        own = [turn for turn in reversed(turns) if not turn.pretending]
        telling = (turn for turn in own if to_the_point(turn.text))
        yield from islice(chain(telling, (t for t in own if not is_small_talk(t.text))), 1)
