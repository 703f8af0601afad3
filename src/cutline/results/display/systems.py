"""Each item's estimate under one system, drawn against that under the other."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cutline.results.display.ranking import SIDE_COLOURS
from cutline.results.systems import Comparison
from cutline.results.verdicts import Verdicts
from cutline.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_systems(axes: Axes, result: Verdicts, comparison: Comparison) -> None:
    """Times span orders of magnitude, which would hide a change of 5%. So their ratio is drawn instead."""
    old, new = result.columns["estimate_by_system"].T
    names = [printable(name) for name in comparison.names]
    heights = result.columns["estimate"] if comparison.is_ratio else new
    for side in reversed(result.question.sides):
        # The lowest side's colour is that of bad news.
        is_turned = comparison.lower_is_better and side != "within"
        colour = SIDE_COLOURS[("below" if side == "above" else "above") if is_turned else side]
        if (chosen := result.on(side) & np.isfinite(old + new)).any():
            label = f"{result.side_text(side)} ({result.on(side).sum():,})"
            axes.scatter(old[chosen], heights[chosen], 14, colour, alpha=0.6, linewidths=0, label=label)

    if comparison.is_ratio:
        axes.set_xscale("log")
        # Within a factor of four, a logarithmic axis would have too few ticks.
        if np.nanmax(heights, initial=1.0) > 4 * np.nanmin(heights, initial=1.0):
            axes.set_yscale("log")
        axes.update_datalim([(1, line) for line in (1, *result.question.edges)], updatex=False)
    axes.autoscale_view()
    axes.autoscale(False)
    for line, style in [(comparison.no_change, "-"), *((edge, "--") for edge in result.question.edges)]:
        if comparison.is_ratio:
            axes.axhline(line, color="0.3", linewidth=0.8, linestyle=style)
        else:
            axes.axline((0, line), slope=1, color="0.3", linewidth=0.8, linestyle=style)
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(f"{names[1]} / {names[0]}" if comparison.is_ratio else names[1], parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.collections:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="small")
