"""Which items are settled, kept up to date one result at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection

import numpy as np

from cutline.arrays import Floats
from cutline.guarantees.intervals import Guarantee, largest_rank, side_penalties, surplus
from cutline.guarantees.tests import NEAR_0, UNIT
from cutline.question import Question
from cutline.scales import Units
from cutline.scales.evidence import scatter_of

# A margin on a log e-value, for the rounding between a quick ceiling and the value itself.
_ROUNDING = 0.01


def quick_log_e(question: Question, origin: float, *, tight: bool) -> Callable[[int, float, float], float]:
    """From one item's sums to a ceiling on its log e-value. A `tight` one is all but the value itself."""
    scale, envelope = question.scale if question.envelope is None else UNIT, question.envelope
    # For each side, the lines that an item must be shown beyond, and whether they are mirrored.
    sides = [
        [(end, mirrored) for mirrored, end in enumerate(ends) if math.isfinite(end)]
        for ends in question.right_for
    ]
    penalties = (side_penalties(question) * tight).tolist()
    usual, least = [scale.units(False), scale.units(True)], -math.inf if envelope is None else NEAR_0

    def log_e(n: int, total: float, squares: float) -> float:
        mean, units = (origin * n + total) / n, usual
        if envelope is not None:
            low, high = map(float, envelope.around(mean, n))
            units = [Units(low, high - low), Units(high, low - high)]
        scatter = scatter_of(n, total, squares) / units[0].span ** 2

        def beyond(line: float, way: Units) -> float:
            return scale.log_e_ceiling(n, way.working(mean), scatter, max(way.working(line), least), tight)

        return float(
            max(
                min(beyond(line, units[mirrored]) for line, mirrored in lines) - penalty
                for lines, penalty in zip(sides, penalties, strict=True)
            )
        )

    return log_e


def least_useful(question: Question, guarantee: Guarantee, items: int) -> float:
    """A log e-value under this settles nothing, however many other items are settled."""
    together = 1 if guarantee.strict else items
    return max(guarantee.log_e_alone(question, items) - math.log(together), guarantee.log_level) - _ROUNDING


class SettledTracker:
    """The e-BH procedure, updated item by item. It starts from `log_e`, and `log_e_of` gives an item's anew.

    It ignores tickets that are out: an item that its results so far would settle should wait for them.
    """

    def __init__(
        self, question: Question, guarantee: Guarantee, log_e: Floats, log_e_of: Callable[[int], float]
    ) -> None:
        self._question, self._guarantee, self._log_e_of = question, guarantee, log_e_of
        self._needed = guarantee.ranks_needed(question, log_e, len(log_e))
        self._surplus = surplus(self._needed)
        self._cutoff = 1 if guarantee.strict else largest_rank(self._surplus)

    def _rank(self, position: int) -> int:
        log_e, items = self._log_e_of(position), len(self._needed)
        if log_e == -math.inf:
            return items + 1
        return int(self._guarantee.ranks_needed(self._question, np.array([log_e]), items)[0])

    def is_settled(self, position: int) -> bool:
        return bool(self._needed[position] <= self._cutoff)

    def update(self, positions: Collection[int]) -> set[int]:
        """Take in these items' new evidence. Returns the items that this reopens, besides themselves."""
        before = self._cutoff
        for position in positions:
            old = int(self._needed[position])
            new = self._needed[position] = self._rank(position)
            if new != old and not self._guarantee.strict:
                self._shift(old, new)
        if self._cutoff >= before:
            return set()
        return set(np.flatnonzero((self._needed > self._cutoff) & (self._needed <= before)).tolist())

    def _shift(self, old: int, new: int) -> None:
        if new < old:
            self._surplus[new:old] += 1
            self._cutoff += 1 + largest_rank(self._surplus[self._cutoff + 1 : old])
        else:
            self._surplus[old:new] -= 1
            if self._surplus[self._cutoff] < 0:
                self._cutoff = largest_rank(self._surplus[: self._cutoff])
