"""The pretrained model that both fact models start from, with its vocabulary cut down."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Regex, Tokenizer, normalizers

NAME = "cross-encoder/nli-deberta-v3-xsmall"
REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
# Its 128,000 pieces are listed from the most frequent down. A rarer word is spelt with several.
PIECES = 50_000


def _file(name: str) -> str:
    return hf_hub_download(NAME, name, revision=REVISION)


@cache
def weights() -> dict[str, torch.Tensor]:
    return load_file(_file("model.safetensors"))


@cache
def _vocabulary() -> tuple[Tokenizer, list[int]]:
    """The smaller tokenizer, and the number that each of its pieces has in the full one."""
    spec = json.loads(Path(_file("tokenizer.json")).read_bytes())
    pieces = spec["model"]["vocab"]
    kept = [
        number
        for number, (piece, _) in enumerate(pieces)
        if number < PIECES or (len(piece) == 1 and ord(piece) < 0x250)  # every Latin letter
    ]
    spec["model"]["vocab"] = [[pieces[n][0], round(pieces[n][1], 3)] for n in kept]
    # With no added tokens, "[SEP]" in a message is read as ordinary text.
    for number in range(4):
        spec["model"]["vocab"][number][1] = -1000.0
    spec.update(added_tokens=[], truncation=None, padding=None)
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFKC(),
            normalizers.Strip(),
            normalizers.Replace(Regex("[‘’]"), "'"),
            normalizers.Replace(Regex("[“”]"), '"'),
            normalizers.Replace(Regex(r"\s+"), " "),
        ]
    )
    return tokenizer, kept


def tokenizer() -> Tokenizer:
    return _vocabulary()[0]


@cache
def word_codes() -> NDArray[np.uint8]:
    """Each piece's vector, as numbers from 0 to 15.

    The network's first step normalises a vector, so its scale need not be kept. Training sees
    these same rounded vectors, and so learns to bear the rounding.
    """
    vectors = weights()["deberta.embeddings.word_embeddings.weight"][_vocabulary()[1]].float()
    standard = torch.nn.functional.layer_norm(vectors, vectors.shape[1:], eps=1e-12)
    best, best_fit = torch.zeros_like(standard), torch.full((len(standard), 1), -2.0)
    for step in (0.3, 0.35, 0.4, 0.5, 0.65, 0.85, 1.2, 1.8):
        codes = (standard / step + 7.5).round().clamp(0, 15)
        fit = torch.cosine_similarity(codes - codes.mean(1, keepdim=True), standard)[:, None]
        best, best_fit = torch.where(fit > best_fit, codes, best), torch.maximum(fit, best_fit)
    return best.numpy().astype(np.uint8)


def save_vocabulary(folder: Path) -> None:
    """Two codes go in a byte: the first half of a vector in the low bits, the rest in the high."""
    low, high = np.split(word_codes(), 2, axis=1)
    np.save(folder / "words.npy", low | high << 4)
    tokenizer().save(str(folder / "tokenizer.json"), pretty=False)
