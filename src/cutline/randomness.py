"""Counter-based randomness: the same numbers in a study and in the simulator, with no state.

These functions run on uint64 arrays under NumPy and on uint64 scalars under Numba.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.errors import whole_number

# SplitMix64's increment and multipliers (Steele, Lea and Flood 2014).
STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


def checked_seed(seed: object) -> int:
    return whole_number("seed", seed, least=0, most=2**63 - 1)


def scramble(word: Any) -> Any:
    word = (word ^ (word >> np.uint64(30))) * _FIRST
    word = (word ^ (word >> np.uint64(27))) * _SECOND
    return word ^ (word >> np.uint64(31))


def branch(key: Any, counter: Any) -> Any:
    """The `counter`-th word of the stream named by `key`, itself fit to name a stream."""
    return scramble(key + (counter + np.uint64(1)) * STRIDE)


def item_key(seed: Any, run: Any, position: Any) -> Any:
    """The word that names an item's values in one run. Its top 53 bits are the item's place in ties."""
    return branch(branch(scramble(seed + STRIDE), run), position)


def tie_rank(key: Any) -> Any:
    return key >> np.uint64(11)


def item_keys(seed: int, runs: range, items: int) -> NDArray[np.uint64]:
    """With shape (runs, items)."""
    numbers = np.arange(runs.start, runs.stop, dtype=np.uint64)[:, None]
    return np.asarray(item_key(np.array([seed], np.uint64), numbers, np.arange(items, dtype=np.uint64)))


def uniform_draws(seed: int, stream: int, items: int) -> Floats:
    """A number between 0 and 1 for each item. Streams from 1 up are independent of the order among ties."""
    return np.asarray(
        (tie_rank(item_keys(seed, range(stream, stream + 1), items)[0]) | np.uint64(1)) / 2.0**53
    )


def tie_order(seed: int, items: int) -> Ints:
    """A number for each item; among equal indexes the smallest goes first. A study is run 0."""
    return np.asarray(tie_rank(item_keys(seed, range(1), items)[0]), np.int64)


def seeded_order(seed: int, items: int) -> Ints:
    """The items' positions, in the random order in which a study takes those that tie."""
    return tie_order(seed, items).argsort(kind="stable")
