"""Running a policy many times on items whose true means are known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cutline.chance import checked_seed
from cutline.errors import CutlineError, brief, whole_number
from cutline.policies.catalogue import DEFAULT_POLICY, PolicySpec, parse_policy, policy_name
from cutline.question import Floats, Ints, Question, ThresholdSpec
from cutline.simulation.runs import Experiment, run_block
from cutline.simulation.values import bernoulli


@dataclass(frozen=True, eq=False)
class Simulation:
    """`errors` has shape (runs, budgets): the number of items on the wrong side.

    `pulls` has shape (budgets, K): the mean number of measurements of each item.
    """

    policy: str
    budgets: tuple[int, ...]
    errors: Ints
    pulls: Floats


def simulate(
    means: Sequence[float] | Floats,
    *,
    threshold: ThresholdSpec,
    budgets: Iterable[int],
    policy: PolicySpec = DEFAULT_POLICY,
    runs: int = 1000,
    seed: int = 0,
    tolerance: float = 0.0,
    rounds: int | None = None,
) -> Simulation:
    """Run `policy` on yes/no items with these true means, and count its errors at each budget."""
    chances = np.array(means, np.float64)
    if chances.ndim != 1 or not chances.size or not ((chances >= 0) & (chances <= 1)).all():
        raise CutlineError(f"means must be a list of chances between 0 and 1, not {brief(means)}.")
    experiment = Experiment(
        bernoulli(chances),
        Question.parse(threshold, "binary", tolerance),
        parse_policy(policy),
        tuple(sorted(whole_number("budget", budget) for budget in budgets)),
        checked_seed(seed),
        None if rounds is None else whole_number("rounds", rounds),
    )
    return run_experiment(experiment, whole_number("runs", runs))


def run_experiment(experiment: Experiment, runs: int, *, workers: int = 1) -> Simulation:
    block = run_block(experiment, range(runs))
    return Simulation(policy_name(experiment.policy), experiment.budgets, block.errors, block.pulls / runs)
