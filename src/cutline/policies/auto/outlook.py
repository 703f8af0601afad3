"""What items would ask for, and gain, at each price of a measurement."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.evidence import Evidence, distinct
from cutline.model.population import Population, lines_of
from cutline.policies.auto.induction import PRICES, solve
from cutline.policies.auto.lattice import Lattice
from cutline.question import Floats, Ints


class Outlook(NamedTuple):
    """For each of `PRICES`: the measurements that would be worth making, and the errors left after them."""

    demand: Floats
    errors: Floats

    def clearing_price(self, measurements: int) -> float:
        """The price at which the items, measured one at a time, would use up this many."""
        return math.exp(np.interp(math.log(measurements + 0.5), np.log(self.demand + 0.5), np.log(PRICES)))


def outlook(population: Population, evidence: Evidence) -> Outlook:
    solution = solve(population)
    nodes, stretch = _places(solution.lattice, population, evidence)
    # An item for which a trial takes more measurements than usual meets every price as a higher one.
    shift = np.round(np.log(stretch * solution.lattice.t[1]) / math.log(PRICES[0] / PRICES[1]))
    firsts, groups = distinct(nodes, shift)
    rows, nodes = np.unravel_index(nodes[firsts, None], solution.chance.shape)
    columns = np.clip(np.arange(len(PRICES)) - shift[firsts, None].astype(np.int64), 0, len(PRICES) - 1)
    saved, spent = solution.saved[rows, nodes, columns], solution.spent[rows, nodes, columns]
    goes_on = (saved > solution.costs[columns] * spent) / solution.chance[rows, nodes]
    left = np.maximum(solution.wrong[rows, nodes] / solution.chance[rows, nodes] - saved * goes_on, 0.0)
    return Outlook(
        np.maximum.accumulate(np.bincount(groups, stretch) @ (spent * goes_on)),
        np.minimum.accumulate(np.bincount(groups) @ left),
    )


def _places(lattice: Lattice, population: Population, evidence: Evidence) -> tuple[Ints, Floats]:
    """Each item's nearest node, and the measurements that a trial from there stands for."""
    noise, measured = population.noise, np.flatnonzero(evidence.n)
    t, m = noise.information(evidence.take(measured))
    rows = np.round(np.interp(t, lattice.t, np.arange(len(lattice.t)))).clip(1, lattice.last_row).astype(int)
    # Moving to a row keeps the item's distance from its line, in standard errors.
    lines = lines_of(population.question, noise)
    line = lines[np.searchsorted((lines[1:] + lines[:-1]) / 2, m)]
    m = line + (m - line) * np.sqrt(t / lattice.t[rows])
    nodes, stretch = np.zeros(len(evidence), np.int64), np.full(len(evidence), noise.dispersion)
    stretch[measured] = evidence.n[measured] / lattice.t[rows]
    for row in np.flatnonzero(np.bincount(rows)):
        here, means = np.flatnonzero(rows == row), lattice.m[row, : lattice.sizes[row]]
        nearest = np.searchsorted((means[1:] + means[:-1]) / 2, m[here])
        nodes[measured[here]] = row * lattice.m.shape[1] + nearest
    return nodes, stretch
