"""Measuring one item alone, until its index reaches a level."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cutline.policies.base import Ranker
from cutline.question import Ints
from cutline.simulation.compiling import apart, inner
from cutline.simulation.plain import RunState
from cutline.simulation.safe_ranges import EARLY, SafeRanges, round_down, safe_range
from cutline.simulation.values import (
    BERNOULLI,
    Source,
    next_value,
    raise_if_stopped,
    yes_no_word,
    yes_no_words,
)
from cutline.simulation.words import count_ones, outside_lines

# Each row holds 512 of one item's yes/no values as 8 words, then 8 words of working space, the item's key,
# and 1 + the number of the block that the values came from.
RecentValues: TypeAlias = NDArray[np.uint64]

RECENT_SHAPE = (256, 18)
# A margin for single precision, in counts.
_ROUNDING = 1e-3
_ONE = np.uint64(1)


@inner
def first_passage(
    rule: Ranker,
    source: Source,
    run: RunState,
    cache: SafeRanges,
    recent: RecentValues,
    item: int,
    level: float,
    most: int,
) -> float:
    """Make at least one pull and at most `most`, and return the index that the item ends with."""
    n, key = run.n[item], run.keys[item]
    if source.kind != BERNOULLI or run.origin != 0.0:
        return _by_values(rule, source, run, cache, item, level, n + most)
    row, ones = recent[item & (RECENT_SHAPE[0] - 1)], int(run.total[item])
    chance, last, index = source.means[item], n + most, -np.inf
    while n < min(EARLY, last) and index < level:
        word = _values_from(row, source.stop, key, chance, n)
        n, ones, index = _by_table(rule, cache, word, n, ones, level, min((n | 63) + 1, last))
    if n == run.n[item] or (n < last and index < level):
        n, ones, index = _by_words(rule, cache, row, source.stop, key, chance, n, ones, level, last)
    run.n[item], run.total[item], run.squares[item] = n, ones, ones
    return index


@inner
def _values_from(row: RecentValues, stop: Ints, key: Any, chance: float, n: int) -> Any:
    """An item's yes/no values from the n-th to the end of its word, the first in the lowest bit."""
    if (row[16] != key) | (row[17] != np.uint64((n >> 9) + 1)):
        raise_if_stopped(stop)
        yes_no_words(key, n >> 9 << 3, chance, row)
        row[16], row[17] = key, (n >> 9) + 1
    return row[np.uint64(n >> 6 & 7)] >> np.uint64(n & 63)


@inner
def _by_table(
    rule: Ranker, cache: SafeRanges, word: Any, n: int, ones: int, level: float, end: int
) -> tuple[int, int, float]:
    """Stop at `end`, at the level, or at a state that is new to the table."""
    while True:
        n, ones, word = n + 1, ones + int(np.int64(word & _ONE)), word >> _ONE
        index = cache.early[np.uint64(n), np.uint64(ones)]
        if n == end or not index < level:
            break
    if index != index:
        index = cache.early[n, ones] = rule.rank(n, float(ones), float(ones), 0, 0)
    return n, ones, index


@apart
def _by_values(
    rule: Ranker, source: Source, run: RunState, cache: SafeRanges, item: int, level: float, last: int
) -> float:
    key, n, total, squares = run.keys[item], run.n[item], run.total[item], run.squares[item]
    if source.kind == BERNOULLI:
        run.words[item] = yes_no_word(key, n >> 6, source.means[item])
    while True:
        raise_if_stopped(source.stop)
        end, low, low_slope, high, high_slope = safe_range(rule, cache, round_down(level), n)
        while n < end:
            value = next_value(source, key, item, n, run.words) - run.origin
            n, total, squares = n + 1, total + value, squares + value * value
            if n == last or not low + low_slope * n <= total <= high + high_slope * n:
                index = rule.rank(n, total, squares, 0, 0)
                if n == last or index >= level:
                    run.n[item], run.total[item], run.squares[item] = n, total, squares
                    return index


@apart
def _by_words(
    rule: Ranker,
    cache: SafeRanges,
    row: RecentValues,
    stop: Ints,
    key: Any,
    chance: float,
    n: int,
    ones: int,
    level: float,
    last: int,
) -> tuple[int, int, float]:
    """Take a word at a time, and compute the index only where the count leaves the safe range."""
    rounded = round_down(level)
    while True:
        end, low, low_slope, high, high_slope = safe_range(rule, cache, rounded, n)
        end = min(end, last)
        while n < end:
            count = min(64 - (n & 63), end - n)
            wanted = ~np.uint64(0) >> np.uint64(64 - count)
            word = _values_from(row, stop, key, chance, n) & wanted
            more = count_ones(word)
            under, over = (
                low + low_slope * (n + 1) - ones + _ROUNDING,
                high + high_slope * (n + 1) - ones - _ROUNDING,
            )
            doubts = np.uint64(n + count == last) << np.uint64(count - 1)
            # The count is highest if all the yeses come first, and lowest if they come last.
            if (max(more - min(high_slope, 1.0) * (more - 1), more - high_slope * 63) > over) | (
                max(low_slope * (count - more), low_slope * count - more) + max(-low_slope, 0.0) + under > 0
            ):
                doubts |= outside_lines(word, under, low_slope, over, high_slope) & wanted
            while doubts:
                upto = doubts ^ (doubts - _ONE)
                at, total = n + count_ones(upto), ones + count_ones(word & upto)
                index = rule.rank(at, float(total), float(total), 0, 0)
                if index >= level or at == last:
                    return at, total, index
                doubts &= ~upto
            n, ones = n + count, ones + more
