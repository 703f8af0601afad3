"""What is known about items: a count, a sum and a sum of squares for each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.compilable import compilable

_LEAST_REPEATED = 0.01


@dataclass(frozen=True)
class Evidence:
    """Arrays of shape (K,). `total` and `squares` are sums of (value − origin) and of its square."""

    n: Ints
    total: Floats
    squares: Floats
    origin: float = 0.0

    def __len__(self) -> int:
        return len(self.n)

    def take(self, positions: Ints) -> Evidence:
        return Evidence(self.n[positions], self.total[positions], self.squares[positions], self.origin)

    def measured(self) -> Evidence:
        """Of the items that have a value."""
        return self.take(np.flatnonzero(self.n))

    @property
    def sums(self) -> tuple[Ints, Floats, Floats]:
        """Items for which these are equal are in the same state."""
        return self.n, self.total, self.squares

    @property
    def mean(self) -> Floats:
        """NaN where nothing was measured."""
        return np.where(self.n > 0, self.origin * self.n + self.total, np.nan) / np.maximum(self.n, 1)

    @property
    def scatter(self) -> Floats:
        return np.asarray(scatter_of(self.n, self.total, self.squares))

    @property
    def most_scatter(self) -> Floats:
        """The scatter, or as much of it as rounding in the sums could hide. Guarantees go by this."""
        return np.maximum(self.scatter, 1e-13 * self.squares)

    @property
    def is_tied(self) -> Bools:
        """Which items have several values, all equal."""
        return np.asarray((self.n > 1) & (self.scatter == 0))

    @property
    def is_whole(self) -> bool:
        """Whether the values are whole numbers, as far as their sums show."""
        return not (self.origin % 1 or (self.total % 1).any() or (self.squares % 1).any())


def lacks_repeats(n: Ints) -> bool:
    """With one value each, items that differ look just like items that are noisy."""
    return bool(np.count_nonzero(n > 1) < _LEAST_REPEATED * np.count_nonzero(n))


@compilable
def scatter_of(n: Any, total: Any, squares: Any) -> Any:
    """The sum of squared distances from an item's own mean, for arrays or numbers. Rounding residue is 0."""
    scatter = squares - total * total / (n + (n == 0))
    return abs(scatter) * (scatter > 1e-13 * squares)


def distinct(*columns: Floats | Ints) -> tuple[Ints, Ints]:
    """Group equal rows: the position of one row from each group, and each row's group."""
    order = np.lexsort(columns)
    starts = np.zeros(len(order), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= np.diff(column[order]) != 0
    groups = np.empty(len(order), np.int64)
    groups[order] = np.cumsum(starts) - 1
    return order[starts], groups
