"""Run a transformer, on onnxruntime or, for one that has no ONNX form, on PyTorch."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from memstream.pipeline.adapters.models.model_files import OnnxFiles
from memstream.schemas.errors import Unavailable, WrongSetting
from memstream.schemas.settings import Settings

MAX_TOKENS = 256
MAX_CHARS = MAX_TOKENS * 16
_TOKENS_PER_RUN = 256
_MAX_THREADS = 4
_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "directml": "DmlExecutionProvider",
}


def thread_count(settings: Settings) -> int:
    """One core is left for the writer, which decides while a model runs."""
    return settings.embedder_threads or max(1, min(_MAX_THREADS, (os.cpu_count() or 1) - 1))


def session_options(threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    # Spinning threads would take a core from the log and the index between batches.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


class OnnxModel:
    def __init__(self, files: OnnxFiles, settings: Settings) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        provider = _PROVIDERS[settings.embedder_device]
        if provider not in onnxruntime.get_available_providers():
            raise WrongSetting(
                f"embedder_device: this onnxruntime has no {provider}; "
                "for cuda, install onnxruntime-gpu in its place"
            )
        try:
            self.tokenizer = Tokenizer.from_file(str(files.tokenizer))
            self._session = onnxruntime.InferenceSession(
                str(files.graph),
                session_options(thread_count(settings)),
                providers=list(dict.fromkeys([provider, _PROVIDERS["cpu"]])),
            )
        except Exception as error:  # neither library raises anything more specific
            raise Unavailable(f"cannot load the model at {files.graph}: {error}") from error
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def knows(self, text: str) -> bool:
        """Whether it has tokens for most of the text. All that it lacks look alike to it."""
        tokens = self.tokenizer.encode(text[:MAX_CHARS], add_special_tokens=False).tokens
        return 4 * sum(token in ("[UNK]", "<unk>") for token in tokens) <= len(tokens)

    def run(self, inputs: Sequence[tuple[str, str | None]]) -> list[Any]:
        """The output for each text or pair of texts. Those of like length run together."""
        encoded = [self.tokenizer.encode(text[:MAX_CHARS], other) for text, other in inputs]
        outputs: list[Any] = [None] * len(inputs)
        for batch in _batches([len(encoding) for encoding in encoded]):
            shape = len(batch), len(encoded[batch[-1]])
            ids, mask, types = (np.zeros(shape, np.int64) for _ in range(3))
            for row, encoding in enumerate(encoded[number] for number in batch):
                ids[row, : len(encoding)] = encoding.ids
                types[row, : len(encoding)] = encoding.type_ids
                mask[row, : len(encoding)] = 1
            for number, output in zip(batch, self.hidden(ids, mask, types), strict=True):
                outputs[number] = output[: len(encoded[number])] if output.ndim == 2 else output
        return outputs

    def hidden(self, ids: Any, mask: Any = None, types: Any = None) -> Any:
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids) if mask is None else mask,
            "token_type_ids": np.zeros_like(ids) if types is None else types,
        }
        return self._session.run(None, {name: given[name] for name in self._inputs})[0]


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    batch: list[int] = []
    for number in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[number] > _TOKENS_PER_RUN:
            yield batch
            batch = []
        batch.append(number)
    if batch:
        yield batch


def on_torch(kind: str, name: str) -> Any:
    """A model of sentence-transformers: a `SentenceTransformer` or a `CrossEncoder`."""
    try:
        import sentence_transformers
    except ImportError:
        raise Unavailable(
            f"{name} has no ONNX file to be had; to run it on PyTorch, install memstream[torch]"
        ) from None
    try:
        return getattr(sentence_transformers, kind)(name)
    except Exception as error:  # it passes on whatever the hub and PyTorch raise
        raise Unavailable(f"cannot load the model {name}: {error}") from error
