"""Predicting the items' means as one smooth surface over their features: a sparse Gaussian process.

As a natural parameter, item i lies at θ_i = c + f(x_i) + ε_i, with the covariance of `kernel.py`. The fit
alternates between the sites of `propagation.py` and the kernel's parameters, which maximise the marginal
likelihood times a weak prior, by L-BFGS. A few items may lie anywhere, off the surface. Each site is weighted
by the chance that its item is not one of those, so that they don't bend the surface for the rest.
"""

from __future__ import annotations

import math

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.inputs import SAMPLE, chunks, sample_of
from cutline.model.interactions import farthest_points
from cutline.model.kernel import Basis, Kernel, Ridge, log_evidence, warped
from cutline.model.propagation import DAMPING, Observations, Prediction

# Each round takes up to so many steps of the optimiser, and then passes of EP. Three times the steps leave
# the error on a power grid as it is.
_ROUNDS, _STEPS, _PASSES = 3, 15, 2
# The items that the parameters are learned on, and the centres for each of up to four coordinates. They
# keep a fit about as quick as the regression and its strata.
_LEARNED_ON, _CENTRES = 500, 25
# The prior share of items that are off the surface.
_OUTLIERS = 0.01
# On a grid in two dimensions, these are the items all around one.
_NEIGHBOURS = 8
# Student's t priors with 3 degrees of freedom, as a centre and a scale. ln s and ln σ are relative to the
# deviation of θ between the items, and expect a nugget that is next to nothing. ln a expects a surface that
# is nearly flat except along b. λ expects logarithms, under which a product of powers has straight
# boundaries. The tails are thick, so a few units of log likelihood overrule any of these.
_HEIGHT, _NUGGET, _RATE, _DIRECTION, _POWER = (0.7, 0.7), (-6.0, 1.3), (-2.8, 1.0), (0.0, 0.4), (0.0, 0.15)
# The intervals of a fit take its parameters as known. If a has shrunk to nothing, they allow for no bend in a
# boundary that the values could have missed, and a 95% interval of a crossing can cover only 75 to 85%. So a
# fit whose intervals are shown expects a gentle bend, which costs a little precision where there is none.
_CAUTIOUS_RATE = (-1.3, 0.3)
# The search starts so many scales above the centres of ln a and ln σ, since their gradients vanish near 0.
# From any higher, σ often settles on a bump that chance has made. It keeps within `_BOUND` scales.
_FIRST_RATE, _FIRST_NUGGET, _BOUND = 2.0, 1.0, 7.0


class Surface:
    """A fit to the items at the coordinates `x`, which starts from another predictor's.

    `seen` are the items that it learned from. `left_out` has the mean and the variance of θ for each of
    them, from the others alone.
    """

    def __init__(self, x: Floats, seen: Observations, start: Prediction, *, cautious: bool = False) -> None:
        placed = np.asarray(~np.isnan(x).any(axis=0))
        seen = seen.take(np.flatnonzero(placed[seen.rows]))
        self.seen = seen = seen.take(_most_telling(seen.t, SAMPLE))
        self.left_out = mean, variance = start.mean[seen.rows], start.deviation[seen.rows] ** 2
        self._level, self.spread = float(np.median(mean)), math.sqrt(mean.var() + variance.mean())
        self._anywhere = seen.log_density(np.full(len(mean), self._level), np.full(len(mean), self.spread**2))

        # Centres are spread over all the items, and over the measured ones most.
        cover, x = x[:, np.r_[seen.rows, sample_of(np.flatnonzero(placed), _LEARNED_ON)]], x[:, seen.rows]
        u = warped(cover, np.full(len(x), 0.5), cover.shape[1])
        self._centres = cover[:, farthest_points(u, _CENTRES * min(len(x), 4))[0]]
        rate = _CAUTIOUS_RATE if cautious else _RATE
        self._prior = np.array([_HEIGHT, _NUGGET, *np.repeat([rate, _DIRECTION, _POWER], len(x), axis=0)]).T
        self._prior[0, :2] += math.log(self.spread)
        self._places = u[:, : len(mean)]
        parameters = self._first_parameters(self._places, mean)

        sites, some = self._sites(), _most_telling(seen.t, _LEARNED_ON)
        for _ in range(_ROUNDS):
            parameters = self._optimised(parameters, x[:, some], sites[:, some])
            self.kernel = Kernel.of(parameters)
            basis = Basis(self.kernel, self._centres, x)
            own = self.kernel.nugget**2 + basis.remainder
            for _ in range(_PASSES):
                self._ridge = Ridge(basis.values, sites[0], sites[1], own)
                mean, variance = self._ridge.left_out()
                self.left_out = self._level + mean, variance + own
                sites += DAMPING * (self._sites() - sites)

    def at(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of the surface at these coordinates, without an item's nugget."""
        mean, variance = np.empty((2, x.shape[1]))
        for part in chunks(len(mean)):
            basis = Basis(self.kernel, self._centres, x[:, part])
            mean[part] = self._level + self._ridge.beta @ basis.values
            variance[part] = np.square(self._ridge.root @ basis.values).sum(axis=0) + basis.remainder
        return mean, variance

    def gain(self, other: Prediction) -> float:
        """By how much log density it predicts the values in `seen` better, both allowing for outliers."""
        theirs = other.mean[self.seen.rows], other.deviation[self.seen.rows] ** 2
        ours, others = (
            np.logaddexp(self.seen.log_density(*each), self._anywhere + math.log(_OUTLIERS)).sum()
            for each in (self.left_out, theirs)
        )
        return float(ours - others)

    def misses_cluster(self) -> bool:
        """Whether neighbours miss the surface in the same direction, by a test of Moran's I at the 2% level.

        They do along a step, which a smooth surface could otherwise pass off as a row of outliers.
        """
        from scipy.spatial import KDTree

        mean, variance = self.left_out
        precision, shift = self.seen.sites(mean, variance)
        misses = ((shift - precision * mean) / np.sqrt(precision * (1 + precision * variance))).clip(-3, 3)
        # An item counts in full once its own values place it to a tenth of the spread between the items.
        misses /= np.sqrt(1 + 100 / (precision * self.spread**2))
        nearest = KDTree(self._places.T).query(self._places.T, range(1, min(_NEIGHBOURS + 2, len(mean) + 1)))[
            1
        ]
        products = misses[:, None] * misses[nearest] * (nearest != np.arange(len(mean))[:, None])
        # Most pairs appear twice, once for each of the two.
        return bool(products.sum() > 2 * np.sqrt(2 * np.square(products).sum()))

    def _sites(self) -> Floats:
        """Rows τ and ν, with θ measured from the level."""
        precision, shift = self.seen.sites(*self.left_out)
        on = self.seen.log_density(*self.left_out)
        is_on = np.exp(on - np.logaddexp(on, self._anywhere + math.log(_OUTLIERS)))
        return np.asarray(is_on * np.array([precision, shift - precision * self._level]))

    def _first_parameters(self, u: Floats, mean: Floats) -> Floats:
        """b starts along the plane that best fits the first predictions."""
        slopes = np.linalg.lstsq((u - u.mean(axis=1, keepdims=True)).T, mean - mean.mean())[0]
        first: Floats = self._prior[0] + _FIRST_RATE * self._prior[1]
        first[:2] = self._prior[0, :2] + [0, _FIRST_NUGGET * _NUGGET[1]]
        first[2 + len(u) : 2 + 2 * len(u)] = _DIRECTION[1] * slopes / (np.linalg.norm(slopes) + 1e-12)
        return first

    def _optimised(self, parameters: Floats, x: Floats, sites: Floats) -> Floats:
        from scipy.optimize import minimize

        centre, scale = self._prior

        def loss(parameters: Floats) -> tuple[float, Floats]:
            value, gradient = log_evidence(parameters, self._centres, x, sites[0], sites[1])
            z = (parameters - centre) / scale
            return float(2 * np.log1p(z**2 / 3).sum() - value), 4 * z / (3 + z**2) / scale - gradient

        bounds = np.column_stack([centre - _BOUND * scale, centre + _BOUND * scale])
        options = {"maxfun": _STEPS, "maxcor": _STEPS, "ftol": 1e-5}
        return np.asarray(minimize(loss, parameters, jac=True, bounds=bounds, options=options).x)


def _most_telling(information: Floats, count: int) -> Ints:
    """At most `count` positions: half with the most information, and half at random from the rest."""
    order = np.argsort(-information, kind="stable")
    return np.sort(np.r_[order[: count // 2], sample_of(order[count // 2 :], count // 2)])
