"""What a further ticket is worth while others for the same item are still out.

Arrays here have shape (rows, nodes, depth): the last axis is how many rows on the open tickets reach.
"""

from __future__ import annotations

import numpy as np

from cutline.policies.auto.induction import Solution
from cutline.question import Floats


def prices_ahead(solution: Solution, cap: float) -> Floats:
    """The price to expect once the open tickets are in. No outcome counts for more than `cap`."""
    price = solution.price
    expected = _expected(solution, np.minimum(price, cap) * solution.chance)
    expected[..., 0] = price
    return np.minimum.accumulate(expected, axis=2)


def last_round_prices(solution: Solution) -> Floats:
    """With no round to follow, a trial is worth only the errors that this batch saves."""
    return _best_ratio(
        solution, _expected(solution, solution.saved_by_step / solution.lattice.steps[:, None])
    )


def _expected(solution: Solution, weighted: Floats) -> Floats:
    """The mean of a quantity at each depth. It is given for each node, times the node's chance."""
    came_from, rows = solution.lattice.came_from, len(weighted)
    expected = np.zeros((*weighted.shape, rows))
    expected[..., 0] = weighted
    for k in range(rows - 2, -1, -1):
        expected[k, :, 1 : rows - k] = came_from[k] @ expected[k + 1, :, : rows - k - 1]
    return np.asarray(expected / solution.chance[..., None])


def _best_ratio(solution: Solution, rates: Floats) -> Floats:
    """A trial that saves little may lead to ones that save much, so take the best mean rate from it on."""
    rows = len(rates)
    lengths = solution.lattice.steps[np.minimum(np.arange(rows)[:, None] + np.arange(rows), rows - 1)]
    cost = np.repeat(lengths[:, :, None], rates.shape[1], axis=2)
    gain = np.moveaxis(rates, 2, 0) * cost
    for j in range(rows - 2, -1, -1):
        more = gain[j + 1] * cost[j] > gain[j] * cost[j + 1]
        gain[j] += gain[j + 1] * more
        cost[j] += cost[j + 1] * more
    return np.moveaxis(np.asarray(gain / cost), 0, 2)
