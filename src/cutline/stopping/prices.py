"""What measuring an item is worth, in wrong verdicts: Bayesian optimal stopping, by backward induction.

Give a measurement a price c. An item in state s may stop, and be wrong with chance W(s); or it may pay for
the Δ(s) trials that lead to a state s′ in the lattice's next row. The least that it can lose is

    V(s) = min(W(s), c·Δ(s) + E V(s′)).

Let G(s) be the errors saved and N(s) the trials spent by going on once, and then for as long as it pays:

    G(s) = W(s) − E W(s′) + E[G(s′) if G(s′) > c·N(s′) else 0]
    N(s) = Δ(s)           + E[N(s′) if G(s′) > c·N(s′) else 0].

The state's price, max over c of G(s)/N(s), is the highest c at which going on pays (Xie and Frazier 2013).
`solve` runs this backward at many prices at once. The rest adapts it to open tickets, and to a budget.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.model.belief import Belief
from cutline.model.population import Population, lines_of
from cutline.scales.evidence import Evidence, distinct
from cutline.stopping.lattice import Lattice, lattice_for

# The prices c of a measurement. G/N hardly changes with c near its maximum, so few will do.
PRICES = np.geomspace(0.2, 1e-12, 24)
# An `Loss` also interpolates what would be spent at each price, which needs them closer together.
CLOSER_PRICES = np.geomspace(0.2, 3e-6, 28)


@dataclass(frozen=True, eq=False)
class Solution:
    """Arrays over (rows, nodes), each multiplied by `chance`, the chance of getting to the node.

    `wrong` is W, and `saved_by_step` is W(s) − E W(s′). `saved` and `spent` are G and N, with a further axis
    for `costs`, the prices of a trial.
    """

    lattice: Lattice
    costs: Floats
    chance: Floats
    wrong: Floats
    saved: Floats
    spent: Floats
    saved_by_step: Floats

    @functools.cached_property
    def price(self) -> Floats:
        """The most that a trial may cost for going on to pay."""
        return np.asarray((self.saved / self.spent).max(axis=2))


class Stakes(NamedTuple):
    """The inputs of the recurrence. The fields are as in `Solution`."""

    chance: Floats
    wrong: Floats
    saved_by_step: Floats


class Loss(Protocol):
    """A loss W for stopping, in place of the chance of a wrong verdict."""

    def __hash__(self) -> int: ...

    def stakes(self, population: Population, lattice: Lattice) -> Stakes: ...


def stakes_of_choosing(
    population: Population, lattice: Lattice, payoffs: Floats, may_guess_unmeasured: bool = True
) -> Stakes:
    """For an item that stops with the best of some choices. `payoffs` has shape (cells, choices), up to 1."""
    (rows, nodes, cells), weights = lattice.likelihood.shape, population.weights
    # Choices lie along the first axis here: NumPy is slow along a short last one.
    masses = np.vstack([payoffs.T * weights, weights]) @ lattice.likelihood.reshape(-1, cells).T
    right, chance = masses[:-1].reshape(-1, rows, nodes), np.maximum(masses[-1].reshape(rows, nodes), 1e-100)
    if not may_guess_unmeasured:
        right[1:, 0] = 0.0
    best = right.max(axis=0)
    # W(s) − E W(s′) is the expected regret, one row on, of today's best choice. Unlike a difference of two
    # nearly equal chances, that sum keeps its precision.
    regret = lattice.came_from @ (best - right)[:, 1:].transpose(1, 2, 0)
    saved_by_step = np.zeros_like(chance)
    for choice in reversed(range(len(right))):
        np.copyto(saved_by_step[:-1], regret[..., choice], where=right[choice, :-1] == best[:-1])
    return Stakes(chance, np.maximum(chance - best, 0.0), saved_by_step)


class Finding(NamedTuple):
    """The loss of `find`: take an item for p, or leave it for `cutoff`. An unmeasured one isn't taken."""

    cutoff: float

    def stakes(self, population: Population, lattice: Lattice) -> Stakes:
        payoffs = np.column_stack([np.full(len(population.means), self.cutoff), population.is_right[:, 1]])
        return stakes_of_choosing(population, lattice, payoffs, may_guess_unmeasured=False)


def solutions(belief: Belief, samples: int, loss: Loss | None) -> list[Solution]:
    """One for each stratum. They share a lattice."""
    return _solutions(belief.populations, samples, loss)


@functools.lru_cache(maxsize=2)
def _solutions(populations: tuple[Population, ...], samples: int, loss: Loss | None) -> list[Solution]:
    """With few items every fit gives the same default population, which is then solved once."""
    return [solve(population, samples, loss) for population in populations]


def solve(population: Population, samples: int = 1, loss: Loss | None = None) -> Solution:
    lattice = lattice_for(population, samples)
    costs = (PRICES if loss is None else CLOSER_PRICES) / lattice.t[1]
    chance, wrong, saved_by_step = (
        stakes_of_choosing(population, lattice, population.is_right)
        if loss is None
        else loss.stakes(population, lattice)
    )
    # G and N of a row, at every price, form one matrix, which a single product takes back a row.
    (rows, nodes), prices = chance.shape, len(costs)
    totals = np.empty((rows, 2, prices, nodes))
    totals[:, 0], totals[:, 1] = saved_by_step[:, None], (chance * lattice.steps[:, None])[:, None]
    grid, pays, kept = np.repeat(costs, nodes), np.empty(prices * nodes), np.empty((2, prices * nodes))
    pairs, matrices = totals.reshape(rows, 2, -1), totals.reshape(rows, -1, nodes)
    for later, matrix, came_from in zip(pairs[:0:-1], matrices[-2::-1], lattice.came_from[::-1], strict=True):
        np.multiply(later, np.greater(later[0], grid * later[1], out=pays), out=kept)
        matrix += np.dot(kept.reshape(-1, nodes), came_from.T)
    saved, spent = totals.transpose(1, 0, 3, 2)
    return Solution(lattice, costs, chance, wrong, saved, spent, saved_by_step)


def prices_ahead(solution: Solution, cap: float, *, may_rise: bool = False) -> Floats:
    """The price to expect once the open tickets are in. No outcome counts for more than `cap`.

    The shape is (rows, nodes, depth), where depth is how many rows the open tickets move the item on.
    Unless it `may_rise`, it is made to fall with depth, so that a batch is spread over equal items.
    """
    price = solution.price
    expected = _expected(solution, np.clip(price, 0.0, cap) * solution.chance)
    expected[..., 0] = price
    return expected if may_rise else np.minimum.accumulate(expected, axis=2, out=expected)


def last_round_prices(solution: Solution) -> Floats:
    """With no round to follow, a trial is worth only the errors that this batch saves."""
    return _best_ratio(
        solution, _expected(solution, solution.saved_by_step / solution.lattice.steps[:, None])
    )


def _expected(solution: Solution, weighted: Floats) -> Floats:
    """The expectation of a quantity 0, 1, 2… rows on. `weighted` is its value times each node's chance."""
    came_from, rows = solution.lattice.came_from, len(weighted)
    expected = np.zeros((*weighted.shape, rows))
    expected[..., 0] = weighted
    for k in range(rows - 2, -1, -1):
        expected[k, :, 1 : rows - k] = came_from[k] @ expected[k + 1, :, : rows - k - 1]
    expected /= solution.chance[..., None]
    return expected


def _best_ratio(solution: Solution, rates: Floats) -> Floats:
    """A trial that saves little may lead to ones that save much, so take the best mean rate from it on."""
    rows = len(rates)
    lengths = solution.lattice.steps[np.minimum(np.arange(rows)[:, None] + np.arange(rows), rows - 1)]
    cost = np.repeat(lengths[:, :, None], rates.shape[1], axis=2)
    gain = np.multiply(np.moveaxis(rates, 2, 0), cost, order="C")
    for j in range(rows - 2, -1, -1):
        more = gain[j + 1] * cost[j] > gain[j] * cost[j + 1]
        gain[j] += gain[j + 1] * more
        cost[j] += cost[j + 1] * more
    return np.asarray(np.moveaxis(np.divide(gain, cost, out=gain), 0, 2))


class Outlook(NamedTuple):
    """For each of the prices: the measurements that would be worth making, and the errors left after them."""

    demand: Floats
    errors: Floats

    def clearing_price(self, measurements: int) -> float:
        """The price at which the items, measured one at a time, would use up this many."""
        return math.exp(np.interp(math.log(measurements + 0.5), np.log(self.demand + 0.5), np.log(PRICES)))


def outlook(
    belief: Belief,
    evidence: Evidence,
    samples: int = 1,
    costs: Floats | None = None,
    loss: Loss | None = None,
    among: Bools | None = None,
) -> Outlook:
    """With `costs`, each a multiple of the typical one, demand is in measurements of the typical cost."""
    costs = np.ones(len(evidence)) if costs is None else costs
    strata = belief.strata_of(len(evidence))
    members = belief.members(strata if among is None else np.where(among, strata, -1))
    parts = [
        _stratum_outlook(population, solution, evidence.take(positions), costs[positions])
        for (population, positions), solution in zip(members, solutions(belief, samples, loss), strict=True)
    ]
    return Outlook(*np.sum(parts, axis=0))


def _stratum_outlook(
    population: Population, solution: Solution, evidence: Evidence, costs: Floats
) -> Outlook:
    nodes, stretch = places(solution.lattice, population, evidence)
    # A trial costs more for a costlier item, and for a noisier one, which needs more measurements for it.
    stretch = stretch * costs
    step = math.log(solution.costs[0] / solution.costs[1])
    shift = np.round(np.log(stretch * solution.lattice.t[1]) / step)
    firsts, groups = distinct(nodes, shift)
    rows, nodes = np.unravel_index(nodes[firsts, None], solution.chance.shape)
    shifted = np.arange(len(solution.costs)) - shift[firsts, None].astype(np.int64)
    columns = np.clip(shifted, 0, len(solution.costs) - 1)
    saved, spent = solution.saved[rows, nodes, columns], solution.spent[rows, nodes, columns]
    # That far past the highest price, a ticket costs more than a whole error.
    goes_on = ((saved > solution.costs[columns] * spent) & (shifted * step > -2)) / solution.chance[
        rows, nodes
    ]
    left = np.maximum(solution.wrong[rows, nodes] / solution.chance[rows, nodes] - saved * goes_on, 0.0)
    return Outlook(
        np.maximum.accumulate(np.bincount(groups, stretch) @ (spent * goes_on)),
        np.minimum.accumulate(np.bincount(groups) @ left),
    )


def places(lattice: Lattice, population: Population, evidence: Evidence) -> tuple[Ints, Floats]:
    """Each item's nearest node, as a flat position, and its number of measurements for each trial."""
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
