"""Calibrating the predictions: items are grouped into strata, and each stratum gets an empirical Bayes prior.

The predictions only have to sort the items usefully. Stratum s has the population

    g_s = w_0·g + the mean over its items i of  Σ_k w_k·N(μ_i, (c_k·σ_i)²) + Σ_e w_e·(posterior in study e),

where N(μ_i, σ_i²) is a prediction, and g the population of all the items, which stands for those that the
features get wrong. The weights w are learned by EM. A spline then corrects g_s toward the values,
unless the means are one smooth surface, where it would only fit the noise of a few items.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.items.features import SCORES
from cutline.model.mixture import mixture_weights
from cutline.model.population import Population, States, fitted_weights
from cutline.model.propagation import Prediction
from cutline.scales.evidence import Evidence

# The factors c, and each one's pseudo-count. The narrow one cuts the log loss on the benchmarks' flaky tests
# by 2%, and the wide one thickens the tails.
_WIDTHS, _WIDTH_COUNTS = (0.5, 1.0, 2.5), (1.0, 1.0, 0.2)
# The pseudo-count of g. It is small, or a study would go on measuring items that are plainly predicted.
_POOLED_COUNT = 0.2
# This many evenly spaced members stand for a stratum's predictions, to bound the time of a fit.
_MEMBERS = 16
# The strata must beat one population by this log-likelihood, about a test at the 5% level, to be used.
_LEAST_GAIN = 2.0
# The spline's resolution in standard errors. That of one population gives 1% more log loss on coding tasks.
_DETAIL = 3.0


def fit_strata(
    pooled: Population, prediction: Prediction, earlier: list[Floats], evidence: Evidence, most: int
) -> tuple[tuple[Population, ...], Ints] | None:
    """At most `most` populations, and each item's stratum. `earlier` has quantiles as natural parameters."""
    strata, places = _stratify(pooled, prediction, most)
    sample = States.of(pooled, evidence, strata)
    parts = _candidates(pooled, prediction, earlier, _members(strata))
    counts = np.r_[_POOLED_COUNT, _WIDTH_COUNTS, np.ones(len(earlier))]
    if prediction.is_smooth:
        parts = np.concatenate([parts, [_across_the_line(pooled, prediction, parts[2])]])
        counts = np.r_[_POOLED_COUNT / 2, counts[1:], _POOLED_COUNT / 2]
    marginals = np.einsum("sc,ksc->sk", sample.likelihood, parts[:, sample.strata])
    shares = mixture_weights(marginals, sample.counts, counts)
    weights = np.tensordot(shares, parts, 1)
    # Early on `pooled` is still the default, which the strata would beat just by knowing the items' level.
    # So they must also beat their own average, which knows as much, and nothing of the features.
    without = sample.likelihood @ np.column_stack(
        [pooled.weights, np.bincount(strata) @ weights / len(strata)]
    )
    if (sample.counts @ np.log((marginals @ shares)[:, None] / without)).min() < _LEAST_GAIN:
        return None
    if not prediction.is_smooth:
        weights = fitted_weights(pooled, weights, sample, places, _DETAIL)
    return tuple(dataclasses.replace(pooled, weights=row) for row in weights), strata


def _stratify(pooled: Population, prediction: Prediction, most: int) -> tuple[Ints, Floats]:
    """Bin the items by their distance from the lines, and those near a line by their deviation too.

    The distance is the sum of two. One is in deviations, and levels off where the side is no longer in doubt.
    The other is on the scale of the values, for the sake of the estimates, and counts for more with many
    strata. Returns each item's stratum, and each stratum's mean distance.
    """
    noise, edges = pooled.noise, pooled.natural_edges[:, None]
    z = (prediction.mean - edges) / prediction.deviation
    means = noise.mean_at(prediction.mean.clip(*pooled.walls[[0, -1]]))
    unit = means.std() + np.mean(prediction.deviation * noise.variance(means))
    on_scale = np.arcsinh((means - noise.mean_at(edges)) / unit)
    distance = (1.5 * np.tanh(z / 2.5) + math.sqrt(most) / 8 * on_scale).sum(axis=0)
    nearness, spread = np.exp(-np.square(z / 3).min(axis=0) / 2), np.log(prediction.deviation)
    spread = (spread - np.average(spread, weights=nearness + 1e-12)) * nearness
    # Start from bins that would just do for the distance alone, and widen them until few enough are in use.
    step = max(1.2 / math.sqrt(most), np.ptp(distance) / (most + 1))
    while True:
        rows = np.floor(distance / step).astype(np.int64)
        keys = (rows - rows.min()) * 15 + np.round(spread / (2.5 * step)).astype(np.int64).clip(-7, 7) + 7
        used = np.bincount(keys) > 0
        if used.sum() <= most:
            strata = (np.cumsum(used) - 1)[keys]
            return strata, np.bincount(strata, distance) / np.bincount(strata)
        step *= 1.15


def _members(strata: Ints) -> Ints:
    """Shape (strata, members)."""
    order, sizes = np.argsort(strata.astype(np.uint8), kind="stable"), np.bincount(strata)[:, None]
    starts = np.cumsum(sizes, axis=0) - sizes
    return np.asarray(order[starts + (2 * np.arange(_MEMBERS) + 1) * sizes // (2 * _MEMBERS)])


def _candidates(pooled: Population, prediction: Prediction, earlier: list[Floats], members: Ints) -> Floats:
    """Shape (parts, strata, cells). The first part is the pooled population."""
    from scipy.special import ndtr

    walls = pooled.walls[1:-1]
    predicted = (walls - prediction.mean[members, None]) / prediction.deviation[members, None]
    scores = [predicted / width for width in _WIDTHS]
    for quantiles in earlier:
        rows = quantiles[:, members.ravel()].T
        known = np.array([_scores_at(walls, row) for row in rows]).reshape(predicted.shape)
        scores.append(np.where(np.isnan(rows[:, :1]).reshape(*members.shape, 1), predicted, known))
    cells = [np.diff(ndtr(each).mean(axis=1), prepend=0.0, append=1.0) for each in scores]
    return np.maximum([np.broadcast_to(pooled.weights, cells[0].shape), *cells], 1e-30)


def _across_the_line(pooled: Population, prediction: Prediction, predicted: Floats) -> Floats:
    """For each stratum, where an item may lie that is off a smooth surface, and on another side than it says.

    These are the odd items that make errors, so their share is learned apart. They are put nearer to the line
    than most of a surface's items are, or each would be expected to give itself away in a value or two.
    """
    from scipy.special import ndtr

    edges = pooled.natural_edges[:, None]
    below = ndtr((pooled.walls[1:-1] - edges) / (prediction.mean.std() / 2 + 1e-12)).mean(axis=0)
    sides = (pooled.walls[:-1] + pooled.walls[1:] > 2 * edges).sum(axis=0)
    elsewhere = predicted @ (sides[:, None] != sides)
    weights = np.diff(below, prepend=0.0, append=1.0) * elsewhere + 1e-30
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _scores_at(walls: Floats, quantiles: Floats) -> Floats:
    """The normal score at each wall, interpolated between the quantiles and extrapolated past them."""
    ends = 4 * quantiles[[0, -1]] - 3 * quantiles[[1, -2]]
    return np.interp(walls, np.r_[ends[0], quantiles, ends[1]], np.r_[SCORES[0] - 3, SCORES, SCORES[-1] + 3])
