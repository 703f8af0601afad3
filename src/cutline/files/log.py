"""A log of past measurements, for a replay or a plan."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, warn
from cutline.files.columns import Columns
from cutline.files.items import ItemCollector
from cutline.files.reading import FilePath, read_table
from cutline.files.rows import RowReader
from cutline.items import Column
from cutline.scales import Scale


@dataclass(frozen=True)
class Log:
    """Item `items[positions[k]]` gave `values[k]`, `counts[k]` times. Each item gave some value.

    `features` and `costs` are in the order of `items`. An item's cost is the mean over its rows, or NaN.
    """

    items: list[str]
    positions: Ints
    values: Floats
    counts: Ints
    features: dict[str, Column] = field(default_factory=dict)
    costs: Floats | None = None


def read_log(path: FilePath, scale: Scale, columns: Columns = Columns()) -> Log:  # noqa: B008
    """Read rows of item and value; of item, value and count; or of item and counts of yes and no."""
    table = read_table(path, columns.headings, columns)
    roles = ["rater", *(role for role in ("ticket", "cost") if getattr(columns, role))]
    collector, pieces, skipped = ItemCollector(table, columns), [], 0
    # For each role, how many rows an item has with each rater, or each ticket.
    seen = defaultdict[str, Counter[tuple[str, str]]](Counter)
    for rows in RowReader(table, columns, scale, roles):
        positions, valued = collector.add(rows), np.isfinite(rows.values)
        kept = valued & (rows.counts > 0)
        pieces.append((positions[kept.nonzero()[0]], rows.values[kept], rows.counts[kept]))
        skipped += int((~valued.any(axis=1)).sum())
        for role, cells in rows.texts.items():
            pairs = compress(zip(rows.ids, cells, strict=True), np.ravel(valued.any(axis=1)))
            seen[role].update(pair for pair in pairs if pair[1])
    if not any(len(piece[0]) for piece in pieces):
        raise CutlineError(f"{table.name} has no values. Check that it is the right file.")
    positions, values, counts = map(np.concatenate, zip(*pieces, strict=True))
    items = collector.items()
    measured = np.bincount(positions, minlength=len(items.ids)) > 0
    if skipped or not measured.all():
        warn(f"Left out of {table.name} for having no value: {skipped:,} rows, {(~measured).sum():,} items.")
    for role, counter in seen.items():
        if repeats := counter.total() - len(counter):
            warn(
                f"Rows of {table.name} with the item and {role} of an earlier row: {repeats:,}. "
                "They are taken as independent values."
            )
    return Log(
        list(compress(items.ids, measured)),
        (np.cumsum(measured) - 1)[positions],
        values,
        counts,
        {name: column[measured] for name, column in items.features.items()},
        None if items.costs is None else items.costs[measured],
    )
