"""A table of text, whatever file it came from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

from cutline.errors import CutlineError, brief
from cutline.files.cells import cell_text, heading_key, unguarded
from cutline.files.limits import LONGEST_CELL, MOST_COLUMNS, long_cell, past_limit

# A row's number as its owner sees it, and its cells.
Row: TypeAlias = tuple[int, list[str]]

ROWS_ABOVE_HEADER = 50


@dataclass
class Table:
    """`scan` gives the file's rows from the top, each time it is called. `clean` gives a cell's meaning."""

    name: str
    header: list[str]
    header_line: int
    scan: Callable[[], Iterable[Row]]
    unit: str = "line"
    clean: Callable[[str], str] = unguarded
    separator: str | None = None
    sheets: int = 1

    def __post_init__(self) -> None:
        self.header = [self.clean(heading) for heading in self.header]
        while self.header and not self.header[-1]:
            self.header.pop()
        if len(self.header) > MOST_COLUMNS:
            raise past_limit(self.name, MOST_COLUMNS, "columns", "Remove the ones that are not needed.")

    def where(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def rows(self) -> Iterator[Row]:
        """The rows under the header that are not blank, each as wide as the header, not yet cleaned."""
        width, start = len(self.header), self.header_line
        keys = list(map(heading_key, self.header))
        # Files joined end to end repeat their header.
        last = self.header[-1] if width > 1 and start else None
        for row in self.scan():
            line, cells = row
            if line <= start or not (cells and (cells[0].strip() or any(map(self.clean, cells)))):
                continue
            if len(cells) != width:
                self._fit(line, cells)
            if cells[-1] != last or list(map(heading_key, cells)) != keys:
                yield row

    def _fit(self, line: int, cells: list[str]) -> None:
        width = len(self.header)
        if extra := [cell for cell in cells[width:] if cell.strip()]:
            quoting = f", or put quotes around text that holds {self.separator!r}" if self.separator else ""
            raise CutlineError(
                f"{self.where(line)} has more cells than the header's {width}: {brief(extra[0])} is under "
                f"no heading. Remove it, give its column a heading{quoting}."
            )
        cells[width:] = []
        cells += [""] * (width - len(cells))

    def __iter__(self) -> Iterator[dict[str, str]]:
        return (dict(zip(self.header, map(self.clean, cells), strict=True)) for _, cells in self.rows())

    def find(self, heading: str) -> int | None:
        found = [k for k, own in enumerate(self.header) if heading_key(own) == heading_key(heading)]
        if len(found) > 1:
            raise CutlineError(f"{self.name} has {len(found)} columns named {brief(heading)}. Keep one.")
        return found[0] if found else None

    def need(self, heading: str, remedy: str) -> int:
        if (found := self.find(heading)) is None:
            shown = ", ".join(map(brief, self.header[:12])) + (", …" if len(self.header) > 12 else "")
            raise CutlineError(f"{self.name} has no column {brief(heading)}, only {shown}. {remedy}")
        return found


class Header(NamedTuple):
    """A row that may be the header: how many wanted headings it has, and how many cells that aren't empty."""

    matches: int
    width: int
    line: int
    cells: list[str]


def find_header(rows: Iterable[Row], wanted: Collection[str]) -> Header | None:
    """The first row with the most wanted headings; if none has any, the first of the widest."""
    keys = set(map(heading_key, wanted))
    filled = ((line, cells) for line, cells in rows if "".join(cells).strip())
    headers = [
        Header(len(keys.intersection(map(heading_key, cells))), sum(map(bool, cells)), line, cells)
        for line, cells in islice(filled, ROWS_ABOVE_HEADER + 1)
    ]
    return max(headers, key=lambda header: (header.matches, header.matches or header.width), default=None)


def text_rows(name: str, rows: Iterable[tuple[int, Iterable[object]]]) -> Iterator[Row]:
    """Turn rows of typed cells into text."""
    for line, values in rows:
        cells = [value if type(value) is str else cell_text(value) for value in values]
        if cells and max(map(len, cells)) > LONGEST_CELL:
            raise long_cell(f"{name}, row {line}")
        yield line, cells
