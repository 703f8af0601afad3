"""What a further ticket is worth while others for the same item are still out."""

from __future__ import annotations

import math

import numpy as np

from cutline.policies.auto.induction import Solution
from cutline.question import Floats

MODE = "A"


def carried(solution: Solution, local: Floats) -> Floats:
    came_from, rows = solution.lattice.came_from, len(local)
    expected = np.zeros((*local.shape, rows))
    expected[..., 0] = local
    for k in range(rows - 2, -1, -1):
        expected[k, :, 1 : rows - k] = came_from[k] @ expected[k + 1, :, : rows - k - 1]
    return expected / solution.chance[..., None]


def best_ratio(solution, rates):
    rows = len(rates)
    lengths = solution.lattice.steps[np.minimum(np.arange(rows)[:, None] + np.arange(rows), rows - 1)]
    cost = np.repeat(lengths[:, :, None], rates.shape[1], axis=2)
    gain = np.moveaxis(rates, 2, 0) * cost
    for j in range(rows - 2, -1, -1):
        more = gain[j + 1] * cost[j] > gain[j] * cost[j + 1]
        gain[j] += gain[j + 1] * more
        cost[j] += cost[j + 1] * more
    return np.moveaxis(gain / cost, 0, 2)


def prices_ahead(solution: Solution, cap: float) -> Floats:
    steps = solution.lattice.steps[:, None]
    if cap == math.inf:
        return best_ratio(solution, carried(solution, solution.saved_by_step / steps))
    price = solution.price
    if MODE == "A":
        expected = carried(solution, np.minimum(price, cap) * solution.chance)
        expected[..., 0] = price
        return np.minimum.accumulate(expected, axis=2)
    caps = [cap] if MODE == "B" else [cap / 2, cap, cap * 2]
    local = 0
    for c in caps:
        net = (solution.saved - c * solution.spent).max(axis=2)
        local = local + np.maximum(c * solution.chance + np.minimum(net, 0) / steps, 0) / len(caps)
    return best_ratio(solution, carried(solution, local))
