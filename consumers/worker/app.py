"""The Faust app of `memstream worker`. It joins the group, and gives each lane its deliveries."""

import asyncio
import logging
import signal
import time
from collections.abc import Set
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import faust
from faust.types import TP

from memstream.consumers.monitoring.metrics import Metrics
from memstream.consumers.monitoring.monitor import Monitor
from memstream.consumers.refiner import Refiner, RefinerThread
from memstream.consumers.upkeep.janitor import Janitor
from memstream.consumers.upkeep.periodic import attempt
from memstream.consumers.wiring import is_ahead, open_projector, open_rules, warm_up
from memstream.consumers.worker.faust_transport import CommittedTransport
from memstream.consumers.worker.lane import Delivery, Lane
from memstream.consumers.writing.projector import Projector
from memstream.consumers.writing.writer import Writer, system_clock
from memstream.pipeline.adapters.log.kafka.log import KafkaLog, arrival
from memstream.pipeline.adapters.log.kafka.security import login, tls_context
from memstream.pipeline.adapters.log.protocol import Address, Fenced, Tail
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.schemas.errors import Conflict, Error, Unavailable
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import Settings

_logger = logging.getLogger("memstream.worker")

_SILENT_SECONDS = 60
_CHECK_SECONDS = 5


@dataclass
class Health:
    """What the health checks answer. An outage fails neither, as a restart would not mend it."""

    heard_at: float | None = None  # from the event loop, once that has started
    joined: bool = False
    stopping: bool = False

    def is_alive(self) -> bool:
        return self.heard_at is None or time.monotonic() - self.heard_at < _SILENT_SECONDS

    def is_ready(self) -> bool:
        return self.joined and not self.stopping


def run_worker(settings: Settings, metrics: Metrics, health: Health) -> None:
    """Serve until SIGINT or SIGTERM."""
    embedder = Embedder(settings)
    with ExitStack() as stack:
        log = stack.enter_context(closing(KafkaLog(settings)))
        log.check_events()
        folder = settings.cache_dir / log.store_id / "workers"
        projector = open_projector(stack, settings, log, folder, metrics)
        index = projector.index
        if is_ahead(index, log):  # a shared one: other workers may be writing it, so it stays
            raise Conflict("the index is ahead of the oplog; run `memstream rebuild`")
        metrics.watch(stack.enter_context(closing(Monitor(log, index))), settings.freshness_seconds)
        worker = _Worker(settings, log, projector, embedder, metrics, health)
        if settings.refiner_model:
            refiner = Refiner(settings, log, index, embedder, metrics, owns=worker.owns)
            stack.enter_context(closing(RefinerThread(refiner)))
        asyncio.run(worker.serve())
    _logger.info("Stopped; what is not decided waits in the events topic")


def _credentials(settings: Settings) -> faust.SASLCredentials | faust.SSLCredentials | None:
    context = tls_context(settings)
    if sasl := login(settings):
        return faust.SASLCredentials(**sasl, ssl_context=context)
    return faust.SSLCredentials(context) if context else None


@dataclass
class _Worker:
    settings: Settings
    log: KafkaLog
    projector: Projector
    embedder: Embedder
    metrics: Metrics
    health: Health

    def __post_init__(self) -> None:
        self._rules = open_rules(self.settings, self.embedder, self.metrics)
        warm_up(self.embedder, self._rules)
        self._lanes: dict[int, Lane] = {}
        self.metrics.partitions.set_function(lambda: len(self._lanes))
        self._janitor = self._new_janitor()
        self._stop = asyncio.Event()
        self._failure: Exception | None = None

    def owns(self, scope: ScopeKey) -> bool:
        return self.log.partition_of(scope) in self._lanes

    async def serve(self) -> None:
        self._loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            self._loop.add_signal_handler(number, self._stop.set)
        self._app = self._build_app()
        starting = asyncio.create_task(self._app.start())
        try:
            while not self._stop.is_set():
                self.health.heard_at = time.monotonic()
                if starting.done():
                    starting.result()
                if self._app.crashed:
                    raise Unavailable(f"the consumer stopped: {self._app.crash_reason!r}")
                await asyncio.sleep(0.1)
        except Error:
            raise
        except Exception as error:
            raise Unavailable(f"the consumer could not start: {error!r}") from error
        finally:
            self.health.stopping = True
            await self._release()
            starting.cancel()
            await self._app.stop()
        if self._failure:
            raise self._failure

    def _build_app(self) -> Any:
        session = self.settings.session_timeout
        folder = self.settings.cache_dir / self.log.store_id / "faust"
        folder.mkdir(parents=True, exist_ok=True)  # Faust makes its folder, but not the parents
        app: Any = faust.App(
            self.log.cluster.group,
            broker=[f"kafka://{server}" for server in self.log.cluster.servers.split(",")],
            broker_credentials=_credentials(self.settings),
            datadir=folder,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            # Otherwise a revocation waits without limit for events that are not acknowledged.
            stream_wait_empty=False,
            stream_recovery_delay=0,
            broker_session_timeout=session,
            broker_heartbeat_interval=session / 10,
            broker_commit_interval=1,
            consumer_auto_offset_reset="earliest",
        )
        app.transport = CommittedTransport(app.conf.broker_consumer, app)
        topic = app.topic(self.log.cluster.events, key_serializer="raw", value_serializer="raw")
        app.agent(topic, name="writer")(self._feed)
        if self.settings.sweep_seconds:
            app.timer(self.settings.sweep_seconds, name="janitor")(self._sweep)
        app.timer(_CHECK_SECONDS, name="topics")(self._check_topics)
        app.on_partitions_assigned.connect(self._assigned)
        app.on_partitions_revoked.connect(self._revoked)
        return app

    async def _feed(self, stream: Any) -> None:
        async for event in stream.noack().events():
            message = event.message
            delivery = Delivery(
                arrival(message.offset, message.value, message.timestamp * 1000),
                partial(self._loop.call_soon_threadsafe, event.ack),
            )
            # With no lane yet, the event is left to the one that opens and reads the backlog.
            if lane := self._lanes.get(message.partition):
                lane.offer(delivery)

    async def _check_topics(self) -> None:
        try:
            await asyncio.to_thread(self.log.check_events, ask=True)
        except Conflict as error:
            self._lane_failed(error)
        except Unavailable as error:
            _logger.warning("Cannot check the topics: %s", error)

    async def _sweep(self) -> None:
        await asyncio.to_thread(attempt, "sweep", self._janitor.sweep)

    def _new_janitor(self) -> Janitor:
        """A new janitor's first sweep is thorough, as partitions that just came need."""
        policies = self._rules.policies
        return Janitor(self.log, self.projector, policies, system_clock, self._wait_for, self.owns)

    def _wait_for(self, address: Address) -> None:
        while self.projector.index.watermark(address.partition).offset < address.offset:
            if address.partition not in self._lanes:
                raise Unavailable(f"partition {address.partition} has moved")
            time.sleep(0.005)

    async def _assigned(self, app: object, assigned: Set[TP], **_: object) -> None:
        await self._release()
        self._janitor = self._new_janitor()
        # Partitions that were added later are not the store's. What waits in its own is decided.
        for partition in sorted(
            tp.partition for tp in assigned if tp.partition < self.log.partitions
        ):
            self._lanes[partition] = self._open_lane(partition)
        self.health.joined = True
        _logger.info("Assigned partitions %s", list(self._lanes))

    def _open_lane(self, partition: int) -> Lane:
        def open_writer(tail: Tail) -> Writer:
            using = self.projector, self.embedder, self._rules
            return Writer(self.log, partition, tail, *using, on_visible=self.metrics.record)

        return Lane(
            self.log,
            partition,
            open_writer,
            batch_size=self.settings.batch_size,
            on_retry=self.metrics.retries.inc,
            tidy_seconds=self.settings.erasure_seconds,
            on_failure=partial(self._loop.call_soon_threadsafe, self._lane_failed),  # type: ignore[arg-type]
        )

    async def _revoked(self, app: object, revoked: Set[TP], **_: object) -> None:
        await self._release()

    async def _release(self) -> None:
        """Stop every lane. One that is slow to stop is harmless: its successor fences it."""
        lanes, self._lanes = list(self._lanes.values()), {}
        for lane in lanes:
            lane.revoke()
        patience = self.settings.session_timeout / 2
        await asyncio.gather(*(asyncio.to_thread(lane.join, patience) for lane in lanes))

    def _lane_failed(self, error: Exception) -> None:
        if not isinstance(error, Fenced):
            self._failure = error
            self._stop.set()
            return
        # Fencing again in place could take the partition from its rightful owner, so the group
        # is asked who that is. Neither Faust nor aiokafka has a public call for this.
        _logger.warning("Rejoining the group: %s", error)
        thread = self._app.consumer._thread
        thread.thread_loop.call_soon_threadsafe(thread._consumer._coordinator.request_rejoin)
