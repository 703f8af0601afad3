"""A result drawn with Matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cutline.results.display.feature_map import FeatureMap, draw_map
from cutline.results.display.ranking import SIDE_COLOURS, Ranking
from cutline.results.display.systems import draw_systems
from cutline.results.display.text import line_text
from cutline.results.verdicts import Verdicts
from cutline.wording import printable, share_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COLUMNS, _MOST_LABELS = 200, 30


def plot_result(result: Verdicts, axes: Axes | None, found: FeatureMap | None) -> Axes:
    """The map, or if there is none, the items in order."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(figsize=(8, 4.5), layout="constrained")[1]
    if found is not None:
        draw_map(axes, result, found)
    elif result.comparison:
        draw_systems(axes, result, result.comparison)
    else:
        _draw_ranking(axes, result)
    return axes


def _draw_ranking(axes: Axes, result: Verdicts) -> None:
    ranking = Ranking.of(result, _MOST_COLUMNS)
    for side in reversed(result.question.sides):
        for settled, predicted in ((True, False), (False, False), (False, True)):
            _draw_items(axes, ranking, side, settled, predicted)
    _draw_lines(axes, result)

    margin = 0.02 * (ranking.top - ranking.bottom)
    axes.set_ylim(ranking.bottom - margin, ranking.top + margin)
    axes.set_ylabel(f"estimate and {share_text(result.confidence)} interval")
    shown = len(ranking.verdicts)
    if shown <= _MOST_LABELS:
        labels = [printable(verdict.item, 24) for verdict in ranking.verdicts]
        axes.set_xticks(ranking.ranks, labels, rotation=45, ha="right", parse_math=False, usetex=False)
        axes.set_xlim(0.5, max(shown, 1) + 0.5)
    else:
        thinned = f" ({shown} of {ranking.measured:,} shown)" if shown < ranking.measured else ""
        axes.set_xlabel(f"items in order of estimate{thinned}")
    if not shown:
        axes.text(0.5, 0.9, "nothing has been measured", transform=axes.transAxes, ha="center")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize="small")


def _draw_items(axes: Axes, ranking: Ranking, side: str, settled: bool, predicted: bool) -> None:
    chosen = [
        (rank, verdict.estimate, max(verdict.low, 2 * ranking.bottom - ranking.top), verdict.high)
        for rank, verdict in zip(ranking.ranks, ranking.verdicts, strict=True)
        if (verdict.side, verdict.settled, verdict.predicted) == (side, settled, predicted)
    ]
    if not chosen:
        return
    ranks, estimates, lows, highs = zip(*chosen, strict=True)
    # An unbounded interval runs off the axes; an infinite line would not be drawn at all.
    highs = tuple(min(high, 2 * ranking.top - ranking.bottom) for high in highs)
    colour, few = SIDE_COLOURS[side], len(ranking.verdicts) <= 2 * _MOST_LABELS
    if not predicted:
        alpha = 0.6 if settled else 0.25
        axes.vlines(ranks, lows, highs, colors=colour, alpha=alpha, linewidth=3 if few else 1.4)
    axes.plot(
        ranks,
        [ranking.clip(estimate) for estimate in estimates],
        "x" if predicted else "o",
        color=colour,
        markerfacecolor=colour if settled else "white",
        markersize=6 if few else 3,
        markeredgewidth=1.2 if few else 0.7,
        label=f"{side}, settled" if settled else f"{side}, predicted" if predicted else side,
    )


def _draw_lines(axes: Axes, result: Verdicts) -> None:
    question = result.question
    for number, edge in enumerate(question.edges):
        axes.axhline(edge, color="0.15", linewidth=1, label=None if number else line_text(result))
        if question.tolerance:
            axes.axhspan(edge - question.tolerance, edge + question.tolerance, color="0.9", zorder=0)
