"""Real values that are not normal: skewed ones, counts, or those with rare stalls.

The t-test's guarantee fails on them, since an item's first values are likely to miss its tail, and then look
both lower and steadier than the truth. So the study's values are pooled, and tested against normality. If
they fail, each item is taken to lie within an *envelope*: as far from its mean as any item's values have been
seen to spread, and half as far again. Within that range its mean is tested as a rating's is, which assumes
nothing about the shape. A tail that no item has shown is outside every envelope, and can't be covered.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.scales.evidence import Evidence

# The next extreme may pass the last, so an envelope reaches this many times as far as what was seen.
_MARGIN = 1.5
# The chance that normal values fail each test, at one look.
_FALSE_ALARM = 5e-4
# Up to this skewness, the slack in the t-test's e-value covers the error.
_HARMLESS_SKEW = 0.3
# An outlier is at least this many deviations of its item's other values from their mean.
_OUTLYING = 5.0
# Rounded normal values tie in far fewer than this share of the items, unless they are whole numbers with less
# than this variance, which are too coarse to pass for normal.
_MOST_TIED, _LEAST_VARIANCE = 0.02, 4.0


class Envelope(NamedTuple):
    """Values lie from `least` to `most`, within `reach` of their item's mean, and a factor `ratio` of it.

    `ratio` is None unless all the values are positive.
    """

    least: float
    most: float
    reach: float
    ratio: float | None

    def around(self, mean: Any, n: Any) -> tuple[Any, Any]:
        """The ends of the range of an item with n values, for arrays or numbers."""
        low, high = mean - self.reach, mean + self.reach
        if self.ratio is not None:
            low, high = np.maximum(low, mean / self.ratio), np.minimum(high, mean * self.ratio)
        # A single value says nothing of its item's range, since it may be the stall itself.
        low = np.where(n > 1, np.maximum(low, self.least), self.least)
        high = np.where(n > 1, np.minimum(high, self.most), self.most)
        return np.minimum(low, mean), np.maximum(high, mean + 1e-6 * self.reach)


def envelope_of(samples: Sequence[Floats], evidence: Evidence) -> Envelope | None:
    """None if the values pass for normal. `samples` has all the values of some of the items."""
    varied = [each for each in samples if len(each) > 2 and np.ptp(each) > 1e-12 * np.abs(each).max()]
    if not varied or not (_is_coarse(evidence) or _is_skewed_or_wild(varied)):
        return None
    lows, highs = np.array([(each.min(), each.max()) for each in samples if len(each)]).T
    means = evidence.measured().mean
    least, most, middle = min(lows.min(), means.min()), max(highs.max(), means.max()), np.median(means)
    floor = 0.0 if least >= 0 else -np.inf
    return Envelope(
        float(max(middle - _MARGIN * (middle - least), floor)),
        float(middle + _MARGIN * (most - middle)),
        float(_MARGIN * (highs - lows).max()),
        float(_MARGIN * (highs / lows).max()) if least > 0 else None,
    )


def _is_coarse(evidence: Evidence) -> bool:
    """Whether the values are small counts, or tie as normal ones never do."""
    several = evidence.take(np.flatnonzero(evidence.n > 2))
    variance = several.scatter / (several.n - 1)
    is_counts = several.n.sum() >= 20 and evidence.is_whole and np.median(variance) < _LEAST_VARIANCE
    return bool(is_counts or np.mean(variance == 0) > _MOST_TIED)


def _is_skewed_or_wild(samples: list[Floats]) -> bool:
    """Two tests that don't depend on any item's mean or variance: pooled skewness, and Grubbs' for outliers.

    For n normal values, the sample skewness has the mean 0 and the variance 6(n − 2)/((n + 1)(n + 3)).
    """
    from scipy.special import ndtri, stdtr

    n = np.array(list(map(len, samples)), np.float64)
    scores = [(each - each.mean()) / each.std() for each in samples]
    skew, farthest = np.array([(np.mean(each**3), np.abs(each).max()) for each in scores]).T

    weight = (n + 1) * (n + 3) / (6 * (n - 2))
    is_skewed = abs(weight @ skew) / np.sqrt(weight.sum()) > -ndtri(_FALSE_ALARM / 2)
    # The factor undoes a small sample's understatement of the skewness.
    size = np.average(skew * np.sqrt(n * (n - 1)) / (n - 2), weights=weight)

    # The farthest value as a t statistic against the others.
    t = farthest * np.sqrt((n - 2) / np.maximum(n - 1 - farthest**2, 1e-12))
    # Two of three or four rounded values often tie, which would make an outlier of any other.
    is_wild = (n > 4) & (t > _OUTLYING) & (2 * n.sum() * stdtr(n - 2, -t) < _FALSE_ALARM)
    return bool((is_skewed and abs(size) > _HARMLESS_SKEW) or is_wild.any())
