"""The least that a write could cost."""

import os
import sqlite3
import threading
import uuid
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition

from memstream.consumers.wiring import open_rules
from memstream.pipeline.adapters.index.edge import EdgeIndex
from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.pipeline.facts.statements import Utterance
from memstream.pipeline.store.points import ENTRIES, HOT, Point
from memstream.pipeline.text.speech import own_speech
from memstream.pipeline.write.prepare import prepare_event
from memstream.schemas.events import parse_event
from memstream.schemas.scope import ScopeKey
from memstream.schemas.settings import load_settings


class Floor:
    """Tag the message, embed it and its facts, commit once with sync, and upsert both vectors.

    Its model has every core, as nothing else needs one.
    """

    def __init__(self, folder):
        settings = load_settings({"embedder_threads": os.cpu_count()})
        self.embedder = Embedder(settings)
        self._rules = open_rules(settings, self.embedder)
        self._index = EdgeIndex(Path(folder, "floor"), "floor", settings)
        self._db = sqlite3.connect(Path(folder, "floor.db"), check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (v)"
        )
        self._turn = threading.Lock()
        Floor.write(self, ["Load the model first."])

    def texts(self, event):
        (message,), at = (parsed := parse_event(event)).messages, parsed.at
        speech = own_speech(message.content)
        words = self._rules.models.tag(speech)
        said = Utterance(speech, words, at, self._rules.attributes, message.name).statements
        facts = [statement.text for statement in said if statement.sure]
        return prepare_event(parsed, 0).likely_texts + facts

    def write(self, texts):
        self._rules.models.tag(texts[0])
        vectors = self.embedder.embed(texts)
        with self._turn, self._db:
            self._db.executemany("INSERT INTO log VALUES (?)", [(v,) for v in vectors.values()])
        named = [(uuid.uuid4().hex, text, vector) for text, vector in vectors.items()]
        self._index.upsert(ScopeKey("t", "u"), HOT, [Point(i, 1, vector=v) for i, _, v in named])
        self._index.upsert(
            ScopeKey("t", "u"), ENTRIES, [Point(i, 1, body=t, keywords=t) for i, t, _ in named]
        )

    def close(self):
        self._index.close()


class KafkaFloor(Floor):
    """The same, after one produce and consume, and with one transaction."""

    def __init__(self, folder, cluster):
        super().__init__(folder)
        self._cluster, self._wire = cluster, threading.Lock()
        common = {"bootstrap.servers": cluster.servers, "socket.nagle.disable": True}
        self._producer = Producer({**common, "acks": "all", "linger.ms": 0})
        self._writer = Producer({**common, "transactional.id": "floor", "linger.ms": 0})
        self._writer.init_transactions(30)
        self._consumer = Consumer({**common, "group.id": "floor"})
        self._consumer.assign([TopicPartition(cluster.events, 0, 0)])

    def write(self, texts):
        with self._wire:
            self._producer.produce(self._cluster.events, texts[0], partition=0)
            assert self._consumer.poll(30)
            super().write(texts)
            self._writer.begin_transaction()
            self._writer.produce(self._cluster.oplog, texts[0], "key", partition=0)
            self._writer.commit_transaction(30)

    def close(self):
        self._producer.flush(5)
        self._consumer.close()
        super().close()
