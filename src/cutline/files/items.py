"""The items file: the ids, and what else it says about each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from cutline.errors import CutlineError, brief
from cutline.files.cells import heading_key
from cutline.files.columns import Columns, id_reader
from cutline.files.limits import past_limit
from cutline.files.reading import FilePath, read_table
from cutline.items import MOST_ITEMS


@dataclass(frozen=True)
class Items:
    """`columns` holds the file's other columns, each a list of text in the order of `ids`."""

    ids: list[str]
    columns: dict[str, list[str]]

    def details(self, position: int) -> dict[str, str]:
        return {heading: cells[position] for heading, cells in self.columns.items()}


def read_items(path: FilePath, columns: Columns = Columns()) -> Items:  # noqa: B008
    """Read a text file with an id a line, or a table with a row for each item."""
    table = read_table(path, columns.item, or_list=columns.item == ("item",))
    read_id, clean = id_reader(table, columns), table.clean
    own = table.find("item") if list(map(heading_key, columns.item)) == ["item"] else None
    others: dict[int, list[str]] = {k: [] for k, heading in enumerate(table.header) if heading and k != own}
    lines: dict[str, int] = {}
    for line, cells in table.rows():
        item = read_id(line, cells)
        if lines.setdefault(item, line) != line:
            raise CutlineError(
                f"{table.where(line)} repeats the id {brief(item)} of {table.unit} {lines[item]}. "
                "Give each item one row and its own id."
            )
        if len(lines) > MOST_ITEMS:
            raise past_limit(table.name, MOST_ITEMS, "items", "Split the study.")
        for k, column in others.items():
            column.append(clean(cells[k]))
    if not lines:
        raise CutlineError(f"{table.name} has no items. Give it an id a line.")
    headings = distinct_headings(table.header[k] for k in others)
    return Items(list(lines), dict(zip(headings, others.values(), strict=True)))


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
