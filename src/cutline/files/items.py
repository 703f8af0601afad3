"""Tables with a row for each item: its id and what is known about it, or its true mean."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief, warn
from cutline.files.cells import heading_key
from cutline.files.columns import Columns, IdReader
from cutline.files.limits import past_limit
from cutline.files.log import feature_cells, mean_costs
from cutline.files.reading import FilePath, read_table
from cutline.files.table import Chunk, Table
from cutline.files.values import BoundedReader, cost_reader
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


def read_items(
    path: FilePath,
    columns: Columns = Columns(),  # noqa: B008
    known_features: Sequence[str] = (),
) -> ItemsFile:
    """Read a text file with an id a line, a table with a row for each item, or a log with several.

    Those of the `known_features` that the file has are read as features too, and keep these names.
    """
    logged = [*columns.values, *filter(None, (columns.rater, columns.ticket))]
    wanted = [heading for heading in (*columns.headings, *known_features) if heading != "value"]
    table = read_table(path, wanted, columns, or_list=columns.item == ("item",), most=(MOST_ITEMS, "items"))
    id_reader = IdReader(table, columns)
    answers = {table.need(heading, "Check the column options.") for heading in logged if heading != "value"}
    values = {k for k, heading in enumerate(table.header) if heading_key(heading) in ("value", "count")}
    own = table.find("item") if list(map(heading_key, columns.item)) == ["item"] else None
    places = [
        k
        for k, heading in enumerate(table.header)
        if heading and k != own and k not in answers and (not table.layout or heading in table.layout.details)
    ]
    features = feature_cells(table, columns, known_features)
    costs = cost_reader(table, columns.cost) if columns.cost else None
    cells: dict[int, list[str]] = {k: [] for k in places}
    positions: defaultdict[str, int] = defaultdict(count().__next__)
    rows: list[Ints] = []
    row_costs: list[tuple[Ints, Floats]] = []
    for chunk in table.chunks() if table.layout or answers or values else _limited(table, "Split the study."):
        ids = id_reader.read(chunk)
        rows.append(np.fromiter(map(positions.__getitem__, ids), np.int64, len(ids)))
        if len(positions) > MOST_ITEMS:
            raise past_limit(table.name, MOST_ITEMS, "items", "Split the study.")
        for k, column in cells.items():
            column += table.texts(chunk, k)
        for feature in features:
            feature.add(chunk, ids)
        if costs:
            row_costs.append((rows[-1], costs.read(chunk)))
    if not positions:
        raise CutlineError(f"{table.name} has no items. Give it an id a line.")
    if sum(map(len, rows)) > len(positions):
        if len(table.header) == 1:
            _refuse_repeat(table, id_reader)
        cells = _one_row_each(table, np.concatenate(rows), {k: cells[k] for k in cells if k not in values})
    ids = list(positions)
    if len(ids) > 1 and len(table.header) > 1 and heading_key(ids[-1]) in ("total", "grand total"):
        message = f"The last item of {table.name} is {brief(ids[-1])}. If that row is a sum, remove it."
        warn(message)
    return ItemsFile(
        ids,
        dict(zip(distinct_headings(table.header[k] for k in cells), cells.values(), strict=True)),
        {feature.name: feature.column(ids) for feature in features},
        mean_costs(row_costs, len(ids)) if costs else None,
    )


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


def _refuse_repeat(table: Table, ids: IdReader) -> None:
    firsts: dict[str, int] = {}
    rows = (row for chunk in table.chunks() for row in zip(ids.read(chunk), chunk.lines, strict=True))
    for item, line in rows:
        if firsts.setdefault(item, line) != line:
            raise CutlineError(
                f"{table.where(line)} repeats the id {brief(item)} of {table.unit} {firsts[item]}. "
                "Give each item one row and its own id."
            )


def _limited(table: Table, remedy: str = "Split the file.") -> Iterator[Chunk]:
    too_many = past_limit(table.name, MOST_ITEMS, "items", remedy)
    if table.longer_than(MOST_ITEMS):
        raise too_many
    rows = 0
    for chunk in table.chunks():
        if (rows := rows + len(chunk.lines)) > MOST_ITEMS:
            raise too_many
        yield chunk


def read_means(path: FilePath, *, normal: bool) -> tuple[list[float], list[float] | None]:
    """Read the column `mean`, and `sd` if there is one. Without it, or `normal`, a mean is a chance."""
    table = read_table(path, ("mean", "sd"))
    means, deviations = table.need("mean", "Put that heading above the means."), table.find("sd")

    def column(place: int, low: float, high: float, wanted: str) -> list[float]:
        pieces = list(map(BoundedReader(table, place, low, high, wanted).read, _limited(table)))
        if not pieces:
            raise CutlineError(f"{table.name} has no means. Give it a row for each item.")
        return list(np.concatenate(pieces).tolist())

    if deviations is None and not normal:
        return column(means, 0, 1, "a chance from 0 to 1 (for normal items, give sd)"), None
    centres = column(means, -LARGEST_VALUE, LARGEST_VALUE, "a number")
    return centres, None if deviations is None else column(
        deviations, 0, LARGEST_VALUE, "a number, 0 or more"
    )


def read_costs(path: FilePath, heading: str) -> Floats:
    """A cost for each row of a table of means. One that is not given is NaN."""
    table = read_table(path, ("mean", heading))
    return np.concatenate(list(map(cost_reader(table, heading).read, _limited(table))))


def read_features(path: FilePath, columns: Columns) -> dict[str, Column]:
    """The features in each row of a table of means."""
    table = read_table(path, ("mean", *columns.features))
    features, rows = feature_cells(table, columns), list[str]()
    for chunk in _limited(table):
        rows += (own := [str(len(rows) + k) for k in range(len(chunk.lines))])
        for feature in features:
            feature.add(chunk, own)
    return {feature.name: feature.column(rows) for feature in features}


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
