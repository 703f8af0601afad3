"""The cheapest way to a guarantee, by the model's chances. The model sets only the cost, never the validity.

An audit that draws a share π of a pool meets its (f + 1)th mistake where the mistakes that are expected
along the order add up to Gamma(f + 1)/π. Everything past that point has to be measured. So a larger audit
leaves a longer tail, and the design is the f with the least expected cost in all.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats

# Candidates for f, and for the chance from which an item is called above.
_FOUND = np.unique(np.geomspace(1, 30_000, 60).astype(np.int64)) - 1
_DIVIDES = (0.5, 0.35, 0.65, 0.2, 0.8, 0.1, 0.9, 0.04, 0.96)
# Costs are averaged over these quantiles of luck, and over a model that is off by these factors. A
# straight line in the log odds tends to expect too many mistakes among the surest items.
_LUCK, _MISJUDGED = (np.arange(9) + 0.5) / 9, np.array([0.4, 0.7, 1.2])
# An allowance that proves too high has to be made up for by finding more mistakes, which is dear. So it
# counts on only these shares of the items that are expected to be above, and to be found below.
_COUNTED_ABOVE, _COUNTED_BELOW = 0.95, 0.6
# A design fits the budget if it is expected to take this share of what remains.
_ROOM = 0.8
# A design is worked out on this many items, spread evenly over their chances.
_SAMPLE = 10_000


class Choice(NamedTuple):
    """For the pool on a `side`. `found` is f, or −1 for no audit. `audit` is its part of the `cost`."""

    side: int | None
    allowed: int
    alpha: float
    found: int
    audit: float
    cost: float


class Design(NamedTuple):
    """An unmeasured item is called above if its chance is at least `divide`."""

    divide: float
    choices: list[Choice]

    @property
    def cost(self) -> float:
        return sum(each.cost for each in self.choices)

    @property
    def audit(self) -> float:
        return sum(each.audit for each in self.choices)


def whole_part(count: float) -> int:
    """Rounded down, but a tenth of 100 is 10."""
    return max(math.floor(count * (1 + 1e-12) + 1e-9), 0)


def design(
    wanted: Mapping[str, float],
    above: Floats,
    costs: Floats,
    found: int,
    items: int,
    alpha: float,
    remaining: float,
) -> Design:
    """`above` and `costs` are of the unmeasured items, and `found` counts the measured ones that are above.

    Calling fewer items above helps precision at the cost of recall. If both are wanted, the divide is where
    they are cheapest. If one is, it moves from even odds only as far as the budget requires.
    """
    count = len(above)
    some = np.argsort(above)[((np.arange(min(count, _SAMPLE)) + 0.5) * max(count / _SAMPLE, 1)).astype(int)]
    above, costs, weight = above[some], costs[some], max(count / _SAMPLE, 1)
    if "accuracy" in wanted:
        pool = _Pool(None, np.minimum(above, 1 - above), costs, weight)
        return Design(0.5, [pool.choice(whole_part((1 - wanted["accuracy"]) * items), alpha)])
    designs = []
    for divide in _DIVIDES:
        is_above = above >= divide
        high = _Pool(1, 1 - above[is_above], costs[is_above], weight)
        low = _Pool(0, above[~is_above], costs[~is_above], weight)
        options = (Design(divide, each) for each in _options(wanted, high, low, found, alpha))
        designs.append(min(options, key=lambda each: each.cost))
        if len(wanted) == 1 and designs[-1].cost <= _ROOM * remaining:
            return designs[-1]
    # A divide far from even odds makes for more wrong verdicts, so it has to save something.
    return min(designs, key=lambda each: each.cost * (1 + abs(each.divide - 0.5) / 5))


def _options(
    wanted: Mapping[str, float], high: _Pool, low: _Pool, found: int, alpha: float
) -> Iterator[list[Choice]]:
    """Recall needs a bound on both sides' mistakes, since those above take away from what was found."""
    recall, hits = wanted.get("recall"), found + _COUNTED_ABOVE * (high.size - high.mistakes)
    if recall is not None:
        hits += _COUNTED_BELOW * max(low.mistakes - (1 - recall) * (hits + low.mistakes), 0)
    most = (
        (1 - wanted["precision"]) * hits
        if "precision" in wanted
        else min(2 * high.mistakes + 0.05 * hits, high.size)
    )
    if recall is None:
        yield [high.choice(whole_part(most), alpha)]
        return
    for part, share in [(0.0, 0.0), *itertools.product((0.4, 1.0), (0.1, 0.5))]:
        first = high.choice(whole_part(part * most), share * alpha)
        # The bound is above the mistakes that are truly left, and only the bound can be counted on.
        slack = min(first.allowed, high.size) - min(first.allowed / 2, high.mistakes)
        allowed = whole_part((hits - slack) * (1 - recall) / recall)
        yield [first, low.choice(allowed, alpha - first.alpha)]


class _Pool:
    """Items with these chances of being wrong, and these costs. Each stands for `weight` items."""

    def __init__(self, side: int | None, doubt: Floats, costs: Floats, weight: float) -> None:
        order = np.argsort(doubt / costs)
        self._side, self.size = side, weight * len(doubt)
        self._counts, self._mistakes, self._costs = (
            weight * np.r_[0.0, np.cumsum(each[order])] for each in (np.ones(len(doubt)), doubt, costs)
        )
        self.mistakes = float(self._mistakes[-1])

    def choice(self, allowed: int, alpha: float) -> Choice:
        from scipy.special import betaincinv, gammaincinv

        # With no audit, all but the allowed number are measured.
        whole = float(self._costs[-1])
        without = whole - float(np.interp(allowed, self._counts, self._costs))
        best, found = (
            Choice(self._side, allowed, 0.0, -1, 0.0, without),
            _FOUND[self.size > _FOUND + allowed + 1],
        )
        if not (alpha and len(found)):
            return best
        shares = betaincinv(found + 1, allowed + 1, 1 - alpha)
        ends = (gammaincinv(found + 1, _LUCK[:, None]) / shares)[None] / _MISJUDGED[:, None, None]
        rest = np.minimum(whole - np.interp(ends, self._mistakes, self._costs), without).mean(axis=(0, 1))
        costs = shares * whole + (1 - shares) * rest
        k = int(costs.argmin())
        audited = Choice(self._side, allowed, alpha, int(found[k]), float(shares[k] * whole), float(costs[k]))
        return min(best, audited, key=lambda each: each.cost)
