"""Best guesses about a set of items: the mean of their true means, and how many lie on each side.

Each is a sum of posterior means, whose value and variance come from `tilts`. Pooling the values would be
biased, since a study measures some items more because of their values. A posterior is not, so long as it
allows for all that the choices went by, so the items are put in blocks by their stratum and their cost.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.belief import Belief
from cutline.model.estimates import Estimate, Whole, estimate_around, unknown_mean
from cutline.model.heaps import POSSIBLE, heaps_outside
from cutline.model.mixture import mixture_weights
from cutline.model.population import States
from cutline.model.tilts import Block, Tilts
from cutline.scales import parse_scale
from cutline.scales.evidence import Evidence

# The quantiles of cost that part the blocks. The dearest items are the likeliest to have been skipped.
_COST_CUTS = (0.25, 0.5, 0.75)
# An item is wild if its values have this many times the usual variance.
_WILD = 20.0
# A cell is cut into at most so many pieces. A few steps of EM move its weight to the right ones.
_MOST_PIECES, _EM_STEPS = 8, 3


@dataclasses.dataclass(frozen=True)
class ItemSet:
    """All of a study's items, or some. `costs` are those of their tickets."""

    belief: Belief
    evidence: Evidence
    costs: Floats | None = None

    def take(self, positions: Ints) -> ItemSet:
        belief = dataclasses.replace(self.belief, strata=self._strata[positions])
        return ItemSet(
            belief, self.evidence.take(positions), None if self.costs is None else self.costs[positions]
        )

    @functools.cached_property
    def _strata(self) -> Ints:
        return self.belief.strata_of(len(self.evidence))

    @functools.cached_property
    def _fine(self) -> Belief:
        return _finer(self.belief.without_tolerance(), self.evidence)

    @functools.cached_property
    def _tilts(self) -> Tilts:
        classes, costs = np.zeros(len(self.evidence), np.int64), self.costs
        if costs is not None:
            classes = np.searchsorted(np.quantile(costs, _COST_CUTS), costs)
        blocks = [
            Block(population, self.evidence.take(members[classes[members] == each]))
            for population, members in self._fine.members(self._strata)
            for each in np.unique(classes[members])
        ]
        return Tilts(blocks)

    @functools.cached_property
    def _heaps(self) -> list[Belief]:
        belief = self.belief.without_tolerance()
        sides = range(len(belief.question.sides))
        return [
            Belief((each,)) for side in sides for each in heaps_outside(belief, self.evidence, side, POSSIBLE)
        ]

    def whole(self, confidence: float) -> Whole:
        """A mean within the tolerance of a line counts on its own side alone."""
        return Whole(self.mean(confidence), self._counts(confidence), bool(self._heaps))

    def mean(self, confidence: float, of: Callable[[Floats], Floats] | None = None) -> Estimate:
        """The mean of the items' true means, or of a function `of` them that keeps them on their scale."""
        from scipy.special import ndtri, stdtrit

        evidence, scale, units = self.evidence, self.belief.question.scale, self.belief.noise.units
        if not evidence.n.any():
            return unknown_mean(scale)

        def h(means: Floats) -> Floats:
            return means if of is None else np.asarray(units.working(of(units.original(means))))

        total, variance = self._tilts.total(h(self._fine.populations[0].means), h)
        if of is None:
            variance = max(variance, _least_variance(self.belief, evidence))
        error, level = math.sqrt(variance) * units.span / len(evidence), (1 + confidence) / 2
        # Except for yes/no values, the noise is estimated too.
        if not scale.is_yes_no:
            error *= math.sqrt(max(_sandwich(self.belief, evidence), 1.0))
            freedom = int(evidence.n.sum()) - 1
            error = error * stdtrit(freedom, level) / ndtri(level) if freedom else math.inf
        found, means = (
            estimate_around(units.original(total / len(evidence)), error, scale, confidence),
            evidence.measured().mean,
        )
        if of is not None:
            change = self._spread_of_predicted(h) * units.span / len(evidence)
            low, high = np.clip(
                [found.low + min(change, 0), found.high + max(change, 0)], scale.low, scale.high
            )
            found = Estimate(found.estimate, float(low), float(high))
        # Items that have only ever given one end of the scale may truly be at that end.
        low, high = (
            end if (means == end).all() else limit
            for end, limit in ((scale.low, found.low), (scale.high, found.high))
        )
        return Estimate(found.estimate, low, high)

    def _spread_of_predicted(self, h: Callable[[Floats], Floats]) -> float:
        """How much the sum of h would change, were every unmeasured item at its predicted mean.

        No value shows how far such items lie from their prediction, and a curved h depends on that.
        """
        belief = self._fine
        skipped = np.bincount(self._strata, self.evidence.n == 0, len(belief.populations))
        means = belief.populations[0].means
        return float(skipped @ (h(belief.weights @ means) - belief.weights @ h(means)))

    def _counts(self, confidence: float) -> list[Estimate]:
        """The estimate is the sum of the items' chances. The interval also spans that of any heap."""
        belief, evidence, items = self.belief.without_tolerance(), self.evidence, len(self.evidence)
        if not evidence.n.any():
            return [Estimate(None, 0, items) for _ in belief.question.sides]
        chances = np.array([each.posterior(evidence, self._strata).right for each in (belief, *self._heaps)])
        heaped = [each.populations[0] for each in self._heaps]
        models = [(self._fine.populations[0], self._tilts)]
        models += [(population, Tilts([Block(population, evidence)])) for population in heaped]
        counts, scale = [], parse_scale((0, items))
        for side, on_side in enumerate(np.moveaxis(chances, 2, 0)):
            fits = [tilts.total(population.is_right[:, side]) for population, tilts in models]
            count = float(on_side[0].sum())
            spans = [
                estimate_around(mean, math.sqrt(max(variance, 0.0)), scale, confidence)
                for mean, variance in ((count, fits[0].variance), *fits)
            ]
            low = min(round(min(span.low for span in spans)), math.floor(count + 0.01))
            high = max(round(max(span.high for span in spans)), math.ceil(count - 0.01))
            # By the union bound, the surest items are on their sides all together, whatever the rest are.
            risk = (1 - confidence) / 2
            low = max(low, min(_surely(1 - on_side.min(axis=0), risk), math.floor(count + risk)))
            high = min(high, max(items - _surely(on_side.max(axis=0), risk), math.ceil(count - risk)))
            counts.append(Estimate(count, low, high))
        return counts


def _surely(chances_wrong: Floats, risk: float) -> int:
    """The most items whose chances of being wrong add up to no more than the risk."""
    return int(np.count_nonzero(np.sort(chances_wrong).cumsum() <= risk))


def _finer(belief: Belief, evidence: Evidence) -> Belief:
    """Cut the cells that are wider than their items' standard error, and share out their weights by EM.

    Far from the lines cells are wide, and would round the means of all their items in the same direction.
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
        learned = mixture_weights(sample.likelihood, sample.counts, weights, _EM_STEPS)
        weights[is_cut] = learned[is_cut] / learned[is_cut].sum() * weights[is_cut].sum()
        populations.append(dataclasses.replace(finer, weights=weights))
    return dataclasses.replace(belief, populations=tuple(populations))


def _least_variance(belief: Belief, evidence: Evidence) -> float:
    """The sum's variance, had the values been shared out in the best way. Coarse cells can suggest less.

    An item that is far noisier than the rest learns nothing from them, so its own error counts in full.
    """
    noise, measured = belief.noise, evidence.measured()
    t, m = noise.information(measured)
    wild = measured.n > _WILD * noise.dispersion * t
    shared = (np.sqrt(noise.variance(m)).mean() * len(evidence)) ** 2 / t.sum()
    return float(shared + np.sum(noise.variance(m[wild]) / t[wild]))


def _sandwich(belief: Belief, evidence: Evidence) -> float:
    """The variance of the items' own means as their scatter shows it, over what the model takes it to be.

    The model learns the noise mostly from items near the line, but the mean errs mostly through the rest.
    """
    noise, repeated = belief.noise, evidence.take(np.flatnonzero(evidence.n > 1))
    t, m = noise.information(repeated)
    modelled = float(np.sum(noise.variance(m) * noise.relative(m) / t)) * noise.units.span**2
    return float(np.sum(repeated.scatter / (repeated.n * (repeated.n - 1)))) / modelled if modelled else 1.0
