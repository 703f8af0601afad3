"""Sharing runs among the questions that the study's policy doesn't ask, since it takes rates to be fixed."""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple


class Check(NamedTuple):
    """A reason to run a test: it has this `chance` of a wrong verdict, which a run reveals at this `rate`.

    After j runs that reveal nothing, the next is worth chance · rate · exp(−rate · j).
    """

    test: str
    chance: float
    rate: float
    most: float = math.inf


def best_runs(checks: list[Check], costs: dict[str, float], allowance: float) -> list[str]:
    """A test's id for each run, in order of worth for its cost, until `allowance` is spent."""
    heap = [
        (-math.log(max(check.chance * check.rate, 1e-300) / costs[check.test]), number, 0)
        for number, check in enumerate(checks)
    ]
    heapq.heapify(heap)
    chosen, left = [], allowance
    while heap and left > 0:
        index, number, runs = heapq.heappop(heap)
        check = checks[number]
        # A test that is longer than a round can still have its turn.
        if runs < check.most and left >= min(costs[check.test], allowance) / 2:
            chosen.append(check.test)
            left -= costs[check.test]
            heapq.heappush(heap, (index + check.rate, number, runs + 1))
    return chosen
