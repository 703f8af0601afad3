"""Posteriors of items that each have one true value: it is known, or else predicted.

A total over the items, such as their sum or the count above a line, is a model-assisted estimate (Särndal,
Swensson and Wretman 1992). With ŷ the predictions,

    total = Σ known y + Σ unknown ŷ + B,    B ≈ Σ known w·(y − ŷ),

where w is how many unknown items a known one stands for, among those with like predictions. That holds
however wrong the model is, if items were chosen by their predictions. Where few known items stand for many,
it is too noisy to go by, so B is shrunk toward 0 by a prior: the model's log odds may be off by about 1.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.model.estimates import Estimate, Whole
from cutline.model.inputs import chunks
from cutline.model.posteriors import Posteriors
from cutline.model.predictive import Predictive, ends_of, is_positive
from cutline.question import Question

# A value that is on a line, to this share of the values' size, is above it.
_ROUNDING = 1e-12


class Truths(Posteriors):
    """`values` is NaN for the items that aren't `known`. A study that `is_empty` has no answers."""

    def __init__(self, question: Question, values: Floats, predictive: Predictive, *, is_empty: bool) -> None:
        self.question, self.state_of, self._is_empty = question, np.arange(len(values)), is_empty
        self.values, self.known, self.predictive = values, ~np.isnan(values), predictive

    def _between(self, low: float, high: float) -> tuple[Floats, Floats]:
        """The predicted chance of a value from `low` to under `high`, and whether a known value is so."""
        ends = np.array([low, high]) - self._rounding
        reached = self.predictive.at_least(ends, slice(None))
        is_inside = (self.values >= ends[0]) & (self.values < ends[1])
        return np.maximum(reached[:, 0] - reached[:, 1], 0.0), np.where(self.known, is_inside, np.nan)

    def chance_between(self, low: float, high: float) -> Floats:
        predicted, known = self._between(low, high)
        return np.where(self.known, known, predicted)

    @functools.cached_property
    def right(self) -> Floats:
        return np.array([self.chance_between(*ends) for ends in self.question.right_for]).T

    @property
    def above(self) -> Floats:
        return self.chance_between(self.question.edges[-1], math.inf)

    @property
    def mean(self) -> Floats:
        return np.where(self.known, self.values, self.predictive.mean)

    @property
    def centres(self) -> Floats:
        return self.predictive.centres

    @property
    def walls(self) -> Floats:
        """Halfway between the centres, except that no cell reaches across a line."""
        centres, edges = self.centres, np.array(self.question.edges) - self._rounding
        walls = np.r_[centres[0], (centres[1:] + centres[:-1]) / 2, centres[-1]]
        if not self.question.is_learned:
            walls[np.searchsorted(centres, edges)] = edges
        return np.asarray(walls)

    @property
    def _rounding(self) -> float:
        return _ROUNDING * float(np.abs(self.centres).max())

    def _predicted_by_cell(self, rows: slice) -> Floats:
        return np.asarray(-np.diff(self.predictive.at_least(self.walls[1:-1], rows), prepend=1.0, append=0.0))

    def by_cell(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        for rows in chunks(len(self.values)):
            chances, known = self._predicted_by_cell(rows), self.known[rows]
            cells = np.searchsorted(self.walls[1:-1], self.values[rows][known], "right")
            chances[known] = cells[:, None] == np.arange(len(self.centres))
            yield self.state_of[rows], np.ones(len(chances), np.int64), chances

    def whole(self, confidence: float) -> Whole:
        totals = []
        for ends in itertools.pairwise((-math.inf, *self.question.edges, math.inf)):
            predicted, known = self._between(*ends)
            totals.append(_total(known, predicted, predicted * (1 - predicted), (0.0, 1.0), confidence))
        # Each side's bias is shrunk by itself, so the three counts of a band may not quite add up.
        factor = len(self.values) / sum(total[0] for total in totals)
        counts = [
            Estimate(float(np.clip(factor * count, low, high)), math.floor(low), math.ceil(high))
            for count, low, high in totals
        ]
        if (mean := self.average(confidence)).estimate is None:
            counts = [Estimate(None, 0, len(self.values))] * len(counts)
        return Whole(mean, counts)

    def average(
        self, confidence: float, among: Ints | None = None, of: Callable[[Floats], Floats] | None = None
    ) -> Estimate:
        """On scale "positive" it is the geometric mean."""
        scale, values, is_geometric = self.question.scale, self.values, False
        predicted, variance = self.predictive.mean, self.predictive.variance
        if of is not None:
            heights, values = of(self.centres), of(values)
            moments = [
                self._predicted_by_cell(rows) @ heights[:, None] ** [1, 2] for rows in chunks(len(values))
            ]
            predicted, squares = np.concatenate(moments).T
            variance = np.maximum(squares - predicted**2, 0.0)
        elif is_geometric := is_positive(scale):
            values, predicted, variance = np.log(values), np.log(predicted), variance / predicted**2
        if self._is_empty:
            return Estimate(None, *ends_of(scale))
        rows, ends = (
            slice(None) if among is None else among,
            (-np.inf, np.inf) if is_geometric else ends_of(scale),
        )
        means = _total(values[rows], predicted[rows], variance[rows], ends, confidence) / len(values[rows])
        return Estimate(*(np.exp(means) if is_geometric else means).tolist())


def _total(
    values: Floats, predicted: Floats, variance: Floats, ends: tuple[float, float], confidence: float
) -> Floats:
    """The sum of the values, and the ends of its interval. Unknown ones are NaN, within the `ends`."""
    from scipy.special import stdtrit

    known = ~np.isnan(values)
    certain, unknown = float(values[known].sum()), int(np.count_nonzero(~known))
    if not unknown:
        return np.full(3, certain)
    # For yes/no values this is Σ p(1 − p), the effect of a shift of 1 in every item's log odds.
    prior = float(variance[~known].sum()) ** 2 / (4 * float(variance.max()) or 1.0)
    bias, bias_variance = 0.0, prior
    if known.any():
        weights, residuals = _stands_for(predicted, known), (values - predicted)[known]
        # Rare surprises may not have come up yet, so the model's own variance gets a say too.
        noise = float(max(weights**2 @ residuals**2, weights**2 @ (residuals**2 + variance[known]) / 2))
        trust = prior / ((prior + noise) or 1.0)
        bias, bias_variance = trust * float(weights @ residuals), trust * noise
    estimate = certain + float(predicted[~known].sum()) + bias
    quantile = stdtrit(max(np.count_nonzero(known) - 1, 1) if known.any() else math.inf, (1 + confidence) / 2)
    reach = quantile * math.sqrt(bias_variance + variance[~known].sum())
    possible = certain + unknown * ends[0], certain + unknown * ends[1]
    return np.asarray(np.clip([estimate, estimate - reach, estimate + reach], *possible))


def _stands_for(predicted: Floats, known: Bools) -> Floats:
    """For each known item, how many unknown ones it stands for: each is shared among its known neighbours."""
    levels, level_of = np.unique(predicted[known], return_inverse=True)
    counts = np.bincount(level_of)
    before = np.r_[0, np.cumsum(counts)]
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, predicted[~known])
    # Wider neighbourhoods even the weights out, and narrower ones follow the chances of being measured.
    reach, middles = math.sqrt(before[-1]) / 2, before[:-1] + counts / 2
    first, last = (
        np.searchsorted(middles, middles - reach),
        np.searchsorted(middles, middles + reach, "right"),
    )
    each = np.bincount(nearest, minlength=len(levels)) / (before[last] - before[first])
    steps = np.bincount(first, each, len(levels) + 1) - np.bincount(last, each, len(levels) + 1)
    return np.asarray(np.cumsum(steps)[level_of])
