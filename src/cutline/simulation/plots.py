"""Plots of simulations: regret against budget, and the pulls of each item."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from cutline.arrays import Floats, Ints
from cutline.output import whole_file
from cutline.question import Question
from cutline.simulation.tables import with_math
from cutline.theory import lower_bound

# A `Simulation`, whose module imports this one.
Simulation: TypeAlias = Any
Measure: TypeAlias = Literal["aggregate", "simple"]

# Okabe and Ito's palette, without its yellow, which is faint on white. The three cycles have coprime
# lengths, so that curves also differ in grey.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
LINES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*", "h")
_MOST_POINTS = 40


def plot_curves(
    axes: Axes, simulations: Sequence[Simulation], measure: Measure = "aggregate", styles: Sequence[str] = ()
) -> None:
    """Draw a labelled curve for each simulation. A policy's style is that of its place in `styles`."""
    for place, simulation in enumerate(simulations):
        number = styles.index(simulation.policy) if styles else place
        order = np.argsort(simulation.budgets)
        regret, error = (getattr(simulation, f"{measure}_regret{end}")[order] for end in ("", "_se"))
        plot_curve(axes, number, simulation.policy, np.array(simulation.budgets)[order], regret, error)
    tidy(axes)
    axes.set(xlabel="budget", ylabel=f"{measure} regret")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=(1, 2, 5, 10)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def plot_curve(
    axes: Axes, number: int, label: str, budgets: Ints | Floats, regret: Floats, error: Floats
) -> None:
    """In a band of two standard errors. A budget at which no run erred has no place on the log axis."""
    regret, colour = np.where(regret > 0, regret, np.nan), COLOURS[number % len(COLOURS)]
    axes.plot(
        budgets,
        regret,
        label=_drawable(label),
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


def _drawable(label: str) -> str:
    """Mathematics that Matplotlib can't parse, and a stray dollar, are shown as typed."""

    def as_typed(text: str) -> str:
        return text.replace("$", r"\$")

    def math(part: str) -> str:
        try:
            MathTextParser("path").parse(part)
        except ValueError:
            return as_typed(part)
        return part

    return with_math(label, as_typed, math)


def plot_by_budget(figure: Figure, curves: Mapping[str, tuple[Floats, Floats, Floats]], ylabel: str) -> Axes:
    """Each policy's budgets, errors and their standard errors, on logarithmic axes with no legend."""
    axes = _sized(figure, 6.5, 4.2).subplots()
    axes.set(xscale="log", xlabel="budget", ylabel=ylabel)
    for number, (policy, curve) in enumerate(curves.items()):
        plot_curve(axes, number, policy, *curve)
    tidy(axes)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_minor_formatter("")
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if axes.get_xlim()[0] >= 1 else "{x:,g}")
    return axes


def tidy(axes: Axes) -> None:
    """Call it once the curves are drawn."""
    if all(np.isnan(line.get_ydata()).all() for line in axes.lines):
        budgets = np.array(axes.lines[0].get_xdata())
        axes.set(xlim=(budgets[0] * 0.9, budgets[-1] * 1.1), ylim=(1e-3, 1))
        axes.text(0.5, 0.5, "no run made an error", transform=axes.transAxes, ha="center")
    axes.set_yscale("log")
    bottom, top = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if 4 < top / bottom < 1000 else (1,)))
    axes.yaxis.set_minor_formatter("{x:,.7g}" if top / bottom <= 4 else "")
    axes.yaxis.set_major_formatter("{x:,.7g}")
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def plot_comparison(on: Axes | Figure | None, simulations: Sequence[Simulation]) -> Axes:
    """Draw aggregate regret, and return its axes. A figure also gets simple regret and the pulls."""
    on = on if isinstance(on, Axes) else _sized(on, 12.5, 3.7)
    axes, *others = [on] if isinstance(on, Axes) else on.subplots(1, 3)
    plot_curves(axes, simulations)
    _plot_bound(axes, simulations[0])
    if isinstance(on, Axes):
        on.legend(frameon=False, handlelength=3)
    else:
        plot_curves(others[0], simulations, measure="simple")
        _plot_pulls(others[1], simulations)
        on.legend(handles=axes.lines, loc="outside right upper", frameon=False, handlelength=3)
    return axes


def plot_panels(
    figure: Figure | None,
    panels: Mapping[str, Sequence[Simulation]],
    measure: Measure = "aggregate",
) -> Figure:
    """The same policies in a titled panel for each setup, three to a row, over one legend."""
    rows, columns = -(-len(panels) // 3), min(len(panels), 3)
    figure = _sized(figure, 2 + 3 * columns, 0.9 + 3.5 * rows)
    styles = list(dict.fromkeys(each.policy for simulations in panels.values() for each in simulations))
    for place, (title, simulations) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, place + 1, title=_drawable(title))
        plot_curves(axes, simulations, measure, styles)
        if place % columns:
            axes.set_ylabel("")
    lines = list({line.get_label(): line for axes in figure.axes for line in axes.lines}.values())
    figure.legend(handles=lines, loc="outside lower center", ncols=2 * columns, frameon=False, handlelength=3)
    return figure


def _sized(figure: Figure | None, width: float, height: float) -> Figure:
    """A new figure comes from pyplot, so that a notebook shows it."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_size_inches(width, height)
    figure.set_layout_engine("constrained")
    return figure


def _plot_bound(axes: Axes, simulation: Simulation) -> None:
    """Draw the paper's Theorem 20, if it holds.

    It needs gaps in (0, ¼]. Leaving out the other items can only lower the regret, so the bound stays true.
    It falls far faster than any curve, so the axis reaches down only to where it starts.
    """
    gaps, spent = np.abs(simulation.means - 0.5), simulation.budgets
    gaps = gaps[(gaps > 1e-9) & (gaps <= 0.25 + 1e-12)]
    if simulation._question != Question.parse(0.5) or not 0 < len(gaps) <= max(spent):
        return
    budgets = np.unique(np.linspace(max(min(spent), len(gaps)), max(spent), 50))
    bound = np.maximum([lower_bound(gaps, budget) for budget in budgets], 1e-300)
    bottom, top = axes.get_ylim()
    label = "lower bound, for the\nworst choice of sides"
    if bound[0] < bottom * 1e-4:
        label += f"\n(under {bound[0]:.0e}: off the axis)"
    else:
        bottom = min(bottom, bound[0] / 4)
    marker = "_" if len(budgets) == 1 else None
    axes.plot(budgets, bound, color="0.6", linewidth=2, marker=marker, markersize=14, label=label)
    axes.set_ylim(bottom, top)
    tidy(axes)


def _plot_pulls(axes: Axes, simulations: Sequence[Simulation]) -> None:
    """Items of the same true mean, or of nearly the same where there are many, share a point."""
    means, edges = simulations[0].means, simulations[0]._question.edges
    groups = np.unique(means, return_inverse=True)[1]
    if groups.max() >= _MOST_POINTS:
        bins = np.digitize(means, np.histogram_bin_edges(means, _MOST_POINTS)[1:-1])
        groups = np.unique(bins, return_inverse=True)[1]
    sizes, last = np.bincount(groups), int(np.argmax(simulations[0].budgets))
    for number, simulation in enumerate(simulations):
        centres, pulls = (np.bincount(groups, each) / sizes for each in (means, simulation.pulls[last]))
        plot_curve(axes, number, simulation.policy, centres, pulls, np.zeros(len(sizes)))
    tidy(axes)
    for edge in edges:
        axes.axvline(edge, color="0.4", linewidth=0.8, zorder=1)
    axes.set(xlabel="true mean", ylabel=f"pulls an item, of {simulations[0].budgets[last]:,}")


def save_picture(path: Path, figure: Figure) -> None:
    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with whole_file(path) as draft, rc_context({"pdf.fonttype": 42}):
        figure.savefig(draft, dpi=150, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)
