"""Each item then and now: from what the study kept of an earlier one, or from a comparison with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.items.features import earlier_of
from cutline.question import NO_SIDE, Side
from cutline.report.facts import Facts
from cutline.report.text import about, difference_texts, time_text
from cutline.results.earlier import matching_positions
from cutline.results.result import analysis_of, verdicts_of
from cutline.wording import counted, share_text

_MOST_LISTED = 10


class OverallChange(NamedTuple):
    title: str
    detail: str
    is_worse: bool


@dataclass(frozen=True)
class Since:
    """The arrays have a place for each item. An old `side` is of this study's line.

    Without the old study's values there are no `chances`: the new estimate leans on the old one, so the two
    can't be compared as if they were independent.

    Attributes:
        about: a sentence on the earlier study.
        change: how the overall mean moved, if that is known.
        comparable: whether both studies have one scale.
        marks: the groups that the table can show, such as the items that are surely worse.
        listed: the positions of those to name, the most striking first, out of `listable`.
        arrivals: for each side, how many items are on it that were not before.
    """

    about: str
    change: OverallChange | None
    estimate: Floats
    side: Ints
    comparable: bool
    chances: dict[str, Floats]
    marks: dict[str, Bools]
    shared: Bools
    listed: list[int]
    listable: int
    arrivals: list[tuple[Side, int]]

    def expected(self, chance: str) -> int:
        return about(float(np.nansum(self.chances[chance])))


def since_earlier(facts: Facts) -> Since | None:
    columns, question, count = facts.verdicts.columns, facts.question, len(facts.verdicts)
    side, chances, marks = np.full(count, NO_SIDE), {}, {}
    if facts.old is not None and facts.changes is not None:
        old, rows = (
            verdicts_of(facts.old.result),
            matching_positions(analysis_of(facts.old.result).items, facts.items.ids),
        )
        estimate, comparable = np.where(rows >= 0, old.columns["estimate"][rows], np.nan), True
        if question.is_learned and old.goal == facts.verdicts.goal:
            side = np.where(rows >= 0, old.columns["side"][rows], NO_SIDE)
        elif not question.is_learned:
            same = old.question.edges == question.edges
            side = np.where(same & (rows >= 0), old.columns["side"][rows], question.side_of(estimate))
        compared = facts.items.positions_of(change.item for change in facts.changes)
        for name in ("p_worse", "p_better", "p_crossed"):
            chances[name] = np.full(count, np.nan)
            chances[name][compared] = [getattr(change, name) for change in facts.changes]
            marks[name.removeprefix("p_")] = chances[name] >= facts.changes.certainty
    elif kept := earlier_of(facts.items):
        estimate, quantiles = kept[-1]
        comparable = quantiles is not None
        if quantiles is not None and not question.is_learned:
            side = question.side_of(quantiles[len(quantiles) // 2])
    else:
        return None
    shared = ~np.isnan(estimate) & (columns["side"] != NO_SIDE)
    if not shared.any():
        return None
    if (side != NO_SIDE).any():
        marks["differs"] = shared & (side != columns["side"])
    moved = np.abs(columns["estimate"] - estimate)
    among = marks.get("differs", shared & comparable)
    if chances:
        among = marks["worse"] if marks["worse"].any() else chances["p_worse"] >= 0.5
    order = np.lexsort([-moved, *([-chances["p_worse"].round(2)] if chances else [])])
    listed = order[among[order]][:_MOST_LISTED].tolist()
    moved_to = columns["side"][shared & (side != columns["side"])]
    arrivals = [(name, int(np.sum(moved_to == number))) for number, name in enumerate(question.sides)]
    words = _about(facts, estimate), _overall_change(facts)
    return Since(
        *words, estimate, side, comparable, chances, marks, shared, listed, int(among.sum()), arrivals
    )


def _about(facts: Facts, estimates: Floats) -> str:
    if (old := facts.old) is None:
        return f"Its estimates of these items averaged {np.nanmean(estimates):.3g}."
    overall, values = old.result.overall, int(verdicts_of(old.result).columns["n"].sum())
    mean = facts.texts(overall.estimate or 0.0, overall.low, overall.high)[0]
    when = f", the last on {time_text(old.time)}" if old.time else ""
    return (
        f"That study has {counted(len(old.result), 'item')} and {counted(values, 'value')}{when}. "
        f"Its overall mean is {mean}."
    )


def _overall_change(facts: Facts) -> OverallChange | None:
    if facts.changes is None:
        return None
    change, lower_is_better = facts.changes.overall, facts.changes.lower_is_better
    estimate = change.estimate or 0.0
    size, interval = difference_texts(estimate, change.low, change.high)
    is_clear = change.low > 0 or change.high < 0
    is_worse = is_clear and (estimate > 0) == lower_is_better
    title = f"Things got {'worse' if is_worse else 'better'}" if is_clear else "There is no clear change"
    detail = (
        f"The overall mean {'rose' if estimate > 0 else 'fell'} by {size.lstrip('+−')} "
        f"({share_text(facts.verdicts.confidence)} range of the change: {interval}). "
        f"{'Higher' if lower_is_better else 'Lower'} is worse."
    )
    return OverallChange(title, detail, is_worse)
