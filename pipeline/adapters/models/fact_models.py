"""Run the tagger and the judge on onnxruntime. `training/README.md` is their model card."""

import hashlib
import json
import os
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from semantic_text_splitter import TextSplitter

from memstream.pipeline.adapters.models.transformer import session_options, thread_count
from memstream.pipeline.facts.models import Judgement, Pointed, Tagged
from memstream.schemas.errors import Unavailable
from memstream.schemas.settings import Settings

Scores = NDArray[np.float32]

_WINDOW_CHARS = 600
# Each later window is read after the text's opening, which says whether the rest is pasted.
_OPENING_CHARS = 100
_JUDGED_CHARS = 600
_CACHED_TEXTS = 256
_GATE_BIAS = 3  # as in training
_UNKNOWN_TOKEN = 3
_WORD = re.compile(r"\S+")


class OnnxFactModels:
    """Safe to share between threads."""

    def __init__(
        self, settings: Settings, on_run: Callable[[str, float], None] | None = None
    ) -> None:
        """`on_run` is told each run's model and seconds."""
        self._on_run = on_run
        self._folder = settings.fact_models or Path(str(files(__package__) / "weights"))
        self._threads = thread_count(settings)
        self._helper = ThreadPoolExecutor(1, "memstream-tagger")
        self._prepared: OrderedDict[str, Future[list[Tagged]]] = OrderedDict()
        self._lock = threading.Lock()
        self._loading = threading.Lock()

    def load(self) -> None:
        self._network("tagger")
        self._network("judge")

    def _network(self, name: str) -> "_Network":
        with self._loading:
            return _open_network(self._folder, name, self._threads, os.getpid())

    def _run(self, name: str, first: str, text: str) -> tuple[Scores, dict[int, int]]:
        network, began = self._network(name), time.perf_counter()
        result = network.run(first, text)
        if self._on_run:
            self._on_run(name, time.perf_counter() - began)
        return result

    def prepare(self, texts: Iterable[str]) -> None:
        with self._lock, suppress(RuntimeError):  # Python is exiting, and starts no more threads
            for text in texts:
                if text not in self._prepared and len(text) <= _WINDOW_CHARS:
                    self._prepared[text] = self._helper.submit(self._tag, text, "")
            while len(self._prepared) > _CACHED_TEXTS:
                self._prepared.popitem(last=False)

    def tag(self, text: str, question: str = "") -> Sequence[Tagged]:
        with self._lock:
            prepared = None if question else self._prepared.get(text)
        # One that has not begun is done here, or it would wait for another partition's batch.
        # One that failed is tried again, as the cause may have been mended since.
        if prepared is None or prepared.cancel() or prepared.exception():
            return self._tag(text, question)
        return prepared.result()

    def clear(self) -> None:
        with self._lock:
            self._prepared.clear()

    def _tag(self, text: str, question: str) -> list[Tagged]:
        tagged: list[Tagged] = []
        for offset, window in TextSplitter(_WINDOW_CHARS).chunk_indices(text):
            opening = f"{text[:_OPENING_CHARS].rpartition(' ')[0]} ... " if tagged else ""
            scores, places = self._run("tagger", question, opening + window)
            kinds, begins = _softmax(scores[:, :3]).tolist(), _sigmoid(scores[:, 3]).tolist()
            gates = np.exp(scores[:, 4] - _GATE_BIAS).tolist()
            shift = offset - len(opening)
            tagged += (
                Tagged(
                    start + shift,
                    end + shift,
                    state=sum(kinds[token][1] for token in tokens) / len(tokens),
                    event=sum(kinds[token][2] for token in tokens) / len(tokens),
                    begins=begins[tokens[0]],
                    gate=sum(gates[token] for token in every),
                )
                for start, end, tokens, every in _words(opening + window, places)
                if start >= len(opening)
            )
        return tagged

    def judge(self, fact: str, message: str) -> Judgement:
        network = self._network("judge")
        fact, message = fact[:_JUDGED_CHARS], message[:_JUDGED_CHARS]
        if not (network.can_read(fact) and network.can_read(message)):
            return Judgement()
        scores, places = self._run("judge", fact, message)
        replaces, ends, same, _ = _softmax(scores[:1, :4])[0].tolist()
        weights = _sigmoid(scores[:, 4]).tolist()
        words = [
            Pointed(start, end, weights[at[0]]) for start, end, at, _ in _words(message, places)
        ]
        return Judgement(replaces, ends, same, words)


def _words(text: str, places: dict[int, int]) -> Iterator[tuple[int, int, list[int], list[int]]]:
    """Each word's start and end, its tokens that are no punctuation, and all of its tokens."""
    for word in _WORD.finditer(text):
        if ends := [end for end in range(word.start() + 1, word.end() + 1) if end in places]:
            spelling = [end for end in ends if text[end - 1].isalnum()] or ends
            yield *word.span(), [places[end] for end in spelling], [places[end] for end in ends]


def _softmax(scores: Scores) -> Scores:
    powers = np.exp(scores - scores.max(1, keepdims=True))
    chances: Scores = powers / powers.sum(1, keepdims=True)
    return chances


def _sigmoid(scores: Scores) -> Scores:
    chances: Scores = (1 + np.tanh(scores / 2)) / 2
    return chances


class _Network:
    def __init__(self, session: Any, tokenizer: Any, vectors: NDArray[np.uint8]) -> None:
        self._session, self._tokenizer, self._vectors = session, tokenizer, vectors

    def can_read(self, text: str) -> bool:
        """Whether it knows the text's letters. All unknown ones look alike to it."""
        if text.isascii():
            return True
        encoded = self._tokenizer.encode(text)
        spans = zip(encoded.ids, encoded.offsets, strict=True)
        unknown = "".join(text[start:end] for id_, (start, end) in spans if id_ == _UNKNOWN_TOKEN)
        return not any(map(str.isalpha, unknown))

    def run(self, first: str, text: str) -> tuple[Scores, dict[int, int]]:
        """Five scores for each token, and the number of each token of `text` by where it ends."""
        encoded = self._tokenizer.encode(first, text) if first else self._tokenizer.encode(text)
        packed = self._vectors[encoded.ids]  # each byte holds two of a vector's numbers
        words = np.concatenate([packed & 15, packed >> 4], axis=1).astype(np.float32)
        scores = self._session.run(None, {"words": words[None]})[0][0]
        parts = enumerate(zip(encoded.sequence_ids, encoded.offsets, strict=True))
        return scores, {end: number for number, (part, (_, end)) in parts if part == bool(first)}


@cache
def _open_network(folder: Path, name: str, threads: int, process: int) -> _Network:
    """One copy serves every client of a process. A forked one lacks the threads of its parent's."""
    import onnxruntime

    graph = _checked(folder, f"{name}.onnx")
    session = onnxruntime.InferenceSession(
        graph, session_options(threads), providers=["CPUExecutionProvider"]
    )
    return _Network(session, *_open_vocabulary(folder))


@cache
def _open_vocabulary(folder: Path) -> tuple[Any, NDArray[np.uint8]]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(_checked(folder, "tokenizer.json")))
    return tokenizer, np.load(_checked(folder, "words.npy"))


def _checked(folder: Path, name: str) -> Path:
    """A model file's path, once its checksum is right. Damaged weights would retire true facts."""
    remedy = "install memstream again, or set fact_models to a folder that holds the models"
    try:
        expected = json.loads((folder / "checksums.json").read_bytes())[name]
        with (folder / name).open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Unavailable(
            f"cannot read the fact model {folder / name} ({error}); {remedy}"
        ) from None
    if found != expected:
        raise Unavailable(f"the fact model {folder / name} is damaged; {remedy}")
    return folder / name
