"""Several policies on the same simulated values, each tested against the first."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.simulation.outcome import Simulation, with_error
from cutline.simulation.tables import Destination, csv_text, latex_text, written
from cutline.wording import text_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STATISTICS = ("aggregate_regret", "aggregate_regret_se", "simple_regret", "simple_regret_se")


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
        self._first = self._by_name[simulations[0].policy]

    def __getitem__(self, policy: str) -> Simulation:
        return self._by_name[policy]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def plot(self, ax: Axes | Figure | None = None) -> Axes:
        """As `Simulation.plot`, with a curve for each policy."""
        from cutline.simulation.plots import plot_comparison

        return plot_comparison(ax, list(self.values()))

    def to_csv(self, path: Destination = None) -> str:
        """The `records` as text, which is also written to `path`."""
        return written(csv_text(self.records()), path)

    def to_latex(self, path: Destination = None) -> str:
        """The printed table as a `tabular` that needs no package, which is also written to `path`."""
        return written(latex_text(self._table()), path)

    def _columns(self, simulation: Simulation) -> dict[str, list[float | None]]:
        """A list over the budgets for each statistic. What is undefined or infinite is None."""
        first = self._first
        columns = {name: getattr(simulation, name) for name in STATISTICS}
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
            {"policy": policy, "budget": budget, **dict(zip(columns, row, strict=True))}
            for policy, columns in zip(self, map(self._columns, self.values()), strict=True)
            for budget, *row in zip(self._first.budgets, *columns.values(), strict=True)
        ]

    def as_dict(self) -> dict[str, Any]:
        return {
            "items": self._first.pulls.shape[1],
            "runs": len(self._first.errors),
            "budgets": list(self._first.budgets),
            "policies": [
                {"policy": policy, **self._columns(simulation), "pulls": simulation.pulls.tolist()}
                for policy, simulation in self.items()
            ],
        }

    def _table(self) -> list[tuple[str, ...]]:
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
        tested = f"p against {self._first.policy}"
        return [("policy", "budget", "aggregate regret", "simple regret", tested), *rows]

    def __repr__(self) -> str:
        (headings, *rows), size = self._table(), f"{self._first.pulls.shape[1]:,} items"
        runs = f"{len(self._first.errors):,} runs"
        return f"{size}, {runs}, the same values for each policy.\n\n{text_table(headings, rows)}"
