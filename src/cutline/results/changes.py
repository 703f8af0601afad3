"""What changed between two studies of the same items."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief, finite_number, finite_or_none
from cutline.items import ItemId
from cutline.model.estimates import Estimate
from cutline.model.moves import independent_moves, moves
from cutline.question import NO_SIDE, Side
from cutline.results.display.text import estimate_numbers, line_text
from cutline.results.earlier import belief_for, matching_positions, of_one_mean, same_range
from cutline.results.result import Result, UnknownItem, analysis_of, verdicts_of
from cutline.wording import expected_text, percent, printable, share_text, text_table

_ROWS_SHOWN = 15


@dataclass(frozen=True, slots=True)
class Change:
    """One item in both studies. The chances are best guesses, and count a negligible move as none.

    Attributes:
        old, new: the two estimates.
        side: its verdict in the new study.
        p_worse, p_better: the chance that its true mean got worse, and better.
        p_crossed: the chance that its true mean is on another side of the new study's line than it was.
        p_regressed: the part of that in which it got worse.
        settled: whether its two intervals are apart, which shows a change with no prior.
        predicted: whether one of the studies never measured it.
    """

    item: ItemId
    old: float
    new: float
    side: Side
    p_worse: float
    p_better: float
    p_crossed: float
    p_regressed: float
    settled: bool
    predicted: bool


class Changes:
    """Iterate over it for a `Change` for each item that has a verdict in both studies, or look one up by id.

    Attributes:
        worse, better, crossed, regressed: the ids for which that is at least as likely as `certainty`,
            surest first.
        left_out: the new study's ids that lack a verdict in either study.
        overall: the mean of the compared items in the new study, less that in the old, with its interval.
    """

    def __init__(
        self,
        rows: list[Change],
        left_out: list[ItemId],
        means: tuple[Estimate, Estimate],
        *,
        certainty: float,
        lower_is_better: bool,
        line: str,
    ) -> None:
        self._means, self.overall, self.lower_is_better = means, _difference(*means), lower_is_better
        self._rows, self._line = {row.item: row for row in rows}, line
        self.left_out, self.certainty = left_out, certainty
        self.worse, self.better = self._likely("p_worse"), self._likely("p_better")
        self.crossed, self.regressed = self._likely("p_crossed"), self._likely("p_regressed")

    def _likely(self, chance: str) -> list[ItemId]:
        likely = [row for row in self if getattr(row, chance) >= self.certainty]
        return [row.item for row in sorted(likely, key=lambda row: -getattr(row, chance))]

    def _expected(self) -> dict[str, float]:
        return {name: sum(getattr(row, f"p_{name}") for row in self) for name in _LISTS}

    def records(self) -> list[dict[str, Any]]:
        """A plain dict for each item, which `pandas.DataFrame` and `polars.DataFrame` accept."""
        return [{name: getattr(row, name) for name in CHANGE_FIELDS} for row in self]

    def as_dict(self) -> dict[str, Any]:
        """As JSON data. `expected` has the sums of the chances."""
        lists = {name: getattr(self, name) for name in (*_LISTS, "left_out")}
        overall = {key: finite_or_none(value) for key, value in dataclasses.asdict(self.overall).items()}
        figures = {"overall": overall, "expected": self._expected()}
        return {"certainty": self.certainty, **lists, **figures, "items": self.records()}

    def __getitem__(self, item: ItemId) -> Change:
        if item not in self._rows:
            raise UnknownItem(f"{brief(item)} doesn't have a verdict in both studies. Look changes up by id.")
        return self._rows[item]

    def __contains__(self, item: object) -> bool:
        return item in self._rows

    def __iter__(self) -> Iterator[Change]:
        return iter(self._rows.values())

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        expected = {name: expected_text(count) for name, count in self._expected().items()}
        left_out = f" {len(self.left_out):,} more lack a verdict in one of them." if self.left_out else ""
        lines = [
            overall_text(self),
            f"Items in both studies: {len(self):,} ({self._line}).{left_out}",
            f"At least {share_text(self.certainty)} sure: {len(self.worse):,} worse, "
            f"{len(self.better):,} better; {len(self.crossed):,} crossed the line, "
            f"{len(self.regressed):,} of them for the worse.",
            f"Expected in all: {expected['worse']} worse, {expected['better']} better; "
            f"{expected['crossed']} crossed.",
        ]
        likeliest = sorted((row for row in self if row.p_worse >= 0.5), key=lambda row: -row.p_worse)
        if likeliest:
            headings = ("item", "now", "old", "new", "p_worse", "p_crossed", "settled")
            table = text_table(headings, list(map(_cells, likeliest[:_ROWS_SHOWN])), left=2)
            lines += ["", "Likeliest to have got worse:", table]
        if len(likeliest) > _ROWS_SHOWN:
            lines.append(f"… and {len(likeliest) - _ROWS_SHOWN:,} more that likely did.")
        return "\n".join(lines)


_LISTS = ("worse", "better", "crossed", "regressed")
CHANGE_FIELDS = tuple(field.name for field in dataclasses.fields(Change))


def _difference(old: Estimate, new: Estimate) -> Estimate:
    """The studies' errors are independent, so the distances to the intervals' ends add in squares."""
    before, after = old.estimate or 0.0, new.estimate or 0.0
    change = after - before
    low = change - math.hypot(after - new.low, old.high - before)
    return Estimate(change, low, change + math.hypot(new.high - after, before - old.low))


def overall_text(changes: Changes) -> str:
    overall = changes.overall
    way = "worse" if ((overall.estimate or 0.0) > 0) == changes.lower_is_better else "better"
    verdict = "is not clearly better or worse" if overall.low <= 0 <= overall.high else f"got {way}"
    old, new = (estimate_numbers(replace(overall, estimate=each.estimate))[0] for each in changes._means)
    change, low, high = estimate_numbers(overall)
    return f"The overall mean {verdict}: from {old} to {new}, a change of {change} ({low} to {high})."


def _mean_of(result: Result, positions: Ints) -> Estimate:
    if len(positions) == len(result):
        return result.overall
    return analysis_of(result).inference.posteriors.average(verdicts_of(result).confidence, positions)


def _cells(row: Change) -> tuple[str, ...]:
    side = f"{row.side} (predicted)" if row.predicted else row.side
    chances = percent(row.p_worse), percent(row.p_crossed)
    return (
        printable(row.item),
        side,
        f"{row.old:.3g}",
        f"{row.new:.3g}",
        *chances,
        "yes" if row.settled else "no",
    )


def compare(old: Result, new: Result, *, certainty: float = 0.9, lower_is_better: bool = False) -> Changes:
    """For each item, the chance that it got worse from `old` to `new`, and that it crossed the line.

    Items are matched by id, and the line is the new study's. Of `new`, only its own values are used, so
    it does no harm that it was given `old` as `earlier`.
    """
    if not (isinstance(old, Result) and isinstance(new, Result)):
        given = new if isinstance(old, Result) else old
        raise CutlineError(f"compare takes two results, as `study.result()` gives, not {brief(given)}.")
    if not 0.5 <= finite_number("certainty", certainty) < 1:
        raise CutlineError(f"certainty must be from 0.5 to under 1, such as 0.9, not {certainty:g}.")
    before, after = of_one_mean(old, "in compare"), of_one_mean(new, "in compare")
    if not same_range(before.question, after.question):
        raise CutlineError(
            f"The studies have the scales {before.question.scale} and {after.question.scale}, so their "
            "means can't be compared."
        )
    positions = matching_positions(before.items, after.items.ids)
    in_both = (positions >= 0) & (before.side[positions] != NO_SIDE) & (after.side != NO_SIDE)
    for which, analysis in (("old", before), ("new", after)):
        if not analysis.evidence.n.any():
            raise CutlineError(f"The {which} study has no values yet, so there is nothing to compare.")
    if not in_both.any():
        raise CutlineError(
            f"No item has a verdict in both studies. The old one's ids are like "
            f"{brief(before.items.ids[0])}, and the new one's like {brief(after.items.ids[0])}."
        )
    now, was = np.flatnonzero(in_both), positions[in_both]
    if before.has_population and after.has_population:
        belief = belief_for(before, after.question)
        strata, afresh = belief.strata_of(len(before.items))[was], after.belief.pooled(len(after.items))
        found = moves(belief, strata, before.evidence.take(was), afresh, after.evidence.take(now))
    else:
        found = independent_moves(before.inference.posteriors, was, after.inference.posteriors, now)

    first = {name: column[was] for name, column in verdicts_of(old).columns.items()}
    second = {name: column[now] for name, column in verdicts_of(new).columns.items()}
    fell, rose = second["high"] < first["low"], second["low"] > first["high"]
    # The model's cells can be too coarse for a change that the intervals show.
    sure = min(before.guarantee.confidence, after.guarantee.confidence)
    lower, higher = (
        _at_least(*each, sure) for each in ((found.lower, fell, rose), (found.higher, rose, fell))
    )
    is_exact = (first["low"] == first["high"]) & (second["low"] == second["high"])
    lower, higher = np.where(is_exact, fell, lower), np.where(is_exact, rose, higher)
    worse, better = (higher, lower) if lower_is_better else (lower, higher)
    columns = (
        first["estimate"],
        second["estimate"],
        np.array(after.question.sides)[second["side"]],
        worse,
        better,
        np.minimum(found.lower_side + found.higher_side, 1.0),
        np.minimum(found.higher_side if lower_is_better else found.lower_side, worse),
        fell | rose,
        (first["n"] == 0) | (second["n"] == 0),
    )
    ids = verdicts_of(new).ids_of(in_both)
    rows = [Change(*row) for row in zip(ids, *(column.tolist() for column in columns), strict=True)]
    return Changes(
        rows,
        verdicts_of(new).ids_of(~in_both),
        (_mean_of(old, was), _mean_of(new, now)),
        certainty=certainty,
        lower_is_better=lower_is_better,
        line=line_text(verdicts_of(new)),
    )


def _at_least(chance: Floats, shown: Any, refuted: Any, sure: float) -> Floats:
    return np.where(shown, np.maximum(chance, sure), np.where(refuted, np.minimum(chance, 1 - sure), chance))
