"""The items that have a verdict, in order of estimate, thinned to what one picture can show."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cutline.question import NO_SIDE
from cutline.results.verdicts import Verdict, Verdicts

# From Okabe and Ito's palette, which holds up under colour blindness.
SIDE_COLOURS = {"below": "#D55E00", "within": "#009E73", "above": "#0072B2"}
_OUTLYING_SHARE, _MARGIN = 0.02, 0.08


@dataclass(frozen=True)
class Ranking:
    """Neighbours in rank share a column, and the middle one stands for them.

    Attributes:
        verdicts, ranks: each column's item, and its rank from 1.
        effort: each column's mean number of values, over all of its items.
        measured: how many items there are in all the columns.
        bottom, top: the stretch of the scale to show. Intervals, and a few outliers, may pass it.
    """

    verdicts: list[Verdict]
    ranks: list[int]
    effort: list[float]
    measured: int
    bottom: float
    top: float

    @classmethod
    def of(cls, result: Verdicts, most_columns: int) -> Ranking:
        n = result.columns["n"]
        measured = np.flatnonzero(result.columns["side"] != NO_SIDE)
        order = measured[np.argsort(result.columns["estimate"][measured], kind="stable")]
        walls = np.linspace(0, len(order), min(len(order), most_columns) + 1).round().astype(np.int64)
        middles = (walls[:-1] + walls[1:]) // 2
        effort = np.diff(np.r_[0, np.cumsum(n[order])][walls]) / np.diff(walls)
        verdicts = result.take(order[middles])
        return cls(verdicts, (middles + 1).tolist(), effort.tolist(), len(order), *_view(result, verdicts))

    def clip(self, value: float | None) -> float:
        return min(max(value or 0.0, self.bottom), self.top)


def _view(result: Verdicts, verdicts: list[Verdict]) -> tuple[float, float]:
    """Take in the lines, nearly all the estimates, and the narrower half of the intervals."""
    question = result.question
    scale, points = question.scale, np.ravel(question.right_for).tolist()
    if not verdicts and scale.bounded:
        return scale.low, scale.high
    outliers = int(_OUTLYING_SHARE * len(verdicts))
    usual = verdicts[outliers : len(verdicts) - outliers]
    points += [verdict.estimate for verdict in usual]
    for verdict in sorted(usual, key=lambda verdict: verdict.high - verdict.low)[: (len(usual) + 1) // 2]:
        points += [verdict.low, verdict.high]
    finite = [point for point in points if np.isfinite(point)]
    bottom, top = min(finite), max(finite)
    margin = max(_MARGIN * (top - bottom), 1e-12 * abs(top)) or 1.0
    return max(bottom - margin, scale.low), min(top + margin, scale.high)
