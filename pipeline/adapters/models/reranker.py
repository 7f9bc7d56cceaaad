"""A cross-encoder, which reads a query and a memory together. It is loaded on first use."""

import threading
from collections.abc import Sequence
from typing import Any

from memstream.pipeline.adapters.models.model_files import locate
from memstream.pipeline.adapters.models.transformer import MAX_CHARS, OnnxModel, on_torch
from memstream.schemas.settings import Settings


class Reranker:
    def __init__(self, name: str, settings: Settings) -> None:
        self._settings = settings
        self._name = name
        self._model: Any = None
        self._loading = threading.Lock()

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """A logit for each text."""
        with self._loading:
            if self._model is None:
                found = locate(self._name)
                self._model = (
                    on_torch("CrossEncoder", found)
                    if isinstance(found, str)
                    else OnnxModel(found, self._settings)
                )
        pairs = [(query[:MAX_CHARS], text) for text in texts]
        if isinstance(self._model, OnnxModel):
            return [float(logits[-1]) for logits in self._model.run(pairs)]
        logits = self._model.predict(pairs, activation_fn=lambda x: x, show_progress_bar=False)
        return [float(logit) for logit in logits]
