"""Send a stream of events without flooding the writer."""

from collections.abc import Callable, Iterable
from itertools import islice

from memstream.client.backend import Backend, Outgoing, Receipt

_CHUNK = 128


def publish_all(
    backend: Backend, events: Iterable[Outgoing], on_durable: Callable[[int], None]
) -> None:
    """Publish in chunks and return once all are visible.

    It stays one chunk ahead of the writer, so others' writes never queue behind a whole file.
    """
    stream = iter(events)
    waiting: list[Receipt] = []
    while chunk := list(islice(stream, _CHUNK)):
        receipts = backend.publish(chunk)
        on_durable(len(receipts))
        backend.wait_for(waiting)
        waiting = receipts
    backend.wait_for(waiting)
