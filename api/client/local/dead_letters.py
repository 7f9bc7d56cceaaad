"""For the command line and the console: find a dead letter's owner, and send it again."""

from memstream.client.backend import outgoing
from memstream.client.local.connection import Connection
from memstream.pipeline.store.scoped import EVERY_OPERATION
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import Event, ProposalEvent, decode_event, parse_json
from memstream.schemas.fields import microseconds, parse_name
from memstream.schemas.oplog import DeadLetter
from memstream.schemas.scope import ScopeKey


def owner_of(letter: DeadLetter, default_tenant: str | None = None) -> ScopeKey | None:
    """The scope that a letter names. An unreadable event may have misspelt its tenant."""
    if letter.tenant and letter.user:
        return ScopeKey(letter.tenant, letter.user)
    try:
        fields = parse_json(letter.payload)
        named = fields if isinstance(fields, dict) else {}
        return ScopeKey(
            parse_name(named.get("tenant", default_tenant)), parse_name(named.get("user"))
        )
    except ValueError:
        return None


def erased_since(connection: Connection, scope: ScopeKey, letter: DeadLetter) -> bool:
    """Whether its user has erased anything since. If so, its text must not be used."""
    since = EVERY_OPERATION.above("start", microseconds(letter.recorded_at) - 1)
    later = connection.open(scope).operations(since)
    return any(record.operation.kind == "erase" for record in later)


def retry_all(connection: Connection) -> tuple[int, int]:
    """Return how many were processed, and how many are left."""
    log = connection.parts.log
    letters = list(log.dead_letters())
    done = set()
    sent = set()
    for letter in letters:
        if event := _event(connection, letter):
            sent.add((letter.partition, letter.offset))
            try:
                connection.publish([outgoing(event)])[0].wait()
                done.add(event.id)
            except InvalidInput:
                continue  # it has a new dead letter
    log.drop_dead_letters(lambda letter: (letter.partition, letter.offset) in sent)
    return len(done), len(letters) - len(done)


def _event(connection: Connection, letter: DeadLetter) -> Event | None:
    try:
        event = decode_event(letter.payload.encode())
    except InvalidInput:
        return None
    if erased_since(connection, event.scope, letter):
        return None
    place = f"{connection.parts.log.store_id}-{letter.partition}-{letter.offset}"
    if isinstance(event, ProposalEvent) and event.failure:
        return event.model_copy(update={"id": place, "failure": None, "retry": True})
    return event.model_copy(update={"id": event.id or place, "at": event.at or letter.recorded_at})
