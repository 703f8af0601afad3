"""Regret against budget, drawn on axes that the caller owns."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from cutline.errors import CutlineError
from cutline.question import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, without its yellow, which is faint on white. The three cycles have coprime
# lengths, so that curves also differ in grey.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
LINES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*", "h")


class Curves(Protocol):
    """A policy's regrets at each budget, which are read by name, as `aggregate_regret_se` is."""

    @property
    def policy(self) -> str: ...

    @property
    def budgets(self) -> tuple[int, ...]: ...


def plot_curves(
    axes: Axes,
    simulations: Sequence[Curves],
    *,
    measure: Literal["aggregate", "simple"] = "aggregate",
    labels: Sequence[str] | None = None,
) -> None:
    """Draw a labelled curve for each simulation. Add the legend yourself."""
    names = [simulation.policy for simulation in simulations] if labels is None else labels
    for number, (simulation, name) in enumerate(zip(simulations, names, strict=True)):
        order = np.argsort(simulation.budgets)
        regret, error = (getattr(simulation, f"{measure}_regret{end}")[order] for end in ("", "_se"))
        plot_curve(axes, number, name, np.array(simulation.budgets)[order], regret, error)
    tidy(axes)
    axes.set(xlabel="budget", ylabel=f"{measure} regret")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=(1, 2, 5, 10)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def plot_curve(axes: Axes, number: int, label: str, budgets: Ints, regret: Floats, error: Floats) -> None:
    """In a band of two standard errors. A budget at which no run erred has no place on the log axis."""
    regret, colour = np.where(regret > 0, regret, np.nan), COLOURS[number % len(COLOURS)]
    axes.plot(
        budgets,
        regret,
        label=label,
        color=colour,
        linestyle=LINES[number % len(LINES)],
        linewidth=1.3,
        marker=MARKERS[number % len(MARKERS)],
        markersize=4,
        zorder=3 if number == 0 else 2,
    )
    # A band that reaches zero would stretch the axis without end.
    floor = np.maximum(regret - 2 * error, regret / 4)
    axes.fill_between(budgets, floor, regret + 2 * error, color=colour, alpha=0.15, linewidth=0)


def tidy(axes: Axes) -> None:
    """Call it once the curves are drawn."""
    if all(np.isnan(line.get_ydata()).all() for line in axes.lines):
        budgets = np.array(axes.lines[0].get_xdata())
        axes.set(xlim=(budgets[0] * 0.9, budgets[-1] * 1.1), ylim=(1e-3, 1))
        axes.text(0.5, 0.5, "no run made an error", transform=axes.transAxes, ha="center")
    axes.set_yscale("log")
    bottom, top = axes.get_ylim()
    if 4 < top / bottom < 1000:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_formatter("{x:g}" if top / bottom <= 4 else "")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def check_picture_path(path: Path) -> None:
    """Refuse early, so that a long simulation is not lost to a slip in the file's name."""
    if path.suffix[1:].lower() not in {"png", "pdf", "svg"}:
        raise CutlineError(f"Can't draw a plot as {path.name}. End its name in .png, .pdf or .svg.")
    if not path.parent.is_dir():
        raise CutlineError(f"Can't write {path}: its folder doesn't exist. Make it first.")


def save_curves(path: Path, simulations: Sequence[Curves]) -> None:
    """Both regrets side by side, with one legend."""
    figure = Figure(figsize=(9.5, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_curves(left, simulations)
    plot_curves(right, simulations, measure="simple")
    figure.legend(handles=left.lines, loc="outside right upper", frameon=False)
    save_picture(path, figure)


def save_picture(path: Path, figure: Figure) -> None:
    try:
        figure.savefig(path, dpi=150)
    except OSError as error:
        raise CutlineError(f"Can't write {path}: {error.strerror}.") from error
