"""Ask a language model about new turns, and propose claims through the writer.

It keeps no checkpoint. An episode is marked as unrefined until a proposal on it is decided, so
after a crash the work is simply found again, and a replay finds none.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

from memstream.consumers.monitoring.metrics import Metrics
from memstream.consumers.writing.failures import Retries
from memstream.consumers.writing.writer import Clock, system_clock
from memstream.pipeline.adapters.index.protocol import Index
from memstream.pipeline.adapters.log.protocol import Log
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.pipeline.adapters.models.language_model import CallFailed, LanguageModel
from memstream.pipeline.facts.prompt import SCHEMA, Prompt
from memstream.pipeline.facts.proposals import is_grounded
from memstream.pipeline.store.scoped import Store
from memstream.pipeline.store.selection import select
from memstream.pipeline.text.redact import redact
from memstream.schemas.entries import Claim, Episode, Fact, Summary
from memstream.schemas.errors import Error
from memstream.schemas.events import ProposalEvent, encode_event
from memstream.schemas.scope import ScopeKey, digest
from memstream.schemas.settings import Settings

_NEAREST = 4
_MAX_FACTS = 40
_MAX_TURNS = 100
_POLL = 0.25
_MAX_PAUSE = 60.0

Thread = tuple[str | None, str | None]  # a project, and a conversation in it


class Stopped(Exception):
    pass


@dataclass
class Refiner:
    settings: Settings
    log: Log
    index: Index
    embedder: Embedder
    metrics: Metrics
    owns: Callable[[ScopeKey], bool]  # whether this process looks after a scope
    clock: Clock = system_clock

    def __post_init__(self) -> None:
        self._model = LanguageModel(self.settings)
        self._undecided: dict[tuple[ScopeKey, Thread], str] = {}
        self.stopping = threading.Event()
        # Held except during a model call, so that closing need not wait for one.
        self.using_store = threading.Lock()

    def refine_due(self) -> None:
        """Publish a proposal for each conversation that has turns waiting."""
        with self.using_store:
            self._check_running()
            self._undecided = {
                key: event_id
                for key, event_id in self._undecided.items()
                if self.owns(key[0])
                and not Store(self.index, key[0]).operation(key[0].operation_id(event_id))
            }
            scopes = [
                scope for scope in self.index.scopes(select(flag="unrefined")) if self.owns(scope)
            ]
        for scope in scopes:
            self._refine(Store(self.index, scope))

    def _check_running(self) -> None:
        if self.stopping.is_set():
            raise Stopped

    def _refine(self, store: Store) -> None:
        with self.using_store:
            self._check_running()
            jobs = [self._prepare(store, waiting) for waiting in self._due(store)]
        for prompt, blank in jobs:
            proposal = self._consult(prompt, blank)
            with self.using_store:
                self._check_running()
                raw = encode_event(redact(proposal))
                self.log.publish([(store.scope, raw)], written_at=self.clock())
                thread = proposal.project, proposal.conversation
                self._undecided[store.scope, thread] = proposal.id or ""

    def _due(self, store: Store) -> Iterator[list[Episode]]:
        """The waiting turns of each conversation that has enough of them, or has paused."""
        waiting: dict[Thread, list[Episode]] = {}
        for entry in islice(store.find(select(flag="unrefined")), 1000):
            if isinstance(entry, Episode):
                waiting.setdefault((entry.project, entry.conversation), []).append(entry)
        paused = self.clock() - timedelta(seconds=self.settings.refiner_delay)
        size = self.settings.refiner_turns
        for thread, episodes in waiting.items():
            due = len(episodes) >= size or (episodes[-1].recorded_at or paused) <= paused
            if due and (store.scope, thread) not in self._undecided:
                yield episodes[:size]

    def _prepare(self, store: Store, waiting: list[Episode]) -> tuple[Prompt, ProposalEvent]:
        scope, project, conversation = store.scope, waiting[0].project, waiting[0].conversation
        said = select(flag="turn", project=project, conversation=conversation).where(flag="current")
        said = said.between("order", None, waiting[-1].order)
        context: list[Episode] = []
        for turn in islice(store.find(said, newest_first=True, page=32), _MAX_TURNS - len(waiting)):
            context += [turn] if isinstance(turn, Episode) and not turn.unrefined else []
            if turn.order < waiting[0].order:
                break
        turns = sorted([*context, *waiting], key=lambda episode: episode.order)
        stored = store.entries([scope.id_in(project, "summary", conversation)])
        summary = next((entry for entry in stored if isinstance(entry, Summary)), None)
        facts = list({fact.id: fact for fact in self._facts(store, waiting)}.values())[:_MAX_FACTS]
        instructions = self.settings.refiner_instructions.get(scope.tenant, "")
        blank = ProposalEvent(
            id=f"refiner-{digest(*(f'{e.id}/{e.version}' for e in waiting))}",
            tenant=scope.tenant,
            user=scope.user,
            project=project,
            conversation=conversation,
            episodes=[turn.id for turn in turns],
            memories=[fact.id for fact in facts],
            summary_version=summary.version if summary else 0,
        )
        return Prompt(turns, facts, summary.text if summary else "", instructions), blank

    def _facts(self, store: Store, episodes: list[Episode]) -> Iterator[Fact]:
        """The facts to show: those that these turns stated or ended, and the nearest others."""
        own = select("claim", cites=[episode.id for episode in episodes])
        claims = [claim for claim in store.find(own) if isinstance(claim, Claim) and claim.live]
        times = {claim.at for claim in claims}
        for fact in store.find(select("fact", slot=[claim.slot for claim in claims])):
            if isinstance(fact, Fact) and fact.state != "forgotten":
                if fact.valid_to in (None, *times):
                    yield fact
        for vector in self.embedder.embed(episode.text for episode in episodes).values():
            current = select("fact", flag="current", project=[episodes[0].project, None])
            scores = store.search(current, vector, _NEAREST)
            nearest = sorted(store.memories(list(scores), current), key=lambda f: -scores[f.id])
            yield from (fact for fact in nearest if isinstance(fact, Fact))

    def _consult(self, prompt: Prompt, blank: ProposalEvent) -> ProposalEvent:
        attempts = self.settings.refiner_attempts
        for attempt in range(1, attempts + 1):
            try:
                return self._ask(prompt, blank)
            except CallFailed as failure:
                cause = failure.cause
                self.metrics.refiner_failures.labels(cause).inc()
                pause = min(max(0.25 * 2**attempt, failure.retry_after), _MAX_PAUSE)
            if attempt < attempts and self.stopping.wait(pause):
                raise Stopped
        return blank.model_copy(update={"failure": f"{cause}, after {attempts} attempts"})

    def _ask(self, prompt: Prompt, blank: ProposalEvent) -> ProposalEvent:
        self._check_running()
        answer = self._model.ask(prompt.system, prompt.user, SCHEMA)
        self.metrics.refiner_tokens.labels("in").inc(max(answer.tokens_in, 0))
        self.metrics.refiner_tokens.labels("out").inc(max(answer.tokens_out, 0))
        if answer.fault:
            raise CallFailed(answer.fault)
        try:
            claims, summary = prompt.read(answer.text)
            proposal = ProposalEvent(**{**dict(blank), "claims": claims, "summary": summary})
        except ValueError:
            raise CallFailed("malformed") from None
        shown = {*blank.episodes}, {*blank.memories}
        self.metrics.refiner_rejected.inc(sum(not is_grounded(claim, *shown) for claim in claims))
        return proposal

    def close(self) -> None:
        self._model.close()


class RefinerThread:
    """Runs a refiner beside the writer. What is left at closing waits for the next one."""

    def __init__(self, refiner: Refiner) -> None:
        self._refiner = refiner
        threading.Thread(target=self._run, name="memstream-refiner", daemon=True).start()

    def _run(self) -> None:
        pause, retries = _POLL, Retries("the refiner", lambda: None, longest_pause=_MAX_PAUSE)
        try:
            while not self._refiner.stopping.wait(pause):
                try:
                    self._refiner.refine_due()
                    retries.succeeded()
                    pause = _POLL
                except Error as error:
                    pause = _POLL + retries.failed(error)
        except Stopped:
            pass
        finally:
            self._refiner.close()

    def close(self) -> None:
        self._refiner.stopping.set()
        with self._refiner.using_store:
            pass
