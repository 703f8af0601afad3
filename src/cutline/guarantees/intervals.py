"""Intervals and settled verdicts: the guarantees, which need no prior.

With α = 1 − confidence, an interval ends where an item's e-value reaches 2/α, which makes it a confidence
sequence (Ville's inequality). Verdicts are settled by the e-BH procedure (Wang and Ramdas 2022): among K
items, the r with the largest e-values are settled, for the largest r at which each has at least K/(αr).
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.errors import CutlineError, brief, finite_number
from cutline.guarantees.tests import Tests
from cutline.question import NO_SIDE, Question


@dataclass(frozen=True)
class Guarantee:
    """With α = 1 − confidence: at most a share α of settled verdicts are wrong, on average.

    If `strict`, the chance that any is wrong is at most α.
    """

    confidence: float = 0.95
    strict: bool = False

    @classmethod
    def parse(cls, confidence: object, strict: object) -> Guarantee:
        level = finite_number("confidence", confidence)
        if not 0.5 <= level < 1:
            raise CutlineError(
                f"confidence must be at least 0.5 and under 1, such as 0.95, not {brief(level)}."
            )
        return cls(level, bool(strict))

    @property
    def log_level(self) -> float:
        """The log e-value at which one end of an interval lies."""
        return math.log(2 / (1 - self.confidence))

    def log_e_alone(self, question: Question, items: int) -> float:
        """The log e-value that settles a verdict on its own. With r settled together, 1/r of it does."""
        alpha = 1 - self.confidence
        return math.log(items / (alpha if question.envelope else question.scale.usable_alpha(alpha)))

    def ranks_needed(self, question: Question, log_e: Floats, items: int) -> Ints:
        """In e-BH, how many verdicts must be settled together for each of these to be among them.

        More than `items` means never.
        """
        needed = np.exp(np.minimum(self.log_e_alone(question, items) - log_e, math.log(items + 2)))
        return np.clip(np.ceil(needed), 1, items + 1).astype(np.int64)

    def settled(self, question: Question, log_e: Floats) -> Bools:
        needed = self.ranks_needed(question, log_e, len(log_e))
        return needed <= (1 if self.strict else largest_rank(surplus(needed)))


def surplus(needed: Ints) -> Ints:
    """For r = 0..K, the count of items whose e-value reaches K/(αr), less r."""
    items = len(needed)
    return np.cumsum(np.bincount(needed, minlength=items + 2)[: items + 1]) - np.arange(items + 1)


def largest_rank(surplus: Ints) -> int:
    """The largest r whose surplus is not negative, which is the e-BH cutoff; or −1."""
    enough = np.flatnonzero(surplus >= 0)
    return int(enough[-1]) if len(enough) else -1


def side_penalties(question: Question) -> Floats:
    """What comes off each side's log e-value. A mean within a band has two ways to be called wrongly."""
    return np.log([2.0, 1.0, 2.0] if question.is_band else [1.0, 1.0])


class Proof(NamedTuple):
    """The side that an item's interval supports, or `NO_SIDE`, and its log e-value for e-BH."""

    side: Ints
    log_e: Floats


class Bounds:
    """What the tests alone show about each item's mean: the side that they prove, and an interval."""

    def __init__(self, question: Question, guarantee: Guarantee, tests: Tests) -> None:
        self._question, self._tests, self._level = question, tests, guarantee.log_level
        # For each side, the log e-values for being above its lower end, and below its upper end.
        self._log_e = np.array(
            [
                [self._log_e_beyond(low, mirrored=False), self._log_e_beyond(high, mirrored=True)]
                for low, high in question.right_for
            ]
        )
        if question.is_band:
            # What is beyond the farther line is beyond the nearer one, though the bets may not show it.
            self._log_e[1] = np.maximum(self._log_e[1], [self._log_e[2, 0], self._log_e[0, 1]])

    def _log_e_beyond(self, line: float, mirrored: bool) -> Floats:
        if math.isinf(line):
            return np.full(len(self._tests.apparent_side), np.inf)
        return self._tests.log_e(line, mirrored)

    @property
    def log_e(self) -> Floats:
        """For the best supported side, however little it shows."""
        return np.asarray((self._log_e.min(axis=1) - side_penalties(self._question)[:, None]).max(axis=0))

    @functools.cached_property
    def proof(self) -> Proof:
        log_e = self._log_e.min(axis=1)
        columns = np.arange(log_e.shape[1])
        # Inside a tolerance two sides can both be shown right; then the mean decides.
        by_mean = self._tests.apparent_side
        side = np.where(log_e[by_mean, columns] >= self._level, by_mean, log_e.argmax(axis=0))
        best = log_e[side, columns]
        shown = best >= self._level
        best = best - side_penalties(self._question)[side]
        return Proof(np.where(shown, side, NO_SIDE), np.where(shown, best, -np.inf))

    @functools.cached_property
    def interval(self) -> tuple[Floats, Floats]:
        return self._end(mirrored=False), self._end(mirrored=True)

    def _end(self, mirrored: bool) -> Floats:
        end = self._tests.bound(self._level, mirrored)
        # The root is approximate, so make it agree exactly with the tests at the lines themselves.
        sign = -1.0 if mirrored else 1.0
        for ends, log_e in zip(self._question.right_for, self._log_e, strict=True):
            line = sign * ends[mirrored]
            if math.isfinite(line):
                # An exact value may lie on the line itself.
                past = np.where(np.isposinf(log_e[int(mirrored)]), -np.inf, math.nextafter(line, math.inf))
                passed = np.maximum(sign * end, past)
                end = sign * np.where(
                    log_e[int(mirrored)] >= self._level, passed, np.minimum(sign * end, line)
                )
        return end
