"""Take a slot's claims, and give the periods in which each value held, for `derive.py`."""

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
    """Order the claims by when they were said. This is where a value is superseded or retracted.

    A hidden or erased claim still counts: to forget Berlin does not make Lisbon true again.
    """
    found: list[Period] = []
    open_: dict[str, Period] = {}
    for claim in sorted(claims, key=lambda claim: (claim.at, claim.order)):
        if claim.withdrawn:
            continue
        if claim.denies:
            if ended := open_.pop(claim.value, None):
                ended.state, ended.ended_by = "retracted", claim
            continue
        if claim.value not in open_:
            # The refiner marks a claim "beside" if it finds that the older value still holds.
            if not claim.many and not claim.is_marked("beside"):
                for ended in open_.values():
                    ended.state, ended.ended_by = "superseded", claim
                open_.clear()
            open_[claim.value] = Period()
            found.append(open_[claim.value])
        open_[claim.value].claims.append(claim)
    return found


def endings(claims: Iterable[Claim]) -> dict[str, str | None]:
    """For each fact that these claims state, the words that ended it, if they may be shown."""
    return {
        p.claims[0].fact_id or "": p.ended_by.text if p.ended_by and p.ended_by.live else None
        for p in periods(claims)
    }
