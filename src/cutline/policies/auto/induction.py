"""One item's stopping problem, solved backward over the lattice at many prices at once."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from cutline.model.population import Population
from cutline.policies.auto.lattice import Lattice, lattice_for
from cutline.question import Floats

# Of a measurement, in errors. A ratio found at a nearby price is right to second order, so few will do.
PRICES = np.geomspace(0.2, 1e-12, 24)


class Solution(NamedTuple):
    """Arrays over (rows, nodes), each multiplied by `chance`, the chance of getting to the node.

    `wrong` is the chance of a wrong guess. `saved` and `spent` have a further axis of `costs`, the prices of
    a trial: they are the errors saved and trials spent by going on one row, then for as long as it pays.
    """

    lattice: Lattice
    costs: Floats
    chance: Floats
    wrong: Floats
    saved: Floats
    spent: Floats
    saved_by_step: Floats

    @property
    def price(self) -> Floats:
        """The most that a trial may cost for going on to pay."""
        return np.asarray((self.saved / self.spent).max(axis=2))


@functools.lru_cache(maxsize=1)
def solve(population: Population) -> Solution:
    lattice = lattice_for(population)
    costs = PRICES / lattice.t[1]
    columns = np.column_stack([population.is_right, np.ones(len(population.weights))])
    masses = lattice.likelihood @ (population.weights[:, None] * columns)
    right, chance = masses[..., :-1], np.maximum(masses[..., -1], 1e-100)
    # Summing what a changed guess gains, rather than subtracting two errors, leaves no rounding to mislead.
    regret = lattice.came_from @ (right.max(axis=2, keepdims=True) - right)[1:]
    saved_by_step = np.zeros_like(chance)
    saved_by_step[:-1] = np.take_along_axis(regret, right[:-1].argmax(axis=2)[..., None], axis=2)[..., 0]

    totals = np.empty((len(chance), 2, chance.shape[1], len(costs)))
    totals[:, 0], totals[:, 1] = saved_by_step[..., None], (chance * lattice.steps[:, None])[..., None]
    for row in range(len(totals) - 1, 0, -1):
        later = totals[row]
        totals[row - 1] += lattice.came_from[row - 1] @ (later * (later[0] > costs * later[1]))
    wrong = np.maximum(chance - right.max(axis=2), 0.0)
    return Solution(lattice, costs, chance, wrong, totals[:, 0], totals[:, 1], saved_by_step)
