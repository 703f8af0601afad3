"""What a simulation found, and its statistics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.errors import CutlineError, brief
from cutline.question import Question

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class TTest(NamedTuple):
    """At each budget: Student's t, positive where the first policy errs more, and its two-tailed p-value."""

    t: Floats
    p: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """`errors` has shape (runs, budgets): the number of items on the wrong side.

    `pulls` has shape (budgets, K): the mean number of measurements of each item. `means` are the true
    ones. Each statistic is an array over the budgets. A standard error is NaN when there is only one run.
    """

    policy: str
    budgets: tuple[int, ...]
    errors: Ints
    pulls: Floats
    means: Floats
    _question: Question

    @property
    def aggregate_regret(self) -> Floats:
        """The mean number of errors."""
        return np.asarray(self.errors.mean(axis=0))

    @property
    def aggregate_regret_se(self) -> Floats:
        return _standard_error(self.errors)

    @property
    def simple_regret(self) -> Floats:
        """The share of runs with any error."""
        return np.asarray((self.errors > 0).mean(axis=0))

    @property
    def simple_regret_se(self) -> Floats:
        return _standard_error(self.errors > 0)

    def paired_t_test(self, other: Simulation) -> TTest:
        """Compare the errors run by run. With the same seed both saw the same values, which sharpens it.

        Where no run differs, t is 0 and p is 1.
        """
        from scipy.special import stdtr

        if not isinstance(other, Simulation):
            raise CutlineError(f"A paired test takes another simulation, not {brief(other)}.")
        runs = len(self.errors)
        if other.budgets != self.budgets or len(other.errors) != runs or runs < 2:
            raise CutlineError(
                "A paired test needs the same budgets and the same number of runs, 2 or more. These have "
                f"{runs:,} runs at {brief(self.budgets)} and {len(other.errors):,} at {brief(other.budgets)}."
            )
        differences = self.errors - other.errors
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(
                differences.any(axis=0), differences.mean(axis=0) / _standard_error(differences), 0.0
            )
        return TTest(t, 2 * stdtr(runs - 1, -np.abs(t)))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw aggregate regret on `ax`; or on a new figure, beside simple regret and the pulls."""
        from cutline.simulation.plots import plot_comparison

        return plot_comparison(ax, [self])

    def __repr__(self) -> str:
        columns = (self.aggregate_regret, self.aggregate_regret_se, self.simple_regret, self.simple_regret_se)
        lines = [
            f"Simulation of {self.policy} on {self.pulls.shape[1]:,} items, {len(self.errors):,} runs",
            f"{'budget':>13}  {'aggregate regret':>20}  {'simple regret':>20}",
        ]
        for budget, *figures in zip(self.budgets, *columns, strict=True):
            lines.append(f"{budget:>13,}  {with_error(*figures[:2]):>20}  {with_error(*figures[2:]):>20}")
        return "\n".join(lines)


def with_error(value: float, error: float) -> str:
    """A figure and its standard error, to the second digit of the error."""
    if not error > 0:
        return f"{value:g}"
    places = max(1 - int(np.floor(np.log10(error))), 0)
    return f"{value:,.{places}f} ± {error:,.{places}f}"


def _standard_error(samples: Ints | Bools) -> Floats:
    if len(samples) < 2:
        return np.full(samples.shape[1], np.nan)
    return np.asarray(samples.std(axis=0, ddof=1) / np.sqrt(len(samples)))
