"""Simulation by level: the plain loop's trajectory, with far less work.

An item's index changes only when it is measured. So the loop brings every item to its first passage of a level
before it takes any beyond, and the items can be taken there one by one. A level that overspends is undone.
The choice of levels sets the speed, and never the outcome.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.policies.base import UNMEASURED, Ranker
from cutline.question import Floats, Ints
from cutline.simulation.compiling import apart, inner, kernel
from cutline.simulation.corridors import Corridors
from cutline.simulation.passage import first_passage
from cutline.simulation.plain import Run, one_of, sink
from cutline.simulation.values import Source

# A run first tries the lowest level at which this many earlier ones ended.
_RUNS_REMEMBERED = 8
# Each later level aims at this share of the pulls that are left.
_AIM = 0.6


class _Undo(NamedTuple):
    """For each item that a level has moved: its slot and n; and its total, squares and index."""

    counts: Ints
    sums: Floats


@kernel
def advance_by_level(rule: Ranker, source: Source, runs: Run, pulls: int, cache: Corridors) -> None:
    """Make `pulls` more measurements in each of several runs."""
    items = runs.n.shape[1]
    undo = _Undo(np.empty((items, 2), np.int64), np.empty((items, 3)))
    ends = np.empty(_RUNS_REMEMBERED)
    for number in range(len(runs.n)):
        lowest, highest = math.inf, -math.inf
        for end in ends[:number]:
            lowest, highest = min(lowest, end), max(highest, end)
        aim, step = (lowest, (highest - lowest) / 4) if number > 1 else (-math.inf, 0.0)
        ends[number % _RUNS_REMEMBERED] = _spend(
            rule, source, one_of(runs, number), cache, undo, pulls, aim, step
        )


@inner
def _spend(
    rule: Ranker, source: Source, run: Run, cache: Corridors, undo: _Undo, left: int, aim: float, step: float
) -> float:
    """Try the level `aim`, then go on in steps. Return the level reached."""
    items, reached = len(run.n), math.inf
    for item in range(items):
        run.heap[item], run.index[item] = item, rule.rank(run.n[item], run.total[item], run.squares[item], 0)
        reached = min(reached, run.index[item])
    if aim > reached:
        used, lowest = _try_level(rule, source, run, cache, undo, aim, left)
        if used:
            left, reached = left - used, lowest
        elif reached > UNMEASURED and aim - 2 * step > reached:
            step = aim - 2 * step - reached
    while left:
        used = 0
        if left > 2 * items:
            level = max(reached + step, np.nextafter(reached, math.inf))
            used, lowest = _try_level(rule, source, run, cache, undo, level, left)
        if used:
            left -= used
            if reached > UNMEASURED:
                step = (lowest - reached) * min(_AIM * left / used, 2.0)
            reached = lowest
        else:
            step /= 3
            left, reached = _take_turns(rule, source, run, cache, left, reached)
    return reached


@apart
def _try_level(
    rule: Ranker, source: Source, run: Run, cache: Corridors, undo: _Undo, level: float, most: int
) -> tuple[int, float]:
    """Take every item to the level, and return the pulls used and the lowest index. Past `most`, use none."""
    used, moved, lowest = 0, 0, math.inf
    for slot in range(len(run.n)):
        if run.index[slot] < level and used < most:
            item = run.heap[slot]
            undo.counts[moved, 0], undo.counts[moved, 1] = slot, run.n[item]
            undo.sums[moved, 0], undo.sums[moved, 1] = run.total[item], run.squares[item]
            undo.sums[moved, 2] = run.index[slot]
            run.index[slot] = first_passage(rule, source, run, cache, item, level, most - used)
            used += run.n[item] - undo.counts[moved, 1]
            moved += 1
        lowest = min(lowest, run.index[slot])
    if lowest >= level:
        return used, lowest
    for move in range(moved):
        slot = undo.counts[move, 0]
        item = run.heap[slot]
        run.n[item], run.index[slot] = undo.counts[move, 1], undo.sums[move, 2]
        run.total[item], run.squares[item] = undo.sums[move, 0], undo.sums[move, 1]
    return 0, lowest


@inner
def _take_turns(
    rule: Ranker, source: Source, run: Run, cache: Corridors, left: int, reached: float
) -> tuple[int, float]:
    """The plain rule for a while, with each item kept until it loses its lead. This never overspends."""
    items = len(run.n)
    for slot in range(items // 2 - 1, -1, -1):
        sink(run, items, slot, run.heap[slot], run.index[slot])
    for _ in range(2 * items):
        item, rival = run.heap[0], math.inf
        for slot in range(1, min(items, 3)):
            rival = min(rival, run.index[slot])
        reached = max(reached, run.index[0])
        left += run.n[item]
        index = first_passage(rule, source, run, cache, item, rival, left - run.n[item])
        left -= run.n[item]
        if left == 0:
            return 0, reached
        sink(run, items, 0, item, index)
    return left, run.index[0]
