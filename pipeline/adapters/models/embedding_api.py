"""Embeddings from an OpenAI-compatible endpoint."""

from collections.abc import Sequence

import httpx

from memstream.pipeline.adapters.models.transformer import MAX_CHARS
from memstream.schemas.errors import Denied, InvalidInput, Unavailable
from memstream.schemas.settings import Settings

_TEXTS_PER_CALL = 64


class _Refused(Unavailable):
    """The endpoint works, and will not take this request."""


class EmbeddingApi:
    def __init__(self, url: str, settings: Settings) -> None:
        base = url.rstrip("/").removesuffix("/embeddings")
        self._url = f"{base if httpx.URL(base).path != '/' else f'{base}/v1'}/embeddings"
        self._model = settings.embedder
        self._texts_per_call = _TEXTS_PER_CALL
        key = settings.embedder_key
        headers = {"authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        self._http = httpx.Client(headers=headers, timeout=settings.timeout)

    def __call__(self, texts: Sequence[str]) -> list[list[float]]:
        """An endpoint does not say how many texts it takes, so a refused batch is halved."""
        rows: list[list[float]] = []
        size = self._texts_per_call
        while batch := texts[len(rows) : len(rows) + size]:
            try:
                rows += self._call(batch)
            except _Refused as refusal:
                if len(batch) == 1:
                    self._call(["Hello"])  # if it refuses this too, the text is not to blame
                    raise InvalidInput(f"the embedder refuses this text: {refusal}") from None
                size = (len(batch) + 1) // 2
        self._texts_per_call = size
        return rows

    def _call(self, texts: Sequence[str]) -> list[list[float]]:
        cut = [text[:MAX_CHARS] for text in texts]
        try:
            answer = self._http.post(
                self._url, json={"model": self._model, "input": cut, "encoding_format": "float"}
            )
            if answer.status_code in (401, 403):
                raise Denied(f"{self._url} refused the key; see embedder_key")
            if answer.is_error:  # its body may quote the texts, which are several users'
                kind = _Refused if answer.status_code in (400, 413, 422) else Unavailable
                raise kind(f"{self._url} answered {answer.status_code}")
            rows = sorted(answer.json()["data"], key=lambda row: row.get("index", 0))
            return [list(map(float, row["embedding"])) for row, _ in zip(rows, cut, strict=True)]
        except httpx.HTTPError as error:
            raise Unavailable(f"cannot reach the embedder at {self._url}: {error}") from error
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Unavailable(f"{self._url} did not answer with a vector for each text") from None
