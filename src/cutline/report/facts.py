"""What a report is made from, and the words and numbers that its parts share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.items import Items
from cutline.items.features import numeric_features
from cutline.question import NO_SIDE, Question, Side
from cutline.report.failures import Failures
from cutline.report.text import estimate_texts
from cutline.results.changes import Changes
from cutline.results.display.feature_map import FeatureMap
from cutline.results.result import Result, analysis_of, verdicts_of
from cutline.results.systems import Comparison
from cutline.results.verdicts import Verdicts

DOUBTFUL_UNDER = 0.9
# Fewer wrong verdicts than this are mostly luck, so a saving is worked out for this many, as a floor.
FEWEST_ERRORS = 5.0
# Among many features, one is worth an axis if it explains this share of how the items differ.
_LEAST_HELP = 0.05
STATUSES = ("settled", "likely", "doubtful", "predicted", "unmeasured")


class OldStudy(NamedTuple):
    """The study that was named to compare with. `time` is that of its last ticket."""

    title: str
    time: datetime | None
    result: Result


@dataclass(frozen=True)
class Facts:
    """The arrays have a place for each item.

    Attributes:
        argument: the words that name the study in a command.
        askable: whether more budget could go to the item.
        costs: what its next ticket is expected to cost. None in a study without costs.
        forecast: pairs of some further budget and the wrong verdicts to expect after it, from none up.
        equal_budget: what equal repeats would spend to be as accurate, where that can be estimated.
        old, changes: the study that was named to compare with, and the comparison.
    """

    title: str
    argument: str
    result: Result
    failure_value: float | None
    paused: Bools
    askable: Bools
    failures: Failures
    costs: Floats | None = None
    forecast: Sequence[tuple[float, float]] = ()
    equal_budget: float | None = None
    old: OldStudy | None = None
    changes: Changes | None = None

    @property
    def verdicts(self) -> Verdicts:
        return verdicts_of(self.result)

    @property
    def question(self) -> Question:
        return self.verdicts.question

    @property
    def comparison(self) -> Comparison | None:
        return self.verdicts.comparison

    @property
    def items(self) -> Items:
        return analysis_of(self.result).items

    @property
    def has_verdicts(self) -> bool:
        """Verdicts that rest on nothing but failures, counted as values, are none."""
        return bool(self.verdicts.judged) and not 0 < self.failures.count == self.failures.total

    @property
    def is_about_mean(self) -> bool:
        """Whether the study's answer is the overall mean, and not the items' sides."""
        return self.verdicts.goal.is_about_the_mean

    @cached_property
    def map(self) -> FeatureMap | None:
        """Over the numeric features; or of more than two, over the two that helped most."""
        numeric = numeric_features(self.items)
        useful = [
            name for name, share in self.result.helped.items() if share >= _LEAST_HELP and name in numeric
        ]
        over = list(numeric) if len(numeric) <= 2 else useful[:2]
        return FeatureMap.of(analysis_of(self.result), over) if self.has_verdicts else None

    @cached_property
    def status(self) -> Ints:
        """Each item's place in `STATUSES`."""
        columns = self.verdicts.columns
        cases = {
            "unmeasured": columns["side"] == NO_SIDE,
            "predicted": columns["n"] == 0,
            "settled": columns["settled"],
            "doubtful": columns["p_correct"] < DOUBTFUL_UNDER,
        }
        return np.select(list(cases.values()), list(map(STATUSES.index, cases)), STATUSES.index("likely"))

    @cached_property
    def found(self) -> Ints:
        """The positions that a study with `find` selects, surest first."""
        found = self.verdicts.goal.found(self.verdicts.judgement)
        return np.zeros(0, np.int64) if found is None else found

    @property
    def is_search(self) -> bool:
        return self.verdicts.goal.found(self.verdicts.judgement) is not None

    @cached_property
    def side_names(self) -> dict[str, str]:
        if self.verdicts.given_comparison:
            return {side: self.verdicts.side_text(side) for side in self.question.sides}
        return self.verdicts.goal.side_names(self.question)

    @cached_property
    def sought(self) -> Side:
        """The side that the reader cares about. Between two systems, that is the worse one."""
        if (comparison := self.verdicts.given_comparison) and not self.is_search:
            worse = (side for side in self.question.sides if comparison.way_of(side) == "worse")
            return next(worse, self.verdicts.sought)
        return self.verdicts.sought

    def label(self, value: float, form: str) -> str:
        """A point on a chart's axis."""
        return self.comparison.change_text(value, unit=False) if self.comparison else format(value, form)

    @cached_property
    def spread(self) -> float:
        """About how wide an interval from one value would be, if the scale gave it one."""
        variances, means = (self.verdicts.columns[name] for name in ("variance", "mean"))
        if (variances > 0).any():
            return 4 * float(np.sqrt(np.nanmean(variances)))
        return 4 * float(np.nanstd(means)) if np.isfinite(means).any() else 0.0

    def texts(self, estimate: float, low: float, high: float) -> tuple[str, str]:
        """An estimate on the study's scale, and its interval."""
        if self.comparison and not math.isnan(estimate):
            width = min(high - low, self.comparison.resolution or math.inf)
            return self.comparison.change_text(estimate, width), self.comparison.interval_text(low, high)
        return estimate_texts(self.question.scale, estimate, low, high, self.spread)

    @property
    def unit(self) -> str:
        """Of the budget. Costs are in a unit that the study doesn't know."""
        spending = self.verdicts.spending
        return "" if spending.has_costs else "tickets" if spending.samples > 1 else "measurements"

    def place(self, side: str) -> str:
        """Words such as "above 0.8", or "in the top 10"."""
        if self.verdicts.given_comparison:
            return self.side_names[side]
        return self.verdicts.goal.place(self.question, side)
