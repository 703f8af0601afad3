"""A best guess about the whole set, with its interval."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from cutline.scales import Scale


@dataclass(frozen=True, slots=True)
class Estimate:
    """A best guess, and an interval that likely holds the truth. `estimate` is None with no values."""

    estimate: float | None
    low: float
    high: float


def unknown_mean(scale: Scale) -> Estimate:
    return Estimate(None, *((scale.low, scale.high) if scale.bounded else (-math.inf, math.inf)))


def estimate_around(mean: float, error: float, scale: Scale, confidence: float) -> Estimate:
    """From a standard error. Near an end of a bounded scale the interval is lopsided.

    It is that of Clopper and Pearson, for as many yes/no trials as have this error (Korn and Graubard
    1998). Far from the ends, that is the normal interval.
    """
    from scipy.special import betaincinv, ndtri

    mean, level = float(mean), (1 + confidence) / 2
    if not scale.bounded:
        return Estimate(mean, mean - float(ndtri(level) * error), mean + float(ndtri(level) * error))
    share = min(max((mean - scale.low) / scale.width, 1e-15), 1 - 1e-15)
    trials = min(max(share * (1 - share) / max(error / scale.width, 1e-100) ** 2 - 1, 1e-9), 1e15)
    yes, no = share * trials, (1 - share) * trials
    low = min(betaincinv(yes, no + 1, 1 - level), share)
    high = max(betaincinv(yes + 1, no, level), share)
    return Estimate(*(float(scale.low + each * scale.width) for each in (share, low, high)))


class Whole(NamedTuple):
    """The mean of all the items' true means, and for each side how many are truly on it.

    `has_heap` says that the counts allow for many items that share one mean near a line.
    """

    mean: Estimate
    counts: list[Estimate]
    has_heap: bool = False
