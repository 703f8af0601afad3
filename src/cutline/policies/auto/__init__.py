"""The policy that measures each item for as long as that pays, given what is believed about it.

`lattice` has the states that an item can be in, `prices` what a measurement is worth in each, and `table`
looks that up for an item. `finding` and `proving` put other losses in the place of a wrong verdict.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.guarantees.settling import quick_log_e
from cutline.model.belief import Belief
from cutline.policies.auto.finding import Finding, best_cutoff
from cutline.policies.auto.proving import ProofRanker, Proving, best_level, prices_of_proof
from cutline.policies.base import Problem, distinct_kind
from cutline.scales.evidence import Evidence
from cutline.stopping.prices import Aim, last_round_prices, outlook, prices_ahead, solutions
from cutline.stopping.ranker import Ranker
from cutline.stopping.table import IndexTable, tabulate

_CAP = 2.0
# In a round, items whose costs are this factor apart get tables of their own, in so many classes.
_COST_FACTOR, _COST_CLASSES = 2.0, 13
# A table takes megabytes, so with many strata classes are joined.
_MOST_TABLES = 60
# The share of the remaining budget that a level of proof counts on: forecasts err, and a last round wastes.
_COUNTED_ON, _COUNTED_ON_IN_LAST_ROUND = 0.75, 0.5


@distinct_kind
class Auto(NamedTuple):
    """An item's index is −ln of the highest price at which measuring it still pays. Nothing needs tuning."""

    def prepared(self, problem: Problem) -> Auto:
        return self


class Target(NamedTuple):
    """The cutoff of `find` or the level of proof.

    `values` is how many more the study is likely to take, and `price` what one is then worth.
    """

    value: float
    values: float
    price: float


def choose_target(
    problem: Problem,
    belief: Belief,
    evidence: Evidence,
    costs: Floats | None,
    remaining: int,
    *,
    old: Target | None,
    is_last_round: bool,
) -> Target | None:
    """None where the aim is simply the fewest wrong verdicts."""
    samples, values = problem.samples, remaining * problem.samples
    costs = np.ones(len(evidence)) if costs is None else costs
    if problem.question.goal.find:
        return Target(*best_cutoff(belief, evidence, samples, costs, values, old.value if old else None))
    if problem.proof is not None:
        counted_on = values * (_COUNTED_ON_IN_LAST_ROUND if is_last_round else _COUNTED_ON)
        aim = Proving(problem.proof, math.inf, problem.max_per_item)
        level, price = best_level(belief, evidence, aim, samples, costs, counted_on)
        return Target(level, values, price)
    return None


def _aim(problem: Problem, target: Target | None) -> Aim | None:
    if target is None:
        return None
    if problem.proof is None:
        return Finding(target.value)
    return Proving(problem.proof, target.value, problem.max_per_item)


def price_cap(
    problem: Problem,
    belief: Belief,
    evidence: Evidence,
    costs: Floats | None,
    tickets: int,
    target: Target | None,
) -> float:
    """The most that a measurement in a batch counts for, since a later round can follow up a surprise."""
    if target is not None:
        return _CAP * target.price
    ahead = outlook(belief, evidence, problem.samples, costs)
    return _CAP * ahead.clearing_price(tickets * problem.samples)


def cost_classes(costs: Floats) -> Ints:
    """For costs that are multiples of the typical one, which is in the middle class."""
    classes = np.round(np.log(costs) / np.log(_COST_FACTOR)) + _COST_CLASSES // 2
    return np.asarray(classes.clip(0, _COST_CLASSES - 1), np.int64)


def unmeasured_first(problem: Problem, belief: Belief) -> bool:
    """Where nothing tells unmeasured items apart, each gets a ticket before any gets a second."""
    return belief.strata is None and not (problem.costs_vary or problem.question.goal.find)


def plan_ranker(
    problem: Problem, belief: Belief, cap: float | None, target: Target | None, origin: float
) -> Ranker:
    """`cap` is None in the last round."""
    solved, proves = solutions(belief, problem.samples, _aim(problem, target)), bool(problem.proof and target)
    if problem.one_at_a_time:
        prices = [solution.price[..., None] for solution in solved]
    elif cap is None:
        prices = [last_round_prices(solution) for solution in solved]
    else:
        prices = [
            prices_ahead(solution, cap * belief.noise.dispersion, may_rise=proves) for solution in solved
        ]
    if proves:
        prices = list(map(prices_of_proof, solved, prices))
    table = tabulate(belief, solved[0].lattice, prices, origin, unmeasured_first(problem, belief))
    if not (target and proves):
        return table
    # Should the others be worth much less than was forecast, those that wait are taken further after all.
    log_e, waiting = quick_log_e(problem.question, origin, tight=True), -math.log(target.price / 4)
    return ProofRanker(table, log_e, target.value, waiting, cap is None)


def plan_by_cost(
    problem: Problem, belief: Belief, cap: float, classes: Ints, origin: float
) -> tuple[IndexTable, Ints]:
    """A round's table, and each item's part of it. The cap is on worth for the cost, so it grows with that.

    Under one cap for all, a costly item would get a single ticket in each round, and a cheap one too many.
    """
    classes = np.pad(classes, (0, problem.items - len(classes)), constant_values=_COST_CLASSES // 2)
    for step in (1, 2, 3, 6):
        joined = np.round(classes / step).astype(np.int64) * step
        used, parts = np.unique(belief.strata_of(problem.items) * _COST_CLASSES + joined, return_inverse=True)
        if len(used) <= _MOST_TABLES:
            break
    solved, cap = solutions(belief, problem.samples, None), cap * belief.noise.dispersion
    prices = [
        prices_ahead(solved[stratum], cap * _COST_FACTOR ** (kind - _COST_CLASSES // 2))
        for stratum, kind in zip(*np.divmod(used, _COST_CLASSES), strict=True)
    ]
    return tabulate(belief, solved[0].lattice, prices, origin, unmeasured_first(problem, belief)), parts
