"""Mem0's side, run by the Python of an environment that has mem0ai and fastembed.

Its input and output are JSON. It embeds with the same ONNX file, through the same library.
"""

import json
import os
import sys
import tempfile
from functools import partial
from itertools import cycle, islice

import numpy as np
import onnxruntime
from load import open_loop, seconds
from tokenizers import Tokenizer

given = json.load(sys.stdin)
folder = tempfile.TemporaryDirectory()
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder.name, OPENAI_API_KEY="unused")


class SameModel:
    def __init__(self):
        self.session = onnxruntime.InferenceSession(given["graph"])
        self.tokenizer = Tokenizer.from_file(given["tokenizer"])
        self.tokenizer.no_padding()
        self.known, self.reuse = {}, False

    def embed(self, text, *_):
        if not (self.reuse and text in self.known):
            ids = np.array([self.tokenizer.encode(text).ids])
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": 0 * ids,
            }
            self.known[text] = self.session.run(None, inputs)[0][0].mean(0).tolist()
        return self.known[text]


def opened(name):
    from fastembed import SparseTextEmbedding
    from mem0 import Memory

    store = {"path": f"{folder.name}/{name}", "embedding_model_dims": 384, "on_disk": True}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": f"{folder.name}/{name}.db",
        }
    )
    memory.embedding_model = model
    # fastembed downloads its BM25 stop words. This folder stands in, so no hub is needed.
    with open(f"{folder.name}/english.txt", "w") as file:
        file.write("\n".join(given["stop_words"]))
    encoder = SparseTextEmbedding("Qdrant/bm25", specific_model_path=folder.name)
    memory.vector_store._bm25_encoder = encoder
    return memory


def add(memory, event, user=None):
    (message,) = event["messages"]
    said = {"role": "user", "content": f"{message['name']}: {message['content']}"}
    added = memory.add(
        [said], user_id=user or event["user"], metadata={"source": event["id"]}, infer=False
    )
    return added["results"][0]["id"]


def found(memory, question):
    hits = memory.search(question["question"], top_k=10, filters={"user_id": question["user"]})
    sources = {hit["metadata"]["source"] for hit in hits["results"]}
    return len(sources & {*question["evidence"]}) / len({*question["evidence"]})


model, events, questions = SameModel(), given["events"], given["questions"]
small, result = opened("locomo"), {}
assert small.vector_store._encode_bm25("keyword search is on") is not None
writes = [partial(lambda event: small.get(add(small, event)), event) for event in events[:300]]
result["visible"] = open_loop(writes, 20)
result["ingest"] = 1000 / seconds(lambda: [add(small, event) for event in events[300:1300]])
for event in events[1300:]:
    add(small, event)
result["evidence"] = np.mean([found(small, question) for question in questions])
model.reuse, large = True, opened("large")
for event in islice(cycle(events), 10_000):
    add(large, event, "kim")
model.reuse = False
asked = (
    partial(large.search, q["question"], top_k=10, filters={"user_id": "kim"})
    for q in questions[:20]
)
result["recall"] = [1000 * seconds(search) for search in asked]
json.dump(result, sys.stdout)
