"""One vector for each token, distilled from a transformer, as Model2Vec does it.

A text's vector is the sum of its tokens', so no model runs. Word order is lost.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from memstream.pipeline.adapters.models.transformer import MAX_CHARS, MAX_TOKENS, OnnxModel
from memstream.schemas.errors import Unavailable

_logger = logging.getLogger("memstream.embedder")

_RECIPE = 1
_SMOOTHING = 3e-4
_TOKENS_PER_RUN = 256


class StaticModel:
    def __init__(self, teacher: OnnxModel, cache: Path) -> None:
        """`cache` is where this teacher's table is kept, without a suffix."""
        self._tokenizer = teacher.tokenizer
        path = cache.with_name(f"{cache.name}-{_RECIPE}.npy")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    _logger.warning("Distilling a static embedder; this is done once")
                    np.save(staged := path.with_suffix(".new.npy"), _distil(teacher))
                    staged.replace(path)
            self._table = np.asarray(np.load(path, mmap_mode="r"))
        except (OSError, ValueError) as error:
            raise Unavailable(f"cannot use the static embedder at {path}: {error}") from error

    def __call__(self, texts: Sequence[str]) -> list[Any]:
        encode = self._tokenizer.encode
        tokens = (encode(text[:MAX_CHARS], add_special_tokens=False).ids for text in texts)
        return [self._table[ids[:MAX_TOKENS]].sum(axis=0) for ids in tokens]


def _distil(teacher: OnnxModel) -> Any:
    tokenizer = teacher.tokenizer
    spelt = [tokenizer.id_to_token(n) or "" for n in range(tokenizer.get_vocab_size())]
    first, *_, last = tokenizer.encode("a").ids
    framed = np.array([[first, token, last] for token in range(len(spelt))])
    runs = range(0, len(spelt), _TOKENS_PER_RUN)
    table = np.concatenate([teacher.hidden(framed[n : n + _TOKENS_PER_RUN]).mean(1) for n in runs])
    # A vocabulary lists common words first, so Zipf's law gives their frequencies.
    words = np.array([len(t) > 1 and t.lstrip("#▁Ġ").isalnum() for t in spelt])
    frequency = 1 / (np.cumsum(words) + 2)
    frequency /= frequency[words].sum()
    weights = np.where(words, _SMOOTHING / (_SMOOTHING + frequency), 0)
    digits = np.array([token.isdigit() for token in spelt])
    table -= table[words].mean(axis=0)
    return (table * np.where(digits & ~words, 0.3, weights)[:, None]).astype("<f4")
