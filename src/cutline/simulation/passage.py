"""First passage: measuring one item alone, until its index reaches a level."""

from __future__ import annotations

import functools
import threading
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.question import Question
from cutline.simulation.compiling import apart, compile_method, inner
from cutline.simulation.safe_ranges import SafeRanges, level_number, safe_range
from cutline.simulation.values import (
    BERNOULLI,
    Source,
    binary_digits,
    next_value,
    raise_if_stopped,
    yes_no_word,
)
from cutline.simulation.words import (
    bits_outside_bounds,
    bits_outside_lines,
    bytes_near_lines,
    count_ones,
    draw_words,
)

# Yes/no values are made a block at a time: 8 words of 64.
_BLOCK = 512
# `words` holds the values of `block`. `before` counts the ones before each word.
ITEM = np.dtype(
    [
        *((name, "i8") for name in ("position", "n", "block")),
        *((name, "f8") for name in ("chance", "total", "squares")),
        ("key", "u8"),
        ("before", "i8", 9),
        ("words", "u8", 8),
    ]
)
# For each place in a word, the counts of ones from `low` to under `high` have an index under `level`.
_BOUNDS = np.dtype([("low", "i2", 64), ("high", "i2", 64), ("level", "f8")])
_LEVELS_KEPT = 512
# A margin for single precision, in counts.
_ROUNDING = 1e-3
_ONE, _ALL = np.uint64(1), ~np.uint64(0)


class AnyValues(NamedTuple):
    """Draws one value at a time, and computes the index only where the total leaves the safe range."""

    ranges: SafeRanges
    source: Source
    words: NDArray[np.uint64]

    def first_passage(self, item: Any, level: float, rounded: float, last: int) -> float:
        """Make at least one pull, but none beyond the `last`. Return the index that the item ends with."""
        source, rule = self.source, self.ranges.rule
        n, total, squares = item.n, item.total, item.squares
        if source.kind == BERNOULLI:
            self.words[item.position] = yes_no_word(item.key, n >> 6, item.chance)
        while True:
            raise_if_stopped(source.stop)
            safe = safe_range(self.ranges, rounded, n)
            end, low, high = safe.end, safe.low, safe.high
            low_slope, high_slope = safe.low_slope, safe.high_slope
            while n < end:
                value = next_value(source, item.key, item.position, n, self.words) - rule.origin
                n, total, squares = n + 1, total + value, squares + value * value
                if n == last or not low + low_slope * n <= total <= high + high_slope * n:
                    index = rule.index_at(n, total, squares)
                    if n == last or index >= level:
                        item.n, item.total, item.squares = n, total, squares
                        return index


class YesNoValues(NamedTuple):
    """Tests 512 values at once, then the words among them that come near the edge, then single values.

    In the first block the safe range bends too much for a chord. So there the index of each (n, ones) is
    kept in `early`, with 0 for unknown, and each rounded level has exact `bounds`. `slope` is the line,
    in 1,024ths.
    """

    ranges: SafeRanges
    early: Floats
    slope: int
    bounds: Any
    stop: Ints

    def first_passage(self, item: Any, level: float, rounded: float, last: int) -> float:
        n, ones, words, before = item.n, np.int64(item.total), item.words, item.before
        low = low_slope = high = high_slope = 0.0
        while True:
            start = n & -_BLOCK
            if item.block != start:
                raise_if_stopped(self.stop)
                draw_words(item.key, start >> 6, binary_digits(item.chance), words)
                item.block = start
                for number in range(8):
                    before[number + 1] = before[number] + count_ones(words[number])
            done, to_last = np.uint64(n - start), np.uint64(last - 1 - start)
            k = done >> np.uint64(6)
            ones -= before[k] + count_ones(words[k] & ~(_ALL << (done & np.uint64(63))))
            near = _ALL
            if start:
                safe = safe_range(self.ranges, rounded, n)
                low_slope, high_slope = safe.low_slope, safe.high_slope
                low = safe.low + low_slope * start - ones + _ROUNDING
                high = safe.high + high_slope * start - ones - _ROUNDING
                # A slope outside [0, 1] moves a byte's worst corner, by no more than these margins.
                under = low + 4 * (abs(low_slope) + abs(low_slope - 1) - 1)
                over = high - 4 * (abs(high_slope) + abs(high_slope - 1) - 1)
                near = bytes_near_lines(words, before, under, low_slope, over, high_slope)
                near |= np.uint64(to_last < np.uint64(_BLOCK)) << (to_last >> np.uint64(3) & np.uint64(63))
            near &= _ALL << (done >> np.uint64(3))
            while near:
                k = np.uint64(count_ones(~near & (near - _ONE)) >> 3)
                near &= ~(np.uint64(255) << (k << np.uint64(3)))
                word, place, earlier = words[k], np.int64(k) << 6, before[k]
                if start:
                    under, over = low + low_slope * place - earlier, high + high_slope * place - earlier
                    doubts = bits_outside_lines(word, under, low_slope, over, high_slope)
                else:
                    bounds = self.bounds[level_number(rounded) % np.uint64(_LEVELS_KEPT), k]
                    if bounds.level != rounded:
                        _find_bounds(self, bounds, rounded, place)
                    doubts = bits_outside_bounds(word, earlier, bounds.low, bounds.high)
                doubts |= np.uint64(to_last >> np.uint64(6) == k) << (to_last & np.uint64(63))
                doubts &= _ALL << (done & np.uint64(63)) * np.uint64(done >> np.uint64(6) == k)
                while doubts:
                    upto = doubts ^ (doubts - _ONE)
                    at, total = start + place + count_ones(upto), ones + earlier + count_ones(word & upto)
                    index = _index(self, at, total)
                    if (index >= level) | (at == last):
                        item.n, item.total, item.squares = at, total, total
                        return index
                    doubts &= ~upto
            n, ones = start + _BLOCK, ones + before[8]


Passage: TypeAlias = AnyValues | YesNoValues
compile_method(AnyValues.first_passage)


def passage_for(rule: Any, question: Question, source: Source) -> Passage:
    yes_no = source.kind == BERNOULLI and rule.origin == 0.0
    ranges, early, bounds = _tables(rule, question, yes_no, threading.get_ident())
    if yes_no:
        return YesNoValues(ranges, early, int(np.clip(ranges.centre, 0, 1) * 1024), bounds, source.stop)
    return AnyValues(ranges, source, np.zeros(len(source.means), np.uint64))


@functools.lru_cache(maxsize=32)
def _tables(rule: Any, question: Question, yes_no: bool, thread: int) -> tuple[SafeRanges, Floats, Any]:
    """They fill as they are used, and serve a thread's later runs too."""
    # Rows of an odd length don't compete for the same lines of the processor's cache.
    early, bounds = np.zeros((2 * _BLOCK + 1, _BLOCK + 9)), np.zeros((_LEVELS_KEPT, 8), _BOUNDS)
    return SafeRanges.empty(rule, question, _BLOCK if yes_no else 8), early, bounds


@inner
def _index(passage: YesNoValues, n: int, ones: int) -> float:
    # A row is a distance from the line, so the states that runs meet lie on few pages of memory.
    at = np.uint64(_BLOCK + ones - (n * passage.slope >> 10)), np.uint64(n)
    index: float = passage.early[at] if n <= _BLOCK else 0.0
    if index == 0.0:
        index = passage.ranges.rule.index_at(n, np.float64(ones), np.float64(ones))
        if n <= _BLOCK:
            passage.early[at] = index
    return index


@apart
def _find_bounds(passage: YesNoValues, bounds: Any, level: float, place: Any) -> None:
    """Walk outward from the line for as long as the index is under the level."""
    bounds.level, level = level, level - 1e-9 * (1.0 + abs(level))
    for j in range(64):
        n = place + j + 1
        low = high = (n * passage.slope >> 10) + 1
        while high <= n and _index(passage, n, high) < level:
            high += 1
        while low > 0 and _index(passage, n, low - 1) < level:
            low -= 1
        bounds.low[j], bounds.high[j] = low, high
