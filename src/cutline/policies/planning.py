"""From a policy to a ranker, which gives each item's evidence an index. The smallest goes next.

Studies and the simulator share one loop, and neither knows which policy it has:

    fit = refit(policy, problem, fit, request, ...)     before each batch; mostly the same fit
    ranker, strata = plan(policy, problem, fit, ...)    whenever the fit has changed
    ranker.rank(n, total, squares, out, stratum)        whenever an item's evidence has

The paper's policies are formulas, and need no fit. `auto` works out from the belief what one more measurement
is worth in each state (`auto/prices.py`). `fits.py` says how long a fit lasts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.items import Items
from cutline.items.features import has_features
from cutline.model.belief import STRATA_FOR_RESULTS, Belief, fit_belief
from cutline.model.guesses import surest
from cutline.model.top import fit_with_line, margin_for_plans
from cutline.policies.auto import Auto, choose_target, cost_classes, plan_by_cost, plan_ranker, price_cap
from cutline.policies.base import Problem
from cutline.policies.catalogue import BY_NAME, Policy, bind
from cutline.policies.fits import Fit, Request, checksum, due_for_target, is_round, is_stale, next_due
from cutline.policies.uniform import Uniform
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.stopping.ranker import Ranker

# For a round of at least this share of the budget, it is worth planning for each class of costs.
_LARGE_ROUND = 0.05


class Plan(NamedTuple):
    """Item k has the index `ranker.rank(..., strata[k])`."""

    ranker: Ranker
    strata: Ints


def uses_belief(policy: Policy | str) -> bool:
    """Of a policy or its name.

    If so, its index is −ln of what a measurement is worth, and ln of the item's cost is to be added.
    """
    return BY_NAME.get(policy) is Auto if isinstance(policy, str) else isinstance(policy, Auto)


def is_fitted(policy: Policy, question: Question) -> bool:
    """Any policy needs a belief to learn the line of a top, or to tell when a search is over."""
    return bool(uses_belief(policy) or question.goal.ranks or question.goal.find)


def plan(policy: Policy, problem: Problem, fit: Fit | None, origin: float) -> Plan:
    """For items whose sums are taken about `origin`."""
    if fit is not None and fit.cap is not None and fit.cost_classes is not None:
        return Plan(*plan_by_cost(problem, fit.belief, fit.cap, fit.cost_classes, origin))
    if fit is not None and uses_belief(policy) and fit.found_in is None:
        ranker = plan_ranker(problem, fit.belief, fit.cap, fit.target, origin)
        return Plan(ranker, fit.belief.strata_of(problem.items))
    # Until its first fit, `auto` is only asked whether any item is left.
    formula = Uniform() if isinstance(policy, Auto) else policy
    problem = problem if fit is None else replace(problem, question=fit.belief.question)
    return Plan(bind(formula, problem, origin), np.zeros(problem.items, np.int64))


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
    question = problem.question
    # With nothing to hand out, a fit only serves to tell whether a search is over.
    if not (question.goal.find or (request.batch and is_fitted(policy, question))):
        return fit
    if fit is not None and not is_stale(fit, request, problem, evidence):
        return fit

    known = evidence()
    belief = fit_with_line(question, items, known, margin=margin_for_plans(question, known))
    results, due = int(known.n.sum()), next_due(problem, items, belief, known)
    if question.goal.find and _has_found(belief, items, known):
        return Fit(belief, 0.0, results, due, found_in=checksum(known))
    is_last = request.batch >= request.remaining and is_round(request.batch, problem.budget)
    if not (uses_belief(policy) or question.goal.find):
        return Fit(belief, None if is_last else 0.0, results, due)

    # A search or a proof has a target to work toward. Otherwise the aim is the fewest wrong verdicts.
    relative, old = costs() if costs else None, fit.target if fit else None
    target = choose_target(
        problem, belief, known, relative, request.remaining, old=old, is_last_round=is_last
    )
    if target is not None:
        due = min(due, due_for_target(problem, items, target, results))
    if problem.one_at_a_time or is_last:
        return Fit(belief, 0.0 if problem.one_at_a_time else None, results, due, target=target)

    # A batch is chosen before its values are seen, which caps what each of its tickets is worth.
    cap, classes = price_cap(problem, belief, known, relative, request.remaining, target), None
    if relative is not None and target is None and request.batch >= max(_LARGE_ROUND * problem.budget, 2):
        classes = cost_classes(relative)
    return Fit(belief, cap, results, due, classes, target)


def _has_found(belief: Belief, items: Items, evidence: Evidence) -> bool:
    """Whether a result could select enough, from the items that were measured."""
    question, measured = belief.question, np.flatnonzero(evidence.n)

    def selectable(belief: Belief) -> int:
        chances = belief.posterior(evidence.take(measured), belief.strata_of(len(items))[measured]).right
        return len(surest(chances[:, 1], question.goal.precision))

    count = selectable(belief)
    if has_features(items) and count >= 0.9 * question.goal.size:
        count = selectable(fit_belief(question, items, evidence, STRATA_FOR_RESULTS))
    return count >= question.goal.size
