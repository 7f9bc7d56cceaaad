"""Evidence recall on LoCoMo, through the public API, with an ablation.

    python benchmarks/recall.py FOLDER [--ablate] [--cold] [--store DIR] [--config JSON]

FOLDER holds N.events.jsonl and N.questions.jsonl. Recall at k is the share of a question's evidence
among the first k distinct sources of `recall(question, limit=k)`.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from statistics import mean

from stores import load, rows

import memstream
from memstream.pipeline.text.tokens import count_tokens

DEPTHS = (5, 10, 20)
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
SIGNALS = (
    "coverage neighbours conversation speaker time answer substance recency importance".split()
)
PLAIN = dict.fromkeys(SIGNALS, 0)
ABLATION = {
    "meaning alone": {**PLAIN, "keywords": 0},
    "keywords alone": {**PLAIN, "meaning": 0},
    "meaning and keywords": PLAIN,
    **{f"all but {signal}": {signal: 0} for signal in SIGNALS[:-2]},
    "all but recency and importance": {"recency": 0, "importance": 0},
    "all, with expansion": {"expansion": 0.4},
}


def unchanging(store, config):
    """No question may warm a memory, or count as a use of it, for the next."""
    client = memstream.connect(store, config={**config, "sweep_seconds": 0})
    client._connection.parts.touches.note = lambda *_: None
    return client


def share(question, sources):
    return len({*question["evidence"]} & {*sources}) / len({*question["evidence"]})


def recall_at(client, question, k):
    found = client.scope(question["user"]).recall(question["question"], limit=k)
    return share(question, list(dict.fromkeys(s for memory in found for s in memory.sources))[:k])


def report(name, scores):
    print(
        f"| {name} |",
        " | ".join(f"{mean(c):.3f}" for c in zip(*scores, strict=True)),
        "|",
        flush=True,
    )


def in_context(client, events, questions):
    """A turn that the block cuts short does not count as evidence."""
    shares, sizes = [], []
    history = defaultdict(int)
    for event in events:
        history[event["user"]] += sum(count_tokens(m["content"]) for m in event["messages"])
    for question in questions:
        block = client.scope(question["user"]).context(question["question"], budget=1000)
        whole = (m for m in block.memories if " ".join(m.text.split()) in str(block))
        shares.append(share(question, [source for memory in whole for source in memory.sources]))
        sizes.append(block.tokens)
    size, all_of_it = mean(sizes), mean(history.values())
    print(
        f"\nEvidence inside a 1,000-token block: {mean(shares):.3f}. The block has {size:.0f} "
        f"tokens, {size / all_of_it:.1%} of the history's {all_of_it:,.0f}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument(
        "--cold", action="store_true", help="move everything to the cold tier first"
    )
    parser.add_argument("--store", help="a directory to keep the store in, between runs")
    parser.add_argument("--config", type=json.loads, default={}, help="settings, as JSON")
    options = parser.parse_args()
    events, questions = rows(options.folder, "events"), rows(options.folder, "questions")
    with tempfile.TemporaryDirectory() as scratch:
        store = options.store or scratch
        with unchanging(store, options.config) as client:
            if not client.users():
                load(client, events)
            if options.cold:
                print(client.sweep())
                client._connection.parts.index.flush()  # seals and quantises the cold tier
            scores = [[recall_at(client, q, k) for k in DEPTHS] for q in questions]
            print("| Questions | @5 | @10 | @20 |\n|---|---|---|---|")
            report(f"all {len(scores)}", scores)
            for number, name in CATEGORIES.items():
                own = [s for s, q in zip(scores, questions, strict=True) if q["category"] == number]
                report(f"{name}, {len(own)}", own)
            in_context(client, events, questions)
        for name, weights in ABLATION.items() if options.ablate else ():
            with unchanging(store, {**options.config, "ranking": weights}) as client:
                report(name, [[recall_at(client, q, k) for k in DEPTHS] for q in questions])


if __name__ == "__main__":
    main()
