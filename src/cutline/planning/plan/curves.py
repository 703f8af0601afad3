"""The errors to expect at each budget, by simulating studies of items like the user's."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.planning.budgets import affordable_runs, budget_to_reach, geometric_budgets
from cutline.planning.plan.populations import ItemModel
from cutline.policies.base import Problem
from cutline.policies.catalogue import Policy, policy_name
from cutline.policies.planning import is_fitted
from cutline.question import Question
from cutline.simulation.experiments import check_policy, run_experiment
from cutline.simulation.pricing import Pricing
from cutline.simulation.runs import Experiment, SharedFits
from cutline.simulation.workers import bar

# Errors and budget both grow in proportion to the items, so a large study is simulated on a sample.
_MOST_SIMULATED, _FEWEST_SIMULATED, _PULLS_A_RUN = 25_000, 1000, 20_000_000
# The search for a target's budget ends at this many measurements in a simulated run.
_MOST_SEARCHED = 10_000_000
# Fits take nearly all of a run's time. With this many items the fitted population hardly varies from run to
# run, so a group of runs shares the first one's fits. Each round's table is kept, so rounds are limited.
_ITEMS_TO_SHARE, _ROUNDS_TO_SHARE, _RUNS_A_GROUP, _FEWEST_GROUPS = 500, 10, 10, 4
# With this many items in all the runs, the simulation's error is far below that of any pilot.
_ITEMS_IN_ALL = 40_000


class Curve(NamedTuple):
    budgets: tuple[int, ...]
    errors: Floats
    errors_se: Floats


@dataclass(frozen=True)
class Forecaster:
    """For a study of `count` items. Each run draws items of its own."""

    items: ItemModel
    count: int
    question: Question
    rounds: int | None
    runs: int | None
    seed: int
    workers: int
    pricing: Pricing
    with_features: bool = False

    def curve(self, policy: Policy, budgets: Sequence[int]) -> Curve:
        """The budgets ascend, and are in the steps of `pricing`."""
        affordable = max(_PULLS_A_RUN * self.count // self.pricing.values(budgets[-1]), _FEWEST_SIMULATED)
        sample = min(self.count, _MOST_SIMULATED, affordable)
        scaled = tuple(max(round(budget * sample / self.count), 1) for budget in budgets)
        values = self.pricing.values(sum(scaled) if self.rounds else scaled[-1])
        runs = self.runs or affordable_runs(values, with_features=self.with_features)
        can_share = (
            self.pricing.is_plain and not self.with_features and (self.rounds or 0) <= _ROUNDS_TO_SHARE
        )
        groups = runs
        if sample >= _ITEMS_TO_SHARE and can_share:
            groups = runs = self.runs or min(runs, max(_ITEMS_IN_ALL // sample, _RUNS_A_GROUP))
            if is_fitted(policy, Problem(self.question, sample, values)):
                groups = min(max(runs // _RUNS_A_GROUP, _FEWEST_GROUPS), runs)

        def errors_of(number: int, shared: SharedFits | None) -> Floats:
            random = np.random.default_rng([self.seed, number])
            # Each given item is taken equally often, as far as the sample allows.
            chosen = np.resize(random.permutation(self.items.size), sample)
            source, seed = self.items.draw(chosen, random), int(random.integers(2**63))
            pricing = self.pricing.take(chosen)
            features = self.items.features_of(chosen) if self.with_features else {}
            plain = Experiment(source, self.question, policy, scaled, seed, self.rounds)
            experiment = replace(plain, pricing=pricing, features=features, shared=shared)
            if number == 0:
                check_policy(experiment)
            return run_experiment(experiment, 1).aggregate_regret * self.count / sample

        def errors_of_group(group: int) -> list[Floats]:
            shared = SharedFits() if groups < runs else None
            return [errors_of(number, shared) for number in range(group, runs, groups)]

        errors = np.empty((runs, len(budgets)))
        with bar(policy_name(policy), runs) as advance, ThreadPoolExecutor(self.workers) as pool:
            for group, found in enumerate(pool.map(errors_of_group, range(groups))):
                errors[group::groups] = found
                advance(len(found))
        # Runs that share fits are not independent, which shows in their groups' means.
        means = np.array([errors[group::groups].mean(axis=0) for group in range(groups)])
        spread = np.maximum(errors.var(axis=0, ddof=1) / runs, means.var(axis=0, ddof=1) / groups)
        return Curve(tuple(budgets), errors.mean(axis=0), np.sqrt(spread))

    def budget_for(self, policy: Policy, target: float, known: Curve) -> tuple[int | None, int]:
        """The budget that gets down to `target` errors, or None; and the largest budget that was tried."""
        budgets, errors = known.budgets, known.errors
        searched = round(_MOST_SEARCHED * self.pricing.typical / self.pricing.samples)
        most = max(searched * self.count // min(self.count, _FEWEST_SIMULATED), budgets[-1])
        while (needed := budget_to_reach(target, budgets, errors)) is None and budgets[-1] < most:
            more = self.curve(policy, geometric_budgets(budgets[-1], min(8 * budgets[-1], most), 2)[1:])
            budgets, errors = budgets + more.budgets, np.r_[errors, more.errors]
        return None if needed is None else max(int(float(f"{needed:.2g}")), budgets[0]), budgets[-1]
