"""Figures 1 to 4, and one for Appendix C."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import matplotlib
from matplotlib.figure import Figure

from cutline.paper.experiments import OTHER_ALPHAS, POLICIES, Simulations
from cutline.paper.uniform_gap import Gap
from cutline.results.display.curves import COLOURS, plot_curves


def save_figures(folder: Path, simulations: Simulations, gaps: Sequence[Gap]) -> None:
    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        for name, figure in _figures(simulations, gaps):
            figure.savefig(folder / f"{name}.png", dpi=150)
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})


def _figures(simulations: Simulations, gaps: Sequence[Gap]) -> Iterator[tuple[str, Figure]]:
    yield "figure1", _policies_figure(simulations, (1, 2, 3), "aggregate")
    yield "figure2", _policies_figure(simulations, (1, 2, 3), "simple")
    yield "figure3", _policies_figure(simulations, (4, 5, 6), "aggregate")
    yield "figure4", _alpha_figure(simulations)
    yield "appendix_c", _gap_figure(gaps)


def _policies_figure(
    simulations: Simulations, setups: Sequence[int], measure: Literal["aggregate", "simple"]
) -> Figure:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    panels = figure.subplots(1, len(setups))
    for axes, setup in zip(panels, setups, strict=True):
        plot_curves(
            axes, [simulations[setup][label] for label in POLICIES], measure=measure, labels=list(POLICIES)
        )
        axes.set_title(f"Setup {setup}")
    for axes in panels[1:]:
        axes.set_ylabel("")
    figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=6, frameon=False, handlelength=3)
    return figure


def _alpha_figure(simulations: Simulations) -> Figure:
    figure = Figure(figsize=(5.5, 4), layout="constrained")
    axes = figure.subplots()
    curves = [simulations[1][label] for label in ("LSA", *OTHER_ALPHAS)]
    plot_curves(axes, curves, labels=["LSA(1.35)", *OTHER_ALPHAS])
    axes.set_title("Setup 1")
    axes.legend(frameon=False, handlelength=3)
    return figure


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
