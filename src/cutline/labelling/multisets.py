"""Comparing and pairing up answers by 64-bit keys, in arrays."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Bools, Ints
from cutline.randomness import branch, scramble

Keys: TypeAlias = NDArray[np.int64]


def keys_of(first: Ints, second: NDArray[Any] | Sequence[Any]) -> Keys:
    """A key for each pair. `second` has values as tickets bring them, or names."""
    if not (isinstance(second, np.ndarray) and second.dtype == float):
        second = np.fromiter(map(_number, second), float, len(second))
    # Adding 0 turns -0 into 0.
    bits = np.where(np.isnan(second), np.inf, second + 0.0).view(np.uint64)
    return np.asarray(branch(scramble(bits), first.view(np.uint64))).view(np.int64)


def _number(value: Any) -> float:
    if value is None or isinstance(value, float):
        return np.nan if value is None else value
    text = value if isinstance(value, str) else repr(sorted(each + 0.0 for each in value))
    return float(zlib.crc32(text.encode()))


def pair_up(one: Keys, other: Keys) -> tuple[Ints, Ints]:
    """Match the first of a key in one with its first in the other, the second with the second, and so on."""
    own, others = np.argsort(one, kind="stable"), np.argsort(other, kind="stable")
    one, other = one[own], other[others]
    partners = np.searchsorted(other, one) + np.arange(len(one)) - np.searchsorted(one, one)
    matched = partners < np.searchsorted(other, one, side="right")
    return own[matched], others[partners[matched]]


def shared(one: Keys, other: Keys) -> int:
    return len(pair_up(one, other)[0])


def within(one: Keys, other: Keys) -> bool:
    return len(one) <= len(other) and shared(one, other) == len(one)


def without(one: Keys, other: Keys) -> Keys:
    return one[all_but(pair_up(one, other)[0], len(one))]


def all_but(chosen: Ints, size: int) -> Bools:
    kept = np.ones(size, bool)
    kept[chosen] = False
    return kept
