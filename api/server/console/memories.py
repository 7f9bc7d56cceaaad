"""The console's routes on one user's memories. No read here counts as a use of what it shows."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, get_args

from fastapi import APIRouter

from memstream.client.backend import outgoing
from memstream.client.local import reads as handlers
from memstream.pipeline.read import history, people
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import ANY, select
from memstream.schemas import reads
from memstream.schemas.entries import AnyMemory
from memstream.schemas.events import SettleEvent
from memstream.schemas.memories import Context, Entity, Kind, Memory
from memstream.server.access import Granted, Opened, Viewer, permitted
from memstream.server.console.operations import described

router = APIRouter()

Json = dict[str, Any]

_EXPLAINED = 50
_OPERATIONS = 40
_READ_FOR_PEOPLE = 300  # of the newest facts, and of the newest messages
_LABELS_PAGE = 100
_MEMORIES = select(*get_args(Kind))


class Browse(reads.MemoriesRead):
    query: reads.Query = ""
    only: Literal["lesson", "open"] | None = None


class Labelled(reads.Paged):
    label: Literal["conversation", "project"]


@router.post("/head")
def head(read: reads.Read, store: Viewer, grant: Granted) -> Json:
    """It changes with each of the user's operations, so a page can follow them."""
    return {"seq": store.open(permitted(grant, read).scope).last_seq()}


@router.post("/memories")
def memories(read: Browse, store: Viewer, grant: Granted) -> reads.MemoryPage:
    read = permitted(grant, read)
    if not read.query.strip():
        among = select(flag=read.only) if read.only else ANY
        return handlers.memories(read, store, newest_first=True, among=among)
    fields = read.model_dump(include={*reads.Filtered.model_fields, "query", "limit"})
    fields["as_of"] = read.as_of or read.known_at
    _, hits = handlers.search(reads.checked(reads.RecallRead, **fields, explain=True), store)
    return reads.MemoryPage(items=[hit.shown for hit in hits])


@router.post("/block")
def block(read: reads.ContextRead, store: Viewer, grant: Granted) -> Context:
    read = permitted(grant, read)
    return handlers.block_for(read, store, handlers.view_for(read, store))[0]


@router.post("/span")
def span(read: reads.Read, store: Viewer, grant: Granted) -> Json:
    """Where the time slider begins, for what was true and for what was believed."""
    opened = store.open(permitted(grant, read).scope)
    earliest = opened.lowest(_MEMORIES.without(flag="forgotten"), 1, "start")
    first = next(opened.operations_after(0, page=1), None)
    return {
        "as_of": earliest[0].valid_from if earliest else None,
        "known_at": first.operation.recorded_at if first else None,
        "now": store.now(),
    }


@router.post("/explain")
def explain(read: reads.MemoryRead, store: Viewer, grant: Granted) -> Json:
    read = permitted(grant, read)
    view = handlers.view_for(read, store)
    timeline, stored = (
        history.timeline(view, read.memory_id),
        history.memory_in(view.store, read.memory_id),
    )
    explained = {read.memory_id, *(memory.id for memory in timeline.memories[-_EXPLAINED:])}
    records = map(
        view.store.operation, (o.id for o in timeline.operations[: -_OPERATIONS - 1 : -1])
    )
    return {
        "memory": view.show(stored),
        "hidden_by": history.hidden_by(view.store, stored) if stored.state == "forgotten" else [],
        "timeline": timeline.memories,
        "evidence": {id_: history.evidence(view, id_) for id_ in explained},
        "operations": [described(view.store, record) for record in records if record],
    }


@router.post("/forgotten")
def forgotten(read: reads.Paged, store: Viewer, grant: Granted) -> Json:
    view = handlers.view_for(permitted(grant, read), store)
    found = view.store.highest(
        select(flag="hidden").between("order", None, read.place), read.limit + 1
    )
    items = [
        {"memory": view.show(m), "hidden_by": history.hidden_by(view.store, m)}
        for m in found[: read.limit]
    ]
    return {"items": items, "next": _next(found, read)}


@router.post("/doubts")
def doubts(read: reads.Paged, store: Viewer, grant: Granted) -> Json:
    view = handlers.view_for(permitted(grant, read), store)
    doubted = view.selection().where(flag="doubted").between("order", None, read.place)
    found = view.store.highest(doubted, read.limit + 1)
    later = view.store.entries([fact.newer for fact in found if fact.newer])
    newer: dict[str | None, Memory] = {
        m.id: view.show(m) for m in later if isinstance(m, AnyMemory)
    }
    pairs = [(view.show(fact), newer.get(fact.newer)) for fact in found[: read.limit]]
    return {"items": [{"older": a, "newer": b} for a, b in pairs if b], "next": _next(found, read)}


def _next(found: list[AnyMemory], read: reads.Paged) -> str | None:
    return str(found[read.limit - 1].order) if len(found) > read.limit else None


@router.post("/settle")
def settle(event: SettleEvent, store: Opened, grant: Granted) -> reads.Written:
    (receipt,) = store.publish([outgoing(permitted(grant, event))])
    return reads.Written(id=receipt.id, token=receipt.token, operation=receipt.wait())


@router.post("/labels")
def labels(read: Labelled, store: Viewer, grant: Granted) -> Json:
    """The user's conversations or projects, the latest first, each with its newest memory."""
    view = handlers.view_for(permitted(grant, read), store)
    found = list(islice(_newest_of_each(view.store, read.label), read.limit + 1))
    items = [{"name": getattr(m, read.label), "latest": view.show(m)} for m in found]
    return {"items": items[: read.limit], "more": len(items) > read.limit}


def _newest_of_each(store: Store, label: Literal["conversation", "project"]) -> Iterator[AnyMemory]:
    """Each look-up leaves out the names that are known, so a long conversation costs just one."""
    seen: set[str | None] = {None}
    held = _MEMORIES.where(flag=("current", "hidden"))
    while True:
        unseen = (
            held.without(project=seen) if label == "project" else held.without(conversation=seen)
        )
        if not (page := store.highest(unseen, _LABELS_PAGE)):
            return
        for memory in page:
            if (name := getattr(memory, label)) not in seen:
                seen.add(name)
                yield memory


@router.post("/people")
def everyone(read: reads.Read, store: Viewer, grant: Granted) -> list[Json]:
    view = handlers.view_for(permitted(grant, read), store)
    found = people.entities(view, store.parts.rules.attributes, _READ_FOR_PEOPLE)
    return [entity.model_dump(exclude={"memories"}) for entity in found]


@router.post("/person")
def person(read: reads.EntityRead, store: Viewer, grant: Granted) -> Entity:
    return store.read(permitted(grant, read))
