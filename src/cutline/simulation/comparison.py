"""Several policies on the same simulated values, each tested against the first."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.results.display.text import text_table
from cutline.simulation.outcome import Simulation, plot_simulations, with_error
from cutline.simulation.tables import Destination, csv_text, latex_text, written

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STATISTICS = ("aggregate_regret", "aggregate_regret_se", "simple_regret", "simple_regret_se")


class Comparison(Mapping[str, Simulation]):
    """Each policy's `Simulation`, by its name. Names that would be the same get a number."""

    def __init__(self, simulations: Sequence[Simulation]) -> None:
        self._by_name: dict[str, Simulation] = {}
        for simulation in simulations:
            name, number = simulation.policy, 1
            while name in self._by_name:
                number += 1
                name = f"{simulation.policy} ({number})"
            self._by_name[name] = replace(simulation, policy=name)
        self._simulations = list(self._by_name.values())

    def __getitem__(self, policy: str) -> Simulation:
        return self._by_name[policy]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def plot(self, ax: Axes | Figure | None = None) -> Axes:
        """As `Simulation.plot`, with a curve for each policy."""
        return plot_simulations(self._simulations, ax)

    def to_csv(self, path: Destination = None) -> str:
        """The `records` as text, which is also written to `path`."""
        return written(csv_text(self.records()), path)

    def to_latex(self, path: Destination = None) -> str:
        """The printed table as a `tabular` that needs no package, which is also written to `path`."""
        return written(latex_text(self._table()), path)

    def _columns(self, simulation: Simulation) -> dict[str, list[float | None]]:
        """A list over the budgets for each statistic. What is undefined or infinite is None."""
        first = self._simulations[0]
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
        """A row for each policy and budget. `t` and `p` are from a paired test against the first policy."""
        return [
            {"policy": simulation.policy, "budget": budget, **{name: columns[name][k] for name in columns}}
            for simulation, columns in zip(
                self._simulations, map(self._columns, self._simulations), strict=True
            )
            for k, budget in enumerate(simulation.budgets)
        ]

    def as_dict(self) -> dict[str, Any]:
        first = self._simulations[0]
        return {
            "items": first.pulls.shape[1],
            "runs": len(first.errors),
            "budgets": list(first.budgets),
            "policies": [
                {"policy": simulation.policy, **self._columns(simulation), "pulls": simulation.pulls.tolist()}
                for simulation in self._simulations
            ],
        }

    def _table(self) -> list[tuple[str, ...]]:
        first = self._simulations[0]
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
        return [headings, *rows]

    def __repr__(self) -> str:
        first, (headings, *rows) = self._simulations[0], self._table()
        summary = (
            f"{first.pulls.shape[1]:,} items, {len(first.errors):,} runs, the same values for each policy."
        )
        return f"{summary}\n\n{text_table(headings, rows)}"
