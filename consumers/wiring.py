"""Take settings, and give a client or a worker the log, index, models and threads they name."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from memstream.consumers.upkeep.archive import Archive
from memstream.consumers.upkeep.janitor import Janitor
from memstream.consumers.upkeep.periodic import Periodic
from memstream.consumers.upkeep.rebuild import repairing
from memstream.consumers.upkeep.touches import Touches
from memstream.consumers.writing.embedded import WriterThread
from memstream.consumers.writing.projector import Projector
from memstream.consumers.writing.read_priority import ReadPriority
from memstream.consumers.writing.visibility import Follower, Visibility, keeping_up
from memstream.consumers.writing.writer import Clock, Writer, system_clock
from memstream.pipeline.adapters.index.edge import EdgeIndex
from memstream.pipeline.adapters.index.protocol import Index
from memstream.pipeline.adapters.log.opening import open_log
from memstream.pipeline.adapters.log.protocol import Address, Log
from memstream.pipeline.adapters.log.sqlite import SqliteLog
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.pipeline.adapters.models.fact_models import OnnxFactModels
from memstream.pipeline.adapters.models.reranker import Reranker
from memstream.pipeline.facts.statements import describe
from memstream.pipeline.read.recall import Ranker
from memstream.pipeline.read.scoring.signals import weights_with
from memstream.pipeline.retention.policy import Policies
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.text.attributes import Attributes
from memstream.pipeline.write.prepare import Rules
from memstream.schemas.errors import DamagedIndex, InvalidInput, Unavailable
from memstream.schemas.settings import Settings, read_toml

if TYPE_CHECKING:
    from memstream.consumers.monitoring.metrics import Metrics


@dataclass(frozen=True)
class Parts:
    """What a client works with."""

    settings: Settings
    log: Log
    projector: Projector
    embedder: Embedder
    rules: Rules
    ranker: Ranker
    visibility: Visibility
    read_priority: ReadPriority
    touches: Touches
    janitor: Janitor
    clock: Clock
    metrics: "Metrics | None"  # a library or a short command has no use for them
    resources: ExitStack = field(default_factory=ExitStack)  # to close it closes them all

    @property
    def index(self) -> Index:
        return self.projector.index


def open_index(settings: Settings, store_id: str, folder: Path) -> Index:
    if settings.index is None:
        return EdgeIndex(folder, store_id, settings)
    if not settings.index.startswith(("http://", "https://")):
        raise InvalidInput("index must be a Qdrant server's URL, such as http://localhost:6333")
    from memstream.pipeline.adapters.index.server import ServerIndex, qdrant_at

    return ServerIndex(qdrant_at(settings), store_id, settings)


def open_projector(
    stack: ExitStack, settings: Settings, log: Log, folder: Path, metrics: "Metrics | None"
) -> Projector:
    """Open the index, put right whatever does not fit the log, and start its upkeep."""
    index = stack.enter_context(closing(open_index(settings, log.store_id, folder)))
    projector = Projector(index, Archive(log, settings), settings.embedder)
    # An index that knows more than the log, as after a restore from a backup, starts again.
    if isinstance(log, SqliteLog):
        if not _follows(index, log):
            index.clear()
    elif not index.shared:
        if is_ahead(index, log):
            index.clear()
        stack.enter_context(closing(keeping_up(log, projector, settings.flush_seconds)))
    # An earlier release's collections on a server go only once the new ones hold everything.
    if index.older:
        for partition in range(log.partitions):
            projector.catch_up(partition, partial(log.read, partition))
        index.drop_older()
    if not index.shared:
        stack.enter_context(closing(repairing(log, projector, metrics)))
    return projector


def open_rules(
    settings: Settings,
    embedder: Embedder,
    metrics: "Metrics | None" = None,
    pause: Callable[[], None] = lambda: None,
) -> Rules:
    added = read_toml(settings.attributes) if settings.attributes else None

    def after_a_run(model: str, seconds: float) -> None:
        if metrics:
            metrics.time_fact_model(model, seconds)
        pause()

    return Rules(
        Attributes(added),
        OnnxFactModels(settings, after_a_run),
        embedder.embed,
        embedder.scale,
        embedder.name,
        refining=settings.refiner_model is not None,
        policies=Policies(settings.retention),
    )


def warm_up(embedder: Embedder, rules: Rules) -> None:
    """Load the models and build the word tables, so that the first write does not wait for them."""
    embedder.load()
    rules.models.load()
    with suppress(Unavailable):  # an endpoint may be down, but a wrong setting stops the start
        embedder.embed(["Hello"])
    describe("My editor is Vim.", rules.attributes)


def _start_refiner(stack: ExitStack, parts: Parts) -> None:
    """Start a refiner. Of the processes on a directory, only the lock's holder calls out."""
    from memstream.consumers.monitoring.metrics import Metrics
    from memstream.consumers.refiner import Refiner, RefinerThread

    turn = FileLock(parts.settings.directory / "refiner.lock", thread_local=False)

    def owns(_: object) -> bool:
        with suppress(Timeout):
            turn.is_locked or turn.acquire(blocking=False)
        return turn.is_locked

    stack.callback(turn.release)
    using = parts.settings, parts.log, parts.index, parts.embedder, parts.metrics or Metrics()
    refiner = Refiner(*using, owns=owns, clock=parts.clock)
    stack.enter_context(closing(RefinerThread(refiner)))


def _janitor(
    stack: ExitStack,
    settings: Settings,
    log: Log,
    projector: Projector,
    rules: Rules,
    visibility: Visibility,
    clock: Clock,
) -> Janitor:
    """The janitor, with a thread of its own on a directory. On Kafka the workers run it."""
    thread: Periodic | None = None

    def wait(address: Address) -> None:
        visibility.published(address)
        visibility.wait(address, None)

    def is_open(_: object) -> bool:
        return thread is None or not thread.closing

    janitor = Janitor(log, projector, rules.policies, clock=clock, wait=wait, owns=is_open)
    if settings.sweep_seconds and isinstance(log, SqliteLog):
        thread = stack.enter_context(
            closing(Periodic("sweep", settings.sweep_seconds, janitor.sweep))
        )
    return janitor


def is_ahead(index: Index, log: Log) -> bool:
    """Whether it has read further than the log goes, as after the log was put back from a copy."""
    positions = enumerate(index.watermark(p).position for p in range(log.partitions))
    return any(position and position > log.end(partition) for partition, position in positions)


def _follows(index: Index, log: SqliteLog) -> bool:
    """Whether the index was built from this log. Not if the log is an older copy."""
    if is_ahead(index, log):
        return False
    if (last := log.operation_before(index.watermark(0).position)) is None:
        return True
    store = Store(index, last.scope)
    try:
        return store.archived or store.operation(last.operation.id) == last
    except Unavailable as error:
        if index.damaged or isinstance(error, DamagedIndex):
            return False
        raise


def open_parts(
    settings: Settings, clock: Clock = system_clock, metrics: "Metrics | None" = None
) -> Parts:
    """Open everything that a client needs. On a directory, that includes a writer."""
    read_priority = ReadPriority()
    embedder = Embedder(settings, read_priority.yield_to_reads)
    rules = open_rules(settings, embedder, metrics, read_priority.yield_to_reads)
    reranker = Reranker(settings.reranker, settings).score if settings.reranker else None
    ranker = Ranker(embedder, rules.attributes, weights_with(settings.ranking), reranker)
    visibility: Visibility
    with ExitStack() as stack:
        log = stack.enter_context(closing(open_log(settings)))
        embedded = isinstance(log, SqliteLog)
        cache = settings.cache_dir / log.store_id / "clients"
        folder = settings.directory / "index" if embedded else cache
        projector = open_projector(stack, settings, log, folder, metrics)
        if not isinstance(log, SqliteLog):
            visibility = Follower(log, projector, patience=settings.timeout)
        else:
            writer = Writer(
                log,
                0,
                log.tail(0),
                projector,
                embedder,
                rules,
                clock=clock,
                yield_to_reads=read_priority.yield_to_reads,
                on_visible=metrics.record if metrics else lambda report: None,
            )
            writer.catch_up()  # now, so that a long replay does not hold the log's lock later
            on_retry = metrics.retries.inc if metrics else lambda: None
            visibility = WriterThread(
                log, writer, batch_size=settings.batch_size, on_retry=on_retry
            )
        stack.enter_context(closing(visibility))
        touches = Touches(log, visibility, clock, settings.touch_seconds)
        stack.enter_context(closing(touches))
        janitor = _janitor(stack, settings, log, projector, rules, visibility, clock)
        parts = Parts(
            settings,
            log,
            projector,
            embedder,
            rules,
            ranker,
            visibility,
            read_priority,
            touches,
            janitor,
            clock,
            metrics,
        )
        if settings.refiner_model and embedded:
            _start_refiner(stack, parts)
        parts.resources.push(stack.pop_all())
        return parts
