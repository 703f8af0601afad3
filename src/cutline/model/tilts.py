"""A sum over the items, T = Σ E[h(μ) | the item's values], allowing for error in the fitted populations.

The items come in blocks, each with a fitted population g. The true one is taken to be g·exp(θ·b(μ)), where b
is a row of smooth functions and the tilt θ has a normal prior:

    θ_block = θ_all + skipped_block·θ_skipped + θ_own.

`skipped` is the share of the block that has no value. A study skips the items that its model is sure of, so
an error of the model there is shared by all such blocks, and only the audit's values can show it.

T is taken at the posterior mode of θ, found by Fisher scoring. By Laplace's approximation its variance is

    Σ Var[h(μ) | values]  +  ∇Tᵀ·Cov[θ | all values]·∇T.

A block with no values keeps its whole prior variance, so a prediction counts for no more than it has shown.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.model.population import Population, binned
from cutline.scales.evidence import Evidence

# The prior variances of θ_all, θ_skipped and θ_own. A tilt of 1 changes the density by a factor of e under
# one bump, or moves the whole population by one standard deviation.
_ALL, _SKIPPED, _OWN = 0.7, 1.0, 0.3
# The bumps are a little coarser than the knots of the population's spline.
_BUMP_SPACING, _MOST_BUMPS = 0.5, 24
# Scoring ends once a step would gain less log-likelihood than this, which is a tenth of a standard error.
_LEAST_GAIN, _MOST_STEPS = 0.005, 30


class Block:
    """Items with one population. The last of the binned states stands for those that have no value."""

    def __init__(self, population: Population, evidence: Evidence) -> None:
        measured = evidence.measured()
        t, self._m = population.noise.information(measured)
        capped = population.resolvable(t, self._m)
        t_binned, m_binned, counts, bins = binned(population, capped, self._m)
        self.population, self.skipped = population, 1 - len(measured) / len(evidence)
        self._likelihood = np.vstack(
            [population.likelihood(t_binned, m_binned), np.ones_like(population.means)]
        )
        self._counts = np.r_[counts, len(evidence) - len(measured)]
        # Where t was capped to suit the cells, the posterior has only this share of the weight, and the
        # item's own mean has the rest.
        self._share = capped / t
        self._shares = np.r_[np.bincount(bins, self._share), self._counts[-1]]
        self.basis = _basis(population)

    def weights(self, tilt: Floats) -> Floats:
        exponent = self.basis @ tilt
        return _normalised(self.population.weights * np.exp(np.maximum(exponent - exponent.max(), -60.0)))

    def log_likelihood(self, tilt: Floats) -> float:
        return float(self._counts @ np.log(self._likelihood @ self.weights(tilt)))

    def score(self, tilt: Floats) -> tuple[Floats, Floats]:
        """The gradient of the log-likelihood, and the Fisher information as the scores' outer product."""
        weights = self.weights(tilt)
        scores = _normalised(weights * self._likelihood) @ self.basis - weights @ self.basis
        return self._counts @ scores, (scores.T * self._counts) @ scores

    def total(self, tilt: Floats, on_cells: Floats, of_mean: Callable[[Floats], Floats] | None) -> Floats:
        """Σ E h, Σ Var h, and then the gradient of the first. `of_mean` is h, if that is smooth."""
        chances = _normalised(self.weights(tilt) * self._likelihood)
        counts, expected = self._counts if of_mean is None else self._shares, chances @ on_cells
        centred = on_cells - expected[:, None]
        weighted = counts[:, None] * chances * centred
        total = counts @ expected + (0.0 if of_mean is None else (1 - self._share) @ of_mean(self._m))
        return np.asarray(np.r_[total, (weighted * centred).sum(), weighted.sum(axis=0) @ self.basis])


class Total(NamedTuple):
    value: float
    variance: float


class Tilts:
    """The posterior of the blocks' tilts. The blocks' populations must have the same cells."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._loadings = np.sqrt([_ALL, _SKIPPED]) * [[1.0, block.skipped] for block in blocks]
        # The tilts are the prior covariance times `dual`, which makes the prior's term ½·tilts·dual.
        self._tilts = dual = np.zeros((len(blocks), blocks[0].basis.shape[1]))
        fit = self._log_posterior(dual)
        for _ in range(_MOST_STEPS):
            scores, self._information = map(
                np.array, zip(*map(Block.score, blocks, self._tilts), strict=True)
            )
            gradient = scores - dual
            step = self._times_covariance(gradient)
            if (gradient * step).sum() / 2 < _LEAST_GAIN:
                break
            change = gradient - np.einsum("bjk,bk->bj", self._information, step)
            for size in 0.5 ** np.arange(8):
                if (better := self._log_posterior(dual + size * change)) > fit:
                    break
            else:
                break
            dual, fit = dual + size * change, better
            self._tilts = self._times_prior(dual)

    def total(self, on_cells: Floats, of_mean: Callable[[Floats], Floats] | None = None) -> Total:
        parts = np.array(
            [b.total(tilt, on_cells, of_mean) for b, tilt in zip(self._blocks, self._tilts, strict=True)]
        )
        gradient = parts[:, 2:]
        shared = max(float((gradient * self._times_covariance(gradient)).sum()), 0.0)
        return Total(float(parts[:, 0].sum()), float(parts[:, 1].sum()) + shared)

    def _times_prior(self, vectors: Floats) -> Floats:
        return np.asarray(self._loadings @ (self._loadings.T @ vectors) + _OWN * vectors)

    def _log_posterior(self, dual: Floats) -> float:
        tilts = self._times_prior(dual)
        return sum(map(Block.log_likelihood, self._blocks, tilts)) - float((tilts * dual).sum()) / 2

    def _times_covariance(self, vectors: Floats) -> Floats:
        """Multiply by the tilts' posterior covariance. Each block's own part is eliminated first."""
        information, loadings, size = self._information, self._loadings, vectors.shape[1]
        own = np.linalg.inv(information + np.eye(size) / _OWN)
        # Of a change in the shared part, the share that a block's own part doesn't take back.
        left = own / _OWN
        precision = np.einsum("bp,bq,bjk->pjqk", loadings, loadings, left @ information).reshape(2 * size, -1)
        pull = loadings.T @ np.einsum("bjk,bk->bj", left, vectors)
        shared = loadings @ np.linalg.solve(precision + np.eye(2 * size), pull.ravel()).reshape(2, size)
        return np.asarray(np.einsum("bjk,bk->bj", own, vectors + shared / _OWN))


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _basis(population: Population) -> Floats:
    """Shape (cells, tilts): bumps that widen away from the lines, a shift, and a change of spread."""
    means, weights = population.means, population.weights
    axis = population.axis(0.5 * math.sqrt(population.noise.dispersion))
    count = min(math.ceil(np.ptp(axis) / _BUMP_SPACING), _MOST_BUMPS) + 1
    centres, spacing = np.linspace(axis[0], axis[-1], count, retstep=True)
    bumps = np.exp(-0.5 * ((axis[:, None] - centres) / spacing) ** 2)

    def standardised(values: Floats) -> Floats:
        centred = values - weights @ values
        return np.asarray(centred / max(math.sqrt(weights @ centred**2), 1e-9))

    shift = standardised(means)
    spread = standardised(np.abs(shift) - shift * (weights @ (shift * np.abs(shift))))
    return np.column_stack([bumps, shift, spread])
