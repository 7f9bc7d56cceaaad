"""Find a model's files, in a folder or on Hugging Face."""

from pathlib import Path
from typing import NamedTuple

from memstream.schemas.errors import Unavailable, WrongSetting

_GRAPHS = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
_TORCH = "model.safetensors"
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
# A store records its embedder by name, so the default's files must never change under that name.
_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}


class OnnxFiles(NamedTuple):
    graph: Path
    tokenizer: Path
    pooling: Path | None


def locate(name: str, folder: Path | None = None) -> OnnxFiles | str:
    """The files of an ONNX model, or the name by which sentence-transformers loads another."""
    if folder is None and name.startswith(("/", ".", "~")):
        folder = Path(name).expanduser()
    return _in_folder(folder) if folder else _on_hub(name)


def _in_folder(folder: Path) -> OnnxFiles | str:
    graphs = [*(folder / name for name in _GRAPHS), *sorted(folder.glob("*.onnx"))]
    graph = next(filter(Path.is_file, graphs), None)
    if graph and (folder / _TOKENIZER).is_file():
        pooling = folder / _POOLING
        return OnnxFiles(graph, folder / _TOKENIZER, pooling if pooling.is_file() else None)
    if (folder / _TORCH).is_file():
        return str(folder)
    raise WrongSetting(
        f"embedder_path or reranker: {folder} must hold {_TOKENIZER} and an .onnx file, or {_TORCH}"
    )


def _on_hub(name: str) -> OnnxFiles | str:
    """The cache is tried first, so that only the first use needs the network."""
    import huggingface_hub
    from huggingface_hub.constants import HF_HUB_CACHE

    failures: list[Exception] = []
    repository = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")

    def cached(file: str) -> Path | None:
        """By the cache's documented layout, as the hub's own look-up is slow to import."""
        try:
            revision = _REVISIONS.get(name) or (repository / "refs/main").read_text().strip()
            path = repository / "snapshots" / revision / file
            return path if path.is_file() else None
        except (OSError, ValueError):
            return None

    def fetch(file: str) -> Path | None:
        try:
            return cached(file) or Path(
                huggingface_hub.hf_hub_download(name, file, revision=_REVISIONS.get(name))
            )
        except Exception as error:  # noqa: BLE001 - the hub passes on whatever its transport raises
            failures.append(error)
            return None

    weights = (*_GRAPHS, _TORCH)
    found = next(filter(None, map(cached, weights)), None)
    tokenizer = fetch(_TOKENIZER)
    if tokenizer and not found:
        fetch(_POOLING)  # few models have one
        found = next(filter(None, map(fetch, weights)), None)
    if not (tokenizer and found):
        raise Unavailable(
            f"cannot download the model {name} from Hugging Face ({failures[-1]}); "
            "without a network, set embedder_path or reranker to a folder that holds it"
        ) from failures[-1]
    return OnnxFiles(found, tokenizer, cached(_POOLING)) if found.suffix == ".onnx" else name
