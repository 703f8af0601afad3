"""Posteriors of the difference between two systems' rates, for each item and for the whole set.

The whole set's mean, and its count on each side, are sums T = Σ E[h(p₀, p₁) | the item's values]. Their
variance is

    Σ Var[h | values] + gᵀ I⁻¹ g.

The second term is the uncertainty of the population, which moves all the items together: I is the
information about the logarithms of its weights, and g the gradient of T (Laplace's approximation).
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.estimates import Estimate, Whole
from cutline.model.pair_population import (
    CHUNK,
    DIFFERENCES,
    FEW_PRIOR_ITEMS,
    MOST_VALUES,
    RATES,
    Counts,
    PairBelief,
    by_component,
    components,
    fit_weights,
    joint_likelihood,
    shares_between,
)
from cutline.model.posteriors import Posteriors
from cutline.scales.evidence import distinct

_WALLS = np.sinh(np.linspace(-3, 3, 120)) / math.sinh(3)
_Ranges = tuple[tuple[float, float], ...]


class _Moments(NamedTuple):
    """Of each state: each rate's mean, their difference's variance, and its chance of some ranges."""

    rates: Floats
    variance: Floats
    chances: Floats

    @property
    def mean(self) -> Floats:
        return np.asarray(self.rates[:, 1] - self.rates[:, 0])


class PairPosteriors(Posteriors):
    def __init__(self, belief: PairBelief, counts: Counts) -> None:
        self.belief, self.counts, self.question = belief, counts, belief.question
        tilts = belief.tilts_of(counts.n.shape[1])
        firsts, self.state_of = distinct(*counts.n, *counts.yes, tilts)
        self._states, self._tilts = counts.take(firsts), tilts[firsts]

    def _moments(self, ranges: _Ranges, rows: slice = slice(None)) -> _Moments:
        from scipy.special import ndtr

        states, tilts = self._states.take(rows), self._tilts[rows]
        first, second = np.broadcast_arrays(RATES[:, None], RATES)
        functions = [each.ravel() for each in (np.ones_like(first), first, second, DIFFERENCES**2)]
        weighted = self.belief.grid.reshape(-1, 1) * np.column_stack([*functions, shares_between(ranges)])
        parts = [slice(start, start + CHUNK) for start in range(0, len(tilts), CHUNK)]
        sums = np.vstack([joint_likelihood(states.take(part), tilts[part]) @ weighted for part in parts])
        sums /= sums[:, :1]
        found = _Moments(sums[:, 1:3], sums[:, 3] - (sums[:, 2] - sums[:, 1]) ** 2, sums[:, 4:].clip(0, 1))
        # With more values than the grid resolves the population hardly matters, and a posterior is normal.
        deep = states.n.min(axis=0) >= MOST_VALUES
        rates = ((states.yes + 0.5) / (states.n + 1))[:, deep]
        found.rates[deep] = rates.T
        found.variance[deep] = (rates * (1 - rates) / (states.n[:, deep] + 2)).sum(axis=0)
        distances = np.array(ranges) - found.mean[deep, None, None]
        found.chances[deep] = np.diff(ndtr(distances / np.sqrt(found.variance[deep, None, None])))[..., 0]
        return found

    @functools.cached_property
    def _of_sides(self) -> _Moments:
        """The last range is that of being above the highest edge."""
        return self._moments((*self.question.right_for, (self.question.edges[-1], math.inf)))

    @functools.cached_property
    def right(self) -> Floats:
        return self._of_sides.chances[self.state_of, :-1]

    @property
    def above(self) -> Floats:
        return np.asarray(self._of_sides.chances[self.state_of, -1])

    @property
    def mean(self) -> Floats:
        return self._of_sides.mean[self.state_of]

    @property
    def rates(self) -> Floats:
        """Shape (K, 2): the posterior mean of each system's rate."""
        return self._of_sides.rates[self.state_of]

    @property
    def walls(self) -> Floats:
        return np.asarray(_WALLS)

    def by_cell(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        counts, cells = np.bincount(self.state_of), _ranges_between(_WALLS[1:-1].tolist())
        for start in range(0, len(counts), CHUNK):
            rows = slice(start, start + CHUNK)
            yield np.arange(len(counts))[rows], counts[rows], self._moments(cells, rows).chances

    def whole(self, confidence: float) -> Whole:
        return self._whole_of(np.arange(len(self.state_of)), confidence)

    def average(
        self, confidence: float, among: Ints | None = None, of: Callable[[Floats], Floats] | None = None
    ) -> Estimate:
        """The items get a population of their own, so that they aren't pulled toward the others."""
        return self._whole_of(np.arange(len(self.state_of)) if among is None else among, confidence).mean

    def _whole_of(self, positions: Ints, confidence: float) -> Whole:
        from scipy.special import ndtri

        counts, items = self.counts.take(positions), len(positions)
        if not counts.n.all(axis=0).any():
            return Whole(Estimate(None, -1.0, 1.0), [Estimate(None, 0, items) for _ in self.question.sides])
        # An item that has values needs no features to be counted fairly.
        tilts = self._tilts[self.state_of[positions]] * ~counts.n.any(axis=0)
        own = PairPosteriors(PairBelief(self.question, fit_weights(counts, FEW_PRIOR_ITEMS), tilts), counts)
        totals, variances = own._sums(_ranges_between(list(self.question.edges)))
        mean, *sides = zip(totals, ndtri((1 + confidence) / 2) * np.sqrt(variances), strict=True)
        low, high = np.clip([(mean[0] - mean[1]) / items, (mean[0] + mean[1]) / items], -1, 1).tolist()
        return Whole(
            Estimate(float(mean[0] / items), low, high),
            [
                Estimate(
                    float(count),
                    max(math.floor(count - reach + 0.25), 0),
                    min(math.ceil(count + reach - 0.25), items),
                )
                for count, reach in sides
            ],
        )

    def _sums(self, sides: _Ranges) -> tuple[Floats, Floats]:
        """T and its variance: for the difference, and then for being on each side."""
        moments, items = self._moments(sides), np.bincount(self.state_of)
        totals = items @ np.column_stack([moments.mean, moments.chances])
        variances = items @ np.column_stack([moments.variance, moments.chances * (1 - moments.chances)])

        weights, default = self.belief.weights, components()[1]
        masses = by_component(self._states) * weights
        marginal = masses.sum(axis=1, keepdims=True)
        membership = masses / marginal
        scores = membership - weights
        # Scaling all the weights changes nothing, so the prior's precision along that way can be any.
        information = (scores.T * items) @ scores + FEW_PRIOR_ITEMS * np.diag((weights + default) / 2)
        on_grid = items * (self._states.n.min(axis=0) < MOST_VALUES)
        for column, h in enumerate([DIFFERENCES, *shares_between(sides).T.reshape(-1, *DIFFERENCES.shape)]):
            parts = by_component(self._states, h) * weights / marginal
            gradient = on_grid @ (parts - membership * parts.sum(axis=1, keepdims=True))
            variances[column] += gradient @ np.linalg.solve(information, gradient)
        return np.asarray(totals, np.float64), variances


def _ranges_between(cuts: list[float]) -> _Ranges:
    return tuple(itertools.pairwise([-math.inf, *cuts, math.inf]))
