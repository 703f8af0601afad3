"""From a policy to a ranker of items, and when to fit the belief anew. Studies and the simulator share it.

A caller keeps the latest `Fit`. Before each batch it calls `refit`, and `plan` whenever the fit has changed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cutline.evidence import Evidence
from cutline.features import has_features
from cutline.items import Items
from cutline.model.belief import Belief, fit_belief, packed, unpacked
from cutline.policies.auto import Auto, cost_classes, plan_by_cost, plan_table, price_cap, unmeasured_first
from cutline.policies.base import Problem, Ranker
from cutline.policies.catalogue import BY_NAME, Policy, bind
from cutline.policies.uniform import Uniform
from cutline.question import Floats, Ints, Question

# A fit lasts until the results grow by a quarter; while they are few, until they double.
_GROWTH, _FEW = 1.25, 1000
# With features a fit costs more. The first comes after this many tickets, or one for a tenth of the items.
_GROWTH_WITH_FEATURES, _FIRST_WITH_FEATURES = 1.5, 32
# A batch that is at least this share of the budget is a round, and gets a fit of its own.
_ROUND = 0.02
# From this share on, it is worth planning for each class of costs.
_LARGE_ROUND = 0.05


class Request(NamedTuple):
    """With `results` values in, a `batch` of the `remaining` tickets is wanted."""

    results: int
    batch: int
    remaining: int


@dataclass(frozen=True, eq=False)
class Fit:
    """The belief as learned from `results` results; the next fit comes at `due`.

    `cap` is the most that a measurement counts for in a batch. It is None in the last round.
    A large round of a study with costs has the items' `cost_classes`, which scale it.
    """

    belief: Belief
    cap: float | None
    results: int
    due: int
    cost_classes: Ints | None = None

    def as_data(self) -> dict[str, Any]:
        """What `from_data` reads back exactly. It is fit for JSON."""
        data = {**self.belief.as_data(), "cap": self.cap, "results": self.results, "due": self.due}
        return data if self.cost_classes is None else data | {"cost_classes": packed(self.cost_classes)}

    @classmethod
    def from_data(cls, question: Question, data: dict[str, Any]) -> Fit:
        belief = Belief.from_data(question, data)
        classes = unpacked(data["cost_classes"]) if "cost_classes" in data else None
        return cls(belief, data.get("cap"), data.get("results", 0), data.get("due", 0), classes)


class Plan(NamedTuple):
    """Item k has the index `ranker.rank(..., strata[k])`."""

    ranker: Ranker
    strata: Ints

    def for_python(self) -> Plan:
        """Python reads a memory view much faster than an array."""
        ranker: Any = self.ranker
        views = {
            name: field.data for name, field in ranker._asdict().items() if isinstance(field, np.ndarray)
        }
        return self._replace(ranker=ranker._replace(**views))


def uses_belief(policy: Policy | str) -> bool:
    """Of a policy or its name. One that doesn't is never fitted, and sides follow the means."""
    return BY_NAME.get(policy) is Auto if isinstance(policy, str) else isinstance(policy, Auto)


def weighs_costs(policy: Policy) -> bool:
    """Whether its index is −ln of what a measurement is worth, so that ln of the cost is to be added."""
    return uses_belief(policy)


def refit(
    policy: Policy,
    problem: Problem,
    fit: Fit | None,
    request: Request,
    items: Items,
    evidence: Callable[[], Evidence],
    costs: Callable[[], Floats] | None = None,
) -> Fit | None:
    """The fit to serve a request from: `fit` itself, unless a new one is due.

    `costs` gives each item's, as a multiple of the typical one.
    """
    if not (uses_belief(policy) and request.batch) or (fit and not _is_stale(fit, request, problem)):
        return fit
    known = evidence()
    belief = fit_belief(problem.question, items, known)
    classes = None
    if problem.one_at_a_time:
        cap: float | None = 0.0
    elif request.batch >= request.remaining and _is_round(request.batch, problem.budget):
        cap = None
    else:
        relative = costs() if costs else None
        cap = price_cap(belief, known, request.remaining, problem.samples, relative)
        if relative is not None and request.batch >= max(_LARGE_ROUND * problem.budget, 2):
            classes = cost_classes(relative)
    return Fit(belief, cap, int(known.n.sum()), _next_due(problem, items, belief, known), classes)


def plan(policy: Policy, problem: Problem, fit: Fit | None, origin: float) -> Plan:
    """For items whose sums are taken about `origin`."""
    if fit is not None and fit.cap is not None and fit.cost_classes is not None:
        return Plan(*plan_by_cost(problem, fit.belief, fit.cap, fit.cost_classes, origin))
    if fit is not None:
        return Plan(plan_table(problem, fit.belief, fit.cap, origin), fit.belief.strata_of(problem.items))
    # Until its first fit, `auto` is only asked whether any item is left.
    formula = Uniform() if isinstance(policy, Auto) else policy
    return Plan(bind(formula, problem, origin), np.zeros(problem.items, np.int64))


def _is_stale(fit: Fit, request: Request, problem: Problem) -> bool:
    (results, batch, remaining), budget = request, problem.budget
    if fit.belief.strata is not None and len(fit.belief.strata) != problem.items:
        return True
    if not fit.results / _GROWTH <= results < fit.due:
        return True
    if _is_round(batch, budget):
        return results != fit.results or (batch >= remaining) != (fit.cap is None)
    return fit.cap is None and _is_round(remaining, budget)


def _is_round(batch: int, budget: int) -> bool:
    return batch > 1 and batch >= _ROUND * budget


def _next_due(problem: Problem, items: Items, belief: Belief, evidence: Evidence) -> int:
    results = int(evidence.n.sum())
    if has_features(items):
        first = max(min(problem.items, problem.budget) // 10, _FIRST_WITH_FEATURES) * problem.samples
        return max(math.ceil(results * _GROWTH_WITH_FEATURES), first)
    # While items are getting their first value a fit changes no choice, so few are made.
    waiting = int(np.count_nonzero(evidence.n == 0)) * problem.samples * unmeasured_first(problem, belief)
    first_turn = min(waiting, max(7 * results, _FEW))
    return max(math.ceil(results * _GROWTH), results + max(min(results, _FEW), first_turn, 1))
