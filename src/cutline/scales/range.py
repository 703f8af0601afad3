"""Values within a range, such as ratings from 1 to 5.

The e-value averages the beta-binomial mixture with bets that gain from a low variance. A bet of a stake λ on
y = (x − θ)/θ has the wealth Π(1 + λy), which is at least

    exp(λ·Σy + (λ + ln(1 − λ))·Σy²)

by the inequality of Fan, Grama and Liu (2015). That bound needs only the sums that an item keeps.
"""

from __future__ import annotations

import math

import numpy as np

from cutline.arrays import Floats
from cutline.scales.base import Sample
from cutline.scales.bounded import UNDER_ONE, Bounded

# Each stake is half the one before, so one of them is near the best for any gap and variance.
_STAKES = 0.9 * 0.5 ** np.arange(10)
_PENALTIES = _STAKES + np.log1p(-_STAKES)
_BETS = list(zip(_STAKES.tolist(), _PENALTIES.tolist(), strict=True))


class Range(Bounded):
    remedy = "Correct the value or widen scale."

    @property
    def spec(self) -> list[float]:
        return [self.low, self.high]

    @property
    def takes(self) -> str:
        return f"numbers from {self.low:.15g} to {self.high:.15g}"

    def __str__(self) -> str:
        return f"{self.low:.15g}..{self.high:.15g}"

    def sharpened(self, sample: Sample, line: Floats, log_e: Floats) -> Floats:
        lead = sample.mean - line
        sum_y, sum_y2 = sample.n * lead / line, (sample.scatter + sample.n * lead**2) / line**2
        wealth = np.einsum("ij,ik->jk", [_STAKES, _PENALTIES], [sum_y, sum_y2])
        most = np.maximum(wealth.max(axis=0), np.maximum(log_e, -1e300))
        wealth -= most
        np.exp(np.maximum(wealth, -700, out=wealth), out=wealth)
        return np.asarray(most + np.log((wealth.sum(axis=0) / len(_STAKES) + np.exp(log_e - most)) / 2))

    def log_e_ceiling(self, n: int, mean: float, scatter: float, line: float, tight: bool = False) -> float:
        if (lead := mean - line) <= 0 or n == 0:
            return 0.0
        log_e, line = super().log_e_ceiling(n, mean, scatter, line, tight), min(line, UNDER_ONE)
        sum_y, sum_y2 = n * lead, scatter + n * lead * lead
        logs = [(stake * sum_y + penalty * sum_y2 / line) / line for stake, penalty in _BETS]
        most = max(log_e, *logs)
        bets = sum(math.exp(log_wealth - most) for log_wealth in logs) / len(logs)
        return most + math.log((math.exp(log_e - most) + bets) / 2)
