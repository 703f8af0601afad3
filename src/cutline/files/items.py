"""Tables with a row for each item: its id and what is known about it, or its true mean."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from cutline.errors import CutlineError, brief
from cutline.files.cells import heading_key
from cutline.files.columns import Columns, IdReader
from cutline.files.limits import past_limit
from cutline.files.reading import FilePath, read_table
from cutline.files.table import Chunk, Table
from cutline.files.values import BoundedReader, cost_reader, feature_column
from cutline.items import MOST_ITEMS, Column
from cutline.question import LARGEST_VALUE, Floats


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


def read_items(path: FilePath, columns: Columns = Columns()) -> ItemsFile:  # noqa: B008
    """Read a text file with an id a line, or a table with a row for each item."""
    table = read_table(path, columns.item, or_list=columns.item == ("item",)).only(columns.where)
    id_reader = IdReader(table, columns)
    own = table.find("item") if list(map(heading_key, columns.item)) == ["item"] else None
    places = [k for k, heading in enumerate(table.header) if heading and k != own]
    features = [table.need(heading, "Check --feature.") for heading in columns.features]
    costs = cost_reader(table, columns.cost) if columns.cost else None
    cells: dict[int, list[str]] = {k: [] for k in (*places, *features, *([costs.place] if costs else []))}
    ids: list[str] = []
    lines: list[int] = []
    for chunk in _limited(table, "Split the study."):
        ids += id_reader.read(chunk)
        lines += chunk.lines
        for k, column in cells.items():
            column += table.texts(chunk, k)
    if not ids:
        raise CutlineError(f"{table.name} has no items. Give it an id a line.")
    if len(set(ids)) < len(ids):
        _refuse_repeat(table, ids, lines)
    return ItemsFile(
        ids,
        dict(
            zip(
                distinct_headings(table.header[k] for k in places),
                map(cells.__getitem__, places),
                strict=True,
            )
        ),
        {table.header[k]: feature_column(table, k, lines, cells[k]) for k in features},
        costs.read_cells(lines, cells[costs.place]) if costs else None,
    )


def _refuse_repeat(table: Table, ids: list[str], lines: list[int]) -> None:
    firsts: dict[str, int] = {}
    for item, line in zip(ids, lines, strict=True):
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
