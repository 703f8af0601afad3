"""A block of simulated runs: the unit of work that a worker gets."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError
from cutline.items import Column, Items
from cutline.items.costs import COST
from cutline.items.features import FEATURE
from cutline.model.belief import Belief
from cutline.model.guesses import likeliest_side
from cutline.policies.base import Formula, Problem
from cutline.policies.catalogue import Policy, bind, policy_name
from cutline.policies.choosing import choice_keys, is_chooser
from cutline.policies.custom import Custom, CustomChooser
from cutline.policies.fits import Fit, Request
from cutline.policies.planning import plan, refit, uses_belief
from cutline.question import NO_SIDE, Question
from cutline.results.analysis import Analysis
from cutline.scales.evidence import Evidence, distinct
from cutline.simulation.choosing import compiled_choice, spend_by_choice
from cutline.simulation.compiling import c_function, compilable_formula
from cutline.simulation.levels import ByLevel
from cutline.simulation.plain import RunState, advance
from cutline.simulation.pricing import PLAIN, Pricing, buy
from cutline.simulation.values import Source
from cutline.stopping.ranker import Ranker
from cutline.values.observed import Observed

WITH_FEATURES = ", with features"
_ANY_NUMBER = 1 << 62
_CELLS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class SharedFits:
    """By budget and values spent: each fit with its ranker. By budget: the belief behind the verdicts."""

    plans: dict[tuple[int, int], tuple[Fit | None, Any]] = field(default_factory=dict)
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

    def __post_init__(self) -> None:
        if is_chooser(self.policy) and not self.pricing.is_plain:
            raise CutlineError(
                f"The policy {policy_name(self.policy)} can't be simulated with costs or samples, though a "
                "live study takes them. Leave them out, or use a policy that has an index, such as auto."
            )

    @property
    def origin(self) -> float:
        origin = self.question.scale.origin
        return self.question.edges[0] if origin is None else origin

    @functools.cached_property
    def compiled_function(self) -> Any:
        """A user's function is compiled once for all blocks, and afresh in the next experiment."""
        if isinstance(self.policy, CustomChooser):
            return compiled_choice(self.policy, self.question)
        return c_function(self.policy) if isinstance(self.policy, Custom) else None

    @functools.cached_property
    def items(self) -> Items:
        costs = self.pricing.costs
        columns = {FEATURE + name: column for name, column in self.features.items()}
        return Items(list(range(len(self.source.means))), columns | ({} if costs is None else {COST: costs}))

    @property
    def name(self) -> str:
        return policy_name(self.policy) + WITH_FEATURES * bool(self.features)

    @property
    def needs_belief(self) -> bool:
        """For its choices, or only for its verdicts."""
        return uses_belief(self.policy) or bool(self.features)

    def problem(self, budget: int) -> Problem:
        means, pricing = self.source.means, self.pricing
        tickets, singly = pricing.tickets(budget), self.rounds is None
        return Problem(self.question, len(means), tickets, means, singly, pricing.samples, pricing.vary)


class Block(NamedTuple):
    """`errors` has shape (runs, budgets). `pulls`, of shape (budgets, K), is summed over the runs."""

    errors: Ints
    pulls: Ints


def run_block(experiment: Experiment, runs: range) -> Block:
    items, budgets, policy = len(experiment.source.means), experiment.budgets, experiment.policy
    block = Block(np.zeros((len(runs), len(budgets)), np.int64), np.zeros((len(budgets), items), np.int64))
    # An anytime policy passes through the smaller budgets on its way to the largest.
    prepared = [policy.prepared(experiment.problem(budget)) for budget in budgets]
    anytime = experiment.rounds is None and prepared.count(prepared[0]) == len(prepared)
    # A chooser sees its budget, so it starts afresh for each.
    anytime &= not is_chooser(policy)
    # Each run has fits, or money left, of its own, so such runs go one by one.
    at_once = (
        1 if experiment.needs_belief or not experiment.pricing.is_plain else max(_CELLS_AT_ONCE // items, 1)
    )
    with compilable_formula(policy, experiment.compiled_function) as formula:
        for first in range(0, len(runs), at_once):
            for column, budget in enumerate(budgets):
                if column == 0 or not anytime:
                    studies = _Studies(experiment, runs[first : first + at_once], formula)
                (studies.spend_up_to if experiment.pricing.is_plain else studies.buy_up_to)(budget)
                wrong = experiment.question.is_wrong(studies.sides(), experiment.source.means)
                block.errors[first : first + at_once, column] = wrong.sum(axis=-1)
                block.pulls[column] += studies.run.n.sum(axis=0)
    return block


class _Studies:
    """Runs that go side by side, planned and refitted as a live study is. `formula` is for the kernels."""

    def __init__(self, experiment: Experiment, numbers: range, formula: Any) -> None:
        self._experiment, self._numbers, self._formula = experiment, numbers, formula
        self.run = RunState.start(experiment.seed, numbers, len(experiment.source.means), experiment.origin)
        self._spent = 0
        self._paid = 0.0
        self._fit: Fit | None = None
        self._ranker: Any = None
        self._by_level: ByLevel | None = None

    def spend_up_to(self, budget: int) -> None:
        experiment, source = self._experiment, self._experiment.source
        policy, rounds = experiment.policy, experiment.rounds
        if is_chooser(policy):
            problem, keys = experiment.problem(budget), choice_keys(experiment.seed, self._numbers)
            spend_by_choice(policy, experiment.compiled_function, problem, source, self.run, keys, rounds)
            self._spent = budget
        elif experiment.by_level and not (rounds or uses_belief(policy) or isinstance(policy, Custom)):
            if self._by_level is None:
                rule = bind(cast(Formula, policy), experiment.problem(budget), experiment.origin)
                self._by_level = ByLevel(rule, experiment.question, source, self.run)
            self._by_level.advance(budget - self._spent)
            self._spent = budget
        elif rounds:
            for batch in batch_sizes(budget, rounds):
                advance(self._planned(budget, batch), source, self.run, batch, True)
                self._spent += batch
        while self._spent < budget:
            ranker = self._planned(budget, 1)
            pulls = (min(self._fit.due, budget) if self._fit else budget) - self._spent
            advance(ranker, source, self.run, pulls, False)
            self._spent += pulls

    def buy_up_to(self, budget: int) -> None:
        """`spend_up_to`, where tickets have costs or bring several values."""
        experiment, pricing = self._experiment, self._experiment.pricing
        costs = np.ones(len(experiment.items)) if pricing.costs is None else pricing.costs
        offsets = np.log(costs / pricing.typical) * uses_belief(experiment.policy)
        rounds = batch_sizes(budget, experiment.rounds) if experiment.rounds else []
        # Each round leaves the later ones their share of the budget.
        keeps = iter(budget - np.cumsum(rounds))
        left = budget - self._paid
        while left >= costs.min():
            keep = float(next(keeps, 0))
            batch = pricing.tickets(left - keep) if rounds else 1
            ranker = self._planned(budget, batch, pricing.tickets(left), lambda: costs / pricing.typical)
            values = self._fit.due - self._spent if self._fit and not rounds else _ANY_NUMBER
            limits = left, keep, values, bool(rounds)
            left = buy(ranker, experiment.source, self.run, costs, offsets, pricing.samples, *limits)
            self._spent = int(self.run.n.sum())
        self._paid = budget - left

    def _planned(
        self, budget: int, batch: int, remaining: int | None = None, costs: Callable[[], Floats] | None = None
    ) -> Ranker:
        experiment = self._experiment
        plans = experiment.shared.plans if experiment.shared else {}
        if (budget, self._spent) in plans:
            self._fit, self._ranker = plans[budget, self._spent]
            return cast(Ranker, self._ranker)
        policy, problem = experiment.policy, experiment.problem(budget)
        request = Request(self._spent, batch, budget - self._spent if remaining is None else remaining)
        fit = refit(policy, problem, self._fit, request, lambda: self._observed(costs))
        if self._ranker is None or fit is not self._fit:
            self._ranker, self.run.strata[:], *_ = plan(policy, problem, fit, experiment.origin)
            if self._formula is not policy:
                self._ranker = self._ranker._replace(formula=self._formula)
            self._fit = fit
        plans[budget, self._spent] = self._fit, self._ranker
        return cast(Ranker, self._ranker)

    def _observed(self, costs: Any = None) -> Observed:
        return Observed(self._experiment.items, self._first_run(), self.run.out, costs and costs())

    def _first_run(self) -> Evidence:
        return Evidence(self.run.n[0], self.run.total[0], self.run.squares[0], self.run.origin)

    def sides(self) -> Ints:
        experiment, run = self._experiment, self.run
        if not experiment.needs_belief:
            return experiment.question.side_by_mean(Evidence(run.n, run.total, run.squares, run.origin))
        question, evidence = experiment.question, self._first_run()
        beliefs = experiment.shared.beliefs if experiment.shared else {}
        if self._spent in beliefs:
            firsts, state_of = distinct(*evidence.sums)
            states = evidence.take(firsts)
            sides = likeliest_side(
                question, states, beliefs[self._spent].posterior(states, run.strata[firsts])
            )
            return np.where(evidence.n > 0, sides[state_of], NO_SIDE)
        name = policy_name(experiment.policy)
        analysis = Analysis(question, self._observed(), name)
        beliefs[self._spent] = analysis.belief
        return analysis.side


def batch_sizes(budget: int, rounds: int) -> list[int]:
    rounds = max(min(rounds, budget), 1)
    return [budget * (k + 1) // rounds - budget * k // rounds for k in range(rounds)]
