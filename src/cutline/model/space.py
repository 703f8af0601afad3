"""The items' features as coordinates of a space, in which a surface can be read at any point."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Floats
from cutline.items import Column

# A fit's time grows with the coordinates, and with many more no budget could map a surface.
_MOST_FEATURES, _MOST_COORDINATES = 8, 16


@dataclass(frozen=True)
class Space:
    """A numeric feature is one coordinate, and a text feature has one for each of its `groups`.

    Coordinates are positive and about 1, so that a power can be taken: `numbers` has the shift and the unit
    that make a feature so.
    """

    numbers: dict[str, tuple[float, float]]
    groups: dict[str, list[str | None]]

    @classmethod
    def of(cls, features: Mapping[str, Column], names: Iterable[str]) -> Space:
        """As many of the named features as fit, the first ones first. One that is constant is left out."""
        space = cls({}, {})
        for name in names:
            column, room = features[name], _MOST_COORDINATES - space.size
            if len(space.names) == _MOST_FEATURES or not room:
                break
            if column.dtype == object:
                if 1 < len(groups := list(dict.fromkeys(column.tolist()))) <= min(room, len(column) / 2):
                    space.groups[name] = groups
            elif (low := np.fmin.reduce(column)) < (high := np.fmax.reduce(column)):
                shift = 0.0 if low > 1e-12 * abs(high) else high - 2 * low
                space.numbers[name] = shift, np.sqrt(low + shift) * np.sqrt(high + shift)
        return space

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.groups]

    @property
    def size(self) -> int:
        return len(self.numbers) + sum(map(len, self.groups.values()))

    def coordinates(self, features: Mapping[str, Column]) -> Floats:
        """Shape (coordinates, points). A missing number gives NaN."""
        numbers = [(features[name] + shift) / unit for name, (shift, unit) in self.numbers.items()]
        groups = [1.0 + (features[name] == group) for name, groups in self.groups.items() for group in groups]
        return np.array([*numbers, *groups])
