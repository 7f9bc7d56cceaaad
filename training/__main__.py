"""From the data to the shipped files: `python -m training`."""

import argparse
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.optim.swa_utils import AveragedModel

from memstream.pipeline.adapters.embedder import Embedder
from memstream.schemas.settings import Settings
from training import base, examples, fit, scores
from training.examples import Example
from training.export import export, write_checksums
from training.marks import Split
from training.network import Network

SHIPPED = Path(__file__).parent.parent / "pipeline" / "models"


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


def _train(name: str, recipe: Recipe, options: argparse.Namespace) -> None:
    torch.manual_seed(options.seed)
    chance = random.Random(options.seed)
    network = Network(recipe.layers, recipe.frozen, examples.OUTPUTS).to(options.device)
    trainer = fit.Trainer(network, recipe.loss, chance, options.bfloat16)
    rounds = options.rounds or recipe.rounds
    # The mean of each round's weights is less sure of its mistakes than the last round's are.
    mean = AveragedModel(network)
    for number in range(rounds):
        print(f"{name}: round {number + 1} of {rounds}")
        chosen = list(recipe.examples(Split(False, options.lines), chance))
        trainer.train(chosen, number / rounds, (number + 1) / rounds)
        mean.update_parameters(network)
        if options.checkpoints:
            torch.save(network.state_dict(), options.checkpoints / f"{name}-{number + 1}.pt")
    network.load_state_dict(mean.module.state_dict())
    export(network, path := options.out / f"{name}.onnx")
    write_checksums(options.out)
    apart = list(recipe.examples(Split(True, options.lines), random.Random(0)))
    print(f"{name}, float32: {recipe.report(scores.in_full_precision(network, apart))}")
    print(f"{name}, int8: {recipe.report(scores.as_exported(path, apart))}")


def main() -> None:
    recipes = _recipes()
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--only", choices=list(recipes), help="train one model, not both")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="where the files go")
    parser.add_argument("--checkpoints", type=Path, help="a folder for each round's full weights")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--bfloat16", action="store_true", help="faster, where the chip has it")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, help="passes over the data")
    parser.add_argument("--lines", type=int, help="a trial, on so many lines of each folder")
    options = parser.parse_args()
    for folder in filter(None, (options.out, options.checkpoints)):
        folder.mkdir(parents=True, exist_ok=True)
    base.save_vocabulary(options.out)
    for name in [options.only] if options.only else recipes:
        _train(name, recipes[name], options)


if __name__ == "__main__":
    main()
