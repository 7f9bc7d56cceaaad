"""A DeBERTa-v3 encoder with the heads of the tagger or the judge.

It differs from the published network in one way: all distances past `REACH` tokens look alike.
That makes the position tables small enough to compute once and ship, which is most of why the
exported models are fast.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training import base

WIDTH, HEADS, INNER = 384, 6, 1536
REACH = 48
_EPSILON = 1e-7
_SCALE = (3 * WIDTH / HEADS) ** -0.5  # three terms are summed in each attention score


def _by_head(vectors: Tensor) -> Tensor:
    """(batch, tokens, width) to (batch, heads, tokens, width of a head)."""
    return vectors.reshape(vectors.shape[0], -1, HEADS, WIDTH // HEADS).transpose(1, 2)


def _load(module: nn.Module, name: str) -> None:
    stored = base.weights()
    module.load_state_dict({part: stored[f"{name}.{part}"] for part in ("weight", "bias")})


class Layer(nn.Module):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.widen, self.narrow = nn.Linear(WIDTH, INNER), nn.Linear(INNER, WIDTH)
        self.first_norm, self.second_norm = (nn.LayerNorm(WIDTH, _EPSILON) for _ in range(2))
        self.fixed_tables: tuple[Tensor, Tensor] | None = None  # set for export
        for module, name in (
            (self.query, "attention.self.query_proj"),
            (self.key, "attention.self.key_proj"),
            (self.value, "attention.self.value_proj"),
            (self.mix, "attention.output.dense"),
            (self.first_norm, "attention.output.LayerNorm"),
            (self.widen, "intermediate.dense"),
            (self.narrow, "output.dense"),
            (self.second_norm, "output.LayerNorm"),
        ):
            _load(module, f"deberta.encoder.layer.{number}.{name}")

    def tables(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Each distance as a key and as a query."""
        keys, queries = (_by_head(project(positions[None])) for project in (self.key, self.query))
        return keys.transpose(2, 3), queries.transpose(2, 3)

    def forward(
        self, hidden: Tensor, positions: Tensor, apart: tuple[Tensor, Tensor], mask: Tensor | None
    ) -> Tensor:
        query, key, value = (_by_head(part(hidden)) for part in (self.query, self.key, self.value))
        as_keys, as_queries = self.fixed_tables or self.tables(positions)
        scores = query @ key.transpose(2, 3)
        scores = scores + (query @ as_keys).gather(3, apart[0])
        scores = scores + (key @ as_queries).gather(3, apart[1]).transpose(2, 3)
        scores = scores * _SCALE if mask is None else scores * _SCALE + mask
        attended = (scores.softmax(3) @ value).transpose(1, 2).reshape(hidden.shape[0], -1, WIDTH)
        hidden = self.first_norm(hidden + self._drop(self.mix(attended)))
        widened = functional.gelu(self.widen(hidden))
        return self.second_norm(hidden + self._drop(self.narrow(widened)))

    def _drop(self, vectors: Tensor) -> Tensor:
        return functional.dropout(vectors, 0.08, self.training and self.mix.weight.requires_grad)


class Network(nn.Module):
    """Gives `outputs` numbers for each token. The lowest `frozen` layers are not trained."""

    positions: Tensor

    def __init__(self, layers: int, frozen: int, outputs: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH, _EPSILON)
        _load(self.norm, "deberta.embeddings.LayerNorm")
        position_norm = nn.LayerNorm(WIDTH, _EPSILON)
        _load(position_norm, "deberta.encoder.LayerNorm")
        positions = position_norm(base.weights()["deberta.encoder.rel_embeddings.weight"]).detach()
        middle = len(positions) // 2
        self.register_buffer("positions", positions[middle - REACH : middle + REACH + 1])
        self.layers = nn.ModuleList(Layer(number) for number in range(layers))
        self.head = nn.Linear(WIDTH, outputs)
        self.norm.requires_grad_(False)
        self.layers[:frozen].requires_grad_(False)

    def forward(self, words: Tensor, mask: Tensor | None = None) -> Tensor:
        """`words` are the tokens' codes. `mask` is very negative where a batch is padded."""
        places = torch.arange(words.shape[1], device=words.device)
        distances = (places[:, None] - places).clamp(-REACH, REACH) + REACH
        shape = words.shape[0], HEADS, words.shape[1], words.shape[1]
        apart = distances.expand(shape), distances.T.expand(shape)
        hidden = self.norm(words)
        for layer in self.layers:
            hidden = layer(hidden, self.positions, apart, mask)
        return self.head(hidden)
