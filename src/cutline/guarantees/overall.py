"""Bounds on the mean of all the items' true means, which hold however often one looks.

They read the values by a schedule that is fixed in advance: turn after turn, each item once, in the study's
seeded random order. A scheduled value that is missing counts as the least favourable one, and so does a value
that can't be told apart from an unscheduled one. So the bounds hold whatever was in fact measured, and they
are tight when the study keeps to the schedule.

Let m be the average of the items' own means at some point of the schedule. It is a reverse martingale, so a
Chernoff bound at one point holds at all later ones too (Manole and Ramdas 2023). The error rate α is shared
among a fixed series of such points, the looks. With N values at the latest look, and L = ln(1/its share):

    any N                N·KL(m, μ) ≤ L                                       (Hoeffding 1963)
    r ≥ 2 whole turns    λ·(r − 1)·K·(m − μ) − ψ(λ)·(r − 1 + H(r − 1))·Σ sᵢ² ≤ L

The second is the empirical Bernstein bound (Fan, Grama and Liu 2015), averaged over the order of each item's
values. ψ(λ) = −ln(1 − λ) − λ, H is the harmonic number, and sᵢ² is an item's sample variance. It pays only
for the noise within items, which in an eval is far less than the spread between them.
"""

from __future__ import annotations

import math

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.scales import Scale
from cutline.scales.evidence import Evidence

# Looks begin at this many values, and each has this many times the values of the one before.
_FIRST_LOOK, _GROWTH = 10, 1.4
# Look k gets the share c/((k + c)(k + c + 1)) of α. These add up to 1, and half goes to the first c looks.
_HALF_BY = 8
_STAKES = 0.8 * 0.4 ** np.arange(6)
# On an unbounded scale the bound is Student's, which takes this many repeats to be trusted on skewed values.
_FEWEST_REPEATS = 100


def mean_bounds(scale: Scale, sums: Evidence, order: Ints, samples: int, alpha: float) -> tuple[float, float]:
    """Each bound is wrong with a chance of at most `alpha`. A turn gives an item so many `samples`."""
    sums = sums.take(order)
    if not scale.bounded:
        return _student(sums, alpha)
    means, scatter = scale.units().working(sums.mean), sums.scatter / scale.width**2
    turns = np.unique(np.quantile(sums.n, [0, 0.1, 0.5], method="lower")).tolist()
    low, high = (
        max(_lower(sums.n, np.nan_to_num(sums.n * each), scatter, turn, samples, alpha) for turn in turns)
        for each in (means, 1 - means)
    )
    return scale.low + low * scale.width, scale.high - high * scale.width


def _lower(n: Ints, total: Floats, scatter: Floats, turns: int, samples: int, alpha: float) -> float:
    """The best bound from a point of the schedule where each item has `turns` values, or `samples` more."""
    items = len(n)
    before, after = (
        np.maximum(total - np.maximum(n - c, 0), 0) / max(c, 1) for c in (turns, turns + samples)
    )
    if not turns:
        # In the first turn, the mean is that of the items so far, which are a random sample of them all.
        means = np.cumsum(after) / np.arange(1, items + 1)
        return max(
            _hoeffding(float(means[size - 1 :].max()), size, math.log(1 / (alpha * share)))
            for size, share in _looks(items, 1)
        )
    gains = np.r_[0.0, np.cumsum(after - before)]
    reached = int(gains.argmax())
    mean, (size, share) = float(before.sum() + gains[reached]) / items, _looks(items, turns)[-1]
    if (repeats := size // items) < 2:
        return _hoeffding(mean, size, math.log(1 / (alpha * share)))
    level = math.log(2 / (alpha * share))
    counts = turns + samples * (np.arange(items) < reached)
    # A subset of the values has no more scatter than all of them. With one missing, take the most possible.
    variance = float((np.where(n < counts, counts / 4, scatter) / (counts - 1)).sum())
    penalty = (-np.log1p(-_STAKES) - _STAKES) * (repeats - 1 + (1 / np.arange(1, repeats)).sum()) * variance
    reach = (level + math.log(len(_STAKES)) + penalty) / (_STAKES * (repeats - 1) * items)
    return max(_hoeffding(mean, size, level), mean - float(reach.min()))


def _looks(items: int, turns: int) -> list[tuple[int, float]]:
    """Each look's count of values and share of α, up to the end of so many turns."""
    sizes, size = [], min(_FIRST_LOOK, items)
    while size <= items * turns:
        sizes.append(size)
        grown = math.ceil(size * _GROWTH)
        size = min(grown, items) if size < items else max(grown // items, size // items + 1) * items
    return [(size, _HALF_BY / (k + _HALF_BY) / (k + _HALF_BY + 1)) for k, size in enumerate(sizes)]


def _hoeffding(mean: float, size: int, level: float) -> float:
    """The lowest μ with size·KL(mean, μ) ≤ level."""
    from scipy.optimize import brentq
    from scipy.special import rel_entr

    def excess(other: float) -> float:
        return float(size * (rel_entr(mean, other) + rel_entr(1 - mean, 1 - other)) - level)

    mean, least = min(mean, 1.0), 1e-12
    return float(brentq(excess, least, mean)) if mean > least and excess(least) > 0 else 0.0


def _student(sums: Evidence, alpha: float) -> tuple[float, float]:
    """With no limits, an item could be anything until it is measured, so each needs two values.

    This is Welch's interval at the latest look. Like every bound on such a scale, it can't allow for a tail
    that no value has shown.
    """
    from scipy.special import stdtrit

    items, turns = len(sums), int(sums.n.min())
    if items * (turns - 1) < _FEWEST_REPEATS or not sums.scatter.any():
        return -math.inf, math.inf
    size, share = _looks(items, turns)[-1]
    variances = sums.scatter / (sums.n - 1)
    relative = variances / variances.sum()
    freedom = 1 / float((relative**2 / (sums.n - 1)).sum())
    reach = -float(stdtrit(freedom, alpha * share)) * math.sqrt(variances.mean() / size)
    return float(sums.mean.mean()) - reach, float(sums.mean.mean()) + reach
