"""Send dead letters again, after whatever stopped them has been put right."""

from memstream.backend import seal
from memstream.connection import Connection
from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import Event, ProposalEvent, decode_event
from memstream.schemas.oplog import DeadLetter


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
                connection.publish([seal(event)])[0].wait()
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
    # Kafka keeps a letter for a while after an erasure, which a retry must not get around.
    since = int(letter.recorded_at.timestamp() * 1e6)
    if any(
        r.operation.kind == "erase" for r in connection.open(event.scope).operations(since=since)
    ):
        return None
    place = f"{connection.parts.log.store_id}-{letter.partition}-{letter.offset}"
    if isinstance(event, ProposalEvent) and event.failure:
        return event.model_copy(update={"id": place, "failure": None, "retry": True})
    return event.model_copy(update={"id": event.id or place, "at": event.at or letter.recorded_at})
