"""Choosing a budget before spending it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cutline.errors import CutlineError, positive_number, warn, whole_number
from cutline.planning.budgets import geometric_budgets
from cutline.planning.plan.curves import Curve, Forecaster
from cutline.planning.plan.populations import ItemModel
from cutline.policies.catalogue import PolicySpec, parse_policy, policy_name
from cutline.question import Question
from cutline.randomness import checked_seed
from cutline.results.display.text import threshold_text
from cutline.simulation.experiments import MOST_ROUNDS, MOST_WORKERS, checked_budgets
from cutline.simulation.pricing import PLAIN, Pricing
from cutline.simulation.runs import WITH_FEATURES
from cutline.wording import expected_text, text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PLANNED_ITEMS, MOST_PER_ITEM, MOST_RUNS = 10**9, 1_000_000, 100_000
_USUAL_PER_ITEM = (1, 2, 5, 10, 20, 50, 100)


class Forecast(NamedTuple):
    """`needed` is the budget for the target: None if there is none, or if `searched` was not enough."""

    policy: str
    curve: Curve
    needed: int | None
    searched: int

    def at(self, budget: int) -> tuple[float, float]:
        """The errors and their standard error."""
        column = self.curve.budgets.index(budget)
        return float(self.curve.errors[column]), float(self.curve.errors_se[column])


@dataclass(frozen=True)
class BudgetPlan:
    """`reach` is the largest budget at which a forecast from the pilot can be trusted.

    Every budget is in the steps of `pricing`.
    """

    question: Question
    items: int
    budgets: tuple[int, ...]
    target: float | None
    forecasts: list[Forecast]
    reach: float
    pricing: Pricing

    @property
    def warnings(self) -> list[str]:
        if self.reach == 0:
            return [
                "The pilot is too thin to trust: hardly any item was measured twice, so it can't tell noise "
                "from real differences. Measure the same items again."
            ]
        if max(self.budgets[-1], self.forecasts[0].needed or 0) > self.reach:
            return [
                f"The pilot is too thin to trust beyond a budget of {self.pricing.text(self.reach)}: "
                "the figures marked ? depend on finer detail near the line than it shows. "
                "Measure its items "
                "more often."
            ]
        return []

    def as_dict(self) -> dict[str, Any]:
        return {
            "items": self.items,
            "budgets": list(map(self.pricing.amount, self.budgets)),
            "has_costs": self.pricing.costs is not None,
            "samples": self.pricing.samples,
            "target": self.target,
            "policies": [
                {
                    "policy": forecast.policy,
                    "errors": [forecast.at(budget)[0] for budget in self.budgets],
                    "errors_se": [forecast.at(budget)[1] for budget in self.budgets],
                    "budget_for_target": forecast.needed and self.pricing.amount(forecast.needed),
                }
                for forecast in self.forecasts
            ],
            "warnings": self.warnings,
        }

    def __str__(self) -> str:
        rows = [
            (
                self._budget_text(budget),
                f"{self.pricing.amount(budget) / self.items:,.4g}",
                *(expected_text(forecast.at(budget)[0]) for forecast in self.forecasts),
            )
            for budget in self.budgets
        ]
        names = [forecast.policy for forecast in self.forecasts]
        lines = [
            f"Wrong verdicts to expect among {self.items:,} items, at threshold "
            f"{threshold_text(self.question.threshold)}"
            + (":" if self.pricing.is_plain else f", by budget{self.pricing.describe()}:"),
            text_table(("budget", "per item", *names), rows, left=0),
        ]
        if self.target is not None:
            needs = [
                self._budget_text(forecast.needed)
                if forecast.needed
                else f"over {self.pricing.text(forecast.searched)}"
                for forecast in self.forecasts
            ]
            lines += ["", f"The budget for {self.target:,g} wrong verdicts:"]
            lines.append(text_table(("policy", "budget"), list(zip(names, needs, strict=True))))
        return "\n".join(lines)

    def plot(self, figure: Figure) -> None:
        from cutline.simulation.plots import plot_by_budget

        step = self.pricing.amount(1)
        curves = {name: (np.array(c.budgets) * step, c.errors, c.errors_se) for name, c, *_ in self.forecasts}
        axes = plot_by_budget(figure, curves, "wrong verdicts to expect")
        left, right = axes.get_xlim()
        if self.target is not None:
            axes.axhline(self.target, color="0.4", linewidth=0.8, label="target")
        if (reach := self.reach * step) < right:
            axes.axvspan(max(reach, left), right, color="0.93", zorder=0, label="beyond what the pilot shows")
        axes.set(xlim=(left, right), title=f"{self.items:,} items")
        axes.legend(frameon=False, handlelength=3)

    def _budget_text(self, budget: int) -> str:
        return f"{'? ' if budget > self.reach else ''}{self.pricing.text(budget)}"


def plan(
    items: ItemModel,
    question: Question,
    policies: Sequence[PolicySpec],
    *,
    count: int,
    budgets: Sequence[float] = (),
    pricing: Pricing = PLAIN,
    target: float | None = None,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    workers: int = 1,
) -> BudgetPlan:
    """Forecast a new study of `count` items like these. `target` is a number of wrong verdicts."""
    count = whole_number("items", count, most=MOST_PLANNED_ITEMS)
    # The cost of one ticket for each item, as a round number.
    once = count if pricing.costs is None else int(float(f"{count * pricing.average:.2g}"))
    shown = tuple(sorted({*map(pricing.steps, budgets)} or {once * each for each in _USUAL_PER_ITEM}))
    if checked_budgets(map(pricing.values, shown))[-1] > MOST_PER_ITEM * count:
        raise CutlineError(
            f"A budget of {pricing.text(shown[-1])} is past the limit of {MOST_PER_ITEM:,} for each item, "
            "counted in values."
        )
    target = None if target is None else positive_number("target", target)
    forecaster = Forecaster(
        items,
        count,
        question,
        None if rounds is None else whole_number("rounds", rounds, most=MOST_ROUNDS),
        None if runs is None else whole_number("runs", runs, least=2, most=MOST_RUNS),
        checked_seed(seed),
        whole_number("workers", workers, most=MOST_WORKERS),
        pricing,
    )
    # A target is read off the curve, which then needs close steps from one measurement an item on.
    between = geometric_budgets(min(once, shown[0]), shown[-1], 2) if target or len(shown) == 1 else ()
    steps = sorted({*shown, *(step for step in between if all(abs(step / own - 1) > 0.15 for own in shown))})
    forecasts = []
    ways = [(parse_policy(policy), forecaster) for policy in policies]
    # The first policy also runs with the features.
    ways[:0] = [(ways[0][0], replace(forecaster, with_features=True))] if items.features else []
    for policy, way in ways:
        curve = way.curve(policy, steps)
        needed = (None, shown[-1]) if target is None else way.budget_for(policy, target, curve)
        forecasts.append(Forecast(policy_name(policy) + WITH_FEATURES * way.with_features, curve, *needed))
    reach = items.reach * count * pricing.average / pricing.samples
    made = BudgetPlan(question, count, shown, target, forecasts, reach, pricing)
    for warning in made.warnings:
        warn(warning)
    return made
