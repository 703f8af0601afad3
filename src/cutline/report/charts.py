"""The geometry of the report's charts, in per cent of their width and height, so that they fit any page."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import NO_SIDE, Question, Side
from cutline.report.facts import Facts
from cutline.results.display.ranking import Ranking

_MOST_NAMED, _NAMED_OF_MORE = 60, 25
_MOST_COLUMNS, _LEAST_COLUMNS = 180, 60
_LABEL_ROOM = 8
# A side is "the few" if it has at most this share of the items.
_FEW = 0.2


class Stretch(NamedTuple):
    """The part of a scale that a chart shows."""

    low: float
    high: float

    def share(self, value: Any) -> Any:
        """How far along it a value lies, in per cent."""
        return np.round(100 * (np.clip(value, *self) - self.low) / (self.high - self.low), 2)

    def ticks(self, most: int = 6, *, whole: bool = False) -> list[tuple[float, str]]:
        from matplotlib.ticker import MaxNLocator

        locator = MaxNLocator(most, steps=(1, 2, 5, 10), integer=whole)
        values = [float(value) for value in locator.tick_values(*self)]
        step = values[1] - values[0]
        places = -math.floor(math.log10(step) + 0.01)
        form = f"z,.{max(places, 0)}f" if abs(places) <= 8 else "z.12g"
        inside = (value for value in values if self.low - step / 1000 <= value <= self.high + step / 1000)
        return [(self.share(value), format(value, form)) for value in inside]

    def marks(self, question: Question, most: int = 6, room: float = _LABEL_ROOM) -> dict[str, Any]:
        """The question's lines, and the ticks that leave them room."""
        digits = 3 + max(math.ceil(math.log10(max(map(abs, self)) / (self.high - self.low))) - 1, 0)
        lines = [
            {
                "label": f"{edge:.{digits if question.is_learned else 12}g}",
                "at": self.share(edge),
                "low": self.share(edge - question.tolerance),
                "high": self.share(edge + question.tolerance),
            }
            for edge in question.edges
        ]
        ticks = [tick for tick in self.ticks(most) if all(abs(tick[0] - line["at"]) > room for line in lines)]
        labels = [label for _, label in ticks] + [line["label"] for line in lines]
        return {"lines": lines, "ticks": ticks, "gutter": max(map(len, labels))}

    @classmethod
    def around(cls, question: Question, values: Floats) -> Stretch:
        points = np.r_[values[np.isfinite(values)], question.lines]
        low, high = float(points.min()), float(points.max())
        margin = max(0.04 * (high - low), 1e-12 * abs(high)) or 1.0
        return cls(max(low - margin, question.scale.low), min(high + margin, question.scale.high))


def lineup(facts: Facts) -> dict[str, Any]:
    """The items against the line and, in the same columns, the values gathered for them.

    Each side is thinned on its own, so that a few items are not lost among thousands.
    """
    verdicts, question, sides = facts.verdicts, facts.question, facts.verdicts.columns["side"]
    rankings = {}
    for number, side in enumerate(question.sides):
        if count := int(np.count_nonzero(sides == number)):
            alone = verdicts.columns | {"side": np.where(sides == number, number, NO_SIDE)}
            most = max(round(_MOST_COLUMNS * count / verdicts.judged), _LEAST_COLUMNS)
            rankings[side] = Ranking.of(dataclasses.replace(verdicts, columns=alone), most)
    shown = [verdict for ranking in rankings.values() for verdict in ranking.verdicts]
    effort = [each for ranking in rankings.values() for each in ranking.effort]
    positions = np.array(facts.items.positions_of(verdict.item for verdict in shown))
    estimates = verdicts.columns["estimate"][positions]
    stretch, efforts = Stretch.around(question, estimates), Stretch(0, max(*effort, 1))
    n = np.sort(verdicts.columns["n"])
    busiest, marks, effort_ticks = (
        math.ceil(len(n) / 10),
        stretch.marks(question),
        efforts.ticks(3, whole=True),
    )
    return {
        **marks,
        "positions": positions.tolist(),
        "across": np.round(100 * (np.arange(len(shown)) + 0.5) / len(shown), 3).tolist(),
        "up": stretch.share(estimates).tolist(),
        "effort": efforts.share(effort).tolist(),
        "groups": [(side, len(ranking.verdicts), ranking.measured) for side, ranking in rankings.items()],
        "effort_ticks": effort_ticks,
        "gutter": max(marks["gutter"], *(len(label) for _, label in effort_ticks)),
        "busiest": busiest,
        "busiest_share": n[-busiest:].sum() / max(n.sum(), 1),
        "unmeasured": int(np.sum(n == 0)),
        "fewest": int(n[n > 0].min(initial=n[-1])),
        "median": int(n[len(n) // 2]),
        "most": int(n[-1]),
    }


def named_items(facts: Facts) -> dict[str, Any] | None:
    """The few items that are the answer, if there is such a few, each with its estimate and interval."""
    if (few := _few(facts)) is None:
        return None
    tag, heading, positions = few
    columns, shown = (
        facts.verdicts.columns,
        positions if len(positions) <= _MOST_NAMED else positions[:_NAMED_OF_MORE],
    )
    estimate, low, high = (columns[name][shown] for name in ("estimate", "low", "high"))
    narrow = high - low <= np.median(high - low)
    stretch = Stretch.around(facts.question, np.r_[estimate, low[narrow], high[narrow]])
    return {
        **stretch.marks(facts.question, most=4, room=14),
        "tag": tag,
        "heading": heading,
        "count": len(positions),
        "rows": list(zip(shown.tolist(), *map(stretch.share, (estimate, low, high)), strict=True)),
    }


def _few(facts: Facts) -> tuple[str, str, Ints] | None:
    """The table's filter for them, their heading, and their positions, the most striking first."""
    verdicts, question = facts.verdicts, facts.question
    if facts.is_search:
        return ("show=found", "The items found", facts.found) if len(facts.found) else None
    side: Side = verdicts.sought
    if not question.is_learned:
        if not question.is_band and verdicts.on("below").sum() < verdicts.on("above").sum():
            side = "below"
        if not 0 < verdicts.on(side).sum() <= max(_FEW * verdicts.judged, _NAMED_OF_MORE):
            return None
    positions = np.flatnonzero(verdicts.on(side))
    merit = verdicts.columns["p_correct" if side == "within" else "estimate"][positions]
    order = np.argsort(merit if side == "below" else -merit, kind="stable")
    return f"side={side}", f"The items {facts.place(side)}", positions[order]
