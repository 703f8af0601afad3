"""What a report is made from, and the words and numbers that its parts share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.items import Items
from cutline.question import NO_SIDE, Question
from cutline.results.changes import Changes
from cutline.results.result import Result, analysis_of, verdicts_of
from cutline.results.verdicts import Verdicts
from cutline.scales import Scale
from cutline.storage.settings import Settings
from cutline.wording import amount_text, number_text

DOUBTFUL_UNDER = 0.9
# Fewer wrong verdicts than this are mostly luck, so a saving is worked out for this many, as a floor.
FEWEST_ERRORS = 5.0
STATUSES = ("settled", "likely", "doubtful", "predicted", "unmeasured")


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
    settings: Settings
    paused: Bools
    askable: Bools
    costs: Floats | None
    forecast: list[tuple[float, float]]
    equal_budget: float | None
    old: Result | None = None
    changes: Changes | None = None

    @property
    def verdicts(self) -> Verdicts:
        return verdicts_of(self.result)

    @property
    def question(self) -> Question:
        return self.verdicts.question

    @property
    def items(self) -> Items:
        return analysis_of(self.result).items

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
        return self.verdicts.goal.side_names(self.question)

    @property
    def unit(self) -> str:
        """Of the budget."""
        spending = self.verdicts.spending
        return "in costs" if spending.has_costs else "tickets" if spending.samples > 1 else "measurements"

    def place(self, side: str) -> str:
        """Words such as "above 0.8", or "in the top 10"."""
        return self.verdicts.goal.place(self.question, side)


def about(expected: float) -> int:
    return int(expected + 0.5)


def two_digits(amount: float) -> float:
    return float(f"{amount:.2g}")


def roughly(amount: float) -> str:
    return amount_text(two_digits(amount))


def decimals(scale: Scale, estimate: float, low: float, high: float) -> int:
    """Enough to show two digits of the interval's width, and of an estimate close to an end of the scale."""
    size = high - low if 0 < high - low < math.inf else abs(estimate) / 1e4 or 1.0
    if scale.bounded:
        room = min(estimate - scale.low, scale.high - estimate)
        size = min(size, max(room, size / 1000) if room < scale.width / 20 else scale.width / 2)
    return 1 - math.floor(math.log10(size))


def estimate_texts(scale: Scale, estimate: float, low: float, high: float) -> tuple[str, str]:
    """An estimate and its interval. Both are empty where there is no estimate."""
    if math.isnan(estimate):
        return "", ""
    middle = (low + high) / 2 if scale.bounded else estimate
    places = decimals(scale, middle, low, high)
    interval = (
        "unbounded" if math.isinf(low) else f"{number_text(low, places)} to {number_text(high, places)}"
    )
    return number_text(estimate, decimals(scale, estimate, low, high)), interval
