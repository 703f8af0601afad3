"""Lemma 19: a band that a running mean stays inside at all times."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.errors import whole_number
from cutline.theory.domain import checked_parameter

LONGEST_BAND = 10**7


class Band(NamedTuple):
    """`radius[t − 1]` is the half-width after t values. `failure` bounds the chance of ever leaving it."""

    radius: Floats
    failure: float


def confidence_band(length: int, a: float, b: float) -> Band:
    """Lemma 19's variable-confidence-level bound, √((a + b·ln(L/t))/t) at once for all t ≤ L = `length`.

    For the mean of independent values in [0, 1] with one distribution, a > 0 and b > 0. `failure` is
    4·exp(−a/2)/(1 − 2^(−b/2)). It is not capped at 1, which it exceeds whenever a < 2.77.
    """
    length = whole_number("length", length, most=LONGEST_BAND)
    a, b = checked_parameter("a", a), checked_parameter("b", b)
    times = np.arange(1, length + 1)
    radius = np.sqrt((a + b * np.log(length / times)) / times)
    return Band(radius, -4 * math.exp(-a / 2) / math.expm1(-b / 2 * math.log(2)))
