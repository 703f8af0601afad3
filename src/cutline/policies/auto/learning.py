"""The fit that `auto` works from, and when it is renewed."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.evidence import Evidence
from cutline.model.population import Population, fit_population
from cutline.policies.auto.batches import last_round_prices, prices_ahead
from cutline.policies.auto.induction import solve
from cutline.policies.auto.outlook import outlook
from cutline.policies.auto.table import Table, tabulate
from cutline.question import Question

# A fit lasts until the results grow by a quarter; while they are few, until they double.
_GROWTH, _FEW = 1.25, 1000
# A batch that is at least this share of the budget is a round, and gets a fit of its own.
_ROUND = 0.02
_CAP = 2.0


@dataclass(frozen=True, eq=False)
class Fit:
    """The population as learned from `results` results; the next fit comes at `due`.

    `cap` is the most that a measurement counts for in a batch. It is None in the last round.
    """

    population: Population
    cap: float | None
    results: int
    due: int

    def is_stale(self, results: int, batch: int, remaining: int, budget: int) -> bool:
        if not self.results / _GROWTH <= results < self.due:
            return True
        if _is_round(batch, budget):
            return results != self.results or (batch >= remaining) != (self.cap is None)
        return self.cap is None and _is_round(remaining, budget)

    def table(self, origin: float) -> Table:
        solution = solve(self.population)
        if self.cap is None:
            prices = last_round_prices(solution)
        else:
            prices = prices_ahead(solution, self.cap * self.population.noise.dispersion)
        return tabulate(self.population, solution.lattice, prices, origin)

    def as_data(self) -> dict[str, Any]:
        """What `from_data` reads back exactly. It is fit for JSON."""
        return {**self.population.as_data(), "cap": self.cap, "results": self.results, "due": self.due}

    @classmethod
    def from_data(cls, question: Question, data: dict[str, Any]) -> Fit:
        return cls(Population.from_data(question, data), data["cap"], data["results"], data["due"])


def _is_round(batch: int, budget: int) -> bool:
    return batch > 1 and batch >= _ROUND * budget


def learn(question: Question, evidence: Evidence, batch: int, remaining: int, budget: int) -> Fit:
    """Fit all the evidence, before handing out `batch` of the `remaining` tickets."""
    population = fit_population(question, evidence)
    last = batch >= remaining and _is_round(batch, budget)
    cap = None if last else _CAP * outlook(population, evidence).clearing_price(remaining)
    return Fit(population, cap, int(evidence.n.sum()), next_due(evidence))


@functools.lru_cache(maxsize=1)
def one_at_a_time(population: Population, origin: float) -> Table:
    """What `Fit.table` gives where no ticket is out, with less work."""
    solution = solve(population)
    return tabulate(population, solution.lattice, solution.price[..., None], origin)


def next_due(evidence: Evidence) -> int:
    results, unmeasured = int(evidence.n.sum()), int(np.count_nonzero(evidence.n == 0))
    first_turn = min(unmeasured, max(7 * results, _FEW))
    return max(math.ceil(results * _GROWTH), results + max(min(results, _FEW), first_turn, 1))
