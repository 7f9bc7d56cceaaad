import json
import threading
from datetime import UTC, datetime

import memstream
from memstream.pipeline.artifacts import follow as artifacts
from memstream.schemas.scope import ScopeKey
from support.scopes import locations, texts


def publish(client, *values):
    """As one batch, and without the client's checks."""
    log = client._connection.parts.log
    raw = [(ScopeKey("default", "kim"), json.dumps(value).encode()) for value in values]
    log.publish(raw, written_at=datetime.now(UTC))
    client.scope("other").add("Wakes the writer").wait()
    return log


def action(verb, target, **fields):
    return {"type": "action", "user": "kim", "action": verb, "target": target, **fields}


def test_a_later_event_in_a_batch_sees_the_earlier_ones(tmp_path):
    with memstream.connect(tmp_path) as client:
        create = action("create", "/a.txt", id="once")
        publish(client, create, action("move", "/a.txt", to="/b.txt"), create)

        assert locations(client.scope("kim")) == ["/b.txt"]
        assert len(client.scope("kim").log()) == 2


def test_an_event_that_breaks_a_stage_leaves_a_dead_letter_and_no_trace(tmp_path, monkeypatch):
    follow = artifacts.follow

    def faulty(draft, episode):
        follow(draft, episode)
        if "poison" in episode.text:
            raise KeyError("a fault in a stage")

    monkeypatch.setattr("memstream.pipeline.write.actions.follow", faulty)
    with memstream.connect(tmp_path) as client:
        log = publish(
            client,
            action("create", "/a.txt"),
            action("move", "/a.txt", to="/poison.txt"),
            action("copy", "/a.txt", to="/b.txt"),
        )

        kim = client.scope("kim")
        assert locations(kim) == ["/a.txt", "/b.txt"]
        assert not any("poison" in text for text in texts(kim, "episode"))
        assert [(d.user, d.cause) for d in log.dead_letters()] == [
            ("kim", "KeyError('a fault in a stage')")
        ]


def test_a_rebuilt_index_holds_the_same_memories_and_needs_no_model(tmp_path):
    with memstream.connect(tmp_path) as first:
        kim = first.scope("kim")
        for text in ("I live in Lisbon.", "I live in Berlin.", "I live in Berlin."):
            kim.add(text).wait()
        kim.act("create", "/a.pptx", note="Plans").wait()
        kim.act("move", "/a.pptx", to="/b/a.pptx").wait()

        with memstream.connect(tmp_path, config={"embedder_path": tmp_path / "none"}) as second:
            assert list(second.scope("kim").memories()) == list(kim.memories())
            assert second.scope("kim").log() == kim.log()
        with memstream.connect(tmp_path) as third:
            assert third.scope("kim").recall("slides about Berlin") == kim.recall(
                "slides about Berlin"
            )


def test_a_decision_is_made_again_if_another_process_appended_meanwhile(tmp_path, monkeypatch):
    """The slow writer plans the first event alone, and the quick one then appends both."""
    with memstream.connect(tmp_path) as slow:
        embedder = slow._connection.parts.embedder
        embed, planning, overtaken = embedder.embed, threading.Event(), threading.Event()

        def stalling(texts):
            planning.set()
            assert overtaken.wait(60)
            return embed(texts)

        monkeypatch.setattr(embedder, "embed", stalling)
        receipt = slow.scope("kim").add("I live in Lisbon.", at="2026-01-01")
        assert planning.wait(60)
        with memstream.connect(tmp_path) as quick:
            moved = quick.scope("kim").add("I moved to Berlin.", at="2026-02-01").wait()
        overtaken.set()

        assert slow.scope("kim").log() == [moved, receipt.wait()]
        assert texts(slow.scope("kim"), "fact") == ["I moved to Berlin."]
        assert slow.verify()
