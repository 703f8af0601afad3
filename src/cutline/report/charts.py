"""The geometry of the report's charts, in per cent of their width and height, so that they fit any page."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from cutline.display.ranking import Ranking
from cutline.display.text import verdict_cells
from cutline.verdicts import Verdicts

_MOST_COLUMNS = 150
_LABEL_HEIGHT = 7


def charts(result: Verdicts) -> dict[str, Any]:
    """The items against the line and, in the same columns, the values gathered for them."""
    ranking, question = Ranking.of(result, _MOST_COLUMNS), result.question
    bottom, top, count = ranking.bottom, ranking.top, len(ranking.verdicts)

    def y(value: float | None) -> float:
        return round(100 * (top - ranking.clip(value)) / (top - bottom), 2)

    tallest = max(ranking.effort)
    columns = [
        {
            "x": round(100 * (number + 0.5) / count, 3),
            "estimate": y(verdict.estimate),
            "low": y(verdict.low),
            "high": y(verdict.high),
            "effort": round(100 - 100 * effort / tallest, 2),
            "verdict": verdict,
            "cells": verdict_cells(verdict),
        }
        for number, (verdict, effort) in enumerate(zip(ranking.verdicts, ranking.effort, strict=True))
    ]
    lines = [
        {
            "label": f"{edge:.12g}",
            "y": y(edge),
            "top": y(edge + question.tolerance),
            "bottom": y(edge - question.tolerance),
        }
        for edge in question.edges
    ]
    ticks = [
        (y(value), label)
        for value, label in _ticks(bottom, top, MaxNLocator(6, steps=(1, 2, 5, 10)))
        if all(abs(y(value) - y(edge)) > _LABEL_HEIGHT for edge in question.edges)
    ]
    effort_ticks = _ticks(0, tallest, MaxNLocator(4, steps=(1, 2, 5, 10), integer=True))
    labels = [label for _, label in ticks + effort_ticks] + [str(line["label"]) for line in lines]
    n = np.sort(result.columns["n"][result.columns["n"] > 0])
    busiest = math.ceil(len(n) / 10)
    return {
        "columns": columns,
        "lines": lines,
        "ticks": ticks,
        "effort_ticks": [(round(100 - 100 * value / tallest, 2), label) for value, label in effort_ticks],
        "gutter": max(map(len, labels)),
        "outliers": any(ranking.clip(verdict.estimate) != verdict.estimate for verdict in ranking.verdicts),
        "busiest": busiest,
        "busiest_share": n[-busiest:].sum() / n.sum(),
        "fewest": int(n[0]),
        "median": int(n[len(n) // 2]),
        "most": int(n[-1]),
    }


def _ticks(bottom: float, top: float, locator: MaxNLocator) -> list[tuple[float, str]]:
    values = [float(value) for value in locator.tick_values(bottom, top)]
    step = values[1] - values[0]
    places = -math.floor(math.log10(step) + 0.01)
    form = f"z,.{max(places, 0)}f" if abs(places) <= 8 else "z.12g"
    slack = step / 1000
    return [(value, format(value, form)) for value in values if bottom - slack <= value <= top + slack]
