"""Sequential sign tests of each item's median. They assume nothing about the shape of its values.

If the median is at or under a line, a value exceeds the line with a chance of at most ½. So the count of
those that do is tested as yes/no values are, against a rate of ½. Inverting that test gives an order
statistic.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import Question
from cutline.scales.base import Sample
from cutline.scales.binary import Binary


class SignTests:
    """`values` has an array for each item. One that is still `out` counts against every claim."""

    def __init__(self, question: Question, values: Sequence[Floats], out: Ints) -> None:
        self._n = np.array(list(map(len, values)), np.int64)
        self._trials, self._starts = self._n + out, np.cumsum(self._n) - self._n
        self._item_of = np.repeat(np.arange(len(values)), self._n)
        # The last entry lets an item with no value be indexed like any other.
        self._sorted = np.concatenate([*map(np.sort, values), [np.nan]])
        middles = self._sorted[self._starts + (self._n - 1) // 2], self._sorted[self._starts + self._n // 2]
        self.median = np.where(self._n > 0, np.sqrt(middles[0]) * np.sqrt(middles[1]), np.nan)
        self.apparent_side = question.side_of(self.median)

    def log_e(self, line: float, mirrored: bool) -> Floats:
        beyond = self._sorted[:-1] < line if mirrored else self._sorted[:-1] > line
        return sign_log_e(self._trials, np.bincount(self._item_of, beyond, len(self._n)))

    def bound(self, log_level: float, mirrored: bool) -> Floats:
        counts, groups = np.unique(self._trials, return_inverse=True)
        needed = np.array([_needed(count, log_level) for count in counts.tolist()])[groups]
        place = self._starts + (needed - 1 if mirrored else self._n - needed)
        return np.where(needed <= self._n, self._sorted.take(place, mode="clip"), np.inf if mirrored else 0.0)


def sign_log_e(trials: Ints, beyond: Floats | Ints) -> Floats:
    """The log e-value of so many values `beyond` a line."""
    share = beyond / np.maximum(trials, 1)
    return Binary().log_e(Sample(trials.astype(np.float64), share, 0 * share), np.asarray(0.5))


@functools.lru_cache(maxsize=4096)
def _needed(trials: int, log_level: float) -> int:
    """The fewest values beyond a line that reach the level; more than there are, if none do."""
    beyond = np.arange(trials // 2, trials + 1)
    return int(beyond[0] + np.count_nonzero(sign_log_e(np.full(len(beyond), trials), beyond) < log_level))
