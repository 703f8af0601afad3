"""The ticket-by-ticket loop of a live study, compiled. The faster path in `levels` is tested against it."""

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


class Tickets(NamedTuple):
    """Item k's ticket costs `costs[k]` and brings `samples` values. `offsets[k]` is added to its index."""

    costs: Floats
    offsets: Floats
    samples: int


class Order(NamedTuple):
    """Spend from `left` down to `keep`, but stop after this many `values`.

    Tickets that are bought `together` are all chosen before any of them is measured.
    """

    left: float
    keep: float
    values: int
    together: bool


@kernel
def _one_of(runs: RunState, row: int) -> RunState:
    state = runs.keys[row], runs.words[row], runs.n[row], runs.total[row], runs.squares[row]
    return RunState(*state, runs.origin, runs.strata, runs.heap, runs.index, runs.out)


@inner
def _measure(source: Source, run: RunState, item: int) -> None:
    value = next_value(source, run.keys[item], item, run.n[item], run.words) - run.origin
    run.n[item] += 1
    run.total[item] += value
    run.squares[item] += value * value


@inner
def _wins_tie(run: RunState, a: int, b: int) -> bool:
    if run.out[a] != run.out[b]:
        return bool(run.out[a] < run.out[b])
    return bool(tie_rank(run.keys[a]) < tie_rank(run.keys[b]))


@inner
def _sift_down(run: RunState, size: int, top: int, item: int, index: float) -> None:
    """Put an item in its place at or under the slot `top`: by index, tickets out, then the seeded order."""
    # Unsigned positions spare Numba its check for negative ones.
    heap, indexes, slot, one = run.heap, run.index, np.uint64(top), np.uint64(1)
    while slot < np.uint64(size >> 1):
        child = slot + slot + one
        if child + one < np.uint64(size):
            if indexes[child] == indexes[child + one]:
                child += np.uint64(_wins_tie(run, heap[child + one], heap[child]))
            else:
                child += np.uint64(indexes[child + one] < indexes[child])
        if index < indexes[child] or (index == indexes[child] and _wins_tie(run, item, heap[child])):
            break
        heap[slot], indexes[slot] = heap[child], indexes[child]
        slot = child
    heap[slot], indexes[slot] = item, index


@inner
def _index(ranker: Ranker, run: RunState, offsets: Floats, item: int) -> float:
    k = np.uint64(item)
    return float(ranker.rank(run.n[k], run.total[k], run.squares[k], run.out[k], run.strata[k]) + offsets[k])


@inner
def _spend_in_run(ranker: Ranker, source: Source, run: RunState, tickets: Tickets, order: Order) -> float:
    (costs, offsets, samples), (left, keep, values, together) = tickets, order
    size = items = len(run.n)
    for item in range(items - 1, -1, -1):
        _sift_down(run, size, item, item, _index(ranker, run, offsets, item))
    while left > keep and values > 0 and size > 0:
        raise_if_stopped(source.stop)
        item = run.heap[0]
        if costs[item] > left:
            size -= 1
            item, index = run.heap[size], run.index[size]
        else:
            left, values = left - costs[item], values - samples
            if together:
                run.out[item] += samples
            else:
                for _ in range(samples):
                    _measure(source, run, item)
            index = _index(ranker, run, offsets, item)
        _sift_down(run, size, 0, item, index)
    for item in range(items):
        for _ in range(run.out[item]):
            _measure(source, run, item)
        run.out[item] = 0
    return left


@kernel
def spend(ranker: Ranker, source: Source, runs: RunState, tickets: Tickets, order: Order) -> float:
    """In each run, buy the affordable ticket of smallest index until the order is filled.

    Returns what is left of the budget. Runs may go side by side only where that is the same for all.
    """
    left = order.left
    for number in range(len(runs.n)):
        left = _spend_in_run(ranker, source, _one_of(runs, number), tickets, order)
    return left
