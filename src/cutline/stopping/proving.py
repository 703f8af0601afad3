"""`auto` under `until="settled"`: the most settled verdicts for the budget.

It is the problem of `prices.py`, in which an item loses 1 unless its log e-value has reached a level.
So an index is ln of the values that one more settled verdict is expected to take.

The level falls as more verdicts are settled together. It is set for as many as the budget is likely to
settle in the end, and an item that reaches it waits for the others, rather than pay for going first.
The belief only steers the spending. What is settled is decided without it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.guarantees.tests import tests_of
from cutline.model.belief import Belief
from cutline.model.population import Population, lines_of
from cutline.scales.evidence import Evidence, scatter_of
from cutline.stopping.lattice import Lattice
from cutline.stopping.prices import CLOSER_PRICES, Outlook, Solution, Stakes, outlook, places, solutions
from cutline.stopping.ranker import Ranker

# The lattice ends soon after this many standard errors, so an item that gets there is as good as settled.
_CLEAR = 5.3
# From this share of the level on, an item's own e-value tells more than the lattice does.
_NEAR = 0.7
# A log e-value starts late by about this much, for not knowing the size of the gap.
_LATE_START = 2.0


class Proving(NamedTuple):
    """`level` is the log e-value to reach, in at most `most` values an item."""

    guarantee: Guarantee
    level: float
    most: int | None

    def stakes(self, population: Population, lattice: Lattice) -> Stakes:
        chance = np.maximum(lattice.likelihood @ population.weights, 1e-100)
        reached = self.reached(population, lattice)
        saved = np.zeros_like(chance)
        ahead = lattice.came_from @ np.stack([chance * reached, chance * ~reached], axis=2)[1:]
        saved[:-1] = np.where(reached[:-1], -ahead[..., 1], ahead[..., 0])
        if self.most is not None:
            saved[lattice.t * population.noise.dispersion >= self.most] = 0.0
        return Stakes(chance, chance * ~reached, saved)

    def reached(self, population: Population, lattice: Lattice) -> Bools:
        """For each node, whether an item there with the usual noise is at the level."""
        noise, question, t, m = population.noise, population.question, lattice.t[:, None], lattice.m
        n = np.maximum(np.round(t * noise.dispersion), 1).astype(np.int64) + np.zeros(m.shape, np.int64)
        gap = noise.units.original(m) - question.edges[0]
        scatter = (n - 1) * noise.dispersion * noise.relative(m) * noise.variance(m) * noise.units.span**2
        nodes = Evidence(n.ravel(), (n * gap).ravel(), (scatter + n * gap**2).ravel(), question.edges[0])
        log_e = Bounds(question, self.guarantee, tests_of(question, nodes)).log_e.reshape(m.shape)
        points = m[..., None], lines_of(question, noise)
        here, lines = (2 * np.arcsin(np.sqrt(each)) for each in points) if noise.bounded else points
        return np.asarray(
            (t > 0) & ((log_e >= self.level) | (np.abs(here - lines).min(axis=2) * t**0.5 > _CLEAR))
        )


def best_level(
    belief: Belief, evidence: Evidence, loss: Proving, samples: int, costs: Floats, values: float
) -> tuple[float, float]:
    """The log e-value to work toward, and the price at which the items would use up so many `values`.

    The level is the e-BH cutoff K/(αr), for the largest r such that r items are likely to reach it.
    """
    question, guarantee, items = belief.question, loss.guarantee, len(evidence)
    alone = guarantee.log_e_alone(question, items)
    log_e, later = (
        Bounds(question, guarantee, tests_of(question, each)).log_e
        for each in (evidence, _projected(evidence))
    )
    growth = (later - log_e) / (_later_count(evidence.n) - evidence.n)
    together = 1 if guarantee.strict else items
    for _ in range(6):
        loss = loss._replace(level=max(alone - math.log(together), guarantee.log_level))
        further = _further(loss.level, np.maximum(log_e, 0.0), np.maximum(growth, 1e-9))
        demand, unsettled = _forecast(belief, evidence, loss, samples, costs, log_e, further)
        settled = items - float(np.interp(values, demand, unsettled))
        if settled > 0.97 * together or together == 1:
            break
        together = max(math.floor(settled), 1)
    if not guarantee.strict:
        together = max(min(together, math.floor(settled)), 1)
    level = max(alone - math.log(together), guarantee.log_level)
    return level, math.exp(np.interp(values, demand, np.log(CLOSER_PRICES)))


def _forecast(
    belief: Belief,
    evidence: Evidence,
    loss: Proving,
    samples: int,
    costs: Floats,
    log_e: Floats,
    further: Floats,
) -> Outlook:
    """Items near the level are counted by the values that they still need, and the rest by the lattice."""
    near, strata = log_e >= _NEAR * loss.level, belief.strata_of(len(evidence))
    for (population, members), solution in zip(
        belief.members(strata), solutions(belief, samples, loss), strict=True
    ):
        near[members] |= (
            solution.wrong.ravel()[places(solution.lattice, population, evidence.take(members))[0]] == 0
        )
    demand, unsettled = outlook(belief, evidence, samples, costs, loss, among=~near)
    needs = np.sort((np.ceil(further / samples) * samples * costs)[near])
    bought = np.searchsorted(needs, 1 / CLOSER_PRICES)
    spent, waiting = np.r_[0.0, np.cumsum(needs)][bought], len(needs) - bought
    # At a price that nothing is worth, only those that are at the level count.
    now = Outlook(np.zeros(1), np.array([len(evidence) - np.count_nonzero(needs == 0)]))
    return Outlook(np.r_[now.demand, (demand + spent)[1:]], np.r_[now.errors, (unsettled + waiting)[1:]])


def _later_count(n: Any) -> Any:
    """Far enough ahead for an e-value to show its steady growth."""
    return 16 * n + 2000


def _projected(evidence: Evidence) -> Evidence:
    """As it would be if the values went on as they have begun."""
    later = _later_count(evidence.n)
    scale = later / np.maximum(evidence.n, 1)
    return Evidence(
        later * (evidence.n > 0), evidence.total * scale, evidence.squares * scale, evidence.origin
    )


def _further(level: float, log_e: Any, growth: Any) -> Any:
    """The values that would take an item to the level, for arrays or numbers."""
    return (log_e < level) * (level - log_e + (log_e < _LATE_START) * (_LATE_START - log_e)) / growth


def prices_of_proof(solution: Solution, prices: Floats) -> Floats:
    """Leave the nodes at the level to `ProofRanker`, which knows an item's real e-value."""
    return np.where(solution.wrong[..., None] == 0, np.nan, prices)


class ProofRanker(NamedTuple):
    """`log_e` gives an item's from its sums. One that has reached the level has the index `waiting`."""

    table: Ranker
    log_e: Callable[[int, float, float], float]
    level: float
    waiting: float
    is_last_round: bool

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        log_e = self.log_e(n, total, squares) if n else 0.0
        if log_e < _NEAR * self.level:
            index = self.table.rank(n, total, squares, out, stratum)
            if not math.isnan(index):
                return index
        if log_e >= self.level:
            return self.waiting + (log_e - self.level) / 10 + out / n
        later = _later_count(n)
        growth = (self.log_e(later, total * later / n, squares * later / n) - log_e) / (later - n)
        # Without growth, the values so far are all equal, on a scale where that shows nothing.
        further: float = _further(self.level, log_e, growth) if growth > 1e-9 else 4.0 * n
        slack = 0.5 + 0.05 * further
        if self.is_last_round and growth > 1e-9 and scatter_of(n, total, squares):
            slack += math.sqrt(further / growth)
        # Tickets that are out bring the item nearer, so a batch finishes one before it starts on another.
        return math.log(max(further - out, 0.0) + 2 * slack) + (max(out - further, 0.0) / slack) ** 2 / 2


def proof_index(level: float, log_e: float, growth: float, out: int) -> float:
    """The index where there is no lattice: ln of the values still needed, if each adds `growth` to `log_e`.

    An item at the level waits for the others, and goes on only if they would take longer than it did.
    """
    short = level - max(log_e, 0.0) - growth * out
    return math.log((1 + short if short > 0 else level * (2 - short)) / growth)
