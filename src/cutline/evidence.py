"""What is known about items: a count, a sum and a sum of squares for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np

from cutline.errors import CutlineError, brief
from cutline.question import Floats, Ints, Question

ItemId: TypeAlias = str | int

MOST_ITEMS = 5_000_000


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

    @property
    def mean(self) -> Floats:
        """NaN where nothing was measured."""
        return np.where(self.n > 0, self.origin * self.n + self.total, np.nan) / np.maximum(self.n, 1)

    @property
    def scatter(self) -> Floats:
        """The sum of squared distances from the item's own mean; rounding residue counts as 0."""
        scatter = self.squares - self.total**2 / np.maximum(self.n, 1)
        return np.where(scatter > 1e-13 * self.squares, scatter, 0.0)

    def side_by_mean(self, question: Question) -> Ints:
        return question.side_of(self.mean, np.sqrt(np.abs(self.squares) / np.maximum(self.n, 1)))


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


def checked_ids(items: Iterable[object]) -> list[ItemId]:
    """Return the ids as a list, refusing anything but distinct strings and integers."""
    if isinstance(items, (str, bytes)) or not isinstance(items, Iterable):
        raise CutlineError(f"items must be a list of ids, not {brief(items)}.")
    if hasattr(items, "columns"):
        raise CutlineError("items is a whole table. Give its column of ids, such as table['item'].")
    ids: list[ItemId] = []
    for item in items:
        if len(ids) == MOST_ITEMS:
            raise CutlineError(f"There are more items than the limit of {MOST_ITEMS:,}. Split the study.")
        ids.append(item if type(item) is str or type(item) is int else _plain_id(item))
    if len(set(ids)) < len(ids):
        item, times = Counter(ids).most_common(1)[0]
        raise CutlineError(f"Duplicate id: {brief(item)} appears {times} times. Give each item its own id.")
    if isinstance(items, (set, frozenset)):
        # A set's own order changes from one process to the next.
        ids.sort(key=lambda item: (type(item) is str, item))
    return ids


def _plain_id(item: object) -> ItemId:
    """Unwrap the likes of NumPy's strings and integers."""
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, Integral) and not isinstance(item, bool):
        return int(item)
    raise CutlineError(
        f"An id must be a string or an integer, not {brief(item)}. "
        "To measure other objects, give classify a mapping from id to object."
    )
