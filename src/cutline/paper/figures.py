"""Figures 1 to 4, and one for Appendix C."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from cutline.paper.experiments import OTHER_ALPHAS, POLICIES, Simulations
from cutline.paper.uniform_gap import Gap
from cutline.simulation import Simulation
from cutline.simulation.plots import COLOURS, plot_panels, save_picture


def save_figures(folder: Path, simulations: Simulations, gaps: Sequence[Gap]) -> None:
    def panels(*setups: int) -> dict[str, list[Simulation]]:
        return {f"Setup {setup}": [simulations[setup][label] for label in POLICIES] for setup in setups}

    alphas = [replace(simulations[1]["LSA"], policy="LSA(1.35)")]
    alphas += [simulations[1][label] for label in OTHER_ALPHAS]
    figures = {
        "figure1": plot_panels(Figure(), panels(1, 2, 3)),
        "figure2": plot_panels(Figure(), panels(1, 2, 3), "simple"),
        "figure3": plot_panels(Figure(), panels(4, 5, 6)),
        "figure4": plot_panels(Figure(), {"Setup 1": alphas}),
        "appendix_c": _gap_figure(gaps),
    }
    for name, figure in figures.items():
        save_picture(folder / f"{name}.png", figure)
        save_picture(folder / f"{name}.pdf", figure)


def _gap_figure(gaps: Sequence[Gap]) -> Figure:
    figure = Figure(figsize=(9.5, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    items, budget, uniform_budget, uniform, bound_17, allocation, bound_18 = zip(*gaps, strict=True)
    left.plot(items, uniform, "s-", color=COLOURS[2], markersize=4, label="uniform")
    left.plot(items, bound_17, ":", color=COLOURS[2], label="its lower bound (17)")
    left.plot(items, allocation, "o-", color=COLOURS[1], markersize=4, label="the appendix's allocation")
    left.plot(items, bound_18, "--", color=COLOURS[1], label="its upper bound (18)")
    left.set(title="Exact regret at $T = 20K(K - 1)$", ylabel=r"$\log_{10}$ aggregate regret")
    left.legend(frameon=False)
    ratios = [needed / given for needed, given in zip(uniform_budget, budget, strict=True)]
    right.plot(items, ratios, "s-", color=COLOURS[2], markersize=4)
    right.set(title="What uniform needs to match the allocation", ylabel="budget, in multiples of $T$")
    for axes in (left, right):
        axes.set_xlabel("items, $K$")
        axes.grid(color="0.9", linewidth=0.6)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
