"""A log of past measurements, for a replay or a plan."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, count

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief, warn
from cutline.files.cells import heading_key
from cutline.files.columns import Columns, IdReader
from cutline.files.limits import past_limit
from cutline.files.measurements import Measurements, SameSettings, measured_rows, rater_place
from cutline.files.reading import FilePath, read_table
from cutline.files.table import Chunk, Table
from cutline.files.values import cost_reader, feature_column
from cutline.items import MOST_ITEMS, Column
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
    table = measured_rows(read_table(path, columns.headings, columns))
    id_reader, measurements = IdReader(table, columns), Measurements(table, scale, columns)
    features = feature_cells(table, columns)
    costs = cost_reader(table, columns.cost) if columns.cost else None
    items: defaultdict[str, int] = defaultdict(count().__next__)
    row_costs: list[tuple[Ints, Floats]] = []
    settings, repeats = SameSettings(columns), _Repeats(table, columns)

    def read(chunk: Chunk) -> tuple[Ints, Floats, Ints, int]:
        ids = id_reader.read(chunk)
        positions = np.fromiter(map(items.__getitem__, ids), np.int64, len(ids))
        settings.check(table, chunk, ids)
        values, counts = measurements.read(chunk, ids)
        repeats.add(chunk, ids, values)
        for feature in features:
            feature.add(chunk, ids)
        if costs:
            row_costs.append((positions, costs.read(chunk)))
        valued = np.isfinite(values)
        kept = valued & (counts > 0)
        return positions[kept.nonzero()[0]], values[kept], counts[kept], int((~valued.any(axis=1)).sum())

    pieces = []
    for piece in table.read(read):
        if len(items) > MOST_ITEMS:
            raise past_limit(table.name, MOST_ITEMS, "items")
        pieces.append(piece)
    if not any(len(piece[0]) for piece in pieces):
        raise CutlineError(f"{table.name} has no values. Check that it is the right file.")
    positions, values, counts = (np.concatenate([piece[k] for piece in pieces]) for k in range(3))
    measured, skipped = np.bincount(positions, minlength=len(items)) > 0, sum(piece[3] for piece in pieces)
    if (left_out := len(items) - int(measured.sum())) or skipped:
        message = f"Left out of {table.name} for having no value: {skipped:,} rows, {left_out:,} items."
        warn(message)
    repeats.warn()
    ids = list(compress(items, measured))
    return Log(
        ids,
        (np.cumsum(measured) - 1)[positions],
        values,
        counts,
        {feature.name: feature.column(ids) for feature in features},
        mean_costs(row_costs, len(items))[measured] if costs else None,
    )


class _Repeats:
    """Counts the rows of a log that have an earlier row's item and its rater, or its ticket."""

    def __init__(self, table: Table, columns: Columns) -> None:
        ticket = table.need(columns.ticket, "Check --ticket-column.") if columns.ticket else None
        places = {"rater": rater_place(table, columns), "ticket": ticket}
        self._table, self._places = table, {what: k for what, k in places.items() if k is not None}
        self._seen: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)

    def add(self, chunk: Chunk, ids: list[str], values: Floats) -> None:
        for what, place in self._places.items():
            cells = self._table.texts(chunk, place)
            valued = np.flatnonzero(np.isfinite(values).any(axis=1)).tolist()
            self._seen[what].update((ids[row], cells[row]) for row in valued if cells[row])

    def warn(self) -> None:
        for what, seen in self._seen.items():
            if repeats := seen.total() - len(seen):
                message = (
                    f"Rows of {self._table.name} with the item and {what} of an earlier row: {repeats:,}. "
                    "They are taken as independent values."
                )
                warn(message)


def mean_costs(row_costs: list[tuple[Ints, Floats]], items: int) -> Floats:
    positions, costs = map(np.concatenate, zip(*row_costs, strict=True))
    given = ~np.isnan(costs)
    rows, means = np.bincount(positions[given], minlength=items), np.full(items, np.nan)
    np.divide(np.bincount(positions[given], costs[given], items), rows, out=means, where=rows > 0)
    return means


def feature_cells(table: Table, columns: Columns, known: Sequence[str] = ()) -> list[ItemCells]:
    """In a name that no column has, * stands for any text."""
    names: dict[int, str] = {}
    for heading in columns.features:
        pattern = re.compile(".*".join(map(re.escape, heading_key(heading).split("*"))))
        places = [k for k, own in enumerate(table.header) if own and pattern.fullmatch(heading_key(own))]
        if table.find(heading) is not None or not places:
            places = [table.need(heading, "Check --feature.")]
        names |= {place: table.header[place] for place in places}
    names |= {found: name for name in known if (found := table.find(name)) is not None}
    return [ItemCells(table, place, name) for place, name in names.items()]


class ItemCells:
    """A column of a log that describes the items, so that an item's rows agree in it or leave it empty."""

    def __init__(self, table: Table, place: int, name: str) -> None:
        self._table, self.place, self.name = table, place, name
        self._firsts: dict[str, tuple[int, str]] = {}

    def add(self, chunk: Chunk, ids: list[str]) -> None:
        table = self._table
        for item, line, text in zip(ids, chunk.lines, table.texts(chunk, self.place), strict=True):
            if text and (first := self._firsts.setdefault(item, (line, text)))[1] != text:
                raise CutlineError(
                    f"{table.where(line)}: {table.header[self.place]} is {brief(text)} for {brief(item)}, "
                    f"but {brief(first[1])} at {table.unit} {first[0]}. A feature has one value an item."
                )

    def column(self, ids: list[str]) -> Column:
        found = [self._firsts.get(item, (0, "")) for item in ids]
        return feature_column(
            self._table, self.place, [line for line, _ in found], [text for _, text in found]
        )
