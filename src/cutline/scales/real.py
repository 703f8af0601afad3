"""Values with no bounds.

The e-value is the Bayes factor of a one-sided t-test, with a half-normal prior on the effect size and the
scale-free prior on the deviation (Lai 1976; Wang and Ramdas 2025). For a line θ it depends on the values
only through r = Σ(x − θ)/√Σ(x − θ)². With T the distribution function of Student's t on n degrees of freedom,

    E = 2/√(n + 1) · ((n + 1)/(n + 1 − r²))^(n/2) · T(r·√(n/(n + 1 − r²))).
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.scales.base import LARGEST_VALUE, Sample, Scale, Units
from cutline.scales.evidence import Evidence
from cutline.scales.roots import rise_to


@dataclass(frozen=True)
class Real(Scale):
    low: float = -LARGEST_VALUE
    high: float = LARGEST_VALUE

    bounded = False
    spec = "real"
    takes = f"finite numbers within ±{LARGEST_VALUE:g}"
    remedy = "Give None for a measurement that failed."
    origin = None

    def units(self, mirrored: bool = False) -> Units:
        return Units(0.0, -1.0 if mirrored else 1.0)

    def sample(self, evidence: Evidence, out: Ints | int, *, mirrored: bool) -> Sample:
        """Values that all tie show nothing of their spread, so they count as one."""
        mean = np.where(evidence.n > 0, self.units(mirrored).working(evidence.mean), 0.0)
        rounding = 4 * np.spacing(np.abs(mean))
        return Sample(np.where(evidence.is_tied, 1.0, evidence.n), mean - rounding, evidence.most_scatter)

    def log_e(self, sample: Sample, line: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            lead = sample.mean - line
            spread = np.sqrt(sample.scatter + sample.n * lead**2)
            return _log_e_at(sample.n, sample.n * lead / np.where(spread > 0, spread, 1.0))

    def log_e_ceiling(self, n: int, mean: float, scatter: float, line: float, tight: bool = False) -> float:
        """It takes T as 1, which it nearly is once the e-value is large."""
        if (lead := mean - line) <= 0 or n == 0:
            return 0.0
        n = n if scatter else 1
        slack = max(n + 1 - n * lead * n * lead / (scatter + n * lead * lead or 1.0), 1.0)
        return math.log(2) + n / 2 * math.log((n + 1) / slack) - math.log(n + 1) / 2

    def lower_bound(self, sample: Sample, log_level: float) -> Floats:
        counts, groups = np.unique(sample.n, return_inverse=True)
        top = np.sqrt(counts)
        ratio = rise_to(lambda at, x: _log_e_at(counts[at], x), log_level, np.minimum(top, 3.0), top)[groups]
        at, low = np.flatnonzero(np.isfinite(ratio)), np.full(len(ratio), -np.inf)
        (n, mean, scatter), squared = sample.take(at), ratio[at] ** 2
        low[at] = mean - np.sqrt(squared * scatter / (n * (n - squared)))
        return low

    def usable_alpha(self, alpha: float) -> float:
        return _scale_free_alpha(alpha)


def _log_e_at(n: Floats, ratio: Floats) -> Floats:
    from scipy import special

    slack = np.maximum(n + 1 - ratio**2, 1.0)
    tail = special.stdtr(np.maximum(n, 1), ratio * np.sqrt(n / slack))
    return np.asarray(np.log(2 * tail) + n / 2 * np.log((n + 1) / slack) - np.log(n + 1) / 2)


@functools.cache
def _scale_free_alpha(alpha: float) -> float:
    """The α′ that solves α′·(1 − ln α′) = α.

    The Bayes factor is an e-value only at stops that ignore the size of the values. Its running maximum
    exceeds 1/α′ with a chance of at most α′ at any stop, and this is the price of using that instead.
    """
    from scipy.special import lambertw

    return float(-alpha / lambertw(-alpha / math.e, -1).real)
