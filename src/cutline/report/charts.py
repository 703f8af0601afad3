"""The geometry of the report's charts, in per cent of their width and height, so that they fit any page."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import NO_SIDE, Question
from cutline.report.facts import Facts
from cutline.results.display.ranking import Ranking

_MOST_NAMED, _NAMED_OF_MORE = 60, 25
_MOST_COLUMNS, _LEAST_COLUMNS = 180, 60
_LABEL_ROOM, _MOST_DOTS = 8, 1500
# A side is "the few" if it has at most this share of the items.
_FEW = 0.2


class Stretch(NamedTuple):
    """The part of a scale that a chart shows."""

    low: float
    high: float

    def share(self, value: Any) -> Any:
        """How far along it a value lies, in per cent."""
        return np.round(100 * (np.clip(value, *self) - self.low) / (self.high - self.low), 2)

    def ticks(
        self, most: int = 6, *, whole: bool = False, label: Callable[[float, str], str] = format
    ) -> list[tuple[float, str]]:
        from matplotlib.ticker import MaxNLocator

        locator = MaxNLocator(most, steps=(1, 2, 5, 10), integer=whole)
        values = [float(value) for value in locator.tick_values(*self)]
        step = values[1] - values[0]
        places = -math.floor(math.log10(step) + 0.01)
        form = f"z,.{max(places, 0)}f" if abs(places) <= 8 else "z.12g"
        inside = (value for value in values if self.low - step / 1000 <= value <= self.high + step / 1000)
        return [(self.share(value), label(value, form)) for value in inside]

    def marks(self, facts: Facts, most: int = 6, room: float = _LABEL_ROOM) -> dict[str, Any]:
        """The question's lines, and the ticks that leave them room."""
        question = facts.question
        digits = 3 + max(math.ceil(math.log10(max(map(abs, self)) / (self.high - self.low))) - 1, 0)
        lines = [
            {
                "label": facts.label(edge, f".{digits if question.is_learned else 12}g"),
                "at": self.share(edge),
                "low": self.share(edge - question.tolerance),
                "high": self.share(edge + question.tolerance),
            }
            for edge in question.edges
        ]
        ticks = [
            tick
            for tick in self.ticks(most, label=facts.label)
            if all(abs(tick[0] - line["at"]) > room for line in lines)
        ]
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
        stretch.marks(facts),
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
    if (few := the_few(facts)) is None:
        return None
    tag, heading, positions = few
    columns, shown = (
        facts.verdicts.columns,
        positions if len(positions) <= _MOST_NAMED else positions[:_NAMED_OF_MORE],
    )
    estimate, low, high = (columns[name][shown] for name in ("estimate", "low", "high"))
    narrow = np.isfinite(high - low) & (high - low <= np.median(high - low))
    stretch = Stretch.around(facts.question, np.r_[estimate, low[narrow], high[narrow]])
    return {
        **stretch.marks(facts, most=4, room=14),
        "tag": tag,
        "heading": heading,
        "count": len(positions),
        "rows": list(zip(shown.tolist(), *map(stretch.share, (estimate, low, high)), strict=True)),
    }


class Few(NamedTuple):
    """The items that are the answer, the most striking first. `tag` is the table's filter for them."""

    tag: str
    heading: str
    positions: Ints


def the_few(facts: Facts) -> Few | None:
    verdicts, question, side = facts.verdicts, facts.question, facts.sought
    if facts.is_about_mean:
        return None
    if facts.is_search:
        return Few("show=found", "The items found", facts.found) if len(facts.found) else None
    if not (question.is_learned or facts.comparison):
        if not question.is_band and verdicts.on("below").sum() < verdicts.on("above").sum():
            side = "below"
        if verdicts.on(side).sum() > max(_FEW * verdicts.judged, _NAMED_OF_MORE):
            return None
    if not len(positions := np.flatnonzero(verdicts.on(side))):
        return None
    merit = verdicts.columns["p_correct" if side == "within" else "estimate"][positions]
    order = np.argsort(merit if side == "below" else -merit, kind="stable")
    return Few(
        f"side={side}",
        f"The items {'that are ' * bool(facts.comparison)}{facts.place(side)}",
        positions[order],
    )


def old_against_new(facts: Facts) -> dict[str, Any] | None:
    """Each item's estimates under two systems, on one scale. Times and sizes are drawn by their logs."""
    if (comparison := facts.comparison) is None:
        return None
    columns, random = facts.verdicts.columns, np.random.default_rng(0)
    points = np.log10(columns["estimate_by_system"]) if comparison.is_ratio else columns["estimate_by_system"]
    if not len(known := np.flatnonzero(np.isfinite(points).all(axis=1))):
        return None
    changed = facts.verdicts.changed("worse") | facts.verdicts.changed("better")
    # Those that changed are drawn last, on top, and are the last to be left out.
    shown = known[np.lexsort([random.random(len(known)), changed[known]])][-_MOST_DOTS:]
    low, high = float(points[shown].min()), float(points[shown].max())
    margin = 0.05 * (high - low) or 0.5
    stretch = Stretch(low - margin, high + margin)
    crowded = len(np.unique(points[shown], axis=0)) < 0.8 * len(shown)
    at = stretch.share(points[shown]) + crowded * random.uniform(-1.5, 1.5, (len(shown), 2))
    if comparison.is_ratio and high - low > 1:
        ticks = stretch.ticks(whole=True, label=lambda value, _: f"{10**value:g}")
    elif comparison.is_ratio:
        plain = Stretch(*(10**end for end in stretch))
        ticks = [
            (stretch.share(math.log10(float(text.replace(",", "")))), text) for _, text in plain.ticks(4)
        ]
    else:
        ticks = stretch.ticks(4, label=lambda value, _: comparison.value_text(value))
    return {
        "names": comparison.names,
        "dots": list(zip(shown.tolist(), *at.round(2).T.tolist(), strict=True)),
        "among": len(known),
        "crowded": crowded,
        "ticks": ticks,
        "gutter": max((len(label) for _, label in ticks), default=0),
    }
