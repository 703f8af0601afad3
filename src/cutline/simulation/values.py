"""Simulated measurements. The j-th value of item i in run r is a pure function of (seed, r, i, j)."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.randomness import branch
from cutline.simulation.compiling import inner, kernel
from cutline.simulation.words import compare_digit

BERNOULLI, NORMAL, LOGGED = range(3)


class Source(NamedTuple):
    """How K items' values are drawn.

    For `LOGGED`, item i has `outcomes[starts[i]:starts[i + 1]]`, with `cumulative` their running chances.
    Setting `stop[0]` from another thread ends the kernels that draw from this source.
    """

    kind: int
    means: Floats
    deviations: Floats
    starts: Ints
    outcomes: Floats
    cumulative: Floats
    stop: Ints


def bernoulli(means: Floats) -> Source:
    empty = np.zeros(0)
    return Source(BERNOULLI, means, empty, np.zeros(0, np.int64), empty, empty, np.zeros(1, np.int64))


def normal(means: Floats, deviations: Floats) -> Source:
    return bernoulli(means)._replace(kind=NORMAL, deviations=deviations)


def logged(positions: Ints, values: Floats, counts: Ints | Floats) -> Source:
    """Draws with replacement. Item `positions[k]` gave `values[k]` that many times; each item gave some."""
    order = np.lexsort((values, positions))
    positions, values, counts = positions[order], values[order], counts[order]
    firsts = np.flatnonzero(np.r_[True, (np.diff(positions) != 0) | (np.diff(values) != 0)])
    positions, values, weights = positions[firsts], values[firsts], np.add.reduceat(counts, firsts)
    starts = np.searchsorted(positions, np.arange(positions[-1] + 2))
    sizes = np.add.reduceat(weights, starts[:-1])
    lowest = values[starts[:-1]]
    means = lowest + np.add.reduceat((values - lowest[positions]) * weights, starts[:-1]) / sizes
    if np.isin(values, (0.0, 1.0)).all():
        return bernoulli(means)
    running = np.cumsum(weights)
    cumulative = (running - (running - weights)[starts[:-1]][positions]) / sizes[positions]
    return bernoulli(means)._replace(kind=LOGGED, starts=starts, outcomes=values, cumulative=cumulative)


def typical_deviation(source: Source) -> float:
    """The median of the items' standard deviations."""
    variances = source.deviations**2 if source.kind == NORMAL else source.means * (1 - source.means)
    if source.kind == LOGGED:
        chances = np.diff(source.cumulative, prepend=0.0)
        chances[source.starts[:-1]] = source.cumulative[source.starts[:-1]]
        distances = source.outcomes - np.repeat(source.means, np.diff(source.starts))
        variances = np.add.reduceat(chances * distances**2, source.starts[:-1])
    return math.sqrt(np.median(variances))


@inner
def raise_if_stopped(stop: Ints) -> None:
    if stop[0]:
        raise InterruptedError


@inner
def binary_digits(chance: float) -> Any:
    return np.uint64(chance * 2.0**64) if chance < 1.0 else ~np.uint64(0)


@inner
def yes_no_word(key: Any, number: int, chance: float) -> Any:
    """An item's yes/no values from 64·number on, the first in the lowest bit."""
    stream, digits = branch(key, np.uint64(number)), binary_digits(chance)
    yes, undecided = np.uint64(0), ~np.uint64(0)
    for place in range(64):
        # Eight digits seldom decide all 64 values, and a mispredicted branch costs more than a digit.
        if place >= 8 and place & 1 == 0 and undecided == 0:
            break
        digit = np.uint64(np.int64(digits << np.uint64(place)) >> 63)
        yes, undecided = compare_digit(branch(stream, np.uint64(place)), digit, yes, undecided)
    return yes


@inner
def _fraction(word: Any) -> float:
    return float(word >> np.uint64(11)) * 2.0**-53


@inner
def next_value(source: Source, key: Any, item: int, j: int, words: NDArray[np.uint64]) -> float:
    """An item's j-th value, for j = 0, 1, 2, … in order. `words` keeps its yes/no values between calls."""
    if source.kind == BERNOULLI:
        if j & 63 == 0:
            words[item] = yes_no_word(key, j >> 6, source.means[item])
        return float((words[item] >> np.uint64(j & 63)) & np.uint64(1))
    word = branch(key, np.uint64(j))
    if source.kind == NORMAL:
        radius = math.sqrt(-2.0 * math.log(1.0 - _fraction(word)))
        angle = 2.0 * math.pi * _fraction(branch(word, np.uint64(0)))
        return float(source.means[item] + source.deviations[item] * radius * math.cos(angle))
    first, last, fraction = source.starts[item], source.starts[item + 1] - 1, _fraction(word)
    while first < last:
        middle = (first + last) // 2
        if source.cumulative[middle] > fraction:
            last = middle
        else:
            first = middle + 1
    return float(source.outcomes[first])


@kernel
def first_values(source: Source, keys: NDArray[np.uint64], count: int) -> Floats:
    """The first `count` values of each item, with shape (K, count)."""
    values = np.empty((len(keys), count))
    words = np.zeros(len(keys), np.uint64)
    for item in range(len(keys)):
        for j in range(count):
            values[item, j] = next_value(source, keys[item], item, j, words)
    return values
