"""The order of a batch's rows."""

from __future__ import annotations

import numpy as np

from cutline.question import Ints
from cutline.randomness import STRIDE, scramble


def spread_out(positions: Ints) -> Ints:
    """An order in which each item's rows are evenly spaced, and never adjacent unless it has more than half.

    The order in which they were asked for is not kept: it would tell raters which calls are close.
    """
    by_item = np.argsort(positions, kind="stable")
    items = positions[by_item]
    firsts = np.searchsorted(items, items)
    sizes = np.searchsorted(items, items, side="right") - firsts
    offsets = (scramble(items.astype(np.uint64) + STRIDE) >> np.uint64(40)) / 2**24
    order = by_item[np.argsort((np.arange(len(items)) - firsts + offsets) / sizes, kind="stable")]
    # Only the item with the most rows can now follow itself. Those rows move to gaps that it doesn't touch.
    doubled = np.flatnonzero(np.diff(positions[order]) == 0) + 1
    if not len(doubled):
        return order
    moved, rest = order[doubled], np.delete(order, doubled)
    own = np.concatenate([[False], positions[rest] == positions[moved[0]], [False]])
    gaps = np.flatnonzero(~(own[:-1] | own[1:]))
    if len(gaps) >= len(moved):
        return np.insert(rest, gaps[np.arange(len(moved)) * len(gaps) // len(moved)], moved)
    beside_itself = np.resize(np.flatnonzero(own[1:]), len(moved) - len(gaps))
    return np.insert(rest, np.concatenate([gaps, beside_itself]), moved)
