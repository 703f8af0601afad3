"""Several policies on the same simulated values, each tested against the first."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.display.text import text_table
from cutline.errors import whole_number
from cutline.jobs.progress import run_with_progress
from cutline.simulation import Simulation
from cutline.simulation.experiments import MOST_BUDGETS
from cutline.simulation.outcome import with_error
from cutline.simulation.runs import Experiment

_STATISTICS = ("aggregate_regret", "aggregate_regret_se", "simple_regret", "simple_regret_se")


@dataclass(frozen=True)
class Comparison:
    simulations: list[Simulation]

    def _columns(self, simulation: Simulation) -> dict[str, list[float | None]]:
        """A list over the budgets for each statistic. What is undefined or infinite is None."""
        first = self.simulations[0]
        columns = {name: getattr(simulation, name) for name in _STATISTICS}
        if simulation is first or len(first.errors) < 2:
            columns |= dict.fromkeys("tp", np.full(len(first.budgets), np.nan))
        else:
            columns |= simulation.paired_t_test(first)._asdict()
        return {
            name: [value if math.isfinite(value) else None for value in column.tolist()]
            for name, column in columns.items()
        }

    def records(self) -> list[dict[str, Any]]:
        return [
            {"policy": simulation.policy, "budget": budget, **{name: columns[name][k] for name in columns}}
            for simulation, columns in zip(
                self.simulations, map(self._columns, self.simulations), strict=True
            )
            for k, budget in enumerate(simulation.budgets)
        ]

    def as_dict(self) -> dict[str, Any]:
        first = self.simulations[0]
        return {
            "items": first.pulls.shape[1],
            "runs": len(first.errors),
            "budgets": list(first.budgets),
            "policies": [
                {"policy": simulation.policy, **self._columns(simulation), "pulls": simulation.pulls.tolist()}
                for simulation in self.simulations
            ],
        }

    def __str__(self) -> str:
        first = self.simulations[0]
        rows = [
            (
                row["policy"],
                f"{row['budget']:,}",
                with_error(row["aggregate_regret"], row["aggregate_regret_se"] or 0),
                with_error(row["simple_regret"], row["simple_regret_se"] or 0),
                "" if row["p"] is None else f"{row['p']:.2g}",
            )
            for row in self.records()
        ]
        headings = ("policy", "budget", "aggregate regret", "simple regret", f"p against {first.policy}")
        summary = (
            f"{first.pulls.shape[1]:,} items, {len(first.errors):,} runs, the same values for each policy."
        )
        return f"{summary}\n\n{text_table(headings, rows)}"


def even_steps(budget: int, points: int) -> list[int]:
    points = whole_number("points", points, most=MOST_BUDGETS)
    return [max(budget * point // points, 1) for point in range(1, points + 1)]


def compare(experiments: Sequence[Experiment], runs: int, workers: int) -> Comparison:
    for experiment in experiments:
        experiment.policy.prepared(experiment.problem(experiment.budgets[-1]))
    return Comparison([run_with_progress(experiment, runs, workers) for experiment in experiments])
