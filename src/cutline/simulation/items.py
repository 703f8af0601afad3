"""A user's description of the items to simulate, checked and turned into a source of values."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from cutline.arrays import Floats
from cutline.errors import CutlineError, brief
from cutline.items import MOST_ITEMS
from cutline.scales import LARGEST_VALUE, Scale
from cutline.simulation.values import Source, bernoulli, logged, normal

ItemsSpec: TypeAlias = Collection[float] | Collection[Collection[float]] | Mapping[Any, Any]


def source_for(means: ItemsSpec, sd: float | Collection[float] | None, scale: Scale) -> Source:
    if isinstance(means, (str, bytes, set, frozenset)) or not isinstance(means, Collection):
        raise CutlineError(f"means must be a list of numbers, or of each item's values, not {brief(means)}.")
    try:
        count = len(means)
    except TypeError:  # An array with no dimensions.
        count = 0
    if not 0 < count <= MOST_ITEMS:
        raise CutlineError(f"means must list from 1 to {MOST_ITEMS:,} items, not {count:,}.")
    # Going by `items` takes in a pandas Series too.
    named = dict(means.items() if hasattr(means, "items") else enumerate(means))
    entries = list(named.values()) if len(named) == count else list(means)
    if isinstance(entries[0], Iterable) and not isinstance(entries[0], str):
        if sd is not None:
            raise CutlineError("sd applies to normal items, given by their means. Leave it out for a log.")
        return _from_log(named if len(named) == count else dict(enumerate(entries)), scale)
    centres = _numbers("means", entries)
    if sd is not None:
        return _normal(centres, sd, scale)
    if not scale.is_yes_no:
        raise CutlineError(
            f"Means alone describe yes/no items, not values on scale {scale}. "
            "Give sd for normal items, or each item's logged values in place of its mean."
        )
    outside = centres[(centres < 0) | (centres > 1)]
    if outside.size:
        raise CutlineError(
            f"A yes/no item's mean lies between 0 and 1, unlike {outside[0]:g}. For normal items, give sd."
        )
    return bernoulli(centres)


def _numbers(name: str, given: Any) -> Floats:
    try:
        numbers = np.array(given)
        if numbers.ndim == 1 and numbers.dtype.kind in "biufO":
            numbers = numbers.astype(np.float64)
            if (np.abs(numbers) <= LARGEST_VALUE).all():
                return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise CutlineError(f"{name} must be a list of numbers within ±{LARGEST_VALUE:g}, not {brief(given)}.")


def _normal(means: Floats, sd: Any, scale: Scale) -> Source:
    if scale.bounded:
        raise CutlineError(f"Normal items have scale 'real', not {scale}. Leave out scale, or sd.")
    deviations = _numbers("sd", sd if isinstance(sd, Iterable) else [sd])
    if len(deviations) not in (1, len(means)) or (deviations < 0).any():
        raise CutlineError(
            f"sd must be a number, 0 or more, or one for each of the {len(means):,} items, not {brief(sd)}."
        )
    return normal(means, np.resize(deviations, len(means)))


def _from_log(logs: dict[Any, Any], scale: Scale) -> Source:
    """As in a study, None and NaN are missing values."""
    positions, values = [], []
    for position, (item, log) in enumerate(logs.items()):
        if isinstance(log, (str, bytes, Mapping)) or not isinstance(log, Iterable):
            raise CutlineError(f"Item {brief(item)} needs a list of values like the first, not {brief(log)}.")
        read = [number for value in log if (number := scale.read(value, item)) is not None]
        if not read:
            raise CutlineError(f"Item {brief(item)} has no values to draw from. Leave it out.")
        values += read
        positions += [position] * len(read)
    return logged(np.array(positions), np.array(values), np.ones(len(values)))
