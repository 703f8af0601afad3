"""A result of two systems, in words of worse and better."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cutline.errors import CutlineError
from cutline.model.estimates import Estimate
from cutline.question import Question, Side
from cutline.scales import Scale
from cutline.scales.positive import Positive
from cutline.wording import number_text


@dataclass(frozen=True, slots=True)
class SystemEstimate:
    """One system's count of values for an item, and its mean; on scale "positive", its median."""

    n: int
    estimate: float | None


@dataclass(frozen=True)
class Comparison:
    """The second of `names` is compared with the first. `scale` is that of their values."""

    names: tuple[str, str]
    lower_is_better: bool
    scale: Scale
    question: Question

    @property
    def is_ratio(self) -> bool:
        return isinstance(self.scale, Positive)

    @property
    def no_change(self) -> float:
        return float(self.is_ratio)

    @property
    def resolution(self) -> float | None:
        """The `width` at which to show an item's change: whole points, or tenths of a percent."""
        return 0.02 if self.is_ratio else 0.2 if self.scale.is_yes_no else None

    def way(self, change: float) -> str:
        """Either "worse" or "better", for a difference or a ratio that is not `no_change`."""
        return "worse" if (change > self.no_change) == self.lower_is_better else "better"

    def way_of(self, side: Side) -> str | None:
        """Which way all the items on a side have changed. None if the side has room for both."""
        cuts, number = (-math.inf, *self.question.edges, math.inf), self.question.number_of(side)
        if cuts[number] < self.no_change < cuts[number + 1]:
            return None
        return self.way(math.inf if cuts[number] >= self.no_change else -math.inf)

    def side_that_is(self, way: str) -> Side:
        side: Side = "above" if self.way(math.inf) == way else "below"
        if self.way_of(side) != way:
            raise CutlineError(
                f"This study's threshold doesn't tell items that are {way} from unchanged ones. "
                "Use side 'above' or 'below'; or for both ways, start a study with a band."
            )
        return side

    def word(self, side: Side) -> str:
        """Such as "worse", "level" or "not worse"."""
        if (way := self.way_of(side)) is None:
            return (
                "level" if side == "within" else f"not {self.way(math.inf if side == 'below' else -math.inf)}"
            )
        if side == "within":
            return f"a little {way}"
        # A mean that is exactly on a line is above it.
        return f"{way} or equal" if side == "above" and self.question.edges[-1] == self.no_change else way

    def _shown(self, change: float) -> float:
        """In percent or in points, where those are the custom."""
        return (change - self.no_change) * (100 if self.is_ratio or self.scale.is_yes_no else 1)

    @property
    def _unit(self) -> str:
        return "%" if self.is_ratio else " points" if self.scale.is_yes_no else ""

    def change_text(self, change: float, width: float | None = None, *, unit: bool = True) -> str:
        """Such as "-3.2 points" or "+5.1%": to two digits of its interval's `width`, or else three."""
        shown = self._shown(change)
        if width is None or not 0 < width < math.inf:
            text = f"{shown:z,.0f}" if 1000 <= abs(shown) < 1e12 else f"{shown:z.3g}"
        else:
            places = 1 - math.floor(math.log10(self._shown(self.no_change + width) or width))
            text = number_text(shown, places, abs(shown))
        return "+" * (shown > 0) + text + self._unit * (unit or self.is_ratio)

    def interval_text(self, low: float, high: float) -> str:
        if math.isinf(high - low):
            return "unbounded"
        return " to ".join(self.change_text(end, high - low, unit=False) for end in (low, high))

    def value_text(self, value: float) -> str:
        """One system's estimate."""
        return f"{value:.0%}" if self.scale.is_yes_no else f"{value:z.4g}"

    def headline(self, overall: Estimate) -> str:
        """The overall change, as a sentence."""
        old, new = self.names
        if overall.estimate is None:
            return f"No item has a value of both {old} and {new} yet."
        change = self.change_text(overall.estimate, overall.high - overall.low)
        figures = f"{change} ({self.interval_text(overall.low, overall.high)})"
        if overall.low <= self.no_change <= overall.high:
            return f"Overall, {new} is not clearly better or worse than {old}: {figures}."
        return f"Overall, {new} is {self.way(overall.estimate)} than {old}: {figures}."
