"""How each policy would have done on a log of past measurements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.errors import warn, whole_number
from cutline.files import Log
from cutline.planning.budgets import affordable_runs, budget_to_reach, geometric_budgets
from cutline.policies.catalogue import PolicySpec
from cutline.policies.uniform import Uniform
from cutline.question import Question
from cutline.randomness import checked_seed
from cutline.results.display.text import threshold_text
from cutline.simulation import Simulation
from cutline.simulation.experiments import MOST_BUDGET, MOST_ROUNDS, run_experiment, with_policies
from cutline.simulation.outcome import with_error
from cutline.simulation.pricing import PLAIN, Pricing
from cutline.simulation.runs import WITH_FEATURES, Experiment
from cutline.simulation.tables import Destination, latex_text, written
from cutline.simulation.values import logged
from cutline.theory.limit import fewest_errors
from cutline.wording import text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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

    def cells(self) -> tuple[str, str, str]:
        multiple = (
            f"over {MOST_MULTIPLE}" if self.uniform_multiple is None else f"{self.uniform_multiple:.2g}"
        )
        return self.policy, with_error(self.errors, self.errors_se or 0), f"{multiple}× the budget"


@dataclass(frozen=True)
class Replay:
    """`scores` and `limits` have an entry for each budget that was asked for. `simulations` may have more."""

    experiment: Experiment
    runs: int
    scores: dict[int, list[Score]]
    limits: dict[int, float | None]
    simulations: list[Simulation]

    def as_dict(self) -> dict[str, Any]:
        pricing = self.experiment.pricing
        each = [
            {
                "items": len(self.experiment.source.means),
                "budget": pricing.amount(budget),
                "has_costs": pricing.costs is not None,
                "samples": pricing.samples,
                "runs": self.runs,
                "rounds": self.experiment.rounds,
                "policies": list(map(asdict, scores)),
                "limit": self.limits[budget],
            }
            for budget, scores in self.scores.items()
        ]
        return each[0] if len(each) == 1 else {"replays": each}

    def records(self) -> list[dict[str, Any]]:
        """A row for each budget and policy."""
        return [
            {"budget": self.experiment.pricing.amount(budget), **asdict(score), "limit": self.limits[budget]}
            for budget, scores in self.scores.items()
            for score in scores
        ]

    def to_latex(self, path: Destination = None) -> str:
        table, best = [("policy", "budget", "wrong verdicts", "equal repeats need")], set()
        for budget, scores in self.scores.items():
            for score in scores:
                if score.errors == min(each.errors for each in scores):
                    best.add((len(table), 2))
                policy, errors, needs = score.cells()
                table.append((policy, self.experiment.pricing.text(budget), errors, needs))
        return written(latex_text(table, best), path)

    def plot(self, figure: Figure) -> None:
        from cutline.simulation.plots import plot_by_budget

        step = self.experiment.pricing.amount(1)
        budgets = np.array(self.experiment.budgets) * step
        curves = {s.policy: (budgets, s.aggregate_regret, s.aggregate_regret_se) for s in self.simulations}
        axes = plot_by_budget(figure, curves, "wrong verdicts")
        if limits := {budget * step: limit for budget, limit in self.limits.items() if limit}:
            axes.plot(*zip(*limits.items(), strict=True), "_", color="0.5", ms=16, mew=2, label="the limit")
        axes.set_title(f"{len(self.experiment.source.means):,} items")
        axes.legend(frameon=False, handlelength=3)

    def __str__(self) -> str:
        return "\n\n".join(map(self._text_at, self.scores))

    def _text_at(self, budget: int) -> str:
        experiment, scores, limit = self.experiment, self.scores[budget], self.limits[budget]
        line = threshold_text(experiment.question.threshold)
        rounds = f" in {experiment.rounds:,} rounds" if experiment.rounds else ""
        parts = [
            f"{len(experiment.source.means):,} items, threshold {line}, "
            f"a budget of {experiment.pricing.text(budget)}{experiment.pricing.describe()}{rounds}, "
            f"{self.runs:,} runs. The truth is each item's logged mean.",
            text_table(("policy", "wrong verdicts", "equal repeats need"), list(map(Score.cells, scores))),
        ]
        if limit is not None:
            unless = " Only features can get under it." * scores[0].policy.endswith(WITH_FEATURES)
            parts.append(f"The limit for such items, even knowing their population, is {limit:.3g}.{unless}")
        return "\n\n".join(parts)


def replay_log(
    log: Log,
    question: Question,
    budgets: Sequence[float],
    policies: Sequence[PolicySpec],
    *,
    pricing: Pricing = PLAIN,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    workers: int = 1,
    as_curve: bool = False,
) -> Replay:
    """Run each policy on the same draws, with replacement, from each item's logged values.

    `as_curve` adds smaller budgets to a single one, for a plot.
    """
    source = logged(log.positions, log.values, log.counts)
    means, steps = source.means, tuple(sorted(set(map(pricing.steps, budgets))))
    values = whole_number("budget", pricing.values(steps[-1]), most=MOST_BUDGET // MOST_MULTIPLE)
    rounds = None if rounds is None else whole_number("rounds", rounds, most=MOST_ROUNDS)
    simulated = steps
    if as_curve and len(steps) == 1:
        # Under one ticket an item, the errors are mostly those of items with no verdict.
        lowest = np.clip(len(means) * pricing.average, steps[0] / 8, steps[0] / 2)
        simulated = geometric_budgets(lowest, steps[0], 3)
    experiment = Experiment(
        source, question, Uniform(), simulated, checked_seed(seed), rounds, pricing=pricing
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
    found = [run_experiment(each, runs, workers=workers, progress=True) for each in experiments]
    has_limit, scores = question.scale.is_yes_no and not pricing.vary, {}
    for budget in steps:
        column = simulated.index(budget)
        errors = [float(each.aggregate_regret[column]) for each in found]
        adaptive = [wrong for wrong, each in zip(errors, found, strict=True) if each.policy != "uniform"]
        needs = multiples_to_match(replace(experiment, budgets=(budget,)), adaptive, runs, workers)
        scores[budget] = [
            Score(
                each.policy,
                wrong,
                float(each.aggregate_regret_se[column]) if runs > 1 else None,
                1.0 if each.policy == "uniform" else needs[wrong],
            )
            for wrong, each in zip(errors, found, strict=True)
        ]
    limits = {b: fewest_errors(means, question, pricing.values(b)) if has_limit else None for b in steps}
    return Replay(experiment, runs, scores, limits, found)


def multiples_to_match(
    baseline: Experiment, targets: Sequence[float], runs: int, workers: int = 1
) -> dict[float, float | None]:
    """For each number of errors, the multiple of its budget at which the baseline gets down to that."""
    (budget,), multiples = baseline.budgets, {}
    # The shorter range of budgets costs a quarter as much, and is often enough.
    for most in (MOST_MULTIPLE / 4, MOST_MULTIPLE) if targets else ():
        budgets = geometric_budgets(budget * LEAST_MULTIPLE, budget * most)
        longer = replace(baseline, budgets=budgets, rounds=None)
        errors = run_experiment(longer, runs, workers=workers, progress=True).aggregate_regret
        for target in targets:
            needed = budget_to_reach(target, budgets, errors)
            multiples[target] = None if needed is None else needed / budget
        if None not in multiples.values():
            break
    return multiples
