"""The budgets to simulate, and reading off their curve the one that gets down to so many errors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cutline.arrays import Floats


def geometric_budgets(lowest: float, highest: float, steps_to_double: int = 4) -> tuple[int, ...]:
    """Whole budgets that grow by a constant factor."""
    count = math.ceil(math.log2(max(highest / lowest, 1.0)) * steps_to_double) + 1
    return tuple(sorted({max(round(budget), 1) for budget in np.geomspace(lowest, highest, count).tolist()}))


def budget_to_reach(target: float, budgets: Sequence[int], errors: Floats) -> float | None:
    """Where the curve first falls to `target`, or None if it never does. The budgets ascend.

    It need not stay there: on yes/no values the errors of equal repeats rise and fall with the count.
    """
    reached = np.flatnonzero(errors <= target)
    if not len(reached):
        return None
    k = int(reached[0])
    if k == 0 or errors[k] == 0:
        return float(budgets[k])
    share = math.log(errors[k - 1] / target) / math.log(errors[k - 1] / errors[k])
    return float(budgets[k - 1] * (budgets[k] / budgets[k - 1]) ** share)


def affordable_runs(budget: int, *, with_features: bool = False) -> int:
    """A number of runs that `auto` makes in some seconds. A run's fits take as long as 200,000 pulls."""
    return min(max(round(2e7 / (budget + 200_000)), 5), 8 if with_features else 100)
