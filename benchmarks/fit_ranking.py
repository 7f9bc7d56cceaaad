"""Fit the ranking's weights to labelled questions, and test them on conversations left out.

    python benchmarks/fit_ranking.py FOLDER... [--stores DIR]

Each FOLDER is as for `recall.py`. For each conversation in turn, weights are fitted on all the
others, and its questions are asked with those through the public API. Last come the weights from
all conversations, for `pipeline/read/ranking.toml`. A signal that only breaks ties, or that the
questions hardly call on, keeps its weight.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

import numpy as np
from recall import recall_at, unchanging
from stores import load, rows

from memstream.pipeline.read.scoring.signals import weights_with

FIXED = ("recency", "importance", "expansion", "reranker", "person")
START = dict(weights_with({}))
NAMES = [name for name in START if name not in FIXED]
CANDIDATES, TOP = 33, 10
BEST_SCORE = 12  # about what the first hit has
SOFTNESS, PULL, STEPS, RATE = 0.4, 0.004, 300, 0.5


def observed(client, question):
    """Each hit's signals for a weight of 1, and the share of the evidence that it is."""
    hits = client.scope(question["user"]).recall(
        question["question"], limit=CANDIDATES, explain=True
    )
    signals, gains = np.zeros((CANDIDATES, len(NAMES))), np.zeros(CANDIDATES)
    wanted = {*question["evidence"]}
    scale = (hits[0].score or 1) / BEST_SCORE if hits else 1  # scores come as confidences
    for row, hit in enumerate(hits):
        signals[row] = [hit.signals.get(name, 0) / START[name] / scale for name in NAMES]
        gains[row] = len(wanted & {*hit.sources}) / len({*question["evidence"]})
        wanted -= {*hit.sources}
    return signals, gains


def fit(examples):
    """Climb a smoothed recall at 10, on the weights' logarithms, which keeps them above 0."""
    signals, gains, shares = (np.array(column) for column in zip(*examples, strict=True))
    start = np.log([START[name] for name in NAMES])
    logs, speed = start.copy(), np.zeros(len(NAMES))
    for _ in range(STEPS):
        weights = np.exp(logs)
        edge = np.argsort(-(signals @ weights), axis=1)[:, TOP - 2 : TOP + 3]
        beyond = signals - np.take_along_axis(signals, edge[..., None], 1).mean(1, keepdims=True)
        inside = 1 / (1 + np.exp(-(beyond @ weights) / SOFTNESS))
        slope = np.einsum("q,qc,qcs->s", shares, gains * inside * (1 - inside), beyond) / SOFTNESS
        slope *= weights / shares.sum()
        speed = 0.9 * speed + slope - slope.mean() - PULL * (logs - start)
        logs += RATE * speed
    weights = np.exp(logs)
    weights *= np.exp(start).sum() / weights.sum()
    return {name: round(float(weight), 2) for name, weight in zip(NAMES, weights, strict=True)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--stores", help="a directory to keep the stores in, between runs")
    options = parser.parse_args()
    asked, examples = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        stores = {f: Path(options.stores or scratch, f.name) for f in options.folders}
        for folder, store in stores.items():
            questions = rows(folder, "questions")
            with unchanging(store, {}) as client:
                if not client.users():
                    load(client, rows(folder, "events"))
                for q in questions:  # each data set counts the same
                    asked[folder, q["user"]].append(q)
                    examples[folder, q["user"]].append((*observed(client, q), 1 / len(questions)))
        scores = defaultdict(list)
        for left_out, questions in asked.items():
            weights = fit([e for key, own in examples.items() if key != left_out for e in own])
            with unchanging(stores[left_out[0]], {"ranking": weights}) as client:
                scores[left_out[0]] += [
                    (q["category"], recall_at(client, q, TOP)) for q in questions
                ]
    for folder, found in scores.items():
        hops = mean(score for category, score in found if category == 1)
        print(f"{folder.name}, left out: {mean(s for _, s in found):.3f}, multi-hop {hops:.3f}")
    print(fit([example for own in examples.values() for example in own]))


if __name__ == "__main__":
    main()
