"""What the scales with two ends share. Their working units run from 0 to 1.

The e-value is a beta-binomial mixture (Robbins 1970). With s the sum of n values and θ the line,

    E = 1/(1 − θ) · ∫ (p/θ)^s · ((1 − p)/(1 − θ))^(n − s) dp,   over p from θ to 1.

It is exact for yes/no values, and by convexity it holds for any values from 0 to 1.
"""

from __future__ import annotations

import math

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.scales.base import Sample, Scale, Units
from cutline.scales.evidence import Evidence
from cutline.scales.roots import rise_to

# The logit of the smallest line that is told apart from 0.
_LOWEST_LOGIT = -36.0
UNDER_ONE = math.nextafter(1.0, 0.0)


class Bounded(Scale):
    bounded = True

    @property
    def origin(self) -> float:
        """A whole number, so that whole values add up exactly."""
        return float(math.trunc(min(max(0.0, self.low), self.high)))

    def units(self, mirrored: bool = False) -> Units:
        return Units(self.high, -self.width) if mirrored else Units(self.low, self.width)

    def sample(self, evidence: Evidence, out: Ints | int, *, mirrored: bool) -> Sample:
        """Each value that is still out counts as the least favourable one.

        Otherwise results that come back early because of their value would prove too much.
        """
        n = evidence.n.astype(np.float64)
        mean = np.clip(np.where(n > 0, self.units(mirrored).working(evidence.mean), 0.0), 0.0, 1.0)
        share = n / np.maximum(n + out, 1)
        return Sample(n + out, mean * share, evidence.most_scatter / self.width**2 + out * share * mean**2)

    def log_e(self, sample: Sample, line: Floats) -> Floats:
        from scipy import special

        line, yes = np.minimum(line, UNDER_ONE), sample.n * sample.mean
        no = sample.n - yes
        with np.errstate(divide="ignore", over="ignore"):
            log_mass = special.betaln(yes + 1, no + 1) + np.log(special.betainc(no + 1, yes + 1, 1 - line))
            return self.sharpened(sample, line, log_mass - yes * np.log(line) - (no + 1) * np.log1p(-line))

    def sharpened(self, sample: Sample, line: Floats, log_e: Floats) -> Floats:
        """The mixture's log e-value, combined with any other evidence that this scale can draw on."""
        return log_e

    def log_e_ceiling(self, n: int, mean: float, scatter: float, line: float, tight: bool = False) -> float:
        """Unless it is `tight`, the integral runs from 0, which adds little once the e-value is large."""
        if mean <= line or n == 0:
            return 0.0
        yes, line = n * min(mean, 1.0), min(line, UNDER_ONE)
        log_beta = math.lgamma(yes + 1) + math.lgamma(n - yes + 1) - math.lgamma(n + 2)
        log_e = log_beta - yes * math.log(line) - (n - yes + 1) * math.log1p(-line)
        if tight:
            from scipy.special import betainc

            log_e += math.log(betainc(n - yes + 1, yes + 1, 1 - line))
        return log_e

    def lower_bound(self, sample: Sample, log_level: float) -> Floats:
        """The search is over the line's distance from the mean, in logits."""
        from scipy import special

        n = sample.n
        log_beta = special.betaln(n * sample.mean + 1, n - n * sample.mean + 1)
        centre = (n * sample.mean + 0.5) / (n + 1)
        start = np.log(centre / (1 - centre))

        def line(at: Ints | slice, distance: Floats) -> Floats:
            return np.asarray(1 / (1 + np.exp(distance - start[at])))

        def log_e(at: Ints, distance: Floats) -> Floats:
            part, lines = sample.take(at), line(at, distance)
            return self.sharpened(part, lines, _log_e_floor(part, lines, log_beta[at]))

        reach = np.where(sample.mean > 0, start - _LOWEST_LOGIT, 0.0)
        normal_guess = np.sqrt((2 * log_level + np.log(n + 1)) / ((n + 1) * centre * (1 - centre)))
        distance = rise_to(log_e, log_level, np.minimum(normal_guess, reach), reach)
        return np.asarray(np.minimum(line(slice(None), distance), sample.mean))


def _log_e_floor(sample: Sample, line: Floats, log_beta: Floats) -> Floats:
    """Just under the mixture's log e-value where that is large, without the slow incomplete beta function.

    The part of the integral under the line is a series, which a geometric series bounds from above.
    """
    yes = sample.n * sample.mean
    log_whole = log_beta - yes * np.log(line) - (sample.n - yes + 1) * np.log1p(-line)
    under = line * (yes + 2) / ((yes + 1) * (yes + 2 - line * (sample.n + 2)))
    return np.asarray(log_whole + np.log1p(-np.minimum(under * np.exp(-log_whole), 0.5)))
