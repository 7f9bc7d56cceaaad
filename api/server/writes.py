"""Routes that write. Each takes its event's fields."""

import inspect
from typing import Annotated, Any

from fastapi import APIRouter, Query

from memstream.client.backend import Outgoing, outgoing
from memstream.client.scope import Scope
from memstream.schemas import events
from memstream.schemas.errors import Denied, Error, InvalidInput, name_of
from memstream.schemas.fields import well_formed
from memstream.schemas.reads import Batch, Failure, Outcomes, Written
from memstream.server.access import Granted, Opened, permitted
from memstream.server.keys import Grant

router = APIRouter()

_WRITES: dict[str, type[events.Event]] = {
    "add": events.MessageEvent,
    "act": events.ActionEvent,
    "remember": events.RememberEvent,
    "add_document": events.DocumentEvent,
    "plan": events.PlanEvent,
    "put": events.PutEvent,
    "configure": events.ConfigureEvent,
}
_COMMANDS: dict[str, type[events.Event]] = {
    "update": events.UpdateEvent,
    "forget": events.ForgetEvent,
    "erase": events.EraseEvent,
    "pin": events.PinEvent,
    "unpin": events.UnpinEvent,
    "undo": events.UndoEvent,
}
# The others are the pipeline's own, and a restore is trusted as it is.
_PUBLIC = (*_WRITES.values(), *_COMMANDS.values(), events.RollbackEvent)

Wait = Annotated[bool, Query(description="Return once it is visible, with its operation.")]


class Rollback(events.RollbackEvent):
    dry_run: bool = False


def _write(store: Opened, grant: Grant, event: events.Event, wait: bool) -> Written:
    (receipt,) = store.publish([outgoing(permitted(grant, event))])
    return Written(id=receipt.id, token=receipt.token, operation=receipt.wait() if wait else None)


def _add_route(name: str, kind: type[events.Event]) -> None:
    def write(event: Any, store: Opened, grant: Granted, wait: Wait = False) -> Written:
        compares = isinstance(event, events.PutEvent) and event.if_version is not None
        return _write(store, grant, event, wait or compares)

    def command(event: Any, store: Opened, grant: Granted) -> Written:
        return _write(store, grant, event, True)

    handler = write if name in _WRITES else command
    handler.__annotations__["event"] = kind
    router.post(f"/{name}", name=name, description=inspect.getdoc(getattr(Scope, name)))(handler)


for _name, _kind in {**_WRITES, **_COMMANDS}.items():
    _add_route(_name, _kind)


@router.post("/rollback", description=inspect.getdoc(Scope.rollback))
def rollback(asked: Rollback, store: Opened, grant: Granted) -> Written:
    event = events.parse_event(
        asked.model_dump(exclude={"dry_run"}, exclude_unset=True) | {"type": "rollback"}
    )
    if not asked.dry_run:
        return _write(store, grant, event, True)
    return Written(id="", token="", operation=store.rehearse(permitted(grant, event)).wait())


@router.post("/events", name="events")
def publish(batch: Batch, store: Opened, grant: Granted) -> Outcomes:
    """Publish events of any of the types above, in order. Each is accepted or refused alone."""
    if grant.read_only:
        raise Denied("this key can only read")
    checked = [_outgoing(grant, fields) for fields in batch.events]
    receipts = iter(store.publish([event for event in checked if isinstance(event, Outgoing)]))
    return Outcomes(
        results=[
            Written(id=event.id, token=next(receipts).token)
            if isinstance(event, Outgoing)
            else event
            for event in checked
        ]
    )


def _outgoing(grant: Grant, fields: dict[str, Any]) -> Outgoing | Failure:
    try:
        event = events.parse_event(fields)
        if not isinstance(event, _PUBLIC):
            raise InvalidInput(f"type: {event.type} cannot be sent over HTTP")
        return outgoing(permitted(grant, event))
    except Error as error:
        return Failure(error=name_of(error), message=well_formed(str(error)))
