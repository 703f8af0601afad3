"""A plan, drawn."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from cutline.display.curves import plot_curve, save_picture, tidy
from cutline.jobs.plan import Plan


def save_plan(path: Path, plan: Plan) -> None:
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", xlabel="budget", ylabel="wrong verdicts to expect", title=f"{plan.items:,} items")
    for number, (policy, curve, _, _) in enumerate(plan.forecasts):
        plot_curve(axes, number, policy, np.array(curve.budgets), curve.errors, curve.errors_se)
    tidy(axes)
    left, right = axes.get_xlim()
    if plan.target is not None:
        axes.axhline(plan.target, color="0.4", linewidth=0.8, label="target")
    if plan.reach < right:
        axes.axvspan(
            max(plan.reach, left), right, color="0.93", zorder=0, label="beyond what the pilot shows"
        )
    axes.set_xlim(left, right)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.legend(frameon=False, handlelength=3)
    save_picture(path, figure)
