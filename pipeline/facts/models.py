"""What extraction asks of the tagger and the judge. `adapters/models/fact_models.py` runs them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol


class Tagged(NamedTuple):
    """A word's place in a text, and the tagger's probabilities for it."""

    start: int
    end: int
    state: float  # that it is part of a lasting state
    event: float  # that it is part of an event or a fixed plan
    begins: float  # that a new fact begins with it
    gate: float  # its part in the odds that its sentence changes an earlier fact

    @property
    def factual(self) -> float:
        return self.state + self.event


class Pointed(NamedTuple):
    """A word's place in a message, and the probability that the judge's verdict rests on it."""

    start: int
    end: int
    weight: float


class Judgement(NamedTuple):
    """Probabilities. What they leave of 1 is that the message keeps the fact."""

    replaces: float = 0.0
    ends: float = 0.0
    same: float = 0.0
    words: Sequence[Pointed] = ()

    @property
    def retires(self) -> float:
        return self.replaces + self.ends


class FactModels(Protocol):
    def load(self) -> None:
        """Load both models now, or raise `Unavailable`. Otherwise the first use does."""

    def prepare(self, texts: Iterable[str]) -> None:
        """Begin to tag these on another thread."""

    def tag(self, text: str, question: str = "") -> Sequence[Tagged]:
        """Each word of the text, which may be a short reply to the question."""

    def judge(self, fact: str, message: str) -> Judgement:
        """Whether the message replaces, ends or repeats the fact."""

    def clear(self) -> None:
        """Let go of every text that is held in memory."""
