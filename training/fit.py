"""The training loop, and each model's loss."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from training import base
from training.examples import UNKNOWN, Example
from training.network import Network

_TOKENS_PER_BATCH = 1024
_RATE = 1.6e-4
_USUAL_TOKENS = 16
_WARM_UP = 0.03  # of the whole run
# After its first round, an example with a loss under this is seen only some of the time.
_LEARNT, _LEAST_CHANCE = 0.1, 0.25


@dataclass(frozen=True)
class Batch:
    words: Tensor
    present: Tensor  # false where it is padded
    whole: Tensor
    inside: Tensor
    begins: Tensor


Loss = Callable[[Tensor, Batch], Tensor]  # one number for each example


def _mean(losses: Tensor, labels: Tensor) -> Tensor:
    known = labels != UNKNOWN
    return (losses * known).sum(1) / known.sum(1).clamp(min=1)


def _by_length(labels: Tensor) -> Tensor:
    """A long message holds more to learn than a short one, though not in proportion."""
    return ((labels != UNKNOWN).sum(1) / _USUAL_TOKENS).sqrt()


def _yes_or_no(scores: Tensor, labels: Tensor) -> Tensor:
    wanted = labels.clamp(min=0).float()
    losses = functional.binary_cross_entropy_with_logits(scores, wanted, reduction="none")
    return _mean(losses, labels)


def tagger_loss(scores: Tensor, batch: Batch) -> Tensor:
    kinds = functional.cross_entropy(
        scores[..., :3].transpose(1, 2), batch.inside, reduction="none"
    )
    # The data says only that a message tells a change, so one token is enough to open the gate.
    gate = scores[..., 4].masked_fill(~batch.present, -1e4)[:, 1:].logsumexp(1) - 3
    return (
        _mean(kinds, batch.inside) * _by_length(batch.inside)
        + _yes_or_no(scores[..., 3], batch.begins)
        + 0.4 * _yes_or_no(gate[:, None], batch.whole[:, None])
    )


def judge_loss(scores: Tensor, batch: Batch) -> Tensor:
    verdict = functional.cross_entropy(scores[:, 0, :4], batch.whole, reduction="none")
    return verdict + 0.3 * _yes_or_no(scores[..., 4], batch.inside)


def in_batches(examples: list[Example]) -> Iterator[list[Example]]:
    """Examples of like length go together, so that little work is spent on padding."""
    batch: list[Example] = []
    for example in sorted(examples, key=lambda example: len(example.ids)):
        if batch and (len(batch) + 1) * len(example.ids) > _TOKENS_PER_BATCH:
            yield batch
            batch = []
        batch.append(example)
    yield batch


def run(network: Network, examples: list[Example]) -> tuple[Tensor, Batch]:
    device = network.positions.device

    def padded(rows: list[list[int]], filler: int) -> Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, filler)

    ids = padded([example.ids for example in examples], 0)
    batch = Batch(
        torch.from_numpy(base.word_codes()[ids.numpy()]).float().to(device),
        (ids != 0).to(device),
        torch.tensor([example.whole for example in examples], device=device),
        padded([example.inside for example in examples], UNKNOWN).to(device),
        padded([example.begins for example in examples], UNKNOWN).to(device),
    )
    return network(batch.words, (~batch.present * -1e4)[:, None, None]).float(), batch


class Trainer:
    def __init__(self, network: Network, loss: Loss, chance: random.Random, bfloat16: bool) -> None:
        self.network, self._loss, self._chance, self._bfloat16 = network, loss, chance, bfloat16
        body = [weight for weight in network.layers.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(
            [{"params": body, "boost": 1}, {"params": network.head.parameters(), "boost": 5}],
            betas=(0.9, 0.99),
            fused=True,
        )
        self._last_loss: dict[tuple[str, str], float] = {}

    def train(self, examples: list[Example], start: float, end: float) -> None:
        """One round, which takes the run from the share `start` to the share `end`."""
        self._chance.shuffle(examples)
        batches = list(in_batches([example for example in examples if self._is_due(example)]))
        self._chance.shuffle(batches)
        usual_size = sum(map(len, batches)) / len(batches)
        self.network.train()
        recent: list[float] = []
        for step, chosen in enumerate(batches, 1):
            done = start + (end - start) * step / len(batches)
            for group in self._optimiser.param_groups:
                group["lr"] = _RATE * group["boost"] * min(done / _WARM_UP, 1.02 - done)
            with torch.autocast(self.network.positions.device.type, torch.bfloat16, self._bfloat16):
                scores, batch = run(self.network, chosen)
            losses = self._loss(scores, batch)
            (losses.sum() / usual_size).backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
            self._optimiser.step()
            self._optimiser.zero_grad()
            self._last_loss |= zip((e.source for e in chosen), losses.tolist(), strict=True)
            recent += losses.tolist()
            if step % 100 == 0:
                print(f"step {step} of {len(batches)}: loss {sum(recent) / len(recent):.3f}")
                recent = []

    def _is_due(self, example: Example) -> bool:
        loss = self._last_loss.get(example.source, _LEARNT)
        return self._chance.random() < max(_LEAST_CHANCE, loss / _LEARNT)
