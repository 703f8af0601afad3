"""What measuring an item is worth when there are two systems with yes/no values, and which one to measure.

A plan (k₀, k₁) takes so many more values of each system. Its price is what it gains for each value,

    (E max_c P(choice c is right | the new values too) − max_c P(c is right) + w·ΔV) / (k₀ + k₁),

and an item's price is that of its best plan: the knowledge gradient KG(*) of Frazier and Powell (2010). On
real logs it does as well as backward induction over all four counts, at a fraction of the work.

V = Σ p(1 − p)/n is the sampling variance of the item's difference. Without that term, items whose side is
clear would get so few values that the overall difference would rest on the prior.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Floats
from cutline.model.pair_population import MOST_VALUES, RATES, likelihood

_STEPS = np.array([0, 1, 2, 4, 8, 16, 32])
# Outcomes of many values are merged into this many, evenly in arcsin √p.
_MOST_OUTCOMES = 16
# Items that are all but certain take turns.
_LEAST_PRICE = 1e-15
_VARIANCES = RATES * (1 - RATES)

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Lookahead:
    """`payoffs`, of shape (choices, rates, rates), has what each choice is worth at each pair of rates.

    `grid` is the population, `variance_weight` is w, and a ticket brings `samples` values.
    """

    grid: Floats
    payoffs: Floats
    lines: list[float]
    variance_weight: float
    samples: int

    def best(self, n: Pair, yes: Pair, out: Pair, cost_share: float, tilt: float) -> tuple[float, int]:
        """−ln of the price, and the system to measure. The second system has `cost_share` of a pair's cost.

        The values that are `out` are taken first, so a plan is worth only what it adds to them.
        """
        depth = max(min(n) / MOST_VALUES, 1.0)
        if depth > 1:
            n, yes, out = self._shallower(n, yes, out, depth)
        # The more values an item has, the more it takes to change its verdict.
        steps = _STEPS * self.samples * max((sum(n) + sum(out)) // (64 * self.samples), 1)
        first, second = likelihood(n[0], yes[0], -tilt), likelihood(n[1], yes[1], tilt)
        posterior = self.grid * first[:, None] * second
        posterior /= posterior.sum()

        (rows, by_row), (columns, by_column) = (_outcomes(*(each + steps).tolist()) for each in out)
        best = functools.reduce(np.maximum, rows @ (posterior * self.payoffs) @ columns.T)
        gains = by_row @ best @ by_column.T
        gains -= gains[0, 0]
        if self.variance_weight:
            have = np.add(n, out).clip(0.5)[:, None]
            variances = np.array([posterior.sum(axis=1), posterior.sum(axis=0)]) @ _VARIANCES
            cuts = self.variance_weight / depth * variances[:, None] * (1 / have - 1 / (have + steps))
            gains += cuts[0][:, None] + cuts[1]

        costs = 2 * ((1 - cost_share) * steps[:, None] + cost_share * steps)
        costs[0, 0] = np.inf
        prices = gains / costs
        k0, k1 = divmod(int(prices.argmax()), len(steps))
        price = max(float(prices[k0, k1]), _LEAST_PRICE / (sum(n) + sum(out) + 1))
        # Of a plan that takes both alike, start with the values that are worth more alone, or are fewer.
        merits = (k0, prices[k0, 0], -n[0] - out[0]), (k1, prices[0, k1], -n[1] - out[1])
        return math.log(depth / price), int(merits[1] > merits[0])

    def _shallower(self, n: Pair, yes: Pair, out: Pair, depth: float) -> tuple[Pair, Pair, Pair]:
        """A state that the grid resolves, as many standard errors from the line. Prices fall as 1/n."""
        rates = np.divide(yes, n)
        gap = min((rates[1] - rates[0] - line for line in self.lines), key=abs)
        rates = (rates + np.array([-0.5, 0.5]) * gap * (math.sqrt(depth) - 1)).clip(0, 1)
        scaled = np.round(np.array([n, n * rates, out]) / depth).astype(int).tolist()
        return tuple(scaled[0]), tuple(scaled[1]), tuple(scaled[2])


@functools.lru_cache(maxsize=1024)
def _outcomes(*counts: int) -> tuple[Floats, Floats]:
    """The chance at each rate of each outcome of each of these counts of values, and which count it is of."""
    from scipy.special import gammaln

    blocks = []
    for count in counts:
        yes = np.arange(count + 1)
        logs = np.outer(yes, np.log(RATES)) + np.outer(count - yes, np.log1p(-RATES))
        logs += (gammaln(count + 1) - gammaln(yes + 1) - gammaln(count - yes + 1))[:, None]
        merged = np.round(np.arcsin(np.sqrt(yes / max(count, 1))) * 2 / np.pi * (_MOST_OUTCOMES - 1))
        chances = np.exp(logs, out=np.zeros_like(logs), where=logs > -40)
        blocks.append(np.add.reduceat(chances, np.flatnonzero(np.diff(merged, prepend=-1))))
    return np.vstack(blocks), np.repeat(np.eye(len(blocks)), list(map(len, blocks)), axis=1)
