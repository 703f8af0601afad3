"""The pull-by-pull loop: what a live study does, compiled. Faster paths are checked against it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.randomness import item_keys, tie_rank
from cutline.simulation.compiling import inner, kernel
from cutline.simulation.values import Source, next_value, raise_if_stopped
from cutline.stopping.ranker import Ranker


class RunState(NamedTuple):
    """One run's state, in arrays of shape (K,); or several runs', (runs, K). Sums are of (value − origin).

    `strata`, of shape (K,), are the plan's. The last three are working space: a heap of items, the
    index at each of its slots, and the tickets out.
    """

    keys: NDArray[np.uint64]
    words: NDArray[np.uint64]
    n: Ints
    total: Floats
    squares: Floats
    origin: float
    strata: Ints
    heap: Ints
    index: Floats  # type: ignore[assignment]
    out: Ints

    @classmethod
    def start(cls, seed: int, numbers: range, items: int, origin: float) -> RunState:
        keys = item_keys(seed, numbers, items)
        n, (total, squares) = np.zeros(keys.shape, np.int64), np.zeros((2, *keys.shape))
        strata, heap, out = np.zeros((3, items), np.int64)
        return cls(keys, np.zeros_like(keys), n, total, squares, origin, strata, heap, np.zeros(items), out)


@kernel
def one_of(runs: RunState, row: int) -> RunState:
    state = runs.keys[row], runs.words[row], runs.n[row], runs.total[row], runs.squares[row]
    return RunState(*state, runs.origin, runs.strata, runs.heap, runs.index, runs.out)


@inner
def measure(source: Source, run: RunState, item: int) -> None:
    value = next_value(source, run.keys[item], item, run.n[item], run.words) - run.origin
    run.n[item] += 1
    run.total[item] += value
    run.squares[item] += value * value


@inner
def wins_tie(run: RunState, a: int, b: int) -> bool:
    if run.out[a] != run.out[b]:
        return bool(run.out[a] < run.out[b])
    return bool(tie_rank(run.keys[a]) < tie_rank(run.keys[b]))


@inner
def sift_down(run: RunState, size: int, top: int, item: int, index: float) -> None:
    """Put an item in its place at or under the slot `top`: by index, tickets out, then the seeded order."""
    # Unsigned positions spare Numba its check for negative ones.
    heap, indexes, slot, one = run.heap, run.index, np.uint64(top), np.uint64(1)
    while slot < np.uint64(size >> 1):
        child = slot + slot + one
        if child + one < np.uint64(size):
            if indexes[child] == indexes[child + one]:
                child += np.uint64(wins_tie(run, heap[child + one], heap[child]))
            else:
                child += np.uint64(indexes[child + one] < indexes[child])
        if index < indexes[child] or (index == indexes[child] and wins_tie(run, item, heap[child])):
            break
        heap[slot], indexes[slot] = heap[child], indexes[child]
        slot = child
    heap[slot], indexes[slot] = item, index


@inner
def _index(rule: Ranker, run: RunState, item: int) -> float:
    return rule.rank(run.n[item], run.total[item], run.squares[item], run.out[item], run.strata[item])


@inner
def pull_by_pull(rule: Ranker, source: Source, run: RunState, pulls: int, together: bool) -> None:
    items = len(run.n)
    for item in range(items - 1, -1, -1):
        sift_down(run, items, item, item, _index(rule, run, item))
    for pull in range(pulls):
        if pull & 0xFFF == 0:
            raise_if_stopped(source.stop)
        item = run.heap[0]
        if together:
            run.out[item] += 1
        else:
            measure(source, run, item)
        sift_down(run, items, 0, item, _index(rule, run, item))
    for item in range(items):
        for _ in range(run.out[item]):
            measure(source, run, item)
        run.out[item] = 0


@kernel
def advance(rule: Ranker, source: Source, runs: RunState, pulls: int, together: bool) -> None:
    """Make `pulls` more in each run: one at a time, or all chosen `together` before any value is seen."""
    for number in range(len(runs.n)):
        pull_by_pull(rule, source, one_of(runs, number), pulls, together)
