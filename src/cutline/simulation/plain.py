"""The pull-by-pull loop: what a live study does, compiled. Faster paths are checked against it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cutline.chance import item_keys, tie_rank
from cutline.policies.base import Ranker
from cutline.question import Floats, Ints
from cutline.simulation.compiling import inner, kernel
from cutline.simulation.values import Source, next_value


class Run(NamedTuple):
    """One run's state, in arrays of shape (K,). The sums are of (value − origin)."""

    keys: NDArray[np.uint64]
    words: NDArray[np.uint64]
    n: Ints
    total: Floats
    squares: Floats
    origin: float

    @classmethod
    def start(cls, seed: int, run: int, items: int, origin: float) -> Run:
        words, n = np.zeros(items, np.uint64), np.zeros(items, np.int64)
        return cls(item_keys(seed, run, items), words, n, np.zeros(items), np.zeros(items), origin)


@inner
def _measure(source: Source, run: Run, item: int) -> None:
    value = next_value(source, run.keys[item], item, run.n[item], run.words) - run.origin
    run.n[item] += 1
    run.total[item] += value
    run.squares[item] += value * value


@inner
def _sift(heap: Ints, slot: int, index: Floats, out: Ints, keys: NDArray[np.uint64]) -> None:
    """Sink the item at `slot` to its place: by index, then tickets out, then the seeded order."""
    item = heap[slot]
    while 2 * slot + 1 < len(heap):
        child = 2 * slot + 1
        if child + 1 < len(heap) and _before(heap[child + 1], heap[child], index, out, keys):
            child += 1
        if not _before(heap[child], item, index, out, keys):
            break
        heap[slot] = heap[child]
        slot = child
    heap[slot] = item


@inner
def _before(a: int, b: int, index: Floats, out: Ints, keys: NDArray[np.uint64]) -> bool:
    if index[a] != index[b]:
        return bool(index[a] < index[b])
    return bool(out[a] < out[b] if out[a] != out[b] else tie_rank(keys[a]) < tie_rank(keys[b]))


@kernel
def advance(rule: Ranker, source: Source, run: Run, pulls: int, together: bool) -> None:
    """Make `pulls` more measurements: one at a time, or all chosen `together` before any value is seen."""
    items = len(run.n)
    out, index, heap = np.zeros(items, np.int64), np.empty(items), np.arange(items)
    for item in range(items):
        index[item] = rule.rank(run.n[item], run.total[item], run.squares[item], 0)
    for slot in range(items // 2 - 1, -1, -1):
        _sift(heap, slot, index, out, run.keys)
    for _ in range(pulls):
        item = heap[0]
        if together:
            out[item] += 1
        else:
            _measure(source, run, item)
        index[item] = rule.rank(run.n[item], run.total[item], run.squares[item], out[item])
        _sift(heap, 0, index, out, run.keys)
    for item in range(items):
        for _ in range(out[item]):
            _measure(source, run, item)
