"""Turn texts into unit vectors, for the writer and for recall, with the model that is set."""

import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from memstream.pipeline.adapters.models.model_files import locate
from memstream.pipeline.adapters.models.static_model import StaticModel
from memstream.pipeline.adapters.models.transformer import OnnxModel, on_torch
from memstream.schemas.errors import Error, WrongSetting
from memstream.schemas.scope import digest
from memstream.schemas.settings import Settings

_STATIC = "static:"
_CACHED_TEXTS = 4096
_TEXTS_IN_A_STEP = 4
_UNRELATED = (
    "How do tides work?",
    "She repaired the old violin.",
    "The invoice was paid twice.",
    "Compile it with warnings on.",
)

Model = Callable[[Sequence[str]], Sequence[Any]]


class Embedder:
    """Safe to share between threads. A recent text is not embedded twice."""

    def __init__(self, settings: Settings, pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called between the steps of the work that is done ahead."""
        self._pause = pause
        self.name = settings.embedder
        self._settings = settings
        self._model: Model | None = None
        self._cache: OrderedDict[str, bytes] = OrderedDict()
        self._loading = threading.Lock()
        self._lock = threading.Lock()
        self._helper = ThreadPoolExecutor(1, "memstream-embedder")
        self._pending: dict[str, Future[None]] = {}

    def load(self) -> Model:
        with self._loading:
            if self._model is None:
                self._model = _open(self._settings)
            return self._model

    def embed(self, texts: Iterable[str]) -> dict[str, bytes]:
        """A unit vector for each text, as little-endian float32."""
        inputs = {text: self._settings.embedder_text_prefix + text for text in texts}
        vectors = self._embed(inputs.values())
        return {text: vectors[given] for text, given in inputs.items()}

    def prepare(self, texts: Iterable[str]) -> None:
        """Begin to embed these on another thread. The model runs without the GIL."""
        inputs = dict.fromkeys(self._settings.embedder_text_prefix + text for text in texts)
        begun = threading.Event()
        with self._lock:
            new = [t for t in inputs if t not in self._cache and t not in self._pending]
            if not new:
                return
            idle = not self._pending
            try:
                future = self._helper.submit(self._embed_ahead, new, begun)
            except RuntimeError:  # Python is exiting, and starts no more threads
                return
            self._pending.update(dict.fromkeys(new, future))
        future.add_done_callback(lambda _: self._release(new))
        if idle:
            begun.wait(0.01)  # hands it the GIL, which it needs to reach the model

    def _embed_ahead(self, texts: list[str], begun: threading.Event) -> None:
        begun.set()
        with suppress(Error):  # it fails again where its result is needed, and is raised there
            # An endpoint is better given them all at once, and takes no core of ours.
            step = len(texts) if self._settings.embedder_url else _TEXTS_IN_A_STEP
            by_length = sorted(texts, key=len)
            for start in range(0, len(texts), step):
                if start:
                    self._pause()
                self._cached(by_length[start : start + step])

    def _release(self, texts: list[str]) -> None:
        with self._lock:
            for text in texts:
                del self._pending[text]

    def knows(self, text: str) -> bool:
        """False for a script that the model cannot read."""
        model = None if text.isascii() else self.load()
        return model.onnx.knows(text) if isinstance(model, _Pooled) else True

    def embed_query(self, query: str) -> bytes:
        given = self._settings.embedder_query_prefix + query
        return self._embed([given])[given]

    def _embed(self, texts: Iterable[str]) -> dict[str, bytes]:
        wanted = dict.fromkeys(texts)
        with self._lock:
            pending = {text: self._pending[text] for text in wanted if text in self._pending}
        # What has not begun is done here instead, or it would wait for another partition's batch.
        pending = {text: future for text, future in pending.items() if not future.cancel()}
        vectors = self._cached([text for text in wanted if text not in pending])
        if pending:
            wait(pending.values())
            vectors |= self._cached(list(pending))
        return vectors

    def _cached(self, wanted: Sequence[str]) -> dict[str, bytes]:
        with self._lock:
            vectors = {text: self._cache[text] for text in wanted if text in self._cache}
        if missing := [text for text in wanted if text not in vectors]:
            vectors.update(zip(missing, map(self._unit, self.load()(missing)), strict=True))
        with self._lock:
            for text, vector in vectors.items():
                self._cache[text] = vector
                self._cache.move_to_end(text)
            while len(self._cache) > _CACHED_TEXTS:
                self._cache.popitem(last=False)
        return vectors

    def _unit(self, values: Any) -> bytes:
        vector = np.asarray(values, "<f4")
        if len(vector) != self._settings.embedder_dimensions:
            raise WrongSetting(f"set embedder_dimensions to {len(vector)} for this embedder")
        length = max(float(np.linalg.norm(vector)), 1e-12)
        return np.asarray(vector / length, "<f4").tobytes()

    def clear(self) -> None:
        with self._lock:
            pending = list(self._pending.values())
        wait([future for future in pending if not future.cancel()])
        with self._lock:
            self._cache.clear()

    def scale(self, cosine: float) -> float:
        """Rescale a cosine so that unrelated texts are at 0, whatever the model."""
        return max(0.0, (cosine - self._unrelated) / (1 - self._unrelated))

    @cached_property
    def _unrelated(self) -> float:
        vectors = list(self.embed(_UNRELATED).values())
        pairs = [_cosine(one, other) for n, one in enumerate(vectors) for other in vectors[:n]]
        # Within a tenth of 0, the sample's own noise would be all that it corrected for.
        return min(0.95, mean) if (mean := sum(pairs) / len(pairs)) > 0.1 else 0.0


@dataclass(frozen=True)
class _Pooled:
    onnx: OnnxModel
    by_first_token: bool

    def __call__(self, texts: Sequence[str]) -> list[Any]:
        return [self._pool(output) for output in self.onnx.run([(text, None) for text in texts])]

    def _pool(self, output: Any) -> Any:
        if output.ndim == 1:  # the graph has pooled its tokens itself
            return output
        return output[0] if self.by_first_token else output.mean(0)


def _cosine(one: bytes, other: bytes) -> float:
    return float(np.frombuffer(one, "<f4") @ np.frombuffer(other, "<f4"))


def _open(settings: Settings) -> Model:
    if settings.embedder_url:
        from memstream.pipeline.adapters.models.embedding_api import EmbeddingApi

        return EmbeddingApi(settings.embedder_url, settings)
    found = locate(settings.embedder.removeprefix(_STATIC), settings.embedder_path)
    if settings.embedder.startswith(_STATIC):
        if isinstance(found, str):
            raise WrongSetting(f"embedder: {_STATIC} needs a model with an ONNX file")
        cache = (
            settings.cache_dir / "static" / digest(settings.embedder, found.graph.stat().st_size)
        )
        return StaticModel(OnnxModel(found, settings), cache)
    if isinstance(found, str):
        encoder = on_torch("SentenceTransformer", found)
        return lambda texts: list(encoder.encode(list(texts), show_progress_bar=False))
    pooling = json.loads(found.pooling.read_bytes()) if found.pooling else {}
    mode = pooling.get("pooling_mode")
    by_first = pooling.get("pooling_mode_cls_token") or mode in ("cls", ["cls"])
    declared = "cls" if by_first else "mean"
    return _Pooled(OnnxModel(found, settings), (settings.embedder_pooling or declared) == "cls")
