"""For `Client.verify`: compare the index with a replay of the oplog, and list what differs."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import zip_longest
from pathlib import Path

from memstream.consumers.wiring import Parts, is_ahead
from memstream.consumers.writing.projector import Projector
from memstream.pipeline.adapters.index.edge import EdgeIndex
from memstream.pipeline.adapters.index.protocol import Index
from memstream.pipeline.adapters.log.protocol import Address
from memstream.pipeline.store.scoped import EVERY_ENTRY, EVERY_OPERATION, EVERY_SCOPE, Store
from memstream.schemas.errors import DamagedIndex, Unavailable
from memstream.schemas.memories import Verification
from memstream.schemas.scope import ScopeKey

_ATTEMPTS = 3


def verify(parts: Parts) -> Verification:
    """Replay into a scratch index, and compare the two scope by scope."""
    log = parts.log.reopened()
    with (
        closing(log),
        tempfile.TemporaryDirectory(prefix="memstream-verify-") as folder,
        closing(EdgeIndex(Path(folder), log.store_id, parts.settings)) as scratch,
    ):
        projector = Projector(scratch, parts.projector.archive, parts.embedder.name)

        def replay(partition: int) -> None:
            projector.catch_up(partition, partial(log.read, partition))

        for partition in range(log.partitions):
            replay(partition)
        if problems := list(_out_of_step(parts, scratch)):
            return Verification(compared=0, problems=problems)
        compared = 0
        for scope in sorted(scratch.scopes(EVERY_SCOPE) | parts.index.scopes(EVERY_SCOPE)):
            partition = log.partition_of(scope)
            # A scope that is being written differs for a moment, so look again.
            for _ in range(_ATTEMPTS):
                try:
                    outcomes = list(differences(Store(parts.index, scope), Store(scratch, scope)))
                except DamagedIndex:
                    outcomes = ["its points are damaged"]
                    break
                if not any(outcomes):
                    break
                replay(partition)
                parts.visibility.wait(Address(partition, scratch.watermark(partition).offset), None)
            compared += len(outcomes)
            problems += [f"{_name(scope)}: {outcome}" for outcome in outcomes if outcome]
        return Verification(compared=compared, problems=problems)


def _out_of_step(parts: Parts, replayed: Index) -> Iterator[str]:
    """Say if the index is ahead of the log, or stays behind it."""
    if is_ahead(parts.index, parts.log):
        yield "the index is ahead of the log"
    for partition in range(parts.log.partitions):
        offset = replayed.watermark(partition).offset
        try:
            parts.visibility.wait(Address(partition, offset), None)
        except Unavailable:
            if parts.index.watermark(partition).offset >= offset:
                raise
            yield f"the index is behind the log in partition {partition}"


def _name(scope: ScopeKey) -> str:
    return scope.key.decode()


def differences(live: Store, replayed: Store) -> Iterator[str | None]:
    """One outcome for each record: what is wrong with it, or None."""
    yield None if live.last_seq() == replayed.last_seq() else "its last sequence number differs"
    if replayed.count(EVERY_OPERATION) > replayed.last_seq():
        yield "the log gives a sequence number to more than one operation"
    for found, wanted in zip_longest(live.operations_after(0), replayed.operations_after(0)):
        yield None if found == wanted else f"operation {(wanted or found).operation.id} differs"
    yield None if live.archive() == replayed.archive() else "its place in the archive differs"
    for entry in replayed.find(EVERY_ENTRY):
        same = live.entries([entry.id]) == [entry] and live.vector(entry) == replayed.vector(entry)
        same = same and (
            entry.version == 1 or live.past_versions(entry.id) == replayed.past_versions(entry.id)
        )
        yield None if same else f"{entry.kind} {entry.id} is missing or differs"
    for entry in live.find(EVERY_ENTRY):
        if not replayed.entries([entry.id]):
            yield f"{entry.kind} {entry.id} is not in the log"
