"""Score a network on the held-out files, and compare its int8 export with it."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray

from training import base
from training.examples import UNKNOWN, VERDICTS, Example
from training.fit import in_batches, run
from training.network import Network

Scored = list[tuple[Example, NDArray[np.float32]]]


def in_full_precision(network: Network, examples: list[Example]) -> Scored:
    network.eval()
    found: Scored = []
    with torch.no_grad():
        for batch in in_batches(examples):
            scores = run(network, batch)[0].cpu().numpy()
            found += [(e, row[: len(e.ids)]) for e, row in zip(batch, scores, strict=True)]
    return found


def as_exported(path: Path, examples: list[Example]) -> Scored:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    inputs = (base.word_codes()[e.ids][None].astype(np.float32) for e in examples)
    outputs = (session.run(None, {"words": words})[0][0] for words in inputs)
    return list(zip(examples, outputs, strict=True))


def _share(hits: NDArray[np.bool_]) -> str:
    return f"{hits.sum()}/{len(hits)}"


def of_tagger(scored: Scored) -> str:
    wanted = np.concatenate([example.inside for example, _ in scored])
    given = np.concatenate([scores[:, :3].argmax(1) for _, scores in scored])
    found = _share(given[wanted > 0] > 0)
    right = _share(wanted[(given > 0) & (wanted != UNKNOWN)] > 0)
    gates = np.array([np.logaddexp.reduce(scores[1:, 4]) > 3 for _, scores in scored])
    changes = np.array([example.whole for example, _ in scored])
    return (
        f"marked tokens found {found}, right {right}; the gate opens on "
        f"{_share(gates[changes == 1])} changes and {_share(gates[changes == 0])} other messages"
    )


def of_judge(scored: Scored) -> str:
    wanted = np.array([VERDICTS[example.whole] for example, _ in scored])
    chances = torch.tensor(np.array([scores[0, :4] for _, scores in scored])).softmax(1).numpy()
    retiring = chances[:, :2].sum(1)
    lines = [f"same: {_share(chances[wanted == 'S', 2] > 0.5)}"]
    for bar in (0.5, 0.8, 0.9, 0.95, 0.98):
        shares = (f"{letter} {_share(retiring[wanted == letter] > bar)}" for letter in VERDICTS)
        lines.append(f"retires above {bar}: {', '.join(shares)}")
    return "\n  ".join(lines)
