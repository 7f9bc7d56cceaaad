"""The summary that an operator reads first."""

from pydantic import Field

from memstream.schemas.fields import Frozen


class Window(Frozen):
    """Write-to-visible times of the last few minutes, in seconds."""

    median: float
    p99: float
    writes: int | None = None


class Status(Frozen):
    """The counts cover every tenant, so they are left out for a key that is not an admin's."""

    fresh: bool
    objective: float = Field(description="The most seconds that an event should wait.")
    oldest_pending: float = Field(description="Seconds that the oldest invisible event has waited.")
    problem: str | None = None
    window: Window | None = None
    lag: int | None = None
    partitions: int | None = None
    workers: int | None = None
    dead_letters: int | None = Field(default=None, description="Counted up to 10,000.")
    tiers: dict[str, int] | None = None

    def for_anyone(self) -> "Status":
        return Status(
            fresh=self.fresh,
            objective=self.objective,
            oldest_pending=self.oldest_pending,
            problem=self.problem and "the store is not answering as it should",
            window=self.window and self.window.model_copy(update={"writes": None}),
        )
