"""For `write/actions.py`: count a failure's repeats, and turn it into a lesson once it is fixed.

Each error of an action has a slot. A failure is a fact there, and its lesson supersedes it, so
whatever finds the failure leads to the fix.
"""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.derive import claims_of
from memstream.pipeline.facts.exact import plain
from memstream.pipeline.store.kinds import subject_and_key
from memstream.pipeline.store.selection import select
from memstream.pipeline.text.tokens import shortened
from memstream.pipeline.text.words import content_terms, tokenise
from memstream.pipeline.write.prepare import FAILED, attempted
from memstream.schemas.entries import ATTEMPT, LESSON, Claim, Episode, Fact, Shape
from memstream.schemas.events import ActionEvent
from memstream.schemas.fields import microseconds

_FAILURE_KEY = "failed attempt"
_RETRY = "retry"  # the attribute of a lesson with nothing to teach, which no block shows unasked
_MAX_CHANGES = 8
_MAX_CLOSED = 20  # a success closes every failure, but only the latest give lessons
_ERROR_TOKENS, _NOTE_TOKENS, _CHANGE_TOKENS = 70, 150, 40
_MAX_CHAINED = 8
# What can go before a command, and leave it the same command.
_LAUNCHER = re.compile(
    r"\A(?:(?:[A-Z_]+=\S*|sudo|npx|(?:uv|poetry|pipenv) run|(?:bundle|pnpm) exec|python3? -m) +)+"
)
# What differs between two runs that fail in the same way.
_INCIDENTAL = re.compile(
    r"""\d{4}-\d\d-\d\d(?:T|\b) | \d\d?:\d\d:\d\d(?:[.,]\d+)?     # dates and times
      | \b\d+(?:\.\d+)?\ ?(?:[mµun]?s|sec|seconds?|m|min)\b        # durations
      | \b0x[0-9a-f]+ | \b(?=[a-f-]*\d)[0-9a-f-]{12,}\b            # addresses and generated ids
      | \b(?:pid|line)\ \d+ | (?<=\w):\d+:\d+                      # processes, places in a file
    """,
    re.VERBOSE | re.IGNORECASE,
)


def subject_of(event: ActionEvent) -> str:
    return event.target[:256]


def outcome(text: str, episode_ids: list[str], attribute: str | None = None) -> dict[str, Any]:
    """The fields of a claim that an action makes."""
    values = content_terms(tokenise(text[:300]))[:8]
    shape = Shape(values=values, lasting=attribute == LESSON, attribute=attribute)
    return {"text": text, "shape": shape, "episode_ids": episode_ids}


def _signature(event: ActionEvent, passages: Sequence[str]) -> str:
    """What two failures have in common if they are the same one."""
    how = " ".join(passages).partition(FAILED)[2]
    return f"{attempted(event)} {plain(_INCIDENTAL.sub('', how))}"


def _open_failures(decision: Decision, event: ActionEvent, targets: list[str]) -> list[Fact]:
    """The failures of this action on these targets that nothing has closed, oldest first."""
    every = select("fact", flag="failure", project=event.project)
    # Most actions meet no failure at all, and a batch asks this only once.
    if not decision.draft.find(Fact, every, newest=1):
        return []
    tried = [event.model_copy(update={"target": target}) for target in targets]
    same = every.where(key=[subject_and_key(subject_of(action), _FAILURE_KEY) for action in tried])
    found = decision.draft.find(Fact, same.above("end", microseconds(decision.prepared.at)))
    return [fact for fact in found if any(_is_of(fact, attempted(action)) for action in tried)]


def _shown_to_work(event: ActionEvent) -> list[str]:
    """The targets that a success speaks for. If `a && sudo b` ran, then so did `a`, and `b`."""
    steps = [step.strip() for step in event.target.split("&&")]
    if event.action != "run" or len(steps) > _MAX_CHAINED or re.search("[|;]", event.target):
        return [event.target]
    runs = [" && ".join(steps[start:end]) for start, end in combinations(range(len(steps) + 1), 2)]
    return [event.target, *runs, *(_LAUNCHER.sub("", run) for run in runs)]


def _is_of(failure: Fact, attempt: str) -> bool:
    told, failed, _ = failure.text.partition(FAILED)
    return told == attempt if failed else attempt.startswith(told)  # a long one is cut short


def _live_claims(decision: Decision, fact: Fact) -> list[Claim]:
    return [c for c in claims_of(decision.draft, fact.slot) if c.fact_id == fact.id and c.live]


def claim_failure(
    decision: Decision, event: ActionEvent, episode: Episode, passages: Sequence[str]
) -> None:
    fields = outcome(episode.text, [episode.id], ATTEMPT)
    decision.add(subject_of(event), _FAILURE_KEY, _signature(event, passages), many=True, **fields)


def count_repeat(decision: Decision, event: ActionEvent, passages: Sequence[str]) -> bool:
    """If this very failure is open already, count it there. Then it needs no episode."""
    value = decision.draft.scope.id("value", _signature(event, passages))
    for failure in _open_failures(decision, event, [event.target]):
        if failure.value == value and failure.valid_from <= decision.prepared.at:
            cited = _live_claims(decision, failure)[0].episode_ids
            decision.repeat(failure, **outcome(passages[0], cited, ATTEMPT))
            return True
    return False


def close_failures(
    decision: Decision, event: ActionEvent, success: Episode, *, learning: bool
) -> list[str]:
    """End the failures that this success follows. When `learning`, each leaves a lesson."""
    found = _open_failures(decision, event, _shown_to_work(event))
    failures = [f for f in found if f.stated_at <= success.valid_from]
    for failure in failures:
        if learning and failure in failures[-_MAX_CLOSED:]:
            changes = _changes(decision, failure, failures, success)
            _claim_lesson(decision, event, failure, changes, success)
        # This keeps the failure closed if its lesson goes, as when a change in it is undone.
        decision.retract(failure, text=success.text, episode_ids=[success.id])
    return [f"closed {len(failures)} failure{'s' * (len(failures) > 1)}"] if failures else []


def _changes(
    decision: Decision, failure: Fact, failures: list[Fact], success: Episode
) -> list[Episode]:
    """The last few changes before this error was gone: before the next error, or the success."""
    since = select(flag="change", project=success.project).where(flag="current")
    since = since.above("order", failure.order).up_to("start", microseconds(success.valid_from))
    next_errors = [f.order for f in failures if f.valid_from > failure.stated_at]
    for end in (*next_errors[:1], success.order):
        before = since.between("order", None, end)
        if found := decision.draft.find(Episode, before, newest=4 * _MAX_CHANGES):
            different = {episode.text: episode for episode in reversed(found)}
            return list(different.values())[:_MAX_CHANGES][::-1]
    return []


def _claim_lesson(
    decision: Decision, event: ActionEvent, failure: Fact, changes: list[Episode], success: Episode
) -> None:
    told = _live_claims(decision, failure)[0]
    fix = [shortened(event.note, _NOTE_TOKENS)] if event.note else []
    if not event.target.startswith(failure.subject or ""):
        fix.append(f"It worked as: {shortened(event.target, _CHANGE_TOKENS)}")
    if changes:
        listed = "; ".join(shortened(change.text, _CHANGE_TOKENS) for change in changes)
        fix.append(f"It worked after: {listed}")
    attribute = LESSON if fix else _RETRY
    if not fix and decision.draft.find(
        Fact, select(slot=failure.slot, flag="lesson").where(flag="current")
    ):
        return  # what an earlier lesson says is worth more than that it passed again
    error = shortened(told.text.partition(FAILED)[2].strip(": "), _ERROR_TOKENS)
    what = shortened(f"{event.action} {failure.subject}", _CHANGE_TOKENS)
    problem = f'"{error}" ({what})' if error else what
    text = f"Fix for {problem}: {'. '.join(fix) or 'It worked when tried again'}"
    decision.supersede(
        failure,
        plain(text),
        **outcome(text, [success.id], attribute),
        key=attribute,
        quotes=[told.id, *told.episode_ids, *(change.id for change in changes)],
        sources=[told.event_id, *(e.sources[0] for e in (*changes, success))],
    )
