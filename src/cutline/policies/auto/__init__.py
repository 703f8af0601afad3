"""The policy that measures each item for as long as that pays, given what is believed about it.

`lattice` has the states that an item can be in, `prices` what a measurement is worth in each, and `table`
looks that up for an item.
"""

from __future__ import annotations

from typing import NamedTuple

from cutline.evidence import Evidence
from cutline.model.belief import Belief
from cutline.policies.auto.prices import last_round_prices, outlook, prices_ahead, solutions
from cutline.policies.auto.table import Table, tabulate
from cutline.policies.base import Problem, distinct_kind
from cutline.question import Floats

_CAP = 2.0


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
