"""Appendix C: how far uniform sampling falls behind as K grows, from exact binomial tails."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.theory import exact_log_regret, hard_instances

ITEM_COUNTS = (20, 30, 50, 75, 100, 150, 200, 300, 400, 500)


class Gap(NamedTuple):
    """Regrets are those of the worse instance, at `budget`.

    `uniform_budget` is the least with which uniform sampling matches the appendix's allocation.
    """

    items: int
    budget: int
    uniform_budget: int
    log10_uniform_regret: float
    log10_bound_17: float
    log10_allocation_regret: float
    log10_bound_18: float


def uniform_gap(items: int) -> Gap:
    hard = hard_instances(items)
    target = _worse_log_regret(hard.means, hard.allocation)

    def uniform(each: int) -> float:
        return _worse_log_regret(hard.means, np.full(items, each))

    # An even count allows ties, so on one instance it is worse than the odd count before it.
    counts = range(1, hard.budget, 2)
    enough = counts[bisect_left(counts, True, key=lambda each: uniform(each) <= target)]
    logs = (uniform(hard.budget // items), hard.log_uniform_bound, target, hard.log_allocation_bound)
    return Gap(items, hard.budget, items * enough, *(log / math.log(10) for log in logs))


def _worse_log_regret(instances: Floats, allocation: Ints) -> float:
    return max(exact_log_regret(means, allocation) for means in instances)
