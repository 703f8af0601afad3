"""The order in which exact items are measured, as what each is worth.

The item whose side is most in doubt goes first, which is uncertainty sampling (Lewis and Gale 1994). Values
from near the line alone can't show how fast the chance falls away from it, so a few anchors are drawn at
random among them.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.items import Items
from cutline.model.glm import columns_of, is_a_chance
from cutline.model.truths import Truths
from cutline.randomness import uniform_draws
from cutline.values.observed import Observed

# The first values are spread over the features' ranges, cut into so many bins, until there are so many.
_BINS, _FIRST_VALUES = 16, 16
# So many anchors come at the start, as this share of the values. With none, an overconfident score
# made up to a fifth more errors. After those, this smaller share of the values are anchors.
_FIRST_ANCHORS, _SHARE_AT_FIRST, _ANCHOR_SHARE = 24, 0.4, 0.01
# A fit places anchors among this many of the next values.
_LONGEST_ROUND = 20_000
# For the overall mean, this share of the values is drawn evenly, in case the model is wrong about the rest.
_EVEN_SHARE = 0.35
# An index is −ln of what measuring an item is worth. It is kept in 16 bits, in steps of 1/STEPS from −16.
STEPS, _LOWEST = 512, -16


class Indexes(NamedTuple):
    """Each item's index, in steps: to get sides right, to find items on the wanted side, and for the mean."""

    side: Ints
    find: Ints
    mean: Ints


def indexes_of(truths: Truths, observed: Observed) -> Indexes:
    known, clocks = truths.values[truths.known], _clocks(observed.seed, 1, len(truths.values))
    costs = np.ones(len(clocks)) if observed.costs is None else observed.costs
    if len(known) < _FIRST_VALUES or known.min() == known.max():
        spread = _spread(observed.items)
        worths, weights = [spread / clocks] * 2, np.sqrt(spread) if len(known) else np.ones(len(clocks))
    else:
        worths = [1 - np.maximum.reduce(truths.right.T), truths.right[:, 1]]
        deviation = np.sqrt(truths.predictive.variance)
        weights = _EVEN_SHARE + (1 - _EVEN_SHARE) * deviation / deviation.mean()
    anchors, places = _anchors(observed, len(known))
    worths = [_moved_up(each / costs, truths.known, anchors, places) * costs for each in worths]
    # Neyman's allocation draws an item in proportion to its deviation over the root of its cost.
    return Indexes(*map(_in_steps, [*worths, weights * np.sqrt(costs) / clocks]))


@functools.lru_cache(maxsize=3)
def _clocks(seed: int, stream: int, items: int) -> Floats:
    """An exponential time for each item. Divided by weights, the least are a sample in proportion to them."""
    return -np.log(uniform_draws(seed, stream, items))


def _spread(items: Items) -> Floats:
    """Weights, with a mean of 1, under which a sample covers each numeric feature's range evenly.

    A classifier's scores heap at 0 and 1, so this finds the few in between, where the sides meet.
    """
    weights = []
    for column in columns_of(items).values():
        if column.dtype != object and (low := np.fmin.reduce(column)) < (high := np.fmax.reduce(column)):
            bins = np.searchsorted(np.linspace(low, high, _BINS + 1)[1:-1], column)
            rarity = 1 / np.bincount(bins)[bins]
            weights.append(rarity / rarity.mean())
    return np.asarray(np.mean(weights, axis=0)) if weights else np.ones(len(items))


def _anchors(observed: Observed, known: int) -> tuple[Ints, Ints]:
    """Their positions, and how many more values there are to be before each."""
    items = len(observed.items)
    clocks, ahead = _clocks(observed.seed, 2, items), min(items, _LONGEST_ROUND)
    anchors = _least(clocks, int(_ANCHOR_SHARE * (known + ahead)))
    due = np.arange(1, len(anchors) + 1) / _ANCHOR_SHARE
    if known < 2 * _FIRST_ANCHORS / _SHARE_AT_FIRST:
        # The first are drawn by a score's own variance, since its surest items would show nothing.
        chances = [each for each in columns_of(observed.items).values() if is_a_chance(each)]
        variance = np.mean([np.nan_to_num(each * (1 - each), nan=0.25) for each in chances] or [1.0], axis=0)
        first = _least(_clocks(observed.seed, 3, items) / (variance + 1e-4), _FIRST_ANCHORS)
        anchors, due = np.r_[anchors, first], np.r_[due, np.arange(1, len(first) + 1) / _SHARE_AT_FIRST]
    places = (due - known).clip(0).astype(np.int64)
    return anchors[places < ahead], places[places < ahead]


def _least(keys: Floats, count: int) -> Ints:
    """The positions of so many of the least, in order."""
    some = np.argpartition(keys, min(count, len(keys) - 1))[:count]
    return some[np.argsort(keys[some])]


def _moved_up(worth: Floats, known: Bools, positions: Ints, places: Ints) -> Floats:
    """These items become worth a little more than the unknown ones at these places in the order."""
    keys, worth = np.where(known, 0.0, -worth), worth.copy()
    order = _least(keys, int(places.max(initial=0)) + 1)
    np.maximum.at(worth, positions, -1.01 * keys[order[places]])
    return worth


def _in_steps(worth: Floats) -> Ints:
    index = -np.log(np.maximum(worth, 1e-300))
    return np.asarray(((index - _LOWEST) * STEPS).clip(0, 2**16 - 1), np.int64)
