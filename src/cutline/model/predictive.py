"""What an item's exact value is likely to be, going by its features and the values of the other items.

Values with a few levels, such as yes/no or stars, get a logistic regression for each step from one level to
the next. Any others get a linear regression, whose residuals keep the shape that the known ones show.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple, Protocol

import numpy as np

from cutline.arrays import Floats
from cutline.model.glm import Fitted, regress
from cutline.model.inputs import Inputs, Rows
from cutline.question import Question
from cutline.scales import Scale

# Each level takes a regression. This many cover stars, and the differences between two yes/no values.
_MOST_LEVELS = 7
# Cells lie between this many quantiles of the values, and between this many values nearest to each line.
_QUANTILES, _NEAR_A_LINE = 32, 32
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


class Predictive(Protocol):
    """A distribution for every item. The `centres`, which ascend, stand for cells of the scale."""

    @property
    def mean(self) -> Floats: ...
    @property
    def variance(self) -> Floats: ...
    @property
    def centres(self) -> Floats: ...

    def at_least(self, cuts: Floats, rows: Rows) -> Floats:
        """Shape (rows, cuts): the chance of a value that is no less than the cut."""


class Levels:
    """Values at the `centres`. Each of the `steps` has every item's chance of reaching the next of them."""

    def __init__(self, centres: Floats, steps: list[Floats]) -> None:
        reached = np.array([np.ones_like(steps[0]), *itertools.accumulate(steps, np.minimum), 0 * steps[0]])
        self.centres, self._reached, chances = centres, reached, reached[:-1] - reached[1:]
        self.mean: Floats = centres @ chances
        self.variance: Floats = (chances * (centres[:, None] - self.mean) ** 2).sum(axis=0)

    def at_least(self, cuts: Floats, rows: Rows) -> Floats:
        return self._reached[:, rows][np.searchsorted(self.centres, cuts)].T


class Shifted(NamedTuple):
    """A value is `location` + `deviation`·z, where z is like the ascending standardised `residuals`.

    For times and sizes, that holds `in_logs`.
    """

    centres: Floats
    location: Floats
    deviation: Floats
    residuals: Floats
    mean: Floats
    in_logs: bool

    @property
    def variance(self) -> Floats:
        return (self.deviation * (self.mean if self.in_logs else 1.0)) ** 2

    def at_least(self, cuts: Floats, rows: Rows) -> Floats:
        from scipy.special import expit, logit

        cuts = np.log(cuts.clip(1e-300)) if self.in_logs else cuts
        z, count = self.residuals, len(self.residuals)
        log_odds = logit((np.arange(count) + 0.5) / count)
        # Past the residuals that were seen, the tails are exponential.
        knots = np.r_[z[0] - 100, z, z[-1] + 100], np.r_[log_odds[0] - 100, log_odds, log_odds[-1] + 100]
        return np.asarray(
            expit(-np.interp((cuts - self.location[rows, None]) / self.deviation[rows, None], *knots))
        )


def is_positive(scale: Scale) -> bool:
    return scale.spec == "positive"


def ends_of(scale: Scale) -> tuple[float, float]:
    """The least and the most that an unknown value could be."""
    return (scale.low, scale.high) if scale.bounded else (0.0 if is_positive(scale) else -np.inf, np.inf)


def chance_of(fitted: Fitted) -> Floats:
    """The mean of the logistic function under each item's posterior, by Gauss–Hermite quadrature."""
    from scipy.special import expit

    deviation = np.sqrt(fitted.variance)
    chances = (
        weight * expit(fitted.mean + node * deviation) for node, weight in zip(_NODES, _WEIGHTS, strict=True)
    )
    return np.asarray(np.minimum(sum(chances) / _WEIGHTS.sum(), 1.0))


def predict_values(question: Question, inputs: Inputs, values: Floats) -> tuple[Predictive, dict[str, float]]:
    """`values` is NaN where unknown. Also returns the share of their variance that each feature explains."""
    rows = np.flatnonzero(~np.isnan(values))
    known, scale = values[rows], question.scale
    levels = np.array([0.0, 1.0]) if scale.is_yes_no else np.unique(known)
    predictive: Predictive
    if len(levels) <= 2 or len(levels) <= min(_MOST_LEVELS, len(known) / 2):
        levels = _on_every_side(question, levels)
        fits = [regress(inputs, rows, 1.0 * (known >= level), logistic=True) for level in levels[1:]]
        predictive, shares = Levels(levels, list(map(chance_of, fits))), fits[len(fits) // 2].shares
    else:
        predictive, shares = _shifted(question, inputs, rows, known)
    explained = float(predictive.mean.var())
    total = explained + float(predictive.variance.mean())
    return predictive, {name: share * explained / total for name, share in shares.items()}


def _shifted(
    question: Question, inputs: Inputs, rows: Rows, known: Floats
) -> tuple[Shifted, dict[str, float]]:
    scale, in_logs = question.scale, is_positive(question.scale)
    working = np.log(known) if in_logs else known
    centre, spread = working.mean(), working.std()
    fitted = regress(inputs, np.asarray(rows), (working - centre) / spread, logistic=False)
    residuals = (working - centre) / spread - fitted.mean[rows]
    # A pseudo-residual keeps the noise above 0 while there are hardly more values than coefficients.
    noise = (residuals @ residuals + 1 / len(known)) / max(len(known) - fitted.freedom, 0.5)
    shape = np.sort(np.r_[residuals / (residuals.std() or 1.0), -1.0, 1.0])
    nearest = [known[np.argsort(np.abs(known - edge))[:_NEAR_A_LINE]] for edge in question.edges]
    location = centre + spread * fitted.mean
    mean = np.exp(location) if in_logs else location.clip(scale.low, scale.high)
    quantiles = (np.quantile(each, np.linspace(0, 1, _QUANTILES), method="nearest") for each in (known, mean))
    centres = _on_every_side(question, np.unique(np.concatenate([*quantiles, *nearest])))
    return Shifted(
        centres, location, spread * np.sqrt(noise + fitted.variance), shape, mean, in_logs
    ), fitted.shares


def _on_every_side(question: Question, values: Floats) -> Floats:
    """A side that no value has yet fallen on is still possible, so it gets a value to stand for it."""
    scale, edges = question.scale, question.edges
    reach = float(np.abs(values - edges[0]).max(initial=0.0)) or 1.0
    under = edges[0] / 2 if is_positive(scale) else edges[0] - reach
    low, high = (scale.low, scale.high) if scale.bounded else (under, edges[-1] + reach)
    typical = np.array([low, *([sum(edges) / 2] if question.is_band else []), high])
    return np.union1d(values, np.delete(typical, question.side_of(values)))
