"""A key's facts, derived from its claims."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from memstream.schemas.entries import Claim


@dataclass
class Period:
    """One value, from its first claim until the claim that ends it."""

    claims: list[Claim] = field(default_factory=list)
    state: Literal["current", "superseded", "retracted"] = "current"
    ended_by: Claim | None = None


def periods(claims: Iterable[Claim]) -> list[Period]:
    """Claims count by when they were said; arrival only breaks ties."""
    found: list[Period] = []
    open_: dict[str, Period] = {}
    for claim in sorted(claims, key=lambda claim: (claim.at, claim.order)):
        for value in list(open_):
            if value == claim.value if claim.denies else value != claim.value and not claim.many:
                ended = open_.pop(value)
                ended.state = "retracted" if claim.denies else "superseded"
                ended.ended_by = claim
        if not claim.denies:
            if claim.value not in open_:
                open_[claim.value] = Period()
                found.append(open_[claim.value])
            open_[claim.value].claims.append(claim)
    return found
