"""Simulation by level: the plain loop's trajectory, with far less work.

An item's index changes only when it is measured. So the loop brings every item to its first passage of a
level before it takes any beyond, and the items can be taken there one by one. A level that overspends is
undone. The choice of levels sets the speed, and never the outcome.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.policies.base import UNMEASURED, Ranker
from cutline.question import Floats, Ints
from cutline.simulation.compiling import inner, kernel
from cutline.simulation.passage import RECENT_SHAPE, RecentValues, first_passage
from cutline.simulation.plain import RunState, one_of, sift_down
from cutline.simulation.safe_ranges import SafeRanges, round_down
from cutline.simulation.values import Source

# A run's first level is this quantile of the levels at which earlier runs ended.
_FIRST_AIM = 0.15
# Each later level aims at this share of the pulls that are left.
_AIM = 0.4
# After a level overspends, the step shrinks by this factor, and a few turns follow the plain rule.
_SHRINK, _TURNS = 3.0, 4


class _Workspace(NamedTuple):
    """Working space. For each item that a level moves, `counts` keeps its slot and n, and `sums` the rest."""

    cache: SafeRanges
    recent: RecentValues
    counts: Ints
    sums: Floats


@kernel
def advance_by_level(rule: Ranker, source: Source, runs: RunState, pulls: int, cache: SafeRanges) -> None:
    """Make `pulls` more measurements in each of several runs."""
    items = runs.n.shape[1]
    work = _Workspace(
        cache, np.zeros(RECENT_SHAPE, np.uint64), np.empty((items, 2), np.int64), np.empty((items, 3))
    )
    aim, spread = -math.inf, 0.0
    for number in range(len(runs.n)):
        end = _spend(rule, source, one_of(runs, number), work, pulls, aim, spread)
        if number == 0 or end <= UNMEASURED:
            aim = end
        else:
            # A running quantile, and a running distance from it.
            rate = max(1 / number, 0.05)
            spread += rate * (abs(end - aim) - spread)
            aim += 2 * rate * spread * (_FIRST_AIM - (end < aim))


@inner
def _spend(
    rule: Ranker, source: Source, run: RunState, work: _Workspace, left: int, aim: float, step: float
) -> float:
    """Try the level `aim`, then go on in steps. Return the level reached."""
    items, reached = len(run.n), math.inf
    for item in range(items):
        n = run.n[item]
        run.heap[item], run.index[item] = item, rule.rank(n, run.total[item], run.squares[item], 0, 0)
        reached = min(reached, run.index[item])
    level = aim if aim > reached else reached + step
    while left:
        least, turns = np.nextafter(reached, math.inf), 2 * items
        if left > 2 * items:
            level = round_down(level) if round_down(level) > reached else max(level, least)
            used, lowest = _try_level(rule, source, run, work, level, left)
            if used:
                left -= used
                if reached > UNMEASURED and level != round_down(aim):
                    step = (lowest - reached) * min(_AIM * left / used, 2.0)
                reached, level = lowest, lowest + step
                continue
            if level > least:
                if reached > UNMEASURED:
                    step = min(step, (level - reached) / _SHRINK)
                    level, turns = reached + step, _TURNS
                else:
                    step *= 2
                    level, turns = level - step if step > 0 else least, 0
                if turns == 0:
                    continue
        left, reached = _take_turns(rule, source, run, work, left, turns)
        level = reached + step
    return reached


@inner
def _try_level(
    rule: Ranker, source: Source, run: RunState, work: _Workspace, level: float, most: int
) -> tuple[int, float]:
    """Take every item to the level, and return the pulls used and the lowest index. Past `most`, use none."""
    used, moved, lowest, counts, sums = 0, 0, math.inf, work.counts, work.sums
    for slot in range(len(run.n)):
        if run.index[slot] < level and used < most:
            item = run.heap[slot]
            counts[moved, 0], counts[moved, 1] = slot, run.n[item]
            sums[moved, 0], sums[moved, 1], sums[moved, 2] = (
                run.total[item],
                run.squares[item],
                run.index[slot],
            )
            run.index[slot] = first_passage(
                rule, source, run, work.cache, work.recent, item, level, most - used
            )
            used += run.n[item] - counts[moved, 1]
            moved += 1
        lowest = min(lowest, run.index[slot])
    if lowest >= level:
        return used, lowest
    for move in range(moved):
        slot = counts[move, 0]
        item = run.heap[slot]
        run.n[item], run.index[slot] = counts[move, 1], sums[move, 2]
        run.total[item], run.squares[item] = sums[move, 0], sums[move, 1]
    return 0, lowest


@inner
def _take_turns(
    rule: Ranker, source: Source, run: RunState, work: _Workspace, left: int, turns: int
) -> tuple[int, float]:
    """The plain rule for a while, with each item kept until it loses its lead. This never overspends."""
    items = len(run.n)
    for slot in range(items // 2 - 1, -1, -1):
        sift_down(run, items, slot, run.heap[slot], run.index[slot])
    for _ in range(turns):
        item, reached, rival = run.heap[0], run.index[0], math.inf
        for slot in range(1, min(items, 3)):
            rival = min(rival, run.index[slot])
        left += run.n[item]
        index = first_passage(rule, source, run, work.cache, work.recent, item, rival, left - run.n[item])
        left -= run.n[item]
        if left == 0:
            return 0, reached
        sift_down(run, items, 0, item, index)
    return left, run.index[0]
