"""For the context handler: choose from a view and a query's hits what goes into the block."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

from memstream.pipeline.read import block
from memstream.pipeline.read.block import Block, Line
from memstream.pipeline.read.recall import Hit
from memstream.pipeline.read.view import View
from memstream.pipeline.text.small_talk import is_small_talk, to_the_point
from memstream.schemas.entries import AnyMemory, Episode
from memstream.schemas.memories import Context

_CONVERSATIONS = 15
_FILES = 8
_CANDIDATES = 200
# Of the standing part: what each section may take before those after it have had their turn.
_SHARES = {block.PROFILE: 0.45, block.FILES: 0.15}
_STANDING_SHARE = 0.25  # of a block that also answers a query
_PINNED_SHARE = 0.5


def assemble(
    view: View, hits: Sequence[Hit] | None, budget: int, extra: Mapping[str, object]
) -> tuple[Context, list[Hit]]:
    """The block. Its standing part comes first, and is the same for every query.

    Also returns the memories that count as used: not those shown only for being recent.
    """
    standing = {
        section: [block.line_for(section, memory, view.show(memory), budget) for memory in memories]
        for section, memories in _standing(view).items()
    }
    page = Block(budget)
    pinned = standing.pop(block.PINNED)
    page.take(pinned, None if hits is None else int(budget * _PINNED_SHARE))
    stop = 0 if hits is None else min(page.left, int(budget * (1 - _STANDING_SHARE)))
    if hits is None:
        last = page.reserve(block.extra_lines(extra))
    room = page.left - stop
    for section, lines in standing.items():
        page.take(lines, min(int(room * _SHARES.get(section, 1)), page.left - stop))
    page.take((line for lines in standing.values() for line in lines), page.left - stop)
    if hits is not None:
        last = page.reserve(block.extra_lines(extra))
        page.next_part()
        page.take(_relevant(hits, budget))
        page.next_part()
        page.take([*pinned, *(line for lines in standing.values() for line in lines)])
    used = (line for line in page.lines if line.section not in (block.FILES, block.DIGEST))
    return page.render(last), [Hit(u.stored, u.shown) for u in used if u.stored and u.shown]


def _relevant(hits: Sequence[Hit], budget: int) -> Iterator[Line]:
    for stored, shown in hits:
        section = block.REFERENCE if stored.kind == "document" else block.RELEVANT
        yield block.line_for(section, stored, shown, budget)


def _standing(view: View) -> dict[str, list[AnyMemory]]:
    """Each section's memories, the most deserving first."""
    store, current = view.store, view.selection().without(flag="outdated")
    others = current.without(flag="pinned")
    profile = store.highest(others.where(flag="profile"), _CANDIDATES, "start")
    openings = store.highest(others.where(flag="opening"), _CANDIDATES, "start")
    files = store.highest(others.where(kind="artifact"), _FILES, "changed")
    return {
        block.PINNED: store.highest(current.where(flag="pinned"), _CANDIDATES, "start"),
        block.PROFILE: sorted(profile, key=lambda fact: (-view.importance(fact), -fact.order)),
        block.FILES: files,
        block.DIGEST: list(islice(_digest(openings), _CONVERSATIONS)),
    }


def _digest(openings: Sequence[AnyMemory]) -> Iterator[AnyMemory]:
    """For each recent conversation, the first thing of substance that the user said in it."""
    conversations: dict[str | None, list[Episode]] = {}
    for turn in sorted(openings, key=lambda turn: (turn.valid_from, turn.order), reverse=True):
        if isinstance(turn, Episode):
            conversations.setdefault(turn.conversation or turn.sitting, []).append(turn)
    for turns in conversations.values():
        own = [turn for turn in reversed(turns) if not turn.pretending]
        telling = (turn for turn in own if to_the_point(turn.text))
        yield from islice(chain(telling, (t for t in own if not is_small_talk(t.text))), 1)
