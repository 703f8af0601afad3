"""Best guesses about the whole set: the mean of the true means, and how many lie on each side.

Each is a sum T = Σ E[h(μ) | the item's values] over the items. Its variance has two parts:

    Σ Var[h(μ) | values]     what would remain if the populations were known
    gᵀ C g                   the doubt about them, which moves all the items together.

For the second, each population is tilted by exp(θ·b(μ)), where θ is normal, and partly shared between the
strata. C is the covariance of θ given all the values (Laplace's approximation), and g = ∂T/∂θ. A stratum
with no values keeps the whole of its prior doubt, so predictions count for no more than they have shown.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.model.belief import Belief
from cutline.model.estimates import Estimate, Whole
from cutline.model.mixture import mixture_weights
from cutline.model.population import Population, States, binned
from cutline.scales.evidence import Evidence

# The prior spread of a tilt: by a bump, and by a shift of one standard deviation of the population.
_BUMP, _SHIFT = 1.0, 1.0
_BUMP_SPACING, _MOST_BUMPS = 0.5, 24
# The share of a tilt's variance that is a stratum's own.
_OWN = 0.3
_PRIOR_ITEMS = 1.0
# Real populations are less smooth than the model, and ratings only near its likelihood. On real logs the
# mean's error was about this much larger.
_MISFIT = 1.12
# This many times the usual variance of a value.
_WILD = 20.0
_MOST_PIECES, _EM_STEPS = 8, 3


class _Sums(NamedTuple):
    """Of one stratum. The last axis of the first three is h: the mean, and then each side."""

    shift: Floats
    variance: Floats
    gradient: Floats
    score: Floats
    information: Floats


def whole_set(belief: Belief, evidence: Evidence, confidence: float) -> Whole:
    """A mean within the tolerance of a line counts on its own side alone."""
    from scipy.special import ndtri, stdtrit

    belief = belief.without_tolerance()
    question = belief.question
    scale, items, measured = question.scale, len(evidence), np.count_nonzero(evidence.n)
    if not measured:
        ends = (scale.low, scale.high) if scale.bounded else (-math.inf, math.inf)
        return Whole(Estimate(None, *ends), [Estimate(None, 0, items) for _ in question.sides])
    belief, strata = _finer(belief, evidence), belief.strata_of(items)
    posterior = belief.posterior(evidence, strata)
    shift, variance = _doubt([_sums(each, evidence.take(at)) for each, at in belief.members(strata)])
    variance[0] = max(variance[0], _least_variance(belief, evidence))
    variance[0] *= _MISFIT**2 if scale.bounded else 1.0
    span, level = belief.noise.units.span, (1 + confidence) / 2
    # Except for yes/no values, the noise is estimated too.
    freedom = math.inf if scale.is_yes_no else evidence.n.sum() - 1
    mean = float(posterior.mean.mean() + shift[0] * span / items)
    reach = float(stdtrit(freedom, level) * math.sqrt(variance[0]) * span / items) if freedom else math.inf
    mean, low, high = (
        min(max(x, scale.low), scale.high) if scale.bounded else x for x in (mean, mean - reach, mean + reach)
    )
    counts = [
        Estimate(
            float(count),
            max(min(round(count + min(moved, 0) - width), math.floor(count + 0.01)), 0),
            min(max(round(count + max(moved, 0) + width), math.ceil(count - 0.01)), items),
        )
        for count, moved, width in zip(
            posterior.right.sum(axis=0), shift[1:], ndtri(level) * np.sqrt(variance[1:]), strict=True
        )
    ]
    return Whole(Estimate(mean, low, high), counts)


def _finer(belief: Belief, evidence: Evidence) -> Belief:
    """Far from the lines cells are wide, and would round the means of all their items the same way.

    So cut those that are wider than a standard error, and share out their weights by some steps of EM.
    """
    first, noise, measured = belief.populations[0], belief.noise, evidence.measured()
    t, m = noise.information(measured)
    cells, walls = np.searchsorted(noise.mean_at(first.walls[1:-1]), m), first.walls
    counts, information = (np.bincount(cells, each, len(first.weights)) for each in (None, t))
    errors = np.diff(walls) * np.sqrt(information / np.maximum(counts, 1) * noise.variance(first.means))
    pieces = np.ceil(np.maximum.reduce([np.roll(errors, way) for way in (-1, 0, 1)])).clip(1, _MOST_PIECES)
    if pieces.max() == 1:
        return belief
    parent = np.repeat(np.arange(len(pieces)), pieces.astype(np.int64))
    walls = np.asarray(np.interp(np.r_[0, np.cumsum(1 / pieces[parent])], np.arange(len(walls)), walls))
    is_cut, populations = pieces[parent] > 1, []
    for population, members in belief.members(belief.strata_of(len(evidence))):
        finer = dataclasses.replace(population, walls=walls, weights=(population.weights / pieces)[parent])
        sample, weights = States.of(finer, evidence.take(members)), finer.weights.copy()
        learned = mixture_weights(sample.likelihood, sample.counts, _PRIOR_ITEMS * weights, _EM_STEPS)
        weights[is_cut] = _normalised(learned[is_cut]) * weights[is_cut].sum()
        populations.append(dataclasses.replace(finer, weights=weights))
    return dataclasses.replace(belief, populations=tuple(populations))


def _doubt(strata: list[_Sums]) -> tuple[Floats, Floats]:
    """How far the likeliest tilt moves each sum, and the sum's variance."""
    shift, variance, gradient, score, information = map(np.array, zip(*strata, strict=True))
    # θ is a shared part and a stratum's own. The own parts are solved for first, one stratum at a time.
    unit = np.eye(score.shape[1])
    own = np.linalg.inv(information + unit / _OWN)
    left = unit - information @ own
    shared = np.linalg.solve(
        (left @ information).sum(axis=0) + unit / (1 - _OWN), (left @ gradient).sum(axis=0)
    )
    moved = shared + own @ (gradient - information @ shared)
    # The scores understate the curvature while they are far from 0, so a whole step would overshoot.
    shift = shift.sum(axis=0) + np.einsum("sk,skh->h", score, moved) / 2
    return shift, np.maximum(variance.sum(axis=0) + (moved * gradient).sum(axis=(0, 1)), 0.0)


def _sums(population: Population, evidence: Evidence) -> _Sums:
    measured = evidence.measured()
    t, m = population.noise.information(measured)
    capped = population.resolvable(t, m)
    t_binned, m_binned, counts, bins = binned(population, capped, m)
    # The last row is for the items with no value.
    likelihood = np.vstack([population.likelihood(t_binned, m_binned), np.ones(len(population.means))])
    before = _normalised(population.weights * likelihood)
    # With few items a population is mostly the default, whose pull would add up. One step of EM undoes it.
    weights = _normalised(np.r_[counts, _PRIOR_ITEMS] @ before)
    chances = _normalised(weights * likelihood)
    # Where information was capped, the mean's variance and the population's pull are less in proportion.
    pull = np.r_[np.bincount(bins, capped / t), len(evidence) - len(measured)]
    counts = np.r_[counts, pull[-1]]
    basis, functions = _tilts(population, weights), np.column_stack([population.means, population.is_right])
    scores = chances @ basis
    variance, gradient = np.empty(functions.shape[1]), np.empty((basis.shape[1], functions.shape[1]))
    for column, h in enumerate(functions.T):
        centred = h - (chances @ h)[:, None]
        weighted = (counts if column else pull)[:, None] * chances * centred
        variance[column], gradient[:, column] = (weighted * centred).sum(), weighted.sum(axis=0) @ basis
    shift = np.r_[
        pull @ (chances - before) @ population.means, counts @ (chances - before) @ population.is_right
    ]
    return _Sums(shift, variance, gradient, counts @ scores, (scores.T * counts) @ scores)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _least_variance(belief: Belief, evidence: Evidence) -> float:
    """That of the sum, had the values been shared out in the best way. Coarse cells can suggest less.

    An item that is far noisier than the rest learns nothing from them, so its own error counts in full.
    """
    noise, measured = belief.noise, evidence.measured()
    t, m = noise.information(measured)
    wild = measured.n > _WILD * noise.dispersion * t
    shared = (np.sqrt(noise.variance(m)).mean() * len(evidence)) ** 2 / t.sum()
    return float(shared + np.sum(noise.variance(m[wild]) / t[wild]))


def _tilts(population: Population, weights: Floats) -> Floats:
    """Shape (cells, tilts), each with a mean of 0: bumps that widen away from the lines, and a shift."""
    means, axis = population.means, population.axis(0.5 * math.sqrt(population.noise.dispersion))
    count = min(math.ceil(np.ptp(axis) / _BUMP_SPACING), _MOST_BUMPS) + 1
    centres, spacing = np.linspace(axis[0], axis[-1], count, retstep=True)
    bumps = np.exp(-0.5 * ((axis[:, None] - centres) / spacing) ** 2)
    centred = means - weights @ means
    basis = np.column_stack([_BUMP * bumps, _SHIFT * centred / max(math.sqrt(weights @ centred**2), 1e-9)])
    return np.asarray(basis - weights @ basis)
