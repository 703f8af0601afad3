"""Sequential tests of each item's true mean against any line. Intervals and settled verdicts invert them."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import Question
from cutline.scales.envelope import Envelope
from cutline.scales.evidence import Evidence, distinct
from cutline.scales.range import Range

UNIT = Range(0.0, 1.0)
# A line that is outside an item's envelope counts as this share of the way in, which keeps e-values finite.
NEAR_0 = 1e-9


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


class EnvelopeTests:
    """For real values that aren't normal: the tests of a range, within each item's envelope."""

    def __init__(self, question: Question, envelope: Envelope, evidence: Evidence, out: Ints | None) -> None:
        n, mean = evidence.n, np.nan_to_num(evidence.mean, nan=envelope.least)
        self._low, high = envelope.around(mean, n)
        self._width, self._is_measured = high - self._low, n > 0
        share = (mean - self._low) / self._width
        within = Evidence(n, n * share, evidence.most_scatter / self._width**2 + n * share**2)
        self._samples = [UNIT.sample(within, 0 if out is None else out, mirrored=m) for m in (False, True)]
        self.apparent_side = question.side_by_mean(evidence)

    def log_e(self, line: float, mirrored: bool) -> Floats:
        share = UNIT.units(mirrored).working((line - self._low) / self._width)
        return np.where(self._is_measured, UNIT.log_e(self._samples[mirrored], share.clip(NEAR_0, 1)), 0.0)

    def bound(self, log_level: float, mirrored: bool) -> Floats:
        share = UNIT.units(mirrored).original(UNIT.lower_bound(self._samples[mirrored], log_level))
        return np.where(self._is_measured, self._low + share * self._width, np.inf if mirrored else -np.inf)


def tests_of(question: Question, evidence: Evidence, out: Ints | None = None) -> Tests:
    """The tests of the items' means, with `out` values of each not yet returned."""
    if question.envelope is None:
        return MeanTests(question, evidence, out)
    return EnvelopeTests(question, question.envelope, evidence, out)
