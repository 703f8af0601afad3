"""The means at which an item's index is sure to be under a level, so that it need not be computed.

Most indexes grow with n, and with the mean's distance from the threshold. For those, what is safe at the end
of a stretch of pulls is safe throughout it. Corridors come from the policy's own formula, by bisection, and
are kept in a cache of fixed size that many runs share.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.policies import APT, FWT, KLLSA, LSA, UCBE, OptKG, Uniform
from cutline.policies.base import Formula, Ranker
from cutline.question import Floats, Ints, Question
from cutline.simulation.compiling import apart, bit_length, inner

_SLOTS = 1 << 15
# Levels that agree in sign, exponent and the first 7 bits of the fraction share their corridors.
_DROPPED_BITS = 45
_STRETCH_BITS = 12
_FAR = 1e200


class Corridors(NamedTuple):
    """Means are taken about the origin. `slack` allows for their rounding; at infinity, nothing is safe."""

    centre: float
    lowest: float
    highest: float
    slack: float
    tags: Ints
    ends: Floats

    @classmethod
    def empty(cls, formula: Formula, question: Question, origin: float) -> Corridors:
        edge, scale = question.edges[0], question.scale
        slack = 1e-14 * (abs(origin) + abs(edge)) if _grows(formula, question) else math.inf
        tags, ends = np.full(_SLOTS, -1), np.empty((_SLOTS, 2))
        return cls(edge - origin, scale.low - origin, scale.high - origin, slack, tags, ends)


def _grows(formula: Formula, question: Question) -> bool:
    if isinstance(formula, OptKG):
        # Otherwise its index jumps where the guess turns.
        return question.edges == (0.5,) and formula.a == formula.b
    return not question.is_band and isinstance(formula, (APT, FWT, KLLSA, LSA, UCBE, Uniform))


@inner
def corridor(rule: Ranker, cache: Corridors, level: float, n: int) -> tuple[int, float, float]:
    """Return `end`, `low` and `high`: from n + 1 to `end` values, a mean between the two is under the level."""
    # Stretches of a byte, then a word, then about n/64: each leaves a margin of about one yes or no.
    shift = 3 if n < 256 else max(bit_length(n) - 7, 6)
    end = ((n >> shift) + 1) << shift
    rung = np.float64(level).view(np.uint64) >> np.uint64(_DROPPED_BITS)
    stretch = (shift - 3) * 64 + (n >> shift)
    tag = (np.int64(rung) << _STRETCH_BITS) + stretch
    slot = np.uint64((np.int64(rung) * 0x9E37 + stretch) & (_SLOTS - 1))
    if cache.tags[slot] != tag:
        cache.ends[slot, 0], cache.ends[slot, 1] = _find(rule, cache, level, end)
        cache.tags[slot] = tag
    return end, cache.ends[slot, 0], cache.ends[slot, 1]


@apart
def _find(rule: Ranker, cache: Corridors, level: float, n: int) -> tuple[float, float]:
    if cache.slack == math.inf:
        return _FAR, -_FAR
    # The lowest level on this rung, less a margin for the formula's rounding.
    bits = np.float64(level).view(np.uint64) >> np.uint64(_DROPPED_BITS)
    floor = np.uint64((bits + np.uint64(level < 0.0)) << np.uint64(_DROPPED_BITS)).view(np.float64)
    bound = floor - abs(floor) * 2.0**-11 - 1e-9
    low, high = _FAR, -_FAR
    for side in range(2):
        sign = 1.0 - 2.0 * side
        safe, unsafe = 0.0, abs((cache.lowest if side else cache.highest) - cache.centre)
        gap = unsafe
        for _ in range(60):
            mean = cache.centre + sign * gap
            if rule.rank(n, mean * n, 0.0, 0) <= bound:
                safe = gap
            else:
                unsafe = gap
            if unsafe <= safe * 1.002:
                break
            gap = math.sqrt(safe * unsafe) if safe else min(unsafe / 32.0, 1024.0)
            if gap <= cache.slack + 1e-12:
                return _FAR, -_FAR
        if safe == 0.0:
            return _FAR, -_FAR
        reach = cache.centre + sign * (_FAR if safe == unsafe else safe - cache.slack)
        low, high = (reach, high) if side else (low, reach)
    return low, high
