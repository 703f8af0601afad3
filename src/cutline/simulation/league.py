"""A league table: the same policies compared on several setups."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from cutline.errors import CutlineError, brief
from cutline.simulation.comparison import Comparison
from cutline.simulation.outcome import with_error
from cutline.simulation.tables import Destination, csv_text, latex_text, written
from cutline.wording import text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Cell(NamedTuple):
    """It is empty for a policy that wasn't run on a setup."""

    regret: float | None = None
    error: float | None = None
    is_best: bool = False

    def text(self, mark: str) -> str:
        return "" if self.regret is None else mark * self.is_best + with_error(self.regret, self.error or 0)


class League(Mapping[str, Comparison]):
    """Each setup's `Comparison`, by name, shown as a table of each policy's aggregate regret on each setup.

    A setup's column is at its largest budget. With several `budgets`, it has a column for each.
    """

    def __init__(self, setups: Mapping[str, Comparison], budgets: Collection[int] = ()) -> None:
        is_valid = isinstance(setups, Mapping) and all(isinstance(c, Comparison) for c in setups.values())
        if not (is_valid and setups):
            raise CutlineError(
                "A League takes a mapping from names to what simulate returns for a list of policies, "
                f"not {brief(setups)}."
            )
        self._setups = {str(name): comparison for name, comparison in setups.items()}
        self._policies = list(dict.fromkeys(policy for each in setups.values() for policy in each))
        self._columns: dict[str, dict[str, _Cell]] = {}
        for name, comparison in self._setups.items():
            records = comparison.records()
            for budget in budgets or [max(row["budget"] for row in records)]:
                rows = [row for row in records if row["budget"] == budget]
                if not rows:
                    raise CutlineError(f"{name} wasn't simulated at a budget of {brief(budget)}.")
                least = min(row["aggregate_regret"] for row in rows)
                self._columns[f"{name} at {budget:,}" if len(budgets) > 1 else name] = {
                    row["policy"]: _Cell(
                        regret := row["aggregate_regret"], row["aggregate_regret_se"], regret == least
                    )
                    for row in rows
                }

    def __getitem__(self, setup: str) -> Comparison:
        return self._setups[setup]

    def __iter__(self) -> Iterator[str]:
        return iter(self._setups)

    def __len__(self) -> int:
        return len(self._setups)

    def _cells(self, policy: str) -> dict[str, _Cell]:
        return {heading: column.get(policy, _Cell()) for heading, column in self._columns.items()}

    def records(self) -> list[dict[str, Any]]:
        """A row for each policy: each setup's regret and standard error, and where the policy is best."""
        records = []
        for policy in self._policies:
            cells = self._cells(policy)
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
        rows = enumerate(map(self._cells, self._policies), 1)
        best = {(i, j) for i, cells in rows for j, cell in enumerate(cells.values(), 1) if cell.is_best}
        return written(latex_text(self._table(""), best), path)

    def plot(self, figure: Figure | None = None) -> Figure:
        """Draw aggregate regret against budget, in a panel for each setup."""
        from cutline.simulation.plots import plot_panels

        return plot_panels(figure, {name: list(each.values()) for name, each in self._setups.items()})

    def _table(self, mark: str) -> list[list[str]]:
        rows = [[policy, *(c.text(mark) for c in self._cells(policy).values())] for policy in self._policies]
        return [["policy", *self._columns], *rows]

    def __repr__(self) -> str:
        headings, *rows = self._table("* ")
        return f"Aggregate regret ± its standard error. * marks the best.\n\n{text_table(headings, rows)}"
