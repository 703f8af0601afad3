"""From a policy to a ranker of items, and when to fit the belief anew. Studies and the simulator share it.

A caller keeps the latest `Fit`. Before each batch it calls `refit`, and `plan` whenever the fit has changed.
"""

from __future__ import annotations

import math
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cutline.errors import CutlineError, CutlineWarning
from cutline.evidence import Evidence
from cutline.features import has_features
from cutline.items import Items
from cutline.model.belief import STRATA_FOR_RESULTS, Belief, fit_belief, packed, unpacked
from cutline.model.guesses import surest
from cutline.model.top import fit_with_line
from cutline.policies.auto import (
    Auto,
    Target,
    choose_target,
    cost_classes,
    plan_by_cost,
    plan_ranker,
    price_cap,
    unmeasured_first,
)
from cutline.policies.base import Problem, Ranker
from cutline.policies.catalogue import BY_NAME, CUSTOM_PREFIX, Policy, bind, policy_name
from cutline.policies.choosing import is_chooser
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
# With a target, the next fit comes once this share of the way there is gone, but the results must grow a
# little first: by less where a fit is cheap, and may end the study.
_OF_THE_WAY, _LEAST_GROWTH, _LEAST_GROWTH_TO_FIND = 0.3, 0.04, 0.005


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
    `found_in` is a checksum of the evidence, if that has all that the study was to find.
    """

    belief: Belief
    cap: float | None
    results: int
    due: int
    cost_classes: Ints | None = None
    target: Target | None = None
    found_in: int | None = None

    @property
    def question(self) -> Question:
        """With the line that was learned, if the study has no threshold."""
        return self.belief.populations[0].question

    def as_data(self) -> dict[str, Any]:
        """What `from_data` reads back exactly. It is fit for JSON."""
        data = {**self.belief.as_data(), "cap": self.cap, "results": self.results, "due": self.due}
        optional = {
            "line": self.question.edges[0] if self.question.goal.ranks else None,
            "target": self.target and list(self.target),
            "found_in": self.found_in,
            "cost_classes": None if self.cost_classes is None else packed(self.cost_classes),
        }
        return data | {key: value for key, value in optional.items() if value is not None}

    @classmethod
    def from_data(cls, question: Question, data: dict[str, Any]) -> Fit:
        return cls(
            Belief.from_data(question.at(data["line"]) if "line" in data else question, data),
            data.get("cap"),
            data.get("results", 0),
            data.get("due", 0),
            unpacked(data["cost_classes"]) if "cost_classes" in data else None,
            Target(*data["target"]) if "target" in data else None,
            data.get("found_in"),
        )


class Plan(NamedTuple):
    """Item k has the index `ranker.rank(..., strata[k])`."""

    ranker: Ranker
    strata: Ints

    def for_python(self) -> Plan:
        """Python reads a memory view much faster than an array."""
        return self._replace(ranker=_with_views(self.ranker))


def _with_views(field: Any) -> Any:
    if isinstance(field, np.ndarray):
        return field.data
    return field._make(map(_with_views, field)) if hasattr(field, "rank") else field


def uses_belief(policy: Policy | str) -> bool:
    """Of a policy or its name. Under one that doesn't, sides follow the means."""
    return BY_NAME.get(policy) is Auto if isinstance(policy, str) else isinstance(policy, Auto)


def check_aim(policy: Policy, question: Question, until: str) -> None:
    """Refuse a policy that can't work toward the study's end, and warn of one that works toward another."""
    name = policy_name(policy)
    if question.goal.ranks and is_chooser(policy):
        raise CutlineError(
            f"Policy {name} needs a fixed threshold, which {question.goal.name} doesn't have. Use 'auto'."
        )
    if until == "settled" and not (isinstance(policy, (Auto, Uniform)) or name.startswith(CUSTOM_PREFIX)):
        warnings.warn(
            f"Policy {name} aims at good guesses, and leaves clear items unproved, so until='settled' may "
            "spend the budget and settle few. Use policy 'auto', which works toward proof.",
            CutlineWarning,
            stacklevel=3,
        )


def weighs_costs(policy: Policy) -> bool:
    """Whether its index is −ln of what a measurement is worth, so that ln of the cost is to be added."""
    return uses_belief(policy)


def is_fitted(policy: Policy, question: Question) -> bool:
    """If not, `refit` never gives a fit."""
    return bool(uses_belief(policy) or question.goal.ranks or question.goal.find)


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
    goal = problem.question.goal
    # With nothing to hand out, a fit only serves to tell whether the search is over.
    if not (goal.find or (request.batch and (goal.ranks or uses_belief(policy)))):
        return fit
    if fit is not None and fit.found_in is not None:
        if fit.found_in == _checksum(evidence()):
            return fit
    elif fit is not None and not _is_stale(fit, request, problem):
        return fit
    known = evidence()
    belief = fit_with_line(problem.question, known, lambda question: fit_belief(question, items, known))
    results, due = int(known.n.sum()), _next_due(problem, items, belief, known)
    if goal.find and _has_found(belief, items, known):
        return Fit(belief, 0.0, results, due, found_in=_checksum(known))
    is_last = request.batch >= request.remaining and _is_round(request.batch, problem.budget)
    if not (uses_belief(policy) or goal.find):
        return Fit(belief, None if is_last else 0.0, results, due)
    relative, tickets = costs() if costs else None, request.remaining
    target = choose_target(
        problem, belief, known, relative, tickets, old=fit.target if fit else None, is_last_round=is_last
    )
    if target is not None:
        growth = _LEAST_GROWTH_TO_FIND if goal.find and not has_features(items) else _LEAST_GROWTH
        due = min(
            due, results + math.ceil(max(_OF_THE_WAY * min(target.values, 2 * results), growth * results, 1))
        )
    if problem.one_at_a_time or is_last:
        return Fit(belief, 0.0 if problem.one_at_a_time else None, results, due, target=target)
    cap, classes = price_cap(problem, belief, known, relative, tickets, target), None
    if relative is not None and target is None and request.batch >= max(_LARGE_ROUND * problem.budget, 2):
        classes = cost_classes(relative)
    return Fit(belief, cap, results, due, classes, target)


def plan(policy: Policy, problem: Problem, fit: Fit | None, origin: float) -> Plan:
    """For items whose sums are taken about `origin`."""
    if fit is not None and fit.cap is not None and fit.cost_classes is not None:
        return Plan(*plan_by_cost(problem, fit.belief, fit.cap, fit.cost_classes, origin))
    if fit is not None and uses_belief(policy) and fit.found_in is None:
        ranker = plan_ranker(problem, fit.belief, fit.cap, fit.target, origin)
        return Plan(ranker, fit.belief.strata_of(problem.items))
    # Until its first fit, `auto` is only asked whether any item is left.
    formula = Uniform() if isinstance(policy, Auto) else policy
    problem = problem if fit is None else replace(problem, question=fit.question)
    return Plan(bind(formula, problem, origin), np.zeros(problem.items, np.int64))


def _has_found(belief: Belief, items: Items, evidence: Evidence) -> bool:
    """Whether a result could select enough, from the items that were measured."""
    question, measured = belief.populations[0].question, np.flatnonzero(evidence.n)

    def selectable(belief: Belief) -> int:
        chances = belief.posterior(evidence.take(measured), belief.strata_of(len(items))[measured]).right
        return len(surest(chances[:, 1], question.goal.precision))

    count = selectable(belief)
    if has_features(items) and count >= 0.9 * question.goal.size:
        count = selectable(fit_belief(question, items, evidence, STRATA_FOR_RESULTS))
    return count >= question.goal.size


def _checksum(evidence: Evidence) -> int:
    return zlib.crc32(evidence.n.tobytes() + evidence.total.tobytes())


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
