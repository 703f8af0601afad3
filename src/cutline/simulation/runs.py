"""A block of simulated runs: the unit of work that a worker gets."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from cutline.arrays import Ints
from cutline.items import Column, Items
from cutline.items.costs import COST
from cutline.items.features import FEATURE
from cutline.model.belief import Belief
from cutline.policies.base import Problem, Rule
from cutline.policies.catalogue import Policy, policy_name
from cutline.policies.choosing import choice_keys, is_anytime
from cutline.policies.fits import Fit, Request
from cutline.policies.planning import is_fitted, plan, refit
from cutline.question import Question
from cutline.results.analysis import Analysis
from cutline.scales.evidence import Evidence
from cutline.simulation.choosing import spend_by_choice
from cutline.simulation.functions import calling, compile_function
from cutline.simulation.levels import spend_by_level
from cutline.simulation.plain import Order, RunState, Tickets, spend
from cutline.simulation.pricing import PLAIN, Pricing
from cutline.simulation.values import Source
from cutline.stopping.plans import Plan
from cutline.values.base import NEVER_DUE
from cutline.values.observed import Observed

WITH_FEATURES = ", with features"
_ANY_NUMBER = 1 << 62
# Runs go side by side until they hold this many items, which keeps their state in the processor's cache.
_ITEMS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class SharedFits:
    """Each fit and its plan, by (budget, values so far); and the belief behind the verdicts, by values."""

    plans: dict[tuple[int, int], tuple[Fit | None, Plan]] = field(default_factory=dict)
    beliefs: dict[int, Belief] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """`budgets` ascend, in the steps of `pricing`. With `rounds`, each is spent in that many equal batches.

    Turning `by_level` off changes only the speed. Experiments that differ only in their draws of items and
    values may have the same `shared`: the first to run leaves its fits there, and the others use them.
    """

    source: Source
    question: Question
    policy: Policy
    budgets: tuple[int, ...]
    seed: int
    rounds: int | None = None
    by_level: bool = True
    pricing: Pricing = PLAIN
    features: dict[str, Column] = field(default_factory=dict)
    shared: SharedFits | None = None

    @property
    def origin(self) -> float:
        origin = self.question.scale.origin
        return self.question.edges[0] if origin is None else origin

    @functools.cached_property
    def compiled(self) -> Any:
        """The policy's user function, if it has one. It is compiled once for all of the experiment's runs."""
        return compile_function(self.policy, self.question)

    @functools.cached_property
    def items(self) -> Items:
        costs = self.pricing.costs
        columns = {FEATURE + name: column for name, column in self.features.items()}
        return Items(list(range(len(self.source.means))), columns | ({} if costs is None else {COST: costs}))

    @property
    def name(self) -> str:
        return policy_name(self.policy) + WITH_FEATURES * bool(self.features)

    @functools.cached_property
    def needs_belief(self) -> bool:
        """Whether the choices or the verdicts depend on a fit."""
        return is_fitted(self.policy, self.problem(self.budgets[-1])) or bool(self.features)

    @property
    def runs_open_alike(self) -> bool:
        """With features or unequal costs they don't, since each run audits items of its own."""
        return self.is_anytime and not (self.features or self.pricing.vary)

    @functools.cached_property
    def opening(self) -> tuple[Fit | None, Plan]:
        """The fit and the plan before any value, which serve every run if `runs_open_alike`."""
        problem = self.problem(self.budgets[-1])
        observe = _Studies(self, range(1)).observed
        fit = refit(self.policy, problem, None, Request(0, 1, problem.budget), observe)
        return fit, plan(self.policy, problem, fit, self.origin)

    @functools.cached_property
    def fixed_belief(self) -> Belief | None:
        """The belief, if no value can change it."""
        fit = self.opening[0] if self.runs_open_alike else None
        return fit.belief if fit and fit.due == NEVER_DUE else None

    @functools.cached_property
    def is_anytime(self) -> bool:
        """Whether a run passes through the smaller budgets on its way to the largest."""
        return not self.rounds and is_anytime(self.policy, map(self.problem, self.budgets))

    def problem(self, budget: int) -> Problem:
        means, pricing = self.source.means, self.pricing
        tickets, singly = pricing.tickets(budget), self.rounds is None
        return Problem(self.question, len(means), tickets, means, singly, pricing.samples, pricing.vary)


class Block(NamedTuple):
    """`errors` has shape (runs, budgets). `pulls`, of shape (budgets, K), is summed over the runs."""

    errors: Ints
    pulls: Ints


def run_block(experiment: Experiment, runs: range) -> Block:
    means, budgets = experiment.source.means, experiment.budgets
    block = Block(
        np.zeros((len(runs), len(budgets)), np.int64), np.zeros((len(budgets), len(means)), np.int64)
    )
    # Runs that have fits of their own, or different amounts left to spend, go one by one.
    one_by_one = (experiment.needs_belief and not experiment.fixed_belief) or not experiment.pricing.is_plain
    at_once = 1 if one_by_one else max(_ITEMS_AT_ONCE // len(means), 1)
    for first in range(0, len(runs), at_once):
        for column, budget in enumerate(budgets):
            if column == 0 or not experiment.is_anytime:
                studies = _Studies(experiment, runs[first : first + at_once])
            studies.spend_up_to(budget)
            wrong = experiment.question.is_wrong(studies.sides(), means)
            block.errors[first : first + at_once, column] = wrong.sum(axis=-1)
            block.pulls[column] += studies.run.n.sum(axis=0)
    return block


class _Studies:
    """Runs that go side by side, planned and refitted as a live study is."""

    def __init__(self, experiment: Experiment, numbers: range) -> None:
        items = len(experiment.source.means)
        self._experiment, self._numbers, self._costs = experiment, numbers, experiment.pricing.costs_of(items)
        self.run = RunState.start(experiment.seed, numbers, items, experiment.origin)
        self._values, self._paid = 0, 0.0
        # Each run audits other items. The first is the study with the experiment's seed.
        self._seed = (experiment.seed + numbers.start) % 2**63
        self._fit: Fit | None = None
        self._plan: Plan | None = None

    def spend_up_to(self, budget: int) -> None:
        experiment, pricing = self._experiment, self._experiment.pricing
        problem, left, cheapest = experiment.problem(budget), budget - self._paid, self._costs.min()
        # Each round leaves the later ones their share of the budget.
        keeps = iter(budget - np.cumsum(batch_sizes(budget, experiment.rounds or 1)))
        while left >= cheapest:
            keep = float(next(keeps, 0))
            batch = pricing.tickets(left - keep) if experiment.rounds else 1
            planned = self._planned(budget, problem, Request(self._values, batch, pricing.tickets(left)))
            values = self._fit.due - self._values if self._fit and not experiment.rounds else _ANY_NUMBER
            left = self._spend(planned, problem, Order(left, keep, values, bool(experiment.rounds)))
            self._values = int(self.run.n[0].sum())
        self._paid = budget - left

    def _spend(self, planned: Plan, problem: Problem, order: Order) -> float:
        """Fill the order with the fastest kernel that suits the plan, and return what is left to spend."""
        experiment, run, ranker = self._experiment, self.run, planned.ranker
        source, pricing, compiled = experiment.source, experiment.pricing, experiment.compiled
        if planned.chooser is not None:
            keys = choice_keys(experiment.seed, self._numbers)
            spend_by_choice(planned.chooser, compiled, problem, source, run, keys, experiment.rounds)
            return 0.0
        # A plan that needs no fit is a formula.
        is_built_in_formula = self._fit is None and compiled is None
        if experiment.by_level and is_built_in_formula and pricing.is_plain and not order.together:
            spend_by_level(cast(Rule, ranker), experiment.question, source, run, int(order.left))
            return 0.0
        offsets = np.log(self._costs / pricing.typical) * planned.weighs_costs
        run.strata[:] = planned.strata
        run.strata[planned.audited] = ~planned.strata[planned.audited]
        with calling(ranker, compiled) as ranker:
            return spend(ranker, source, run, Tickets(self._costs, offsets, pricing.samples), order)

    def _planned(self, budget: int, problem: Problem, request: Request) -> Plan:
        experiment = self._experiment
        plans, key = experiment.shared.plans if experiment.shared else {}, (budget, self._values)
        if not self._values and experiment.runs_open_alike:
            plans[key] = experiment.opening
        elif key not in plans:
            fit = refit(experiment.policy, problem, self._fit, request, self.observed)
            if self._plan is None or fit is not self._fit:
                self._plan = plan(experiment.policy, problem, fit, experiment.origin)
            plans[key] = fit, self._plan
        self._fit, self._plan = plans[key]
        return self._plan

    def observed(self) -> Observed:
        """Runs that go side by side are shown as a single study, of all their items."""
        run, experiment, pricing = self.run, self._experiment, self._experiment.pricing
        costs = None if pricing.costs is None else pricing.costs / pricing.typical
        sums = Evidence(run.n.ravel(), run.total.ravel(), run.squares.ravel(), run.origin)
        items = experiment.items if len(run.n) == 1 else Items(list(range(len(sums))))
        return Observed(items, sums, np.zeros(len(sums), np.int64), costs, seed=self._seed)

    def sides(self) -> Ints:
        """The verdicts that a study's result would give, with shape (runs, K)."""
        experiment, question, run = self._experiment, self._experiment.question, self.run
        if not experiment.needs_belief:
            return question.side_by_mean(Evidence(run.n, run.total, run.squares, run.origin))
        beliefs = experiment.shared.beliefs if experiment.shared else {}
        known = experiment.fixed_belief or beliefs.get(self._values)
        analysis = Analysis(question, self.observed(), policy_name(experiment.policy), belief=known)
        beliefs[self._values] = analysis.belief
        return analysis.side.reshape(run.n.shape)


def batch_sizes(budget: int, rounds: int) -> list[int]:
    rounds = max(min(rounds, budget), 1)
    return [budget * (k + 1) // rounds - budget * k // rounds for k in range(rounds)]
