"""The tests for exact values: a known value proves its own side, and nothing is proved of any other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import Question


class KnownTests(NamedTuple):
    """`values` is NaN where unknown, and may then be anything between the `ends`."""

    question: Question
    values: Floats
    ends: tuple[float, float]
    apparent_side: Ints

    def log_e(self, line: float, mirrored: bool) -> Floats:
        side = self.question.at(line).side_of(self.values)
        return np.where(side == (0 if mirrored else 1), np.inf, -np.inf)

    def bound(self, log_level: float, mirrored: bool) -> Floats:
        return np.where(np.isnan(self.values), self.ends[mirrored], self.values)
