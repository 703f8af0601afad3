"""A best guess about the whole set, with its interval."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class Estimate:
    """A best guess, and an interval that likely holds the truth. `estimate` is None with no values."""

    estimate: float | None
    low: float
    high: float


class Whole(NamedTuple):
    """The mean of all the items' true means, and for each side how many are truly on it."""

    mean: Estimate
    counts: list[Estimate]
