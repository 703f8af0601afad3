"""The groups of `result.overall_by`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from cutline.arrays import Ints
from cutline.errors import CutlineError, brief
from cutline.items import Items
from cutline.items.features import features_of
from cutline.wording import listed

# Each group is a fit of its own, which takes a few milliseconds.
MOST_GROUPS = 2000


def members_of(items: Items, groups: str | Mapping[Any, Any]) -> dict[Any, Ints]:
    """Each group's positions, in order of first appearance. Items without a group are under None."""
    members = defaultdict(list)
    for position, group in enumerate(_labels(items, groups)):
        if not isinstance(group, Hashable):
            raise CutlineError(f"A group must be a name or a number, not {brief(group)}.")
        members[None if isinstance(group, float) and np.isnan(group) else group].append(position)
    if len(members) > MOST_GROUPS:
        raise CutlineError(
            f"There are {len(members):,} groups, over the limit of {MOST_GROUPS:,}. Join them into fewer."
        )
    return {group: np.array(positions) for group, positions in members.items()}


def _labels(items: Items, groups: str | Mapping[Any, Any]) -> list[Any]:
    if isinstance(groups, str):
        features = features_of(items)
        if groups not in features:
            raise CutlineError(
                f"The study has no feature {brief(groups)}. It has {listed(features) or 'none'}."
            )
        # Numeric features are kept as floats, and a level of 3 should not come back as 3.0.
        return [
            int(each) if isinstance(each, float) and each.is_integer() else each
            for each in features[groups].tolist()
        ]
    if not hasattr(groups, "items") or hasattr(groups, "columns"):
        raise CutlineError(
            f"groups must be a feature's name, or a mapping from id to group, not {brief(groups)}."
        )
    by_id = dict(groups.items())
    if not any(item in by_id for item in items.ids):
        raise CutlineError(
            f"groups has none of the study's ids, such as {brief(items.ids[0])}. Map each id to its group."
        )
    return [by_id.get(item) for item in items.ids]
