"""Tables of measurements: a log of past ones, or the answers to a batch."""

from __future__ import annotations

import warnings
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress
from operator import itemgetter

import numpy as np

from cutline.errors import CutlineError, CutlineWarning
from cutline.files.columns import Columns, Meaning, id_reader
from cutline.files.limits import past_limit
from cutline.files.reading import FilePath, read_table
from cutline.files.table import Row, Table
from cutline.files.values import Counts, Values
from cutline.items import MOST_ITEMS
from cutline.question import Floats, Ints, Scale


@dataclass(frozen=True)
class Log:
    """Item `items[positions[k]]` gave `values[k]`, `counts[k]` times. Each item gave some value."""

    items: list[str]
    positions: Ints
    values: Floats
    counts: Ints


def read_log(path: FilePath, scale: Scale, columns: Columns = Columns()) -> Log:  # noqa: B008
    """Read rows of item and value; of item, value and count; or of item and counts of yes and no."""
    table = read_table(path, columns.headings)
    read_id, read_values = id_reader(table, columns), value_reader(table, scale, columns)
    id_cells = itemgetter(*(table.find(heading) for heading in columns.item))
    items: dict[str, int] = {}
    spellings: dict[object, int] = {}
    positions, values, counts = array("q"), array("d"), array("q")
    skipped = 0
    for line, cells in measurement_rows(table):
        spelling = id_cells(cells)
        position = spellings.get(spelling)
        if position is None:
            position = spellings[spelling] = items.setdefault(read_id(line, cells), len(items))
            if position == MOST_ITEMS:
                raise past_limit(table.name, MOST_ITEMS, "items")
        for value, count in read_values(line, cells, spelling):
            if isinstance(value, str):
                skipped += 1
            elif count:
                positions.append(position)
                values.append(value)
                counts.append(count)
    if not positions:
        raise CutlineError(f"{table.name} has no values. Check that it is the right file.")
    measured = np.bincount(positions, minlength=len(items)) > 0
    if (left_out := len(items) - int(measured.sum())) or skipped:
        message = f"Left out of {table.name} for having no value: {skipped:,} rows, {left_out:,} items."
        warnings.warn(message, CutlineWarning, stacklevel=2)
    return Log(
        list(compress(items, measured)),
        (np.cumsum(measured) - 1)[np.frombuffer(positions, np.int64)],
        np.frombuffer(values),
        np.frombuffer(counts, np.int64),
    )


def measurement_rows(table: Table) -> Iterator[Row]:
    """A study's own history also lists values that were taken back, which are no measurements."""
    if {"ticket", "repeat", "state", "late", "free"} <= set(table.header):
        state = table.header.index("state")
        return (row for row in table.rows() if row[1][state] == "told")
    return table.rows()


def value_reader(
    table: Table, scale: Scale, columns: Columns
) -> Callable[[int, list[str], object], tuple[tuple[Meaning, int], ...]]:
    """Make the function that gives a row's values, each with how often it was seen."""
    if columns.yes is not None and columns.no is not None:
        if not (scale.holds(0) and scale.holds(1)):
            raise CutlineError(f"Counts of yes and no are ones and zeros, which scale {scale} lacks.")
        yes = Counts(table, table.need(columns.yes, "Check --yes-column."))
        no = Counts(table, table.need(columns.no, "Check --no-column."))
        return lambda line, cells, _: ((1.0, yes.read(line, cells, 0)), (0.0, no.read(line, cells, 0)))
    remedy = "Name the column of values with --value-column, or counts with --yes-column and --no-column."
    read = Values(table, table.need(columns.value, remedy), scale, columns.labels).read
    place = table.need(columns.count, "Check --count-column.") if columns.count else table.find("count")
    if place is None or place == table.find(columns.value):
        return lambda line, cells, item: ((read(line, cells, item), 1),)
    counts = Counts(table, place)

    def counted(line: int, cells: list[str], item: object) -> tuple[tuple[Meaning, int], ...]:
        value = read(line, cells, item)
        return ((value, 1 if value == "empty" else counts.read(line, cells)),)

    return counted
