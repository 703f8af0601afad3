"""From a prediction for each item to strata, each with a population that the items' own values bear out.

The predictions only have to sort the items usefully. A stratum's population is a mixture, in shares that
are learned, of its members' predictions at three widths, of what each earlier study believed about them,
and of the population of all the items, which stands for those that the features get wrong. That mixture is
then bent toward the values, as the single population is.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.items.features import SCORES
from cutline.model.population import Population, States, bent
from cutline.model.regression import Prediction
from cutline.scales.evidence import Evidence

_WIDTHS = (0.5, 1.0, 2.5)
# How many items are imagined, before any is seen, of each kind that the predictions miss by far.
_SURPRISES = 0.2
# How many members stand for a stratum's predictions.
_MEMBERS = 16
# The log-likelihood by which the strata must beat one population, or the features are left unused.
_LEAST_GAIN = 2.0
# Items of one group err together, so they bear out less detail than as many that are independent.
_DETAIL = 3.0


def fit_strata(
    pooled: Population, prediction: Prediction, earlier: list[Floats], evidence: Evidence, most: int
) -> tuple[tuple[Population, ...], Ints] | None:
    """At most `most` populations, and each item's stratum. `earlier` has quantiles as natural parameters."""
    strata, places = _stratify(pooled, prediction, most)
    sample = States.of(pooled, evidence, strata)
    parts = _candidates(pooled, prediction, earlier, _members(strata))
    marginals = np.einsum("sc,ksc->sk", sample.likelihood, parts[:, sample.strata])
    shares = mixture_shares(
        marginals, sample.counts, np.r_[_SURPRISES, 1.0, 1.0, _SURPRISES, np.ones(len(earlier))]
    )
    if sample.counts @ np.log(marginals @ shares / marginals[:, 0]) < _LEAST_GAIN:
        return None
    weights = bent(pooled, np.tensordot(shares, parts, 1), sample, places, _DETAIL)
    return tuple(dataclasses.replace(pooled, weights=row) for row in weights), strata


def mixture_shares(marginals: Floats, counts: Floats, prior: Floats) -> Floats:
    """By EM. `marginals` has shape (states, parts), and `prior` counts imagined items of each part."""
    shares: Floats = prior / prior.sum()
    for _ in range(300):
        before, shares = shares, shares * ((counts / (marginals @ shares)) @ marginals) + prior
        shares /= shares.sum()
        if np.abs(shares / before - 1).max() < 1e-3:
            break
    return shares


def _stratify(pooled: Population, prediction: Prediction, most: int) -> tuple[Ints, Floats]:
    """Sort by the distance from the lines, in deviations, and by the deviation.

    Returns each item's stratum, and each stratum's mean distance.
    """
    edges = pooled.natural_edges
    distance = np.arcsinh((prediction.mean - edges[:, None]) / prediction.deviation).sum(axis=0)
    doubt = np.log(prediction.deviation / np.median(prediction.deviation))
    # The step starts at what would just do for the distance alone.
    step = max(1.2 / math.sqrt(most), np.ptp(distance) / (most + 1))
    while True:
        rows = np.floor(distance / step).astype(np.int64)
        keys = (rows - rows.min()) * 15 + np.round(doubt / (2.5 * step)).astype(np.int64).clip(-7, 7) + 7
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


def _scores_at(walls: Floats, quantiles: Floats) -> Floats:
    """The tails go on as they began."""
    ends = 4 * quantiles[[0, -1]] - 3 * quantiles[[1, -2]]
    return np.interp(walls, np.r_[ends[0], quantiles, ends[1]], np.r_[SCORES[0] - 3, SCORES, SCORES[-1] + 3])
