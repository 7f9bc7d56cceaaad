"""Text to vectors, with an ONNX model that is loaded on first use."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from memstream.schemas.errors import InvalidInput, Unavailable
from memstream.schemas.settings import Settings

_MODEL_FILES = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
_MAX_TOKENS = 256
_MAX_CHARS = _MAX_TOKENS * 16
_TOKENS_PER_RUN = 512
_CACHED_TEXTS = 4096


class Embedder:
    """Safe to share between threads. A recent text is not embedded twice."""

    def __init__(self, settings: Settings) -> None:
        self.name = settings.embedder
        self._settings = settings
        self._model: _Model | None = None
        self._cache: OrderedDict[str, bytes] = OrderedDict()
        self._loading = threading.Lock()
        self._lock = threading.Lock()

    def load(self) -> "_Model":
        with self._loading:
            if self._model is None:
                self._model = _Model(self._settings)
            return self._model

    def embed(self, texts: Iterable[str]) -> dict[str, bytes]:
        """A unit vector for each text, as little-endian float32."""
        wanted = dict.fromkeys(texts)
        with self._lock:
            vectors = {text: self._cache[text] for text in wanted if text in self._cache}
        if missing := [text for text in wanted if text not in vectors]:
            vectors.update(self.load().embed(missing))
        with self._lock:
            for text, vector in vectors.items():
                self._cache[text] = vector
                self._cache.move_to_end(text)
            while len(self._cache) > _CACHED_TEXTS:
                self._cache.popitem(last=False)
        return vectors

    def clear(self) -> None:
        with self._lock:
            self._cache.clear()

    def similarity(self, one: str, other: str) -> float:
        vectors = self.embed([one, other])
        return float(np.frombuffer(vectors[one], "<f4") @ np.frombuffer(vectors[other], "<f4"))


class _Model:
    def __init__(self, settings: Settings) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        folder = settings.embedder_path
        weights, vocabulary = _in_folder(folder) if folder else _from_hub(settings.embedder)
        options = onnxruntime.SessionOptions()
        # Spinning threads would take a core from the log and the index between batches.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._tokenizer = Tokenizer.from_file(str(vocabulary))
            self._session = onnxruntime.InferenceSession(
                str(weights), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # neither library raises anything more specific
            raise Unavailable(f"cannot load the embedder at {weights}: {error}") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._dimensions = settings.embedder_dimensions

    def embed(self, texts: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        tokens = {text: self._tokenizer.encode(text[:_MAX_CHARS]).ids for text in texts}
        batch: list[str] = []
        for text in sorted(texts, key=lambda text: len(tokens[text])):
            if batch and (len(batch) + 1) * len(tokens[text]) > _TOKENS_PER_RUN:
                yield from zip(batch, self._run([tokens[t] for t in batch]), strict=True)
                batch = []
            batch.append(text)
        yield from zip(batch, self._run([tokens[t] for t in batch]), strict=True)

    def _run(self, rows: list[list[int]]) -> list[bytes]:
        ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
        mask = np.zeros_like(ids)
        for number, row in enumerate(rows):
            ids[number, : len(row)] = row
            mask[number, : len(row)] = 1
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        hidden: Any = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        pooled = hidden if hidden.ndim == 2 else np.einsum("btd,bt->bd", hidden, mask.astype("f4"))
        if pooled.shape[1] != self._dimensions:
            raise InvalidInput(f"set embedder_dimensions to {pooled.shape[1]} for this embedder")
        pooled /= np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)
        return [row.tobytes() for row in pooled.astype("<f4")]


def _in_folder(folder: Path) -> tuple[Path, Path]:
    weights = next((folder / name for name in _MODEL_FILES if (folder / name).is_file()), None)
    if weights is None or not (folder / "tokenizer.json").is_file():
        raise InvalidInput(
            f"embedder_path: {folder} must hold tokenizer.json and one of {', '.join(_MODEL_FILES)}"
        )
    return weights, folder / "tokenizer.json"


def _from_hub(name: str) -> tuple[Path, Path]:
    """The cache is tried first, so that only the first use needs the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(file: str) -> Path:
        cached = try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))

    try:
        return fetch(_MODEL_FILES[0]), fetch("tokenizer.json")
    except Exception as error:  # the hub's client passes on whatever its transport raises
        raise Unavailable(
            f"cannot download the embedder {name} from Hugging Face ({error}); "
            "without a network, set MEMSTREAM_EMBEDDER_PATH to a folder that holds it"
        ) from error
