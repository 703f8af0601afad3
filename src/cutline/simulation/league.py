"""A league table: the same policies compared on several setups."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from cutline.results.display.text import text_table
from cutline.simulation.comparison import Comparison
from cutline.simulation.outcome import with_error
from cutline.simulation.tables import Destination, csv_text, latex_text, written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Cell(NamedTuple):
    regret: float
    error: float | None
    is_best: bool


class League:
    """Each policy's aggregate regret on each setup: at its largest budget, or at each of `budgets`."""

    def __init__(self, setups: Mapping[str, Comparison], budgets: Collection[int] = ()) -> None:
        self._setups = dict(setups)
        self._rows: dict[str, dict[str, _Cell]] = {}
        for name, comparison in setups.items():
            records = comparison.records()
            for budget in budgets or [max(row["budget"] for row in records)]:
                rows = [row for row in records if row["budget"] == budget]
                least = min(row["aggregate_regret"] for row in rows)
                heading = f"{name} at {budget:,}" if len(budgets) > 1 else name
                for row in rows:
                    regret, cells = row["aggregate_regret"], self._rows.setdefault(row["policy"], {})
                    cells[heading] = _Cell(regret, row["aggregate_regret_se"], regret == least)

    def records(self) -> list[dict[str, Any]]:
        """A row for each policy: each setup's regret and standard error, and where the policy is best."""
        records = []
        for policy, cells in self._rows.items():
            record: dict[str, Any] = {"policy": policy}
            for heading, cell in cells.items():
                record |= {heading: cell.regret, f"{heading} se": cell.error}
            records.append(record | {"best on": "; ".join(name for name in cells if cells[name].is_best)})
        return records

    def as_dict(self) -> dict[str, Any]:
        return {"setups": [{"setup": name, **each.as_dict()} for name, each in self._setups.items()]}

    def to_csv(self, path: Destination = None) -> str:
        """The `records` as text, which is also written to `path`."""
        return written(csv_text(self.records()), path)

    def to_latex(self, path: Destination = None) -> str:
        """A `tabular` with each column's best in bold, which is also written to `path`."""
        rows = enumerate(self._rows.values(), 1)
        best = {(i, j) for i, cells in rows for j, cell in enumerate(cells.values(), 1) if cell.is_best}
        return written(latex_text(self._table(""), best), path)

    def plot(self, figure: Figure | None = None) -> Figure:
        """Draw aggregate regret against budget, in a panel for each setup."""
        from cutline.simulation.plots import plot_panels

        return plot_panels(figure, {name: list(each.values()) for name, each in self._setups.items()})

    def _table(self, mark: str) -> list[list[str]]:
        rows = [
            [policy, *(mark * c.is_best + with_error(c.regret, c.error or 0) for c in cells.values())]
            for policy, cells in self._rows.items()
        ]
        return [["policy", *next(iter(self._rows.values()))], *rows]

    def __repr__(self) -> str:
        headings, *rows = self._table("* ")
        return f"Aggregate regret ± its standard error. * marks the best.\n\n{text_table(headings, rows)}"
