"""Choose the log and the index that the settings name. Nothing else knows which are in use."""

from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from memstream.consumers.archive import Archive
from memstream.consumers.embedded import WriterThread
from memstream.consumers.janitor import Janitor
from memstream.consumers.periodic import Periodic
from memstream.consumers.projector import Projector
from memstream.consumers.rebuild import repairing
from memstream.consumers.right_of_way import RightOfWay
from memstream.consumers.touches import Touches
from memstream.consumers.visibility import Follower, Visibility, keeping_up
from memstream.consumers.writer import Clock, Writer, system_clock
from memstream.pipeline.adapters.edge_index import EdgeIndex
from memstream.pipeline.adapters.embedder import Embedder
from memstream.pipeline.adapters.fact_models import OnnxFactModels
from memstream.pipeline.adapters.index import Index
from memstream.pipeline.adapters.log import Address, Log
from memstream.pipeline.adapters.logs import open_log
from memstream.pipeline.adapters.reranker import Reranker
from memstream.pipeline.adapters.sqlite_log import SqliteLog
from memstream.pipeline.recall import Ranker
from memstream.pipeline.stages.language.attributes import Attributes
from memstream.pipeline.stages.language.statements import describe
from memstream.pipeline.stages.policy import Policies
from memstream.pipeline.stages.reading import Rules
from memstream.pipeline.stages.signals import weights_with
from memstream.pipeline.store import Store
from memstream.schemas.errors import InvalidInput, Unavailable
from memstream.schemas.settings import Settings, read_toml

if TYPE_CHECKING:
    from memstream.consumers.metrics import Metrics


@dataclass(frozen=True)
class Parts:
    """What a client works with."""

    settings: Settings
    log: Log
    index: Index
    projector: Projector
    embedder: Embedder
    rules: Rules
    ranker: Ranker
    visibility: Visibility
    right_of_way: RightOfWay
    touches: Touches
    janitor: Janitor
    clock: Clock
    metrics: "Metrics | None"  # a library or a short command has no use for them
    resources: ExitStack


def open_index(settings: Settings, store_id: str, folder: Path) -> Index:
    if settings.index is None:
        return EdgeIndex(folder, store_id, settings)
    if not settings.index.startswith(("http://", "https://")):
        raise InvalidInput("index must be a Qdrant server's URL, such as http://localhost:6333")
    from memstream.pipeline.adapters.server_index import ServerIndex, qdrant_at

    return ServerIndex(qdrant_at(settings), store_id, settings)


def open_rules(settings: Settings, embedder: Embedder) -> Rules:
    added = read_toml(settings.attributes) if settings.attributes else None
    return Rules(
        Attributes(added),
        OnnxFactModels(settings),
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


def _start_refiner(
    stack: ExitStack,
    settings: Settings,
    log: Log,
    index: Index,
    embedder: Embedder,
    folder: Path,
    clock: Clock,
    metrics: "Metrics | None",
) -> None:
    """Of the processes that share a directory, the one that holds this lock pays for the calls."""
    from memstream.consumers.metrics import Metrics
    from memstream.consumers.refiner import Refiner, RefinerThread

    turn = FileLock(folder / "refiner.lock", thread_local=False)

    def owns(_: object) -> bool:
        with suppress(Timeout):
            turn.is_locked or turn.acquire(blocking=False)
        return turn.is_locked

    stack.callback(turn.release)
    refiner = Refiner(settings, log, index, embedder, metrics or Metrics(), owns=owns, clock=clock)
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
    """On a directory it has a thread. On Kafka that is left to the workers."""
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
    """False if the log was put back from an older copy, even one that has grown again since."""
    if is_ahead(index, log):
        return False
    if (last := log.operation_before(index.watermark(0).position)) is None:
        return True
    store = Store(index, last.scope)
    try:
        return store.archived or store.operation(last.operation.id) == last
    except Unavailable:
        if index.damaged:
            return False
        raise


def open_parts(
    settings: Settings, clock: Clock = system_clock, metrics: "Metrics | None" = None
) -> Parts:
    embedder = Embedder(settings)
    rules = open_rules(settings, embedder)
    reranker = Reranker(settings.reranker, settings) if settings.reranker else None
    ranker = Ranker(embedder, rules.attributes, weights_with(settings.ranking), reranker)
    visibility: Visibility
    right_of_way = RightOfWay()
    with ExitStack() as stack:
        log = stack.enter_context(closing(open_log(settings)))
        if not isinstance(log, SqliteLog):
            folder = settings.cache_dir / log.store_id / "clients"
            index = stack.enter_context(closing(open_index(settings, log.store_id, folder)))
            if not index.shared and is_ahead(index, log):
                index.clear()
            projector = Projector(index, Archive(log, settings), embedder.name)
            visibility = Follower(log, projector, patience=settings.timeout)
            stack.enter_context(closing(keeping_up(log, projector, settings.flush_seconds)))
        else:
            folder = settings.directory
            index = stack.enter_context(
                closing(open_index(settings, log.store_id, folder / "index"))
            )
            if not _follows(index, log):
                index.clear()
            projector = Projector(index, Archive(log, settings), embedder.name)
            writer = Writer(
                log,
                0,
                log.tail(0),
                projector,
                embedder,
                rules,
                clock=clock,
                give_way=right_of_way.give_way,
                on_visible=metrics.record if metrics else lambda report: None,
            )
            writer.catch_up()  # now, so that a long replay does not hold the log's lock later
            on_retry = metrics.retries.inc if metrics else lambda: None
            visibility = WriterThread(
                log, writer, batch_size=settings.batch_size, on_retry=on_retry
            )
        stack.enter_context(closing(repairing(log, projector, metrics)))
        stack.enter_context(closing(visibility))
        touches = Touches(log, visibility, clock, settings.touch_seconds)
        stack.enter_context(closing(touches))
        janitor = _janitor(stack, settings, log, projector, rules, visibility, clock)
        if settings.refiner_model and isinstance(log, SqliteLog):
            _start_refiner(stack, settings, log, index, embedder, folder, clock, metrics)
        return Parts(
            settings,
            log,
            index,
            projector,
            embedder,
            rules,
            ranker,
            visibility,
            right_of_way,
            touches,
            janitor,
            clock,
            metrics,
            stack.pop_all(),
        )
