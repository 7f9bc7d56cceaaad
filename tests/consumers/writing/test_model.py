"""Random writes, undos, rollbacks, erasures, sweeps, crashes and redeliveries, against a model."""

import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import memstream
from memstream.pipeline.adapters.models import embedder
from support.scopes import files_holding, in_days

USERS = st.sampled_from(["kim", "kim", "kim", "lee"])
AGENTS = st.sampled_from(["ash", "elm"])
CONVERSATIONS = st.sampled_from(["one", "two", "three"])
PICK = st.integers(0, 99)


@dataclass
class Done:
    id: str
    agent: str | None
    conversation: str | None
    said: tuple | None = None  # the time and the city
    event_id: str = ""
    erased: bool = False
    hides: list = field(default_factory=list)
    undoes: list = field(default_factory=list)


def stands(op, log):
    return not any(op in later.undoes and stands(later, log) for later in log[log.index(op) + 1 :])


def expected(log):
    """The visible messages, and the current home with its sources."""
    said = sorted((op for op in log if op.said and stands(op, log)), key=lambda op: op.said)
    hidden = [op for by in log if stands(by, log) for op in by.hides]
    live = [op for op in said if not op.erased and op not in hidden]
    period = []
    for op in said:
        period = [*period, op] if period and period[0].said[1] == op.said[1] else [op]
    sources = [op.event_id for op in period if op in live]
    return {op.event_id for op in live}, [(period[0].said[1], sources)] if sources else []


@pytest.fixture(autouse=True)
def one_model(monkeypatch, directory_client):
    loaded = directory_client._connection.parts.embedder.load()
    monkeypatch.setattr(embedder, "_open", lambda _: loaded)


def connect(folder):
    """An application's own row is exact, so no verdict of the judge comes into this model."""
    (table := folder / "attributes.toml").write_text('[home]\nverbs = "live in"\n')
    return memstream.connect(folder, config={"archive": folder / "archive", "attributes": table})


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.client = connect(self.folder)
        self.logs = {"kim": [], "lee": []}
        self.count = 0

    def send(self, user, op):
        scope = self.client.scope(user, agent=op.agent, conversation=op.conversation)
        text = f"I live in {op.said[1]}. Signed {op.event_id}."
        return scope.add(text, at=op.said[0], id=op.event_id).wait().id

    @rule(
        user=USERS,
        agent=AGENTS,
        conversation=CONVERSATIONS,
        city=st.sampled_from(["Oslo", "Rome"]),
        day=PICK,
    )
    def say(self, user, agent, conversation, city, day):
        self.count += 1
        op = Done(
            "",
            agent,
            conversation,
            (1_700_000_000 + day * 1000 + self.count, city),
            f"{user}{self.count}x",
        )
        op.id = self.send(user, op)
        self.logs[user].append(op)

    @rule(user=USERS, pick=PICK)
    def redeliver(self, user, pick):
        if said := [op for op in self.logs[user] if op.said]:
            assert self.send(user, said[pick % len(said)]) == said[pick % len(said)].id

    @rule(user=USERS, pick=PICK)
    def undo(self, user, pick):
        log = self.logs[user]
        if standing := [op for op in log if stands(op, log)]:
            target = standing[pick % len(standing)]
            log.append(
                Done(self.client.scope(user).undo(target.id).wait().id, None, None, undoes=[target])
            )

    @rule(user=USERS, pick=PICK, agent=st.none() | AGENTS)
    def rollback(self, user, pick, agent):
        if log := self.logs[user]:
            place = pick % len(log)
            done = self.client.scope(user).rollback(to=log[place].id, agent=agent).wait()
            log.append(
                Done(
                    done.id,
                    None,
                    None,
                    undoes=[op for op in log[place + 1 :] if agent in (None, op.agent)],
                )
            )

    @rule(user=USERS, conversation=CONVERSATIONS, erase=st.booleans())
    def take_back(self, user, conversation, erase):
        scope, log = self.client.scope(user), self.logs[user]
        said = [op for op in log if op.said and op.conversation == conversation]
        if said and erase:
            scope.erase(conversation=conversation)
            for op in said:
                op.erased = True
                assert not files_holding(self.folder, f"Signed {op.event_id}")
        elif said:
            log.append(
                Done(
                    scope.forget(conversation=conversation).wait().id,
                    None,
                    conversation,
                    hides=said,
                )
            )

    @rule(days=st.sampled_from([0, 100]))
    def sweep(self, days):
        """All that was said is old, so it goes cold. A hundred days on, it is archived too."""
        self.client.sweep(in_days(days))

    @rule(user=USERS)
    def read(self, user):
        self.client.scope(user).recall("Where do I live?")

    @rule()
    def crash(self):
        """Only the log survives, as it is on disk now."""
        left = Path(tempfile.mkdtemp())
        self.client.sweep(0)  # sends what is waiting, and finds nothing due
        for file in self.folder.glob("log.sqlite3*"):
            shutil.copy(file, left)
        self.teardown()
        self.folder, self.client = left, connect(left)

    @invariant()
    def reads_agree_with_the_model(self):
        for user, log in self.logs.items():
            scope = self.client.scope(user)
            episodes = {memory.sources[0] for memory in scope.memories(kinds="episode")}
            homes = [
                (m.text[10:14], m.sources) for m in scope.memories(kinds="fact") if m.key == "home"
            ]
            assert (episodes, homes) == expected(log)

    def teardown(self):
        try:
            assert self.client.verify().problems == []
        finally:
            self.client.close()
            shutil.rmtree(self.folder)


TestStore = Store.TestCase
TestStore.settings = settings(max_examples=6, stateful_step_count=35, phases=["generate"])
