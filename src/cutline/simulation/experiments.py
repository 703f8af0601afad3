"""Running a policy many times on items whose true means are known."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.errors import CutlineError, brief, warn, whole_number
from cutline.policies.base import DEFAULT_SIGMA
from cutline.policies.catalogue import DEFAULT_POLICY, PolicySpec, parse_policy, policy_name
from cutline.policies.planning import plan
from cutline.question import Question, ThresholdSpec
from cutline.randomness import checked_seed
from cutline.scales import ScaleSpec
from cutline.simulation.comparison import Comparison
from cutline.simulation.items import ItemsSpec, source_for
from cutline.simulation.league import League
from cutline.simulation.outcome import Simulation
from cutline.simulation.runs import Experiment
from cutline.simulation.setups import SETUPS, THRESHOLD, setup_number
from cutline.simulation.values import typical_deviation
from cutline.simulation.workers import bar, on_executor, on_threads

MOST_BUDGET = 10**12
MOST_BUDGETS = 10_000
MOST_ROUNDS = 1_000_000
MOST_WORKERS = 1024
# For each array of a result: runs × budgets, and budgets × items.
MOST_CELLS = 50_000_000
# A sigma that is off by this factor changes LSA's α by 2.25, about the range of the paper's Figure 4.
_SIGMA_RATIO = 1.5


def simulate(
    means: ItemsSpec | str | Collection[str],
    *,
    threshold: ThresholdSpec | None = None,
    budgets: Iterable[int] | None = None,
    points: int = 1,
    policy: PolicySpec | list[PolicySpec] | Mapping[str, PolicySpec] = DEFAULT_POLICY,
    runs: int = 1000,
    seed: int = 0,
    sd: float | Collection[float] | None = None,
    scale: ScaleSpec | None = None,
    tolerance: float = 0.0,
    rounds: int | None = None,
    workers: int = 1,
    executor: Executor | None = None,
    progress: bool = False,
) -> Any:
    """Run `policy` on items whose truth is known, and count its errors at each budget.

    It returns a `Simulation`. Several policies give a `Comparison`, and several setups a `League`.

    Args:
        means: A list or mapping with an entry for each item. A number is the mean of a yes/no item or, with
            `sd`, of a normal one. A list of logged values is drawn from with replacement. Or the name of
            one of the paper's setups, such as "Setup 1", or a list of such names.
        threshold: The line, or a band `(low, high)`. A setup has its own.
        budgets: The numbers of measurements at which to count errors, in any order. A setup has its own.
        points: Add this many even steps up to the largest budget, for a curve.
        policy: A name, an object from `cutline.policies`, `index(n, mean, variance, threshold)` or
            `choose(state)`. A list of these, or a mapping from labels, is compared on the same values.
        runs: How many independent runs to make.
        seed: Fixes the values. Policies given the same seed see the same values.
        sd: The standard deviation of normal items: one for all, or one each.
        scale: The scale of logged values, if they aren't 0 or 1: a range `(low, high)` or `"real"`.
        tolerance: This close to the line, either side is right.
        rounds: Spend each budget in this many equal batches, instead of one measurement at a time.
        workers: How many threads to use.
        executor: A `concurrent.futures` executor to use instead. Neither it nor `workers` changes a result.
        progress: Show a bar, if standard error is a terminal.
    """
    # A policy object is a named tuple.
    several = isinstance(policy, (list, Mapping)) or type(policy) is tuple
    chosen: Any = policy if several else [policy]
    policies = list(map(parse_policy, chosen.values() if isinstance(chosen, Mapping) else chosen))
    if not policies:
        raise CutlineError("policy is empty. Give at least one, such as ['auto', 'lsa'].")
    labels = list(map(str, chosen) if isinstance(chosen, Mapping) else map(policy_name, policies))
    given = None if budgets is None else checked_budgets(budgets)

    def prepared(items: Any, line: Any, shown: tuple[int, ...]) -> tuple[tuple[int, ...], list[Experiment]]:
        if points != 1:
            shown = tuple(sorted({*shown, *even_steps(max(shown), points)}))
        options: dict[str, Any] = {"sd": sd, "scale": scale, "tolerance": tolerance, "rounds": rounds}
        first = experiment_for(items, threshold=line, budgets=shown, policy=policies[0], seed=seed, **options)
        return shown, with_policies(first, policies)

    def compared(shown: tuple[int, ...], experiments: list[Experiment]) -> Comparison:
        columns, simulations = np.searchsorted(experiments[0].budgets, shown), []
        for label, each in zip(labels, experiments, strict=True):
            found = run_experiment(each, runs, workers=workers, executor=executor, progress=progress)
            errors, pulls = found.errors[:, columns], found.pulls[columns]
            simulations.append(replace(found, policy=label, budgets=shown, errors=errors, pulls=pulls))
        return Comparison(simulations)

    is_league = isinstance(means, (list, tuple)) and bool(means) and all(isinstance(m, str) for m in means)
    if is_league or isinstance(means, str):
        names: Any = means if is_league else [means]
        line = THRESHOLD if threshold is None else threshold
        setups = {
            f"Setup {number}": prepared(SETUPS[number].means, line, given or (SETUPS[number].budget,))
            for number in map(setup_number, names)
        }
    elif threshold is None or given is None:
        raise CutlineError("Give threshold and budgets: only the paper's setups have their own.")
    else:
        setups = {"": prepared(means, threshold, given)}
    # Every setup has been checked by now, before any takes time.
    found = {name: compared(*setup) for name, setup in setups.items()}
    if is_league:
        return League(found, sorted(set(given or ())))
    (comparison,) = found.values()
    return comparison if several else comparison[labels[0]]


def with_policies(experiment: Experiment, policies: Iterable[PolicySpec]) -> list[Experiment]:
    """The experiment under each policy. Any that can't be run is refused now, before the others take time."""
    experiments = [replace(experiment, policy=parse_policy(policy)) for policy in policies]
    for each in experiments:
        check_policy(each)
    return experiments


def check_policy(experiment: Experiment) -> None:
    """Refuse a policy that can't be simulated here, and warn if its `sigma` is far from the items' noise."""
    chooser = plan(experiment.policy, experiment.problem(experiment.budgets[-1]), None, 0.0).chooser
    if chooser is not None and not experiment.pricing.is_plain:
        raise CutlineError(
            f"The policy {policy_name(experiment.policy)} can't be simulated with costs or samples, though a "
            "live study takes them. Leave them out, or use a policy that has an index, such as auto."
        )
    if experiment.question.scale.bounded or getattr(experiment.policy, "sigma", None) != DEFAULT_SIGMA:
        return
    deviation, name = typical_deviation(experiment.source), policy_name(experiment.policy)
    if deviation and not 1 / _SIGMA_RATIO < deviation / DEFAULT_SIGMA < _SIGMA_RATIO:
        warn(
            f"The policy {name} assumes noise of sigma={DEFAULT_SIGMA}, but these items' standard deviation "
            f"is about {deviation:.2g}, so it may err far more than it need. Set it, as in "
            f"'{name}{',' if ':' in name else ':'}sigma={deviation:.2g}'."
        )


def even_steps(budget: int, points: int) -> list[int]:
    points = whole_number("points", points, most=MOST_BUDGETS)
    return [max(budget * point // points, 1) for point in range(1, points + 1)]


def checked_budgets(budgets: Iterable[int]) -> tuple[int, ...]:
    if isinstance(budgets, (str, bytes)) or not isinstance(budgets, Iterable):
        raise CutlineError(f"budgets must be a list such as [500, 1000], not {brief(budgets)}.")
    given = tuple(itertools.islice(budgets, MOST_BUDGETS + 1))
    if not 0 < len(given) <= MOST_BUDGETS:
        raise CutlineError(f"budgets must hold from 1 to {MOST_BUDGETS:,} numbers, not {brief(budgets)}.")
    return tuple(whole_number("budget", budget, most=MOST_BUDGET) for budget in given)


def experiment_for(
    means: ItemsSpec,
    *,
    threshold: ThresholdSpec,
    budgets: Iterable[int],
    policy: PolicySpec,
    seed: int = 0,
    sd: float | Collection[float] | None = None,
    scale: ScaleSpec | None = None,
    tolerance: float = 0.0,
    rounds: int | None = None,
) -> Experiment:
    """Check the arguments of `simulate`, and sort the budgets."""
    if scale is None:
        scale = "binary" if sd is None else "real"
    question = Question.parse(threshold, scale, tolerance)
    return Experiment(
        source_for(means, sd, question.scale),
        question,
        parse_policy(policy),
        tuple(sorted(checked_budgets(budgets))),
        checked_seed(seed),
        None if rounds is None else whole_number("rounds", rounds, most=MOST_ROUNDS),
    )


def run_experiment(
    experiment: Experiment,
    runs: int,
    *,
    workers: int = 1,
    executor: Executor | None = None,
    progress: bool = False,
) -> Simulation:
    runs, workers = whole_number("runs", runs), whole_number("workers", workers, most=MOST_WORKERS)
    budgets, items = len(experiment.budgets), len(experiment.source.means)
    for name, count in (("runs", runs), ("items", items)):
        if count * budgets > MOST_CELLS:
            raise CutlineError(
                f"{name} × budgets is {count * budgets:,}, past the limit of {MOST_CELLS:,}. Ask for fewer."
            )
    if executor is None:
        blocks = on_threads(experiment, runs, workers)
    elif not isinstance(executor, Executor):
        raise CutlineError(
            f"executor must be a concurrent.futures.Executor, not {brief(executor)}. "
            "For Dask, pass client.get_executor()."
        )
    elif workers > 1:
        raise CutlineError("Give workers or executor, not both: an executor has its own number of workers.")
    else:
        blocks = on_executor(experiment, runs, executor)
    errors, pulls = np.empty((runs, budgets), np.int64), np.zeros((budgets, items), np.int64)
    with closing(blocks), bar(experiment.name, runs, shown=progress) as advance:
        for numbers, block in blocks:
            errors[numbers.start : numbers.stop] = block.errors
            pulls += block.pulls
            advance(len(numbers))
    means, question = experiment.source.means, experiment.question
    return Simulation(experiment.name, experiment.budgets, errors, pulls / runs, means, question)
