"""The items of a study, as one table."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cutline.errors import CutlineError, brief

ItemId: TypeAlias = str | int
# Floats with NaN for what is missing, or objects that are text with None for it.
Column: TypeAlias = NDArray[Any]

MOST_ITEMS = 5_000_000


@dataclass(frozen=True, eq=False)
class Items:
    """Ids, and what is known about them before any is measured. An item's position is its row.

    A store keeps `columns` by name without knowing what they mean.
    """

    ids: list[ItemId]
    columns: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @functools.cached_property
    def positions(self) -> dict[ItemId, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    def position_of(self, item: object) -> int:
        try:
            return self.positions[item]  # type: ignore[index]
        except (KeyError, TypeError):
            raise CutlineError(
                f"The study has no item {brief(item)}. Check the id, or add it first."
            ) from None

    def positions_of(self, items: Iterable[ItemId]) -> list[int]:
        return [self.position_of(item) for item in ([items] if isinstance(items, (str, int)) else items)]

    def take(self, positions: list[int]) -> Items:
        return Items(
            [self.ids[position] for position in positions],
            {name: column[positions] for name, column in self.columns.items()},
        )

    def followed_by(self, other: Items) -> Items:
        """A column that only one of the two has is missing in the other's rows."""
        columns = {
            name: np.concatenate([part._column(name, like) for part in (self, other)])
            for name, like in (self.columns | other.columns).items()
        }
        return Items(self.ids + other.ids, columns)

    def _column(self, name: str, like: Column) -> Column:
        if name in self.columns:
            return self.columns[name]
        return np.full(len(self), None if like.dtype == object else np.nan)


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
