"""Run a transformer, on onnxruntime or, for one that has no ONNX form, on PyTorch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from memstream.pipeline.adapters.model_files import OnnxFiles
from memstream.schemas.errors import Unavailable

MAX_TOKENS = 256
MAX_CHARS = MAX_TOKENS * 16
_TOKENS_PER_RUN = 512


class OnnxModel:
    def __init__(self, files: OnnxFiles) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Spinning threads would take a core from the log and the index between batches.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
            self._session = onnxruntime.InferenceSession(
                str(files.graph), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # neither library raises anything more specific
            raise Unavailable(f"cannot load the model at {files.graph}: {error}") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def knows(self, text: str) -> bool:
        """Whether it has tokens for most of the text. All that it lacks look alike to it."""
        tokens = self._tokenizer.encode(text[:MAX_CHARS], add_special_tokens=False).tokens
        return 4 * sum(token in ("[UNK]", "<unk>") for token in tokens) <= len(tokens)

    def run(self, inputs: Sequence[tuple[str, str | None]]) -> list[Any]:
        """The output for each text or pair of texts. Those of like length run together."""
        encoded = [self._tokenizer.encode(text[:MAX_CHARS], other) for text, other in inputs]
        outputs: list[Any] = [None] * len(inputs)
        for batch in _batches([len(encoding) for encoding in encoded]):
            shape = len(batch), len(encoded[batch[-1]])
            ids, mask, types = (np.zeros(shape, np.int64) for _ in range(3))
            for row, encoding in enumerate(encoded[number] for number in batch):
                ids[row, : len(encoding)] = encoding.ids
                types[row, : len(encoding)] = encoding.type_ids
                mask[row, : len(encoding)] = 1
            given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
            rows = self._session.run(None, {name: given[name] for name in self._inputs})[0]
            for number, output in zip(batch, rows, strict=True):
                outputs[number] = output[: len(encoded[number])] if output.ndim == 2 else output
        return outputs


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
