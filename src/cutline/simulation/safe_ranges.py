"""The totals at which an item's index is sure to be under a level, so that it need not be computed.

For most policies the states (n, total) under a level form a convex region. So over a stretch of pulls, all
that lies between two chords is safe. The chords' ends come from the policy's own formula, by root finding,
and are kept in a cache of fixed size that many runs share.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.policies import APT, FWT, KLLSA, LSA, UCBE, OptKG, Uniform
from cutline.policies.base import Formula, Ranker
from cutline.question import Floats, Question
from cutline.simulation.compiling import apart, inner
from cutline.simulation.words import bit_length

# Up to this many yes/no values a safe range is too narrow to pay, so the index itself is kept.
EARLY = 512
_SLOT_BITS = 14
# Levels that agree in sign, exponent and the first 7 bits of the fraction share their safe ranges.
_DROPPED_BITS = np.uint64(45)
# Added to a level's size first, so that rounded levels don't crowd without end around 0.
_SMALL_LEVEL = 2.0**-8
_FAR = 1e30
# For each policy whose region is convex or nearly so, a constant c. An index that is a convex function of
# (n, total) plus c·ln n can exceed the level along a chord, by at most c·ln²(end/start)/8. For a convex
# function of √n·d plus a multiple of ln n, the region itself is convex, and c is 0.
_BENDS = {APT: 0.0, FWT: 0.0, LSA: 0.0, UCBE: 0.0, Uniform: 0.0, KLLSA: 0.5, OptKG: 1.0}


class SafeRanges(NamedTuple):
    """Means are taken about the origin. `slack` allows for their rounding; at infinity, nothing is safe.

    A range that reaches less than `narrowest` from the line, in total, counts as empty.
    A row of `known` holds a rounded level, the end of a stretch, and the intercept and slope of each chord.
    `early` holds the index at each (n, yeses), or NaN until it is needed.
    """

    centre: float
    lowest: float
    highest: float
    slack: float
    bend: float
    narrowest: float
    known: Floats
    early: Floats

    @classmethod
    def empty(cls, formula: Formula, question: Question, origin: float) -> SafeRanges:
        edge, scale = question.edges[0], question.scale
        slack = 1e-14 * (abs(origin) + abs(edge)) if _is_convex(formula, question) else math.inf
        # Opt-KG's formula dips between the counts that are nearest to the line.
        narrowest = 0.5 if isinstance(formula, OptKG) else 0.0
        means = edge - origin, scale.low - origin, scale.high - origin
        # Rows of an odd length don't compete for the same lines of the processor's cache.
        known, early = np.zeros((1 << _SLOT_BITS, 6)), np.full((EARLY + 1, EARLY + 9), np.nan)
        return cls(*means, slack, _BENDS.get(type(formula), 0.0), narrowest, known, early)


def _is_convex(formula: Formula, question: Question) -> bool:
    if isinstance(formula, OptKG):
        # Otherwise its index jumps where the guess turns.
        return question.edges == (0.5,) and formula.a == formula.b
    return not question.is_band and type(formula) in _BENDS


@inner
def round_down(level: float) -> float:
    """The level, rounded down to few enough digits that many runs meet the same one."""
    bits = np.float64(abs(level) + _SMALL_LEVEL).view(np.uint64)
    bits += np.uint64(level < 0.0) * ((np.uint64(1) << _DROPPED_BITS) - np.uint64(1))
    return math.copysign(
        np.uint64(bits >> _DROPPED_BITS << _DROPPED_BITS).view(np.float64) - _SMALL_LEVEL, level
    )


@inner
def safe_range(
    rule: Ranker, cache: SafeRanges, rounded: float, n: int
) -> tuple[int, float, float, float, float]:
    """Return `end`, a, b, c, d: after k values, n < k ≤ end, a total from a + b·k to c + d·k is safe."""
    # A stretch of about n^¾ keeps a chord within a fraction of one yes or no of the region's edge.
    shift = max((3 * bit_length(n) + 2) >> 2, 3)
    end = ((n >> shift) + 1) << shift
    mixed = (np.float64(rounded).view(np.uint64) >> np.uint64(24)) + np.uint64(end) * np.uint64(0x1000193)
    known, slot = cache.known, mixed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _SLOT_BITS)
    if (known[slot, 0] != rounded) | (known[slot, 1] != end):
        known[slot, 2], known[slot, 3] = _chord(rule, cache, rounded, max(end - (1 << shift), 1), end, -1.0)
        known[slot, 4], known[slot, 5] = _chord(rule, cache, rounded, max(end - (1 << shift), 1), end, 1.0)
        known[slot, 0], known[slot, 1] = rounded, end
    return end, known[slot, 2], known[slot, 3], known[slot, 4], known[slot, 5]


@apart
def _chord(
    rule: Ranker, cache: SafeRanges, rounded: float, start: int, end: int, sign: float
) -> tuple[float, float]:
    """The intercept and slope of the upper chord, or for a `sign` of −1 the lower."""
    if cache.slack == math.inf:
        return -sign * _FAR, 0.0
    bound = rounded - 1e-9 * (1.0 + abs(rounded)) - cache.bend * math.log(end / start) ** 2 / 8
    widest = cache.highest - cache.centre if sign > 0 else cache.centre - cache.lowest
    last = _safe_gap(rule, cache, bound, end, sign, widest)
    first = _safe_gap(rule, cache, bound, start, sign, widest) if last > 0.0 else 0.0
    if first == last == widest:
        return sign * _FAR, 0.0
    if not cache.slack < min(first, last) <= max(first, last) < _FAR:
        return -sign * _FAR, 0.0
    slope = (last * end - first * start) / (end - start)
    return sign * (first - slope) * start, cache.centre + sign * (slope - cache.slack)


@apart
def _safe_gap(rule: Ranker, cache: SafeRanges, bound: float, n: int, sign: float, widest: float) -> float:
    """Nearly the furthest that a mean can be from the line with an index under `bound`, or 0."""
    safe, unsafe, under, over = 0.0, widest, -math.inf, math.inf
    gap = min(max(cache.narrowest / n, 4 * cache.slack), widest)
    for attempt in range(24):
        excess = rule.rank(n, (cache.centre + sign * gap) * n, 0.0, 0, 0) - bound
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
