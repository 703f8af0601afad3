"""From a policy to a plan, which gives each item an index. The item with the smallest goes next.

Studies and the simulator share one loop, and neither knows which policy, goal or kind of value it has:

    fit = refit(policy, problem, fit, request, observe)    before each batch; mostly the same fit
    ranker, strata, ... = plan(policy, problem, fit, ...)  whenever the fit has changed
    ranker.rank(n, total, squares, out, stratum)           whenever an item's evidence has

The paper's policies are formulas, and need no fit. `auto` leaves the plan to the goal and the kind of value.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cutline.goals.base import Inference, Progress
from cutline.policies.audit import Audit
from cutline.policies.auto import Auto
from cutline.policies.base import Problem
from cutline.policies.catalogue import BY_NAME, Policy, bind
from cutline.policies.choosing import is_chooser
from cutline.policies.fits import Fit, Request, checksum, is_round
from cutline.policies.uniform import Uniform
from cutline.stopping.plans import Batching, Plan
from cutline.values.observed import Observed

# For a round of at least this share of the budget, it is worth planning for each class of costs.
_LARGE_ROUND = 0.05


def uses_belief(policy: Policy | str) -> bool:
    """Whether a policy, or the one of this name, chooses by posteriors. Its verdicts then do so too."""
    return BY_NAME.get(policy) is Auto if isinstance(policy, str) else isinstance(policy, Auto)


def is_fitted(policy: Policy, problem: Problem) -> bool:
    """Whether the study needs fits. Any policy does to learn the line of a top, or to end a search."""
    return uses_belief(policy) or problem.goal.needs_fits


def refit(
    policy: Policy, problem: Problem, fit: Fit | None, request: Request, observe: Callable[[], Observed]
) -> Fit | None:
    """The fit to serve a request from: `fit` itself, unless a new one is due."""
    goal, kind, is_bayesian = problem.goal, problem.kind, uses_belief(policy)
    # With nothing to hand out, a fit only serves to tell whether the study is over.
    if not (goal.ends_at_a_fit or (request.batch and is_fitted(policy, problem))):
        return fit
    if fit is not None and not fit.is_stale(problem, request, observe):
        return fit

    observed = observe()
    belief, results = goal.fit(kind, problem.question, observed, for_result=False), request.results
    is_last = request.batch >= request.remaining and is_round(request.batch, problem.budget)
    progress = Progress()
    if is_bayesian or goal.ends_at_a_fit:
        now = Inference(kind, belief, observed, problem.guarantee, fit and fit.memory)
        progress = goal.progress(problem, now, request.remaining, is_last_round=is_last)
    due = kind.next_due(problem, belief, observed, goal.loss(problem, progress.memory))
    due = results + (min(due, progress.due or due) - int(observed.sums.n.sum())) * kind.values_per_count
    audit = fit.audit if fit else Audit()
    if progress.is_met:
        return Fit(belief, results, due, memory=progress.memory, met_by=checksum(observed.sums), audit=audit)

    if is_bayesian and goal.audits and kind.is_audited and kind.predicts(observed):
        ahead = max(request.batch, (due - results) / problem.samples)
        audit = audit.extended(observed, problem.budget - request.remaining + ahead)

    batching = Batching(None if is_last else 0.0)
    if is_bayesian and not (is_last or problem.one_at_a_time):
        is_large = request.batch >= max(_LARGE_ROUND * problem.budget, 2)
        batching = kind.batching(problem, belief, observed, request.remaining, progress.price, is_large)
    return Fit(belief, results, due, batching, progress.memory, audit=audit)


def plan(policy: Policy, problem: Problem, fit: Fit | None, origin: float) -> Plan:
    """For items whose sums are taken about `origin`."""
    if fit is not None and uses_belief(policy) and fit.met_by is None:
        planned = problem.goal.plan(problem, problem.kind, fit.belief, fit.batching, fit.memory, origin)
        return planned._replace(audited=np.array(fit.audit.waiting, np.int64))
    # Until its first fit, `auto` is only asked whether any item is left.
    formula = Uniform() if isinstance(policy, Auto) else policy
    problem = problem if fit is None else replace(problem, question=fit.belief.question)
    chooser = policy.prepared(problem) if is_chooser(policy) else None
    return Plan(bind(formula, problem, origin), np.zeros(problem.items, np.int64), chooser=chooser)
