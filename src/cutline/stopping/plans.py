"""From a belief to a plan, by which every item gets its index until the next fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.guarantees.intervals import Guarantee
from cutline.model.belief import Belief
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.stopping.prices import (
    Finding,
    Loss,
    Solution,
    last_round_prices,
    outlook,
    prices_ahead,
    solutions,
)
from cutline.stopping.proving import Proving, prices_of_proof
from cutline.stopping.ranker import Ranker
from cutline.stopping.table import tabulate

# A ticket in a batch counts for at most this many times the price that would just use up the budget.
_CAP = 2.0
# In a round, items whose costs are this factor apart get tables of their own, in so many classes.
_COST_FACTOR, _COST_CLASSES = 2.0, 13
# A table takes megabytes, so classes are joined until there are at most this many.
_MOST_TABLES = 60


@dataclass(frozen=True)
class Terms:
    """The terms on which a study spends, which are known before the first measurement.

    `budget` is in tickets of a typical cost, each of which brings `samples` values.
    Only a simulation has `true_means`. `one_at_a_time` promises that no item is ranked with a ticket out.
    """

    question: Question
    items: int
    budget: int
    true_means: Floats | None = None
    one_at_a_time: bool = False
    samples: int = 1
    costs_vary: bool = False
    guarantee: Guarantee = Guarantee()  # noqa: RUF009
    max_per_item: int | None = None
    seed: int = 0


class Batching(NamedTuple):
    """How a plan allows for tickets that are chosen before the earlier ones' values are seen.

    A later round can follow up a surprise, so no ticket counts for more than `cap`. In the last round it is
    None. A large round of a study with costs scales it by each item's class in `cost_classes`.
    """

    cap: float | None = 0.0
    cost_classes: Ints | None = None


class Plan(NamedTuple):
    """Item k has the index `ranker.rank(*state, out, strata[k])`. An index of +∞ means never to ask for it.

    Attributes:
        weighs_costs: the index is −ln of what a ticket is worth, so ln of its cost is to be added.
        state_of: gives an item's state from a `Live` study and its position. None: its count and two sums.
        system_of: gives the system for an item's next ticket, likewise. None: the two take turns.
        chooser: a policy that sees every item, and takes over from the ranker once each has a value.
        audited: the positions of items that go first until they have a ticket, whatever their index.
        floors: the least that each item's index can be. A study then ranks items only as their turn nears.
    """

    ranker: Ranker
    strata: Ints
    weighs_costs: bool = False
    state_of: Callable[[Any, int], tuple[Any, ...]] | None = None
    chooser: Any = None
    system_of: Callable[[Any, int], int] | None = None
    audited: Ints = np.zeros(0, np.int64)
    floors: Floats | None = None


def batching_for(
    terms: Terms,
    belief: Belief,
    evidence: Evidence,
    costs: Floats | None,
    tickets: int,
    *,
    price: float | None,
    is_large: bool,
) -> Batching:
    """For a batch that isn't the last, with so many `tickets` left. A goal may bring its own `price`."""
    if price is not None:
        return Batching(_CAP * price)
    price = outlook(belief, evidence, terms.samples, costs).clearing_price(tickets * terms.samples)
    if costs is None or not is_large:
        return Batching(_CAP * price)
    classes = np.round(np.log(costs) / np.log(_COST_FACTOR)) + _COST_CLASSES // 2
    return Batching(_CAP * price, classes.clip(0, _COST_CLASSES - 1).astype(np.int64))


def unmeasured_first(terms: Terms, belief: Belief, loss: Loss | None) -> bool:
    """Where nothing tells unmeasured items apart, each gets a ticket before any gets a second.

    That doesn't hold for a search, which can end without seeing every item.
    """
    return belief.strata is None and not terms.costs_vary and not isinstance(loss, Finding)


def plan_by_prices(
    terms: Terms, belief: Belief, batching: Batching, loss: Loss | None, origin: float
) -> Plan:
    """Solve the stopping problem, for items whose sums are taken about `origin`."""
    solved, strata = solutions(belief, terms.samples, loss), belief.strata_of(terms.items)
    cap, proves = batching.cap and batching.cap * belief.noise.dispersion, isinstance(loss, Proving)
    if cap is not None and batching.cost_classes is not None:
        prices, strata = _by_cost(solved, strata, cap, batching.cost_classes)
    elif terms.one_at_a_time:
        prices = [solution.price[..., None] for solution in solved]
    elif cap is None:
        prices = [last_round_prices(solution) for solution in solved]
    else:
        prices = [prices_ahead(solution, cap, may_rise=proves) for solution in solved]
    if proves:
        prices = list(map(prices_of_proof, solved, prices))
    table = tabulate(belief, solved[0].lattice, prices, origin, unmeasured_first(terms, belief, loss))
    return Plan(table, strata, weighs_costs=True)


def _by_cost(solved: list[Solution], strata: Ints, cap: float, classes: Ints) -> tuple[list[Floats], Ints]:
    """Prices for each pair of a stratum and a class of costs, and the pair that each item belongs to.

    Under one cap for all, a costly item would get a single ticket in each round, and a cheap one too many.
    """
    classes = np.pad(classes, (0, len(strata) - len(classes)), constant_values=_COST_CLASSES // 2)
    for step in (1, 2, 3, 6):
        joined = np.round(classes / step).astype(np.int64) * step
        used, pairs = np.unique(strata * _COST_CLASSES + joined, return_inverse=True)
        if len(used) <= _MOST_TABLES:
            break
    prices = [
        prices_ahead(solved[stratum], cap * _COST_FACTOR ** (kind - _COST_CLASSES // 2))
        for stratum, kind in zip(*np.divmod(used, _COST_CLASSES), strict=True)
    ]
    return prices, pairs
