"""A table of true means, to simulate or to plan from."""

from __future__ import annotations

from cutline.errors import CutlineError, brief
from cutline.files.limits import past_limit
from cutline.files.reading import FilePath, read_table
from cutline.files.table import Table
from cutline.files.values import Numbers
from cutline.items import MOST_ITEMS
from cutline.question import LARGEST_VALUE


def read_means(path: FilePath, *, normal: bool) -> tuple[list[float], list[float] | None]:
    """Read the column `mean`, and `sd` if there is one. Without it, or `normal`, a mean is a chance."""
    table = read_table(path, ("mean", "sd"))
    means, deviations = table.need("mean", "Put that heading above the means."), table.find("sd")
    if deviations is not None:
        return _column(table, means, -LARGEST_VALUE), _column(table, deviations, 0.0)
    return _column(table, means, -LARGEST_VALUE) if normal else _column(table, means, 0.0, 1.0), None


def _column(table: Table, place: int, low: float, high: float = LARGEST_VALUE) -> list[float]:
    numbers, column = Numbers(table, place, lambda number: low <= number <= high), []
    for line, cells in table.rows():
        text = table.clean(cells[place])
        if (number := numbers.number(line, text)) is None:
            wanted = "a chance from 0 to 1 (for normal items, give sd)" if high == 1 else "a number"
            raise CutlineError(
                f"{table.where(line)}: {table.header[place]} is {brief(text)}, but must be {wanted}"
                f"{', 0 or more' if low == 0 and high != 1 else ''}. Correct it."
            )
        column.append(number)
        if len(column) > MOST_ITEMS:
            raise past_limit(table.name, MOST_ITEMS, "items")
    if not column:
        raise CutlineError(f"{table.name} has no means. Give it a row for each item.")
    return column
