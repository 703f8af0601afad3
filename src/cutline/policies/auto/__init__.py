"""The policy that measures each item for as long as that pays, given what is believed about it.

`lattice` has the states that an item can be in, `prices` what a measurement is worth in each, and `table`
looks that up for an item.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cutline.evidence import Evidence
from cutline.model.belief import Belief
from cutline.policies.auto.prices import last_round_prices, outlook, prices_ahead, solutions
from cutline.policies.auto.table import Table, tabulate
from cutline.policies.base import Problem, distinct_kind
from cutline.question import Floats, Ints

_CAP = 2.0
# In a round, items whose costs are this factor apart get tables of their own, in so many classes.
_COST_FACTOR, _COST_CLASSES = 2.0, 13
# A table takes megabytes, so with many strata classes are joined.
_MOST_TABLES = 60


@distinct_kind
class Auto(NamedTuple):
    """An item's index is −ln of the highest price at which measuring it still pays. Nothing needs tuning."""

    def prepared(self, problem: Problem) -> Auto:
        return self


def price_cap(
    belief: Belief, evidence: Evidence, remaining: int, samples: int, costs: Floats | None
) -> float:
    """The most that a measurement in a batch counts for, since a later round can follow up a surprise."""
    return _CAP * outlook(belief, evidence, samples, costs).clearing_price(remaining * samples)


def cost_classes(costs: Floats) -> Ints:
    """For costs that are multiples of the typical one, which is in the middle class."""
    classes = np.round(np.log(costs) / np.log(_COST_FACTOR)) + _COST_CLASSES // 2
    return np.asarray(classes.clip(0, _COST_CLASSES - 1), np.int64)


def unmeasured_first(problem: Problem, belief: Belief) -> bool:
    """Where nothing tells unmeasured items apart, each gets a ticket before any gets a second."""
    return belief.strata is None and not problem.costs_vary


def plan_table(problem: Problem, belief: Belief, cap: float | None, origin: float) -> Table:
    """`cap` is None in the last round."""
    solved = solutions(belief, problem.samples)
    if problem.one_at_a_time:
        prices = [solution.price[..., None] for solution in solved]
    elif cap is None:
        prices = [last_round_prices(solution) for solution in solved]
    else:
        prices = [prices_ahead(solution, cap * belief.noise.dispersion) for solution in solved]
    return tabulate(belief, solved[0].lattice, prices, origin, unmeasured_first(problem, belief))


def plan_by_cost(
    problem: Problem, belief: Belief, cap: float, classes: Ints, origin: float
) -> tuple[Table, Ints]:
    """A round's table, and each item's part of it. The cap is on worth for the cost, so it grows with that.

    Under one cap for all, a costly item would get a single ticket in each round, and a cheap one too many.
    """
    classes = np.pad(classes, (0, problem.items - len(classes)), constant_values=_COST_CLASSES // 2)
    for step in (1, 2, 3, 6):
        joined = np.round(classes / step).astype(np.int64) * step
        used, parts = np.unique(belief.strata_of(problem.items) * _COST_CLASSES + joined, return_inverse=True)
        if len(used) <= _MOST_TABLES:
            break
    solved, cap = solutions(belief, problem.samples), cap * belief.noise.dispersion
    prices = [
        prices_ahead(solved[stratum], cap * _COST_FACTOR ** (kind - _COST_CLASSES // 2))
        for stratum, kind in zip(*np.divmod(used, _COST_CLASSES), strict=True)
    ]
    return tabulate(belief, solved[0].lattice, prices, origin, unmeasured_first(problem, belief)), parts
