"""From the data to the shipped files: `python -m training`."""

import argparse
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.optim.swa_utils import AveragedModel

from memstream.pipeline.adapters.models.embedder import Embedder
from memstream.schemas.settings import Settings
from training import base, examples, fit, scores
from training.examples import Example
from training.export import export, write_checksums
from training.marks import Split
from training.network import Network

SHIPPED = Path(__file__).parent.parent / "pipeline/adapters/models/weights"
_CORRECTING = (0.6, 0.7, 0.85, 1.0)  # where its rounds stand in the falling rate of the bulk


@dataclass(frozen=True)
class Recipe:
    layers: int
    frozen: int
    rounds: int
    examples: Callable[[Split, random.Random], Iterator[Example]]
    loss: fit.Loss
    report: Callable[[scores.Scored], str]


def _remembering_embedder() -> examples.Embed:
    embedder = Embedder(Settings())
    known: dict[str, bytes] = {}

    def embed(texts: Sequence[str]) -> NDArray[np.float32]:
        known.update(embedder.embed([text for text in texts if text not in known]))
        return np.stack([np.frombuffer(known[text], "<f4") for text in texts])

    return embed


def _recipes() -> dict[str, Recipe]:
    embed = _remembering_embedder()

    def pairs(split: Split, chance: random.Random) -> Iterator[Example]:
        return examples.for_judge(split, embed, chance)

    # Every message meets the tagger, so it has only the lower eight of the twelve layers.
    return {
        "tagger": Recipe(8, 1, 6, examples.for_tagger, fit.tagger_loss, scores.of_tagger),
        "judge": Recipe(12, 3, 6, pairs, fit.judge_loss, scores.of_judge),
    }


def _learn_the_bulk(
    name: str, recipe: Recipe, network: Network, options: argparse.Namespace
) -> None:
    chance, rounds = _seeded(options.seed), options.rounds or recipe.rounds
    trainer = fit.Trainer(network, recipe.loss, chance, options.bfloat16)
    # The mean of each round's weights is less sure of its mistakes than the last round's are.
    mean = AveragedModel(network)
    for number in range(rounds):
        saved = options.checkpoints and options.checkpoints / f"{name}-{number + 1}.pt"
        if options.resume:
            network.load_state_dict(torch.load(saved))
        else:
            print(f"{name}: round {number + 1} of {rounds}")
            chosen = list(recipe.examples(Split("bulk", options.lines), chance))
            trainer.train(chosen, number / rounds, (number + 1) / rounds)
            if saved:
                torch.save(network.state_dict(), saved)
        mean.update_parameters(network)
    network.load_state_dict(mean.module.state_dict())


def _learn_the_corrections(
    name: str, recipe: Recipe, network: Network, options: argparse.Namespace
) -> None:
    """Short rounds at a low rate. Some of the bulk goes with each, lest that be unlearnt."""
    chance = _seeded(options.seed)
    trainer = fit.Trainer(network, recipe.loss, chance, options.bfloat16)
    bulk = list(recipe.examples(Split("bulk", options.lines), chance))
    mean = AveragedModel(network)
    for start, end in pairwise(_CORRECTING):
        print(f"{name}: a round of corrections")
        chosen = list(recipe.examples(Split("corrections", options.lines), chance))
        trainer.train(chosen + chance.sample(bulk, min(len(bulk), len(chosen))), start, end)
        mean.update_parameters(network)
    network.load_state_dict(mean.module.state_dict())


def _seeded(seed: int) -> random.Random:
    torch.manual_seed(seed)
    return random.Random(seed)


def _train(name: str, recipe: Recipe, options: argparse.Namespace) -> None:
    _seeded(options.seed)
    network = Network(recipe.layers, recipe.frozen, examples.OUTPUTS).to(options.device)
    _learn_the_bulk(name, recipe, network, options)
    _learn_the_corrections(name, recipe, network, options)
    export(network, path := options.out / f"{name}.onnx")
    write_checksums(options.out)
    apart = list(recipe.examples(Split("held-out", options.lines), random.Random(0)))
    print(f"{name}, float32: {recipe.report(scores.in_full_precision(network, apart))}")
    print(f"{name}, int8: {recipe.report(scores.as_exported(path, apart))}")


def main() -> None:
    recipes = _recipes()
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--only", choices=list(recipes), help="train one model, not both")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="where the files go")
    parser.add_argument("--checkpoints", type=Path, help="a folder for each round's full weights")
    parser.add_argument("--resume", action="store_true", help="take the bulk from the checkpoints")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--bfloat16", action="store_true", help="faster, where the chip has it")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, help="passes over the data")
    parser.add_argument("--lines", type=int, help="a trial, on so many lines of each folder")
    options = parser.parse_args()
    if options.resume and not options.checkpoints:
        parser.error("--resume needs --checkpoints")
    for folder in filter(None, (options.out, options.checkpoints)):
        folder.mkdir(parents=True, exist_ok=True)
    base.save_vocabulary(options.out)
    for name in [options.only] if options.only else recipes:
        _train(name, recipes[name], options)


if __name__ == "__main__":
    main()
