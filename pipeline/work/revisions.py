"""The handlers of `plan` and `put`. Each stores a whole new revision, and no model reads it."""

from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar, Unpack

import orjson

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.store.kinds import kind_and_key
from memstream.pipeline.store.selection import Fields, select
from memstream.pipeline.text.redact import mask_value
from memstream.pipeline.write import series
from memstream.schemas.entries import JsonRecord, Plan, fetched
from memstream.schemas.errors import Conflict
from memstream.schemas.events import MAX_STEPS, PlanEvent, PutEvent
from memstream.schemas.fields import microseconds
from memstream.schemas.memories import UNFINISHED, Step, is_seen_in

R = TypeVar("R", Plan, JsonRecord)

_PLAN_CHARS = 4000
_PREVIEW_CHARS = 1000


class _Series(Generic[R]):
    """The revisions of one plan or record, in the event's project."""

    def __init__(self, decision: Decision, model: type[R], key: str) -> None:
        self._decision, self._key = decision, key
        self._model: type[R] = model
        self._kind = model.model_fields["kind"].default
        self._id = decision.draft.scope.id_in(decision.project, self._kind, key)
        self._every = select(self._kind, part_of=self._id)
        self.latest: R | None = self.newest(flag="latest")

    def newest(self, before: int | None = None, **fields: Unpack[Fields]) -> R | None:
        """The last one stored that has these fields, and an `order` below `before`."""
        wanted = self._every.where(**fields).between("order", None, before)
        found = self._decision.draft.find(self._model, wanted, newest=1)
        return found[0] if found else None

    @property
    def current(self) -> R | None:
        at = self._decision.prepared.at
        return self.latest if self.latest and self.latest.public(at).state == "current" else None

    def shown(self) -> R | None:
        """What a read gives: its own current one, or else one of the key that its project sees."""
        if self.current:
            return self.current
        project, at = self._decision.project, microseconds(self._decision.prepared.at)
        others = select(flag="current", key=kind_and_key(self._kind, self._key)).above("end", at)
        found = self._decision.draft.find(self._model, others)
        return fetched((other for other in found if is_seen_in(project, other.project)), project)

    def start(self, *, follows: bool) -> datetime:
        """When a new revision begins. Only one that its sender dated can go into the past."""
        prepared = self._decision.prepared
        if self.latest and (follows or not prepared.dated):
            return max(prepared.at, self.latest.valid_from)
        return prepared.at

    def add(self, start: datetime, above: int = 0, **fields: Any) -> None:
        """Store a revision. Its number is one that the series has never had, and is `above`."""
        draft, prepared = self._decision.draft, self._decision.prepared
        event, last = prepared.event, self.newest()
        revision = self._model(
            id=draft.scope.id(self._kind, "revision", prepared.event_id),
            series=self._id,
            number=max(last.number if last else 0, above) + 1,
            key=self._key,
            sources=[prepared.event_id],
            valid_from=start,
            project=event.project,
            agent=event.agent,
            conversation=event.conversation,
            **fields,
        )
        draft.put(revision)
        if self.latest and start < self.latest.valid_from:
            series.derive(draft, self._id)
        elif self.latest:  # the usual case, whose cost must not grow with the series
            draft.put(series.ended(self.latest, start))


def put(decision: Decision, event: PutEvent) -> list[str]:
    records = _Series(decision, JsonRecord, event.key)
    shown = records.shown()
    version = shown.number if shown else 0
    # "Only if absent" asks about the project's own record, which it may then create.
    if event.if_version not in (None, version) and (event.if_version or records.current):
        found = f"is at version {version}, not {event.if_version}" if shown else "does not exist"
        raise Conflict(f"the record {found}")
    start = records.start(follows=event.if_version is not None)
    preview = orjson.dumps(mask_value(event.value, event.key)).decode()
    records.add(
        start,
        above=version,
        text=f"{event.key}: {preview}"[:_PREVIEW_CHARS],
        value=event.value,
        expires_at=start + timedelta(seconds=event.ttl) if event.ttl else None,
    )
    return []


def plan(decision: Decision, event: PlanEvent) -> list[str]:
    plans = _Series(decision, Plan, event.name)
    if event.merge:
        last = plans.newest(conversation=event.conversation)
        while last and last.withdrawn:
            last = plans.newest(before=last.order, conversation=event.conversation)
        steps = _merged(last.steps or [] if last and last.live else [], event)
        if not steps:
            return ["the plan has no such step"]
    else:
        steps = [Step(text=s.text.strip(), status=s.status or "todo", id=s.id) for s in event.steps]
    start = plans.start(follows=event.merge)
    if (current := plans.current) and current.steps == steps and current.valid_from <= start:
        if (current.agent, current.conversation) == (event.agent, event.conversation):
            return ["the plan is unchanged"]
    listed = "; ".join(f"[{step.status}] {step.text}" for step in steps) or "no steps"
    plans.add(start, text=f"{event.name}: {listed}"[:_PLAN_CHARS], steps=steps)
    return []


def _merged(before: list[Step], event: PlanEvent) -> list[Step]:
    """The steps with the event's changes. Past the limit, the oldest finished ones go first."""
    steps = {step.id or place: step for place, step in enumerate(before)}
    for given in event.steps:
        known = steps.get(given.id or "", Step(text="", id=given.id))
        change = {"text": given.text.strip() or known.text, "status": given.status or known.status}
        if change["text"]:
            steps[given.id or ""] = known.model_copy(update=change)
    finished_first = sorted(steps, key=lambda name: steps[name].status in UNFINISHED)
    surplus = finished_first[: max(0, len(steps) - MAX_STEPS)]
    return [step for name, step in steps.items() if name not in surplus]
