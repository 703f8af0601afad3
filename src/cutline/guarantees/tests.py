"""Sequential tests of each item's true mean against any line. Intervals and settled verdicts invert them."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import Question
from cutline.scales.evidence import Evidence, distinct


class Tests(Protocol):
    """Each method gives an array over the items. Lines and bounds are in the scale's own units."""

    def log_e(self, line: float, mirrored: bool) -> Floats:
        """The log of an e-value for being above the line; or if `mirrored`, below it."""

    def bound(self, log_level: float, mirrored: bool) -> Floats:
        """The line at which `log_e` reaches the level: a lower bound, or if `mirrored` an upper one."""

    @property
    def apparent_side(self) -> Ints:
        """The side that the item's own values point to, with no prior."""


class MeanTests:
    """The scale's own tests, on each item's sums, with `out` of its values not yet returned."""

    def __init__(self, question: Question, evidence: Evidence, out: Ints | None = None) -> None:
        # Items in the same state are worked out once.
        firsts, self._state_of = distinct(*evidence.sums, *([] if out is None else [out]))
        states, waiting = evidence.take(firsts), 0 if out is None else out[firsts]
        self._scale = question.scale
        self._samples = [self._scale.sample(states, waiting, mirrored=each) for each in (False, True)]
        self.apparent_side = question.side_by_mean(states)[self._state_of]

    def log_e(self, line: float, mirrored: bool) -> Floats:
        working = np.asarray(self._scale.units(mirrored).working(line))
        return self._scale.log_e(self._samples[mirrored], working)[self._state_of]

    def bound(self, log_level: float, mirrored: bool) -> Floats:
        working = self._scale.lower_bound(self._samples[mirrored], log_level)
        return np.asarray(self._scale.units(mirrored).original(working)[self._state_of])
