"""`auto` when only N items are wanted, of which a share `precision` must be right.

Let p be an item's chance of being on the wanted side. The N selected have Σ(p − precision) ≥ 0, so for
every cutoff q, all the items together have

    Σ max(p − q, 0) ≥ (precision − q)·N.

Raising that sum is the stopping problem of `prices`, in which an item ends by being taken, for p − q, or
left, for 0. A fresh item is one more state, and often has a higher price than a doubtful one. Each q gives
a least number of measurements; the q that gives the largest is the one that binds, and is planned for.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.model.belief import Belief
from cutline.model.population import Population
from cutline.scales.evidence import Evidence, distinct
from cutline.stopping.lattice import Lattice
from cutline.stopping.prices import Stakes, places, solutions, stakes_of_choosing

# How far under the precision the cutoffs lie, in log odds.
_DISTANCES = np.array([0.05, 0.2, 0.4, 0.6, 0.85, 1.1, 1.45, 1.9, 2.5])
_LOG_PRICES = (math.log(1e-8), 0.0)


class Finding(NamedTuple):
    """An item is not taken until it has been measured, however well it is predicted."""

    cutoff: float

    def stakes(self, population: Population, lattice: Lattice) -> Stakes:
        payoffs = np.column_stack([np.full(len(population.means), self.cutoff), population.is_right[:, 1]])
        return stakes_of_choosing(population, lattice, payoffs, may_guess_unmeasured=False)


def best_cutoff(
    belief: Belief, evidence: Evidence, samples: int, costs: Floats, values: float, last: float | None
) -> tuple[float, float, float]:
    """The cutoff to plan for, sought near the `last` one; the values still needed; and the price of one.

    If more are needed than the `values` that remain, the cutoff is the one that finds the most with them.
    """
    goal = belief.question.goal
    odds = goal.precision / (1 - goal.precision) * np.exp(-_DISTANCES)
    cutoffs = (odds / (1 + odds)).tolist()

    @functools.cache
    def merit(step: int) -> tuple[float, float, float]:
        """The values needed, up to those that remain; the items still lacking after them; the price."""
        gain, each = _gain(belief, evidence, samples, costs, cutoffs[step]), goal.precision - cutoffs[step]
        spare, price = _least(lambda price: (gain(price) - each * goal.size) / price)
        if -spare < values:
            return -spare, 0.0, price
        most, price = _least(lambda price: gain(price) + price * values)
        return values, goal.size - most / each, price

    best = len(cutoffs) // 2 if last is None else int(np.argmin(np.abs(np.array(cutoffs) - last)))
    for way in (1, -1):
        while 0 <= best + way < len(cutoffs) and merit(best + way) > merit(best):
            best += way
    need, _, price = merit(best)
    return cutoffs[best], max(need, 0.0), price


def _least(function: Callable[[float], float]) -> tuple[float, float]:
    """The least value, and its price. The function falls and then rises, so a grid can close in on it."""
    low, high = _LOG_PRICES
    for _ in range(6):
        logs, step = np.linspace(low, high, 7, retstep=True)
        found = [function(math.exp(log)) for log in logs]
        best = logs[int(np.argmin(found))]
        low, high = max(best - step, low), min(best + step, high)
    return min(found), math.exp(best)


def _gain(
    belief: Belief, evidence: Evidence, samples: int, costs: Floats, cutoff: float
) -> Callable[[float], float]:
    """For the price of a value, the most that Σ max(p − q, 0) less the cost of getting there can be."""
    solved = solutions(belief, samples, Finding(cutoff))
    held, parts = 0.0, []
    for (population, members), solution in zip(
        belief.members(belief.strata_of(len(evidence))), solved, strict=True
    ):
        nodes, stretch = places(solution.lattice, population, evidence.take(members))
        stretch = stretch * costs[members]
        firsts, groups = distinct(nodes, np.round(2 * np.log(stretch)))
        at, counts = np.unravel_index(nodes[firsts], solution.chance.shape), np.bincount(groups)
        held += float(counts @ (1 - cutoff - solution.wrong[at] / solution.chance[at]))
        weights = np.array([counts, np.bincount(groups, stretch)]) / solution.chance[at]
        parts.append(weights[..., None] * [solution.saved[at], solution.spent[at]])
    saved, spent = np.concatenate(parts, axis=1)
    return lambda price: held + float((saved - price * spent).max(axis=1, initial=0.0).sum())
