"""Tables with a row for each item: its id and what is known about it, or its true mean."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief, warn
from cutline.files.cells import heading_key
from cutline.files.columns import Columns
from cutline.files.features import feature_readers
from cutline.files.limits import past_limit
from cutline.files.numbers import AmountReader, BoundedReader
from cutline.files.reading import FilePath, read_table
from cutline.files.rows import RowReader, Rows
from cutline.files.table import Chunk, Table
from cutline.items import MOST_ITEMS, Column
from cutline.scales import LARGEST_VALUE
from cutline.wording import listed


@dataclass(frozen=True)
class ItemsFile:
    """`columns` holds the file's other columns as text, by heading. Everything is in the order of `ids`.

    `features` and `costs` are the columns that `Columns` named as such. A cost that is not given is NaN.
    """

    ids: list[str]
    columns: dict[str, list[str]]
    features: dict[str, Column] = field(default_factory=dict)
    costs: Floats | None = None

    def details(self, position: int) -> dict[str, str]:
        return {heading: cells[position] for heading, cells in self.columns.items()}


class ItemCollector:
    """Gathers a table's distinct ids, in order, with each one's features and the mean of its rows' costs."""

    def __init__(self, table: Table, columns: Columns, known_features: Sequence[str] = ()) -> None:
        self._name, self._features = table.name, feature_readers(table, columns.features, known_features)
        self._positions: defaultdict[str, int] = defaultdict(count().__next__)
        self._costs: list[tuple[Ints, Floats]] = []

    def add(self, rows: Rows) -> Ints:
        """Return the position of each row's item."""
        positions = np.fromiter(map(self._positions.__getitem__, rows.ids), np.int64, len(rows.ids))
        if len(self._positions) > MOST_ITEMS:
            raise past_limit(self._name, MOST_ITEMS, "items")
        for feature in self._features:
            feature.add(rows.chunk, rows.ids)
        if rows.costs is not None:
            given = ~np.isnan(rows.costs)
            self._costs.append((positions[given], rows.costs[given]))
        return positions

    def items(self) -> ItemsFile:
        ids, means = list(self._positions), None
        if self._costs:
            positions, costs = map(np.concatenate, zip(*self._costs, strict=True))
            with np.errstate(invalid="ignore"):
                means = np.bincount(positions, costs, len(ids)) / np.bincount(positions, minlength=len(ids))
        return ItemsFile(ids, {}, {feature.name: feature.column(ids) for feature in self._features}, means)


def read_items(
    path: FilePath,
    columns: Columns = Columns(),  # noqa: B008
    known_features: Sequence[str] = (),
) -> ItemsFile:
    """Read a text file with an id a line, a table with a row for each item, or a log with several.

    Those of the `known_features` that the file has are read as features too, and keep these names.
    """
    wanted = [heading for heading in (*columns.headings, *known_features) if heading != "value"]
    table = read_table(path, wanted, columns, or_list=columns.item == ("item",), most=(MOST_ITEMS, "items"))
    reader = RowReader(table, columns, roles=["cost"] if columns.cost else [])
    of_answers = [heading for heading in (*columns.values, columns.rater, columns.ticket) if heading]
    unwanted = {
        table.need(heading, "Check the column options.") for heading in of_answers if heading != "value"
    }
    values = {k for k, heading in enumerate(table.header) if heading_key(heading) in ("value", "count")}
    if not (table.layout or unwanted or values) and table.longer_than(MOST_ITEMS):
        raise past_limit(table.name, MOST_ITEMS, "items")
    own = table.find("item") if list(map(heading_key, columns.item)) == ["item"] else None
    cells: dict[int, list[str]] = {
        k: []
        for k, heading in enumerate(table.header)
        if heading
        and k != own
        and k not in unwanted
        and (not table.layout or heading in table.layout.details)
    }
    collector, positions = ItemCollector(table, columns, known_features), []
    for rows in reader:
        positions.append(collector.add(rows))
        for k, column in cells.items():
            column += table.texts(rows.chunk, k)
    if not positions:
        raise CutlineError(f"{table.name} has no items. Give it an id a line.")
    items = collector.items()
    if sum(map(len, positions)) > len(items.ids):
        if len(table.header) == 1:
            _refuse_repeat(reader)
        cells = _one_row_each(
            table, np.concatenate(positions), {k: cells[k] for k in cells if k not in values}
        )
    if (
        len(items.ids) > 1
        and len(table.header) > 1
        and heading_key(items.ids[-1]) in ("total", "grand total")
    ):
        raise CutlineError(
            f"The last row of {table.name} is {brief(items.ids[-1])}. If it is a sum, remove it. If it is an "
            "item, move it up."
        )
    headings = distinct_headings(table.header[k] for k in cells)
    return replace(items, columns=dict(zip(headings, cells.values(), strict=True)))


def _one_row_each(table: Table, positions: Ints, cells: dict[int, list[str]]) -> dict[int, list[str]]:
    """Of a log's columns, only those in which an item's rows agree describe the item."""
    _, firsts, rows = np.unique(positions, return_index=True, return_counts=True)
    arrays = {k: np.array(column, object) for k, column in cells.items()}
    kept = {k: each[firsts].tolist() for k, each in arrays.items() if (each == each[firsts][positions]).all()}
    message = (
        f"{table.name} has {len(positions):,} rows for {len(firsts):,} items, and is read as a log. Ids that "
        f"repeat: {(rows > 1).sum():,}. Rows that repeat an id: {len(positions) - len(firsts):,}."
    )
    if differing := [table.header[k] for k in cells if k not in kept]:
        message += f" Columns that differ between an item's rows are left out: {listed(differing)}."
    warn(message)
    return kept


def _refuse_repeat(reader: RowReader) -> None:
    table, firsts = reader.table, dict[str, int]()
    for item, line in (pair for rows in reader for pair in zip(rows.ids, rows.chunk.lines, strict=True)):
        if firsts.setdefault(item, line) != line:
            raise CutlineError(
                f"{table.where(line)} repeats the id {brief(item)} of {table.unit} {firsts[item]}. "
                "Give each item one row and its own id."
            )


def _rows_of_means(table: Table) -> Iterator[Chunk]:
    rows = 0
    for chunk in table.chunks():
        if (not rows and table.longer_than(MOST_ITEMS)) or (rows := rows + len(chunk.lines)) > MOST_ITEMS:
            raise past_limit(table.name, MOST_ITEMS, "items")
        yield chunk
    if not rows:
        raise CutlineError(f"{table.name} has no means. Give it a row for each item.")


def read_means(path: FilePath, *, normal: bool) -> tuple[list[float], list[float] | None]:
    """Read the column `mean`, and `sd` if there is one. Without it, or `normal`, a mean is a chance."""
    table = read_table(path, ("mean", "sd"))
    means, deviations = table.need("mean", "Put that heading above the means."), table.find("sd")

    def column(place: int, low: float, high: float, wanted: str) -> list[float]:
        reader = BoundedReader(table, place, low, high, wanted)
        return list(np.concatenate(list(map(reader.read, _rows_of_means(table)))).tolist())

    if deviations is None and not normal:
        return column(means, 0, 1, "a chance from 0 to 1 (for normal items, give sd)"), None
    centres = column(means, -LARGEST_VALUE, LARGEST_VALUE, "a number")
    return centres, None if deviations is None else column(
        deviations, 0, LARGEST_VALUE, "a number, 0 or more"
    )


def read_costs(path: FilePath, heading: str) -> Floats:
    """A cost for each row of a table of means. One that is not given is NaN."""
    table = read_table(path, ("mean", heading))
    reader = AmountReader(table, table.need(heading, "Check --cost-column."), 0, "a number, 0 or more")
    return np.concatenate(list(map(reader.read, _rows_of_means(table))))


def read_features(path: FilePath, columns: Columns) -> dict[str, Column]:
    """The features in each row of a table of means."""
    table = read_table(path, ("mean", *columns.features))
    features, lines = feature_readers(table, columns.features), list[int]()
    for chunk in _rows_of_means(table):
        lines += chunk.lines
        for feature in features:
            feature.add(chunk, chunk.lines)
    return {feature.name: feature.column(lines) for feature in features}


def distinct_headings(headings: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number each heading that is already in use: a second `value` becomes `value_2`."""
    used, distinct = set(map(heading_key, taken)), []
    for heading in headings:
        free, number = heading, 1
        while heading_key(free) in used:
            number += 1
            free = f"{heading}_{number}"
        used.add(heading_key(free))
        distinct.append(free)
    return distinct
