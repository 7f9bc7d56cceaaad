"""A handler for each read: it takes the request and the open store, and gives the answer.

Every front door ends here, by way of `Local.read`. The request's class chooses the handler.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import singledispatch
from itertools import islice
from typing import Any, TypeVar, get_args

from memstream.client.local.connection import Connection
from memstream.pipeline.artifacts.fold import fold
from memstream.pipeline.facts.periods import endings
from memstream.pipeline.facts.subjects import subject_named
from memstream.pipeline.read import history, people, records
from memstream.pipeline.read.context import assemble
from memstream.pipeline.read.recall import Hit
from memstream.pipeline.read.view import Folds, View, written_by
from memstream.pipeline.read.where import Where, parse_where
from memstream.pipeline.store.scoped import EVERY_OPERATION, Store
from memstream.pipeline.store.selection import ANY, Selection, select
from memstream.schemas import reads
from memstream.schemas.errors import InvalidInput
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import Context, Entity, Kind, Memory, Operation
from memstream.schemas.reads import ReadRequest

T = TypeVar("T")

_FOLDS = Folds(fold, endings)
_TOKENS_PER_LINE = 40
_WITH_DOCUMENTS = [kind for kind in get_args(Kind) if kind != "record"]


@singledispatch
def answer(request: ReadRequest[Any], link: Connection) -> Any:
    raise NotImplementedError(f"{type(request).__name__} has no handler")


@answer.register
def _recall(request: reads.RecallRead, link: Connection) -> reads.MemoryPage:
    with _timed(link, "recall"):
        view, hits = search(request, link)
    _touch(link, view, hits)
    return reads.MemoryPage(items=[hit.shown for hit in hits])


@answer.register
def _context(request: reads.ContextRead, link: Connection) -> Context:
    with _timed(link, "context"):
        view = view_for(request, link)
        block, used = block_for(request, link, view)
    _touch(link, view, used)
    return block


def block_for(
    request: reads.ContextRead, link: Connection, view: View
) -> tuple[Context, list[Hit]]:
    """A block that counts as no use of what it holds, and the hits that would."""
    hits = None
    if request.query and request.query.strip():
        searched = replace(view, kinds=_WITH_DOCUMENTS) if request.documents else view
        limit = min(reads.MAX_RECALL, max(10, request.budget // _TOKENS_PER_LINE))
        views = _with_others(link, searched, request.also)
        with link.parts.read_priority.reading():
            hits = link.parts.ranker.recall(views, request.query, limit, for_prompt=True)
    return assemble(view, request.query, hits, request.budget, request.extra)


@answer.register
def memories(
    request: reads.MemoriesRead,
    link: Connection,
    *,
    newest_first: bool = False,
    among: Selection = ANY,
) -> reads.MemoryPage:
    subject = request.about and subject_named(request.about, link.parts.rules.attributes)
    view, place = view_for(request, link), request.place
    listing = view.listing(subject, request.known_at, place, newest_first=newest_first, among=among)
    return reads.MemoryPage(**_page(listing, request.limit))


@answer.register
def _plans(request: reads.PlansRead, link: Connection) -> reads.MemoryPage:
    view, among = (
        view_for(request, link, kinds=["plan"]),
        select(flag="open") if request.open else ANY,
    )
    listing = view.listing(None, None, request.place, newest_first=True, among=among)
    return reads.MemoryPage(**_page(listing, request.limit))


@answer.register
def _fetch(request: reads.FetchRead, link: Connection) -> reads.Fetched:
    view = view_for(request, link, kinds=["record"], as_of=request.as_of)
    return reads.Fetched(record=records.fetch(view, request.key))


@answer.register
def _records(request: reads.RecordsRead, link: Connection) -> reads.MemoryPage:
    view, where = view_for(request, link, kinds=["record"]), _where(request.where)
    listing = records.matching(view, request.prefix or "", where, request.place)
    return reads.MemoryPage(**_page(listing, request.limit))


@answer.register
def _entities(request: reads.EntitiesRead, link: Connection) -> reads.EntityPage:
    found = people.entities(view_for(request, link), link.parts.rules.attributes)
    return reads.EntityPage(items=found)


@answer.register
def _entity(request: reads.EntityRead, link: Connection) -> Entity:
    return people.entity(view_for(request, link), link.parts.rules.attributes, request.name)


@answer.register
def _get(request: reads.MemoryRead, link: Connection) -> Memory:
    view = view_for(request, link)
    return view.show(history.memory_in(view.store, request.memory_id))


@answer.register
def _history(request: reads.HistoryRead, link: Connection) -> reads.Timeline:
    return history.timeline(view_for(request, link), request.memory_id)


@answer.register
def _log(request: reads.LogRead, link: Connection) -> reads.OperationPage:
    wanted = written_by(EVERY_OPERATION, request.agent, request.conversation)
    wanted = wanted.between("order", None, request.place)
    if request.since:
        wanted = wanted.above("start", microseconds(request.since) - 1)
    found = _open(request, link).operations(wanted, page=request.limit + 1)
    return reads.OperationPage(**_page(((r.seq, r.operation) for r in found), request.limit))


@answer.register
def _outcome(request: reads.OutcomeRead, link: Connection) -> Operation:
    return link.outcome(request)


def view_for(request: reads.Read, link: Connection, **given: Any) -> View:
    """The request's scope under its filters, once the writes that it waits for are visible."""
    if isinstance(request, reads.Filtered):
        given.update(kinds=request.kinds, as_of=request.as_of, where=_where(request.where))
    if isinstance(request, reads.ByWriter):
        given.update(agent=request.agent, conversation=request.conversation)
    opened, policy = _open(request, link), link.parts.rules.policies
    return View(opened, link.now(), policy.of(request.tenant), _FOLDS, **given)


def _open(request: reads.Read, link: Connection) -> Store:
    return link.open(request.scope, request.after).within(request.project)


def _where(given: object) -> Where:
    try:
        return parse_where(given)
    except ValueError as error:
        raise InvalidInput(f"where: {error}") from None


def search(request: reads.RecallRead, link: Connection) -> tuple[View, list[Hit]]:
    """A recall that counts as no use of what it finds, and so keeps nothing hot."""
    view = view_for(request, link, since=request.since, until=request.until)
    views, ranker = _with_others(link, view, request.also), link.parts.ranker
    with link.parts.read_priority.reading():
        return view, ranker.recall(views, request.query, request.limit, explain=request.explain)


def _with_others(link: Connection, view: View, users: Sequence[str]) -> list[View]:
    own = view.store.scope
    others = (own._replace(user=user) for user in dict.fromkeys(users) if user != own.user)
    return [
        view,
        *(replace(view, store=link.open(other).within(view.store.project)) for other in others),
    ]


def _timed(link: Connection, call: str) -> AbstractContextManager[object]:
    return link.parts.metrics.reads.labels(call).time() if link.parts.metrics else nullcontext()


def _touch(link: Connection, view: View, hits: Sequence[Hit]) -> None:
    """A weak hit is not a use, or whatever resembles a common query would stay hot."""
    least = max((hit.shown.score or 0 for hit in hits), default=0) / 2
    strong = [hit for hit in hits if hit.shown.score is None or hit.shown.score >= least]
    own = view.store.scope
    for user in {hit.shown.user for hit in strong}:
        used = (hit.stored for hit in strong if hit.shown.user == user)
        link.parts.touches.note(own._replace(user=user or own.user), used, view.now)


def _page(placed: Iterable[tuple[int, T]], limit: int) -> dict[str, Any]:
    found = list(islice(placed, limit + 1))
    following = str(found[limit - 1][0]) if len(found) > limit else None
    return {"items": [item for _, item in found[:limit]], "next": following}
