"""Simulation by level: the same counts as the ticket-by-ticket loop, with far less work.

An item's index changes only when that item is measured, and the smallest index goes next. So for any level
L, the loop measures every item until its index first reaches L before it measures any item beyond that.
The items can therefore be taken to L one by one, with no heap.

If a level takes more than the budget, it is undone and a lower one is tried. The level just above the
smallest index is never undone, since the loop too takes those items in their order among ties. The choice
of levels affects only the speed.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.policies.base import Rule
from cutline.question import Question
from cutline.randomness import tie_rank
from cutline.simulation.compiling import inlined, kernel
from cutline.simulation.passage import ITEM, Passage, passage_for
from cutline.simulation.plain import RunState
from cutline.simulation.safe_ranges import round_down
from cutline.simulation.values import Source
from cutline.stopping.ranker import UNMEASURED

# These three were tuned for speed on the paper's setups, and change no result.
# A run's first level is this quantile of the levels at which earlier runs ended.
_FIRST_AIM = 0.15
# Each later level aims at this share of the pulls that are left.
_AIM = 0.3
# After a level overspends, the step shrinks by this factor.
_SHRINK = 3.0
# What an item was before a level moved it.
_SAVED = np.dtype([("slot", "u8"), ("n", "i8"), ("total", "f8"), ("squares", "f8"), ("index", "f8")])


def spend_by_level(rule: Rule, question: Question, source: Source, runs: RunState, pulls: int) -> None:
    """Make `pulls` more measurements in each run, under a built-in formula."""
    passage, order = passage_for(rule, question, source), tie_rank(runs.keys).argsort(axis=1)
    items, index, saved = (np.zeros(len(source.means), kind) for kind in (ITEM, float, _SAVED))
    sums = runs.n, runs.total, runs.squares
    advance_by_level(passage, order, runs.keys, source.means, *sums, items, index, saved, pulls)


@inlined
def _try_level(
    passage: Passage, items: Any, index: Floats, saved: Any, level: float, most: int, final: bool
) -> tuple[int, float]:
    """Take every item to the level, and return the pulls used and the lowest index.

    If `most` pulls are too few, use none; unless the level is `final`, which keeps them.
    """
    under = np.uint64(0)
    for slot in range(np.uint64(len(index))):
        saved[under].slot = slot
        under += np.uint64(index[slot] < level)
    used, moved, rounded = 0, np.uint64(0), round_down(level)
    while moved < under and used < most:
        old = saved[moved]
        item = items[old.slot]
        old.n, old.total, old.squares, old.index = item.n, item.total, item.squares, index[old.slot]
        index[old.slot] = passage.first_passage(item, level, rounded, item.n + most - used)
        used += item.n - old.n
        moved += np.uint64(1)
    lowest = math.inf
    for slot in range(np.uint64(len(index))):
        lowest = index[slot] if index[slot] < lowest else lowest
    if lowest >= level or final:
        return used, lowest
    for move in range(moved):
        old = saved[move]
        item = items[old.slot]
        item.n, item.total, item.squares, index[old.slot] = old.n, old.total, old.squares, old.index
    return 0, lowest


@functools.partial(kernel, _nrt=False)
def advance_by_level(
    passage: Passage,
    order: Ints,
    keys: NDArray[np.uint64],
    means: Floats,
    n: Ints,
    total: Floats,
    squares: Floats,
    items: Any,
    index: Floats,
    saved: Any,
    pulls: int,
) -> None:
    """Make `pulls` more measurements in each run. `items`, `index` and `saved` are working space."""
    aim, spread = -math.inf, 0.0
    for run in range(len(n)):
        reached = math.inf
        for slot in range(len(items)):
            item, at = items[slot], (run, order[run, slot])
            item.position, item.key, item.chance, item.block = at[1], keys[at], means[at[1]], -1
            item.n, item.total, item.squares = n[at], total[at], squares[at]
            first = index[slot] = passage.ranges.rule.index_at(item.n, item.total, item.squares)
            reached = first if first < reached else reached

        left, step, overspent = pulls, spread, False
        level = aim if aim > reached else reached + step
        while True:
            least, rounded = np.nextafter(reached, math.inf), round_down(level)
            # The run often ends in the lowest item's next passage, so after a miss that is tried alone.
            tried = least if overspent or not level > least else rounded if rounded > least else level
            used, lowest = _try_level(passage, items, index, saved, tried, left, tried == least)
            left -= used
            if left == 0:
                reached = reached if tried == least else tried
                break
            if used:
                if reached > UNMEASURED and level != aim and not overspent:
                    share = _AIM * left / used
                    step = (lowest - reached) * (share if share < 2.0 else 2.0)
                reached, level, overspent = lowest, lowest + step, False
            elif reached > UNMEASURED:
                step, overspent = (tried - reached) / _SHRINK, True
            else:
                step *= 2
                level = tried - step if step > 0 else least

        for slot in range(len(items)):
            item = items[slot]
            at = run, item.position
            n[at], total[at], squares[at] = item.n, item.total, item.squares
        if run == 0 or reached <= UNMEASURED:
            aim = reached
        else:
            # A running quantile, and a running distance from it.
            rate = 1 / run if run < 20 else 0.05
            spread += rate * (abs(reached - aim) - spread)
            aim += 2 * rate * spread * (_FIRST_AIM - (reached < aim))
