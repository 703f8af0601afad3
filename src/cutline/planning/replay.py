"""How each policy would have done on a log of past measurements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from cutline.errors import warn, whole_number
from cutline.files import Log
from cutline.planning.budgets import affordable_runs, budget_to_reach, geometric_budgets
from cutline.policies.catalogue import Policy, PolicySpec, policy_name
from cutline.policies.uniform import Uniform
from cutline.question import Question
from cutline.randomness import checked_seed
from cutline.results.display.text import text_table, threshold_text
from cutline.simulation import Simulation
from cutline.simulation.experiments import MOST_BUDGET, MOST_ROUNDS, with_policies
from cutline.simulation.outcome import with_error
from cutline.simulation.pricing import PLAIN, Pricing
from cutline.simulation.progress import run_with_progress
from cutline.simulation.runs import WITH_FEATURES, Experiment
from cutline.simulation.values import logged
from cutline.theory.limit import fewest_errors

LEAST_MULTIPLE, MOST_MULTIPLE = 1 / 16, 16
_FEW_VALUES = 5


@dataclass(frozen=True)
class Score:
    """`uniform_multiple` is the multiple of the budget that equal repeats need to err as little.

    It is None if `MOST_MULTIPLE` is not enough.
    """

    policy: str
    errors: float
    errors_se: float | None
    uniform_multiple: float | None


@dataclass(frozen=True)
class Replay:
    experiment: Experiment
    runs: int
    scores: list[Score]
    limit: float | None

    def as_dict(self) -> dict[str, Any]:
        return {
            "items": len(self.experiment.source.means),
            "budget": self.experiment.pricing.amount(self.experiment.budgets[0]),
            "has_costs": self.experiment.pricing.costs is not None,
            "samples": self.experiment.pricing.samples,
            "runs": self.runs,
            "rounds": self.experiment.rounds,
            "policies": list(map(asdict, self.scores)),
            "limit": self.limit,
        }

    def __str__(self) -> str:
        experiment, items = self.experiment, len(self.experiment.source.means)
        rounds = f" in {experiment.rounds:,} rounds" if experiment.rounds else ""
        rows = [
            (score.policy, with_error(score.errors, score.errors_se or 0), _multiple_text(score))
            for score in self.scores
        ]
        lines = [
            f"{items:,} items, threshold {threshold_text(experiment.question.threshold)}, a budget of "
            f"{experiment.pricing.text(experiment.budgets[0])}{experiment.pricing.describe()}{rounds}, "
            f"{self.runs:,} runs. The truth is each item's logged mean.",
            "",
            text_table(("policy", "wrong verdicts", "equal repeats need"), rows),
        ]
        if self.limit is not None:
            unless = " Only features can get under it." * self.scores[0].policy.endswith(WITH_FEATURES)
            lines += [
                "",
                f"The limit for such items, even knowing their population, is {self.limit:.3g}.{unless}",
            ]
        return "\n".join(lines)


def _multiple_text(score: Score) -> str:
    if score.uniform_multiple is None:
        return f"over {MOST_MULTIPLE}× the budget"
    return f"{score.uniform_multiple:.2g}× the budget"


def replay_log(
    log: Log,
    question: Question,
    budget: float,
    policies: Sequence[PolicySpec],
    *,
    pricing: Pricing = PLAIN,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    workers: int = 1,
) -> Replay:
    """Run each policy on the same draws, with replacement, from each item's logged values."""
    source = logged(log.positions, log.values, log.counts)
    means, steps = source.means, pricing.steps(budget)
    values = whole_number("budget", pricing.values(steps), most=MOST_BUDGET // MOST_MULTIPLE)
    rounds = None if rounds is None else whole_number("rounds", rounds, most=MOST_ROUNDS)
    experiment = Experiment(
        source, question, Uniform(), (steps,), checked_seed(seed), rounds, pricing=pricing
    )
    experiments = with_policies(experiment, policies)
    # The first policy also runs with the features.
    experiments[:0] = [replace(experiments[0], features=log.features)] if log.features else []
    runs = affordable_runs(values, with_features=bool(log.features)) if runs is None else runs
    if np.median(np.bincount(log.positions, log.counts)) < _FEW_VALUES:
        warn(
            f"Most items have under {_FEW_VALUES} values in the log. A replay takes their means for the "
            "truth, which makes the job look easier than it is. `cutline plan` allows for that noise."
        )
    found = [replace(run_with_progress(each, runs, workers), policy=each.name) for each in experiments]
    adaptive = [simulation for simulation in found if simulation.policy != policy_name(Uniform())]
    multiples = multiples_to_match(experiment, Uniform(), adaptive, runs, workers)
    scores = [
        Score(
            simulation.policy,
            float(simulation.aggregate_regret[0]),
            None if math.isnan(error := simulation.aggregate_regret_se[0]) else float(error),
            multiples.get(simulation.policy, 1.0),
        )
        for simulation in found
    ]
    has_limit = question.scale.is_yes_no and not pricing.vary
    limit = fewest_errors(means, question, values) if has_limit else None
    return Replay(experiment, runs, scores, limit)


def multiples_to_match(
    experiment: Experiment, baseline: Policy, rivals: Sequence[Simulation], runs: int, workers: int = 1
) -> dict[str, float | None]:
    """For each rival, the multiple of the budget at which the baseline, one at a time, errs as little."""
    (budget,), multiples = experiment.budgets, {}
    # The shorter range of budgets costs a quarter as much, and is often enough.
    for most in (MOST_MULTIPLE / 4, MOST_MULTIPLE) if rivals else ():
        budgets = geometric_budgets(budget * LEAST_MULTIPLE, budget * most)
        longer = replace(experiment, policy=baseline, budgets=budgets, rounds=None)
        errors = run_with_progress(longer, runs, workers).aggregate_regret
        for rival in rivals:
            needed = budget_to_reach(float(rival.aggregate_regret[0]), budgets, errors)
            multiples[rival.policy] = None if needed is None else needed / budget
        if None not in multiples.values():
            break
    return multiples
