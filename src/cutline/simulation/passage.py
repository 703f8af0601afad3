"""Measuring one item alone, until its index reaches a level."""

from __future__ import annotations

from typing import Any

import numpy as np

from cutline.policies.base import Ranker
from cutline.simulation.compiling import apart, count_ones, inner
from cutline.simulation.corridors import Corridors, corridor
from cutline.simulation.plain import Run
from cutline.simulation.values import BERNOULLI, Source, heed_stop, next_value, yes_no_word

_PULLS_BETWEEN_LOOKS = 1 << 20


@apart
def first_passage(
    rule: Ranker, source: Source, run: Run, cache: Corridors, item: int, level: float, most: int
) -> float:
    """Make at least one pull and at most `most`, and return the index that the item ends with."""
    last = run.n[item] + most
    if source.kind == BERNOULLI and run.origin == 0.0:
        index = _by_words(rule, source, run, cache, item, level, last)
    else:
        index = _by_values(rule, source, run, cache, item, level, last)
    return index if index >= level else rule.rank(run.n[item], run.total[item], run.squares[item], 0)


@inner
def _by_values(
    rule: Ranker, source: Source, run: Run, cache: Corridors, item: int, level: float, last: int
) -> float:
    key, n, total, squares, index = run.keys[item], run.n[item], run.total[item], run.squares[item], np.nan
    if source.kind == BERNOULLI:
        run.words[item] = yes_no_word(key, n >> 6, source.means[item])
    while n < last and not index >= level:
        heed_stop(source)
        end, low, high = corridor(rule, cache, level, n)
        end = min(end, last, n + _PULLS_BETWEEN_LOOKS)
        while n < end and not index >= level:
            value = next_value(source, key, item, n, run.words) - run.origin
            n, total, squares = n + 1, total + value, squares + value * value
            if not low * n <= total <= high * n:
                index = rule.rank(n, total, squares, 0)
    run.n[item], run.total[item], run.squares[item] = n, total, squares
    return index


@inner
def _by_words(
    rule: Ranker, source: Source, run: Run, cache: Corridors, item: int, level: float, last: int
) -> float:
    """Take a word at a time if it can't leave the corridor; failing that a byte, and failing that a bit."""
    key, chance, n, ones, index = (
        run.keys[item],
        source.means[item],
        run.n[item],
        int(run.total[item]),
        np.nan,
    )
    word, held = np.uint64(0), 0
    while n < last and not index >= level:
        heed_stop(source)
        end, low, high = corridor(rule, cache, level, n)
        end = min(end, last, n + _PULLS_BETWEEN_LOOKS)
        while n < end and not index >= level:
            if n >= held:
                word, held = yes_no_word(key, n >> 6, chance), (n | 63) + 1
            word_end = min(held, end)
            more = _ones_among(word, n, word_end)
            if _stays_inside(n, ones, word_end, more, low, high):
                n, ones = word_end, ones + more
            while n < word_end and not index >= level:
                byte_end = min(n + 8, word_end)
                more = _ones_among(word, n, byte_end)
                if _stays_inside(n, ones, byte_end, more, low, high):
                    n, ones = byte_end, ones + more
                while n < byte_end and not index >= level:
                    n, ones = n + 1, ones + _ones_among(word, n, n + 1)
                    if (ones < low * n) | (ones > high * n):
                        index = rule.rank(n, float(ones), float(ones), 0)
    run.n[item], run.total[item], run.squares[item] = n, ones, ones
    return index


@inner
def _ones_among(word: Any, first: int, end: int) -> int:
    """Count the yeses among values `first` to `end` − 1, which all lie in this word."""
    return int(count_ones((word >> np.uint64(first & 63)) << np.uint64((first - end) & 63)))


@inner
def _stays_inside(n: int, ones: int, end: int, more: int, low: float, high: float) -> bool:
    """The mean is highest if all the yeses come first, and lowest if they come last."""
    return (ones + more <= high * (n + more)) & (ones >= low * (end - more))
