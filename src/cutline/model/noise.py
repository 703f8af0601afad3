"""How noisy a measurement is: one quasi-likelihood for every scale (Wedderburn 1974).

An item's values are summed up by their mean m and their information t, the number of standard trials that
they are worth. On a bounded scale, mapped to [0, 1], a trial is a yes/no value, and V(μ) = μ(1 − μ).
On "real" it is a standard normal value, and V = 1. One value has the variance φ·V(μ), where φ is the
dispersion, so n values are worth t = n/φ trials, and

    ln L(μ) = t·∫ (m − u)/V(u) du,   from m to μ.

The dispersion is pooled over the items, and each item's own is shrunk toward it (empirical Bayes). Ratings
are lopsided, so for them it is a curve over the scale. So it is for real values whose spread goes with their
mean.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.question import Question
from cutline.scales import LARGEST_VALUE, Units
from cutline.scales.evidence import Evidence

# The pseudo-count with which the pooled variance joins an item's own lies between these. Under 3, the prior
# on variances would have no mean; over 20, an item that is truly noisier would take too long to show it.
_MOST_SHRINKAGE, _LEAST_SHRINKAGE = 20.0, 3.0
# For ratings, a small scatter more often means that a rare value hasn't come up yet than that noise is low.
_SHRINKAGE_OF_RATINGS = 200.0
# Under this, the values' deviation is less than a hundredth of a yes/no value's, and the ends don't matter.
_LEAST_DISPERSION = 1e-4
# The curve's knots, and the pseudo-count that holds each near the pooled dispersion.
_KNOTS, _KNOT_SHRINKAGE = 7, 10.0
# An item whose variance is this many times the usual one is an outlier: it is left out of the pool, and keeps
# its own. Two normal values are so far apart less than once in 10¹¹.
_WILD = 50.0
# The curve dips if it falls under this share of its height on both sides.
_DIP = 0.25
# A curve adds noise of its own, so on "real" it takes a trend of this many standard errors.
_LEAST_TREND = 3.0
# The curve's likelihood squares distances from the line, which past this many deviations lose their digits.
_FURTHEST = 1e5
# Tukey's outer fences: this many times the interquartile range, plus a deviation, from the quartiles.
_FENCE = 3.0


class Noise(NamedTuple):
    """With infinite `shrinkage`, all items share `dispersion`.

    `curve` has some means, and at each the dispersion as a multiple of that. None is a flat one.
    An item's only value, if it lies outside the `fences`, may be a gross error, and so needs a second one.
    """

    bounded: bool
    units: Units
    dispersion: float
    shrinkage: float
    curve: tuple[tuple[float, ...], ...] | None = None
    fences: tuple[float, float] = (-LARGEST_VALUE, LARGEST_VALUE)

    @property
    def whole_trials(self) -> int:
        """Roughly how many trials a value is worth. It is coarse, so that grids built on it last."""
        return round(2 ** (math.floor(-2 * math.log2(self.dispersion)) / 2))

    def working(self, value: Floats | float) -> Floats:
        return np.asarray(self.units.working(value))

    def variance(self, mean: Floats) -> Floats:
        """Of one trial."""
        return mean * (1 - mean) if self.bounded else np.ones_like(mean)

    def natural(self, mean: Floats) -> Floats:
        """The natural parameter: the logit, or the mean itself."""
        return np.log(mean / (1 - mean)) if self.bounded else mean

    def finite_natural(self, mean: Floats) -> Floats:
        """For means that may lie at an end of the scale, or past it."""
        return self.natural(mean.clip(1e-12, 1 - 1e-12) if self.bounded else mean)

    def mean_at(self, natural: Floats) -> Floats:
        return 1 / (1 + np.exp(-natural)) if self.bounded else natural

    @property
    def dips(self) -> bool:
        """Whether the noise all but vanishes inside the scale, as where most differences are always 0."""
        heights = self.curve[1] if self.curve else (1.0,)
        lowest = int(np.argmin(heights))
        return heights[lowest] < _DIP * min(max(heights[: lowest + 1]), max(heights[lowest:]))

    def relative(self, mean: Floats) -> Floats:
        """The curve's height."""
        return np.ones_like(mean) if self.curve is None else np.interp(mean, self.curve[0], self.curve[1])

    def log_likelihood(self, t: Floats | float, m: Floats, means: Floats) -> Floats:
        """Shape (states, means), up to a term for each state. The means must ascend."""
        t = np.broadcast_to(t, m.shape)
        if not self.bounded and self.curve is None:
            return -0.5 * t[:, None] * (m[:, None] - means) ** 2
        # The integrals of (1 − u)/V(u) and of −u/V(u).
        if self.bounded:
            logs = np.array([np.log(means), np.log1p(-means)])
        else:
            logs = np.array([means - means**2 / 2, -(means**2) / 2])
        if self.curve is not None:
            logs[:, 1:] = np.cumsum(np.diff(logs) / self.relative((means[1:] + means[:-1]) / 2), axis=1)
            logs[:, 0] = 0.0
        return np.asarray(np.column_stack([t * m, t - t * m]) @ logs)

    def information(self, evidence: Evidence) -> tuple[Floats, Floats]:
        """Each item's (t, m). Every item must have been measured."""
        n, m = evidence.n, self.means(evidence)
        return n * trials_per_value(self, n, m, evidence.scatter / self.relative(m)), m

    def means(self, evidence: Evidence) -> Floats:
        m = self.working(evidence.origin) + evidence.total / (evidence.n * self.units.span)
        return np.clip(m, 0.0, 1.0) if self.bounded else m

    def as_data(self) -> dict[str, Any]:
        shrinkage = None if self.shrinkage == math.inf else self.shrinkage
        return self.units._asdict() | {
            "bounded": self.bounded,
            "dispersion": self.dispersion,
            "shrinkage": shrinkage,
            "fences": list(self.fences),
            "curve": self.curve and [list(row) for row in self.curve],
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Noise:
        units, shrinkage = Units(data["low"], data["span"]), data.get("shrinkage") or math.inf
        curve = tuple(map(tuple, data.get("curve") or ())) or None
        low, high = data.get("fences") or (-LARGEST_VALUE, LARGEST_VALUE)
        return cls(data["bounded"], units, data["dispersion"], shrinkage, curve, (low, high))


def trials_per_value(noise: Noise, n: Any, m: Any, scatter: Any) -> Any:
    """The inverse of an item's own dispersion. It takes arrays or numbers, and can be compiled."""
    if noise.shrinkage == math.inf:
        return 1.0 / noise.dispersion
    excess, freedom = own_dispersion(noise, n, m, scatter)
    shrunk = (excess + noise.shrinkage * noise.dispersion) / (freedom + noise.shrinkage)
    wild = excess / (freedom + 0.5) - _WILD * noise.dispersion - shrunk
    return 1.0 / (shrunk + wild * (wild > 0.0))


def own_dispersion(noise: Noise, n: Any, m: Any, scatter: Any) -> tuple[Any, Any]:
    """An item's scatter in trials' variances, and its degrees of freedom."""
    scatter = scatter / (noise.units.span * noise.units.span)
    if not noise.bounded:
        return scatter, n - 1.0
    inside = (n * m + 0.01) / (n + 0.02)
    variance = inside * (1.0 - inside)
    # Values that are all at one end of the scale say nothing about the dispersion.
    return scatter / variance, (n - 1.0) * m * (1.0 - m) / variance


def fit_noise(question: Question, evidence: Evidence) -> Noise:
    """Estimate the noise from items that have all been measured."""
    scale, edge = question.scale, question.edges[0]
    if scale.bounded:
        noise = Noise(True, scale.units(), 1.0, math.inf)
        if scale.is_yes_no or not len(evidence):
            return noise
        usual = _without_wild(noise, evidence)
        dispersion, _ = _pooled(noise, edge, usual)
        # Values that keep to a sliver of their scale are as good as unbounded.
        if dispersion > _LEAST_DISPERSION:
            shrinkage = _SHRINKAGE_OF_RATINGS if usual.is_whole or usual.is_tied.any() else _MOST_SHRINKAGE
            noise = noise._replace(dispersion=min(dispersion, 1.0), shrinkage=shrinkage)
            return noise._replace(curve=_curve(noise, usual))
    noise = Noise(False, Units(edge), 1.0, math.inf)
    if not len(evidence):
        return noise
    # With heavy tails, an item that has varied wildly shows what any other may do, so all share one variance.
    is_normal = question.envelope is None
    usual = _without_wild(noise, evidence) if is_normal else evidence
    variance, pooled = _pooled(noise, edge, usual)
    # The deviation is kept above the rounding of the values, so that dividing by it is safe.
    deviation = max(math.sqrt(variance), 1e-12 * max(abs(edge), abs(evidence.origin)))
    noise = noise._replace(units=Units(edge, deviation))
    if is_normal:
        m = noise.means(usual)
        if _has_trend(m, usual) and np.abs(m).max() < _FURTHEST:
            noise = noise._replace(curve=_curve(noise, usual))
        scatter = usual.scatter / pooled / noise.relative(m)
        noise = noise._replace(shrinkage=_shrinkage(scatter, (usual.n - 1).astype(np.float64)))
    low, high = np.quantile(noise.means(evidence), [0.25, 0.75]).tolist()
    margin = _FENCE * (high - low + 1)
    return noise._replace(fences=(low - margin, high + margin))


def _without_wild(noise: Noise, evidence: Evidence) -> Evidence:
    excess, freedom = own_dispersion(noise, evidence.n, noise.means(evidence), evidence.scatter)
    own = excess / (freedom + 0.5)
    usual = np.quantile(own[own > 0], 0.75, method="lower") if own.any() else 0.0
    return evidence.take(np.flatnonzero(own <= _WILD * usual))


def _has_trend(m: Floats, evidence: Evidence) -> bool:
    """Whether the items' variances go with the ranks of their means, by a score test with robust errors."""
    freedom = evidence.n - 1
    if not evidence.scatter.any():
        return False
    ranks = np.searchsorted(np.sort(m), m)
    scores = (evidence.scatter / evidence.scatter.sum() * freedom.sum() - freedom) * (
        ranks - np.average(ranks, weights=freedom)
    )
    return bool(abs(scores.sum()) > _LEAST_TREND * np.sqrt(scores @ scores))


def _curve(noise: Noise, evidence: Evidence) -> tuple[tuple[float, ...], ...] | None:
    """The dispersion as a piecewise linear function of the mean, with knots at quantiles of the items."""
    m = noise.means(evidence)
    excess, freedom = own_dispersion(noise, evidence.n, m, evidence.scatter)
    if not excess.any():
        return None
    # m·(1 − m) falls short of μ·(1 − μ), by the variance of m.
    freedom = freedom + noise.bounded * excess / evidence.n
    shares, seen = np.linspace(0.01, 0.99, _KNOTS), m[freedom > 0]
    # The first set finds a heap of equal means, and the second its surroundings.
    knots = np.union1d(*(np.quantile(each, shares, method="nearest") for each in (seen, np.unique(seen))))
    place = np.interp(m, knots, np.arange(len(knots)))
    left, share = place.astype(np.int64), place % 1

    def near_knots(values: Floats) -> Floats:
        sums = np.bincount(np.r_[left, left + 1], np.r_[values * (1 - share), values * share], len(knots) + 1)
        return np.asarray(sums[:-1] + _KNOT_SHRINKAGE)

    return tuple(knots.tolist()), tuple(
        (near_knots(excess / noise.dispersion) / near_knots(freedom)).tolist()
    )


def _pooled(noise: Noise, edge: float, evidence: Evidence) -> tuple[float, float]:
    """The pooled dispersion, shrunk toward the spread about the line while repeats are few; and unshrunk."""
    n, m = evidence.n, noise.means(evidence)
    scatter, freedom = own_dispersion(noise, n, m, evidence.scatter)
    # Until there are repeats, all the spread about the line may be noise.
    line = noise.working(edge)
    squares = evidence.scatter / noise.units.span**2 + n * (m - line) ** 2
    spread = squares.sum() / n.sum() / noise.variance(line)
    ceiling = float(min(spread, 1.0) if noise.bounded else spread) or 1.0
    repeats = float(freedom.sum())
    pooled = float(scatter.sum()) / repeats if scatter.any() else ceiling / (repeats + 1)
    return math.exp((repeats * math.log(pooled) + 2 * math.log(ceiling)) / (repeats + 2)), pooled


def _shrinkage(scatter: Floats, freedom: Floats) -> float:
    """The degrees of freedom of an inverse-gamma prior on the items' variances, by the method of moments."""
    weight = np.minimum(freedom, _MOST_SHRINKAGE)
    fourth = weight * scatter**2 / np.maximum(freedom * (freedom + 2), 1.0)
    second = weight * scatter / np.maximum(freedom, 1.0)
    if not second.any():
        return _MOST_SHRINKAGE
    variation = fourth.sum() * weight.sum() / second.sum() ** 2 - 1
    return float(np.clip(2 + 2 / max(variation, 1e-9), _LEAST_SHRINKAGE, _MOST_SHRINKAGE))
