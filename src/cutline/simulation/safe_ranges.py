"""The totals at which an item's index is sure to be under a level, so that it need not be computed.

For most policies the states (n, total) under a level form a convex region. So over a stretch of pulls, all
that lies between two chords is safe. The chords' ends come from the policy's own formula, by root finding,
and are kept in a cache of fixed size that many runs share.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from cutline.policies.base import Rule
from cutline.policies.convexity import convexity
from cutline.question import Question
from cutline.simulation.compiling import CompiledRule, apart, inner
from cutline.simulation.words import bit_length, bits_of, float_of

# The cache has 2^14 slots, of 48 bytes each.
_BITS = 14
# Levels that agree in sign, exponent and the first 7 bits of the fraction share their safe ranges.
_DROPPED_BITS = np.uint64(45)
# Added to a level's size first, so that rounded levels don't crowd without end around 0.
_SMALL_LEVEL = 2.0**-8
_FAR = 1e30
# After k values, in the stretch up to `end`, a total from low + low_slope·k to high + high_slope·k is safe.
_RANGE = np.dtype(
    [("end", "i8"), *((name, "f8") for name in ("level", "low", "low_slope", "high", "high_slope"))]
)


class SafeRanges(NamedTuple):
    """`centre` is the line, and `lowest` and `highest` the scale's ends, each less the origin.

    `slack` allows for their rounding; at infinity, nothing is safe. `bend` and `narrowest` are the formula's
    `Convexity`. A stretch is at least 2^`least_shift` values long. `known` is the cache.
    """

    rule: CompiledRule
    centre: float
    lowest: float
    highest: float
    slack: float
    bend: float
    narrowest: float
    least_shift: int
    known: Any

    @classmethod
    def empty(cls, rule: Rule, question: Question, shortest: int) -> SafeRanges:
        edge, scale, origin = question.edges[0], question.scale, rule.origin
        shape = convexity(rule.formula, question)
        slack = 1e-14 * (abs(origin) + abs(edge)) if shape else math.inf
        means, known = (edge - origin, scale.low - origin, scale.high - origin), np.zeros(1 << _BITS, _RANGE)
        bend, narrowest = shape or (0.0, 0.0)
        return cls(CompiledRule.of(rule), *means, slack, bend, narrowest, shortest.bit_length() - 1, known)


@inner
def level_number(level: float) -> Any:
    """The same for all levels that round to one value, and consecutive for its neighbours."""
    return bits_of(abs(level) + _SMALL_LEVEL) >> _DROPPED_BITS


@inner
def round_down(level: float) -> float:
    """The level, rounded down to few enough digits that many runs meet the same one."""
    number = level_number(level) + np.uint64(level < 0.0)
    return math.copysign(float_of(number << _DROPPED_BITS) - _SMALL_LEVEL, level)


@inner
def safe_range(ranges: SafeRanges, rounded: float, n: int) -> Any:
    """The range, under a rounded level, of the stretch that follows the n-th value."""
    # A stretch of about n^¾ keeps a chord within a fraction of one yes or no of the region's edge.
    shift = (3 * bit_length(n) + 2) >> 2
    shift = shift if shift > ranges.least_shift else ranges.least_shift
    end = ((n >> shift) + 1) << shift
    mixed = (bits_of(rounded) >> np.uint64(24)) + np.uint64(end) * np.uint64(0x1000193)
    safe = ranges.known[mixed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _BITS)]
    if (safe.level != rounded) | (safe.end != end):
        safe.level, safe.end, start = rounded, end, end - (1 << shift)
        safe.low, safe.low_slope = _chord(ranges, rounded, start + (start == 0), end, -1.0)
        safe.high, safe.high_slope = _chord(ranges, rounded, start + (start == 0), end, 1.0)
    return safe


@apart
def _chord(ranges: SafeRanges, rounded: float, start: int, end: int, sign: float) -> tuple[float, float]:
    """The intercept and slope of the upper chord, or for a `sign` of −1 the lower."""
    if ranges.slack == math.inf:
        return -sign * _FAR, 0.0
    bound = rounded - 1e-9 * (1.0 + abs(rounded)) - ranges.bend * math.log(end / start) ** 2 / 8
    widest = ranges.highest - ranges.centre if sign > 0 else ranges.centre - ranges.lowest
    last = _safe_gap(ranges, bound, end, sign, widest)
    first = _safe_gap(ranges, bound, start, sign, widest) if last > 0.0 else 0.0
    if first == last == widest:
        return sign * _FAR, 0.0
    if not ranges.slack < min(first, last) <= max(first, last) < _FAR:
        return -sign * _FAR, 0.0
    slope = (last * end - first * start) / (end - start)
    return sign * (first - slope) * start, ranges.centre + sign * (slope - ranges.slack)


@apart
def _safe_gap(ranges: SafeRanges, bound: float, n: int, sign: float, widest: float) -> float:
    """Nearly the furthest that a mean can be from the line with an index under `bound`, or 0.

    The method is regula falsi. It runs inside a kernel, where SciPy's root finders can't be called.
    """
    safe, unsafe, under, over = 0.0, widest, -math.inf, math.inf
    gap = min(max(ranges.narrowest / n, 4 * ranges.slack), widest)
    for attempt in range(24):
        excess = ranges.rule.index_at(n, (ranges.centre + sign * gap) * n, 0.0) - bound
        if excess <= 0.0:
            over *= 0.5 if attempt > 2 and gap - safe < unsafe - gap else 1.0
            safe, under = gap, excess
        elif attempt == 0:
            return 0.0
        else:
            unsafe, over = gap, excess
        if unsafe - safe <= 0.05 * safe / math.sqrt(n):
            break
        if over == math.inf:
            gap = min(max(8 * safe, min(widest, 1.0) / math.sqrt(n)), widest)
        else:
            # A straight line's guess, kept off both ends so that each keeps closing in.
            gap = safe + (unsafe - safe) * min(max(under / (under - over), 0.002), 0.998)
    return safe
