"""Finding each item's row in a user's table, whose index or columns may hold the items' ids."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cutline.arrays import Ints
from cutline.errors import CutlineError, brief
from cutline.items.table import ItemId

_NAME_OF_IDS = re.compile(r"(^|[\W_])(?i:id|item|index)s?$|[a-z]I[dD]$")


def rows_of(labels: Sequence[Any], ids: list[ItemId]) -> Ints:
    """Each id's position among the labels, or −1. A file gives the id 7 as "7", so those match."""
    rows: dict[Any, int] = {str(label): row for row, label in enumerate(labels)}
    rows |= {label: row for row, label in enumerate(labels)}
    return np.array([rows.get(item, rows.get(str(item), -1)) for item in ids], np.int64)


def rows_by_id(index: Any, columns: Mapping[str, Any], ids: list[ItemId], *, in_frame: bool) -> Ints | None:
    """Each item's row, or −1 if it has none. None if the table holds no ids, so that its order counts.

    `index` is a pandas index or None. Text that matches the ids is taken for them, and so are numbers under
    a name such as "id". Other whole numbers may match by accident, as row numbers or ranks do.
    """
    clear: dict[str, Ints] = {}
    unclear: dict[str, Ints] = {}
    for level in range(0 if index is None else index.nlevels):
        name, labels = index.names[level], index.get_level_values(level).tolist()
        rows, is_text = rows_of(labels, ids), any(isinstance(label, str) for label in labels[:1])
        if (rows >= 0).any() and (is_text or _NAME_OF_IDS.search(str(name))):
            clear["the index"] = _checked("the index", labels, rows)
        elif (rows >= 0).all() and (name is not None or labels != list(range(len(labels)))):
            unclear = {"the index": _checked("the index", labels, rows)}
        elif (rows >= 0).all() and len(labels) == len(ids):
            unclear = {"the default index": rows}
    texts = set(map(str, ids))
    for name, column in columns.items():
        place, first = f"column {brief(name)}", next(iter(column), None)
        if isinstance(first, bool) or not isinstance(first, (str, int, np.integer)):
            continue
        if _NAME_OF_IDS.search(name) and texts <= set(map(str, column)):
            clear[place] = _checked(place, list(column), rows_of(list(column), ids))
        elif len(column) == len(ids) and str(first) in texts and texts == set(map(str, column)):
            if isinstance(first, str):
                clear[place] = rows_of(list(column), ids)
            elif in_frame:
                unclear[place] = rows_of(list(column), ids)

    if not clear and "the index" in unclear:
        return unclear["the index"]
    orders = {rows.tobytes(): place for place, rows in clear.items()}
    if len(orders) > 1:
        raise CutlineError(
            f"In features, {' and '.join(orders.values())} hold the items' ids in different orders, so the "
            "rows can't be matched to the items. Leave out the one that isn't the id."
        )
    if clear:
        return next(iter(clear.values()))
    for place, rows in unclear.items():
        if (rows != np.arange(len(ids))).any():
            raise CutlineError(
                f"In features, {place} has the same numbers as the items' ids, in another order. If they are "
                "the ids, give that index or column the name 'item'. If the rows are already in the order of "
                "the items, give each feature as a list."
            )
    return None


def _checked(place: str, labels: list[Any], rows: Ints) -> Ints:
    counts = Counter(labels)
    for label in (labels[row] for row in rows.tolist() if row >= 0 and counts[labels[row]] > 1):
        raise CutlineError(
            f"In features, {place} has the id {brief(label)} {counts[label]} times. Give each item one row."
        )
    return rows
