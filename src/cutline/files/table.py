"""A table of text, whatever file it came from. It is read a chunk at a time, by column."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice
from typing import NamedTuple, TypeAlias

import numpy as np

from cutline.errors import CutlineError, brief, warn
from cutline.files.cells import cell_text, heading_key, unescaped
from cutline.files.limits import LONGEST_CELL, MOST_COLUMNS, long_cell, past_limit
from cutline.wording import listed

# Rows as a file has them: their numbers as its owner sees them, and the cells of each.
RawRows: TypeAlias = tuple[Sequence[int], list[list[str]]]

ROWS_ABOVE_HEADER = 50
# With more lists than this alive at once, Python's garbage collector takes longer than the reading.
ROWS_AT_A_TIME = 200
_CELLS_IN_CHUNK = 50_000


class Chunk(NamedTuple):
    """Some of a table's rows: their numbers, and all of their cells in one list, row after row."""

    lines: list[int]
    cells: list[str]

    @property
    def width(self) -> int:
        return len(self.cells) // len(self.lines)

    def column(self, place: int) -> list[str]:
        return self.cells[place :: self.width]

    def rows(self) -> Iterator[tuple[str, ...]]:
        return zip(*[iter(self.cells)] * self.width, strict=True)


class Condition(NamedTuple):
    """Rows are kept if their cell under `heading` is `value`, or with `equal` false if it isn't.

    A value that the user `typed` and that no row has is likely a slip, and is reported.
    """

    heading: str
    value: str
    equal: bool = True
    typed: bool = True


@dataclass(frozen=True)
class Layout:
    """What is known about the columns of a tool's log."""

    # The columns that describe an item, and so may be shown to raters.
    details: Sequence[str] = ()
    # Where there is no one column of values: those to choose from.
    scores: Sequence[str] = ()
    # An item's rows are repeats of one measurement only if they agree in these.
    settings: Sequence[str] = ()
    labels: Mapping[str, float] = field(default_factory=dict)
    # The columns that have the role of their name, such as "rater". A tool's own fields have none.
    roles: Collection[str] = ("run",)


@dataclass
class Table:
    """`scan` gives the file's rows from the top, each time it is called. `clean` gives a cell's meaning.

    `longer_than(n)` is true if a quick count shows more than n rows. False doesn't prove that there aren't.
    """

    name: str
    header: list[str]
    header_line: int
    scan: Callable[[], Iterable[RawRows]]
    unit: str = "line"
    clean: Callable[[str], str] = unescaped
    separator: str | None = None
    sheets: int = 1
    sheet: str | None = None
    layout: Layout | None = None
    longer_than: Callable[[int], bool] = lambda _: False
    conditions: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        if len(self.header) > MOST_COLUMNS and any(map(self.clean, self.header[MOST_COLUMNS:])):
            raise past_limit(self.name, MOST_COLUMNS, "columns", "Remove the ones that are not needed.")

    @classmethod
    def under(cls, header: Header, name: str, scan: Callable[[], Iterable[RawRows]], unit: str) -> Table:
        """The table below a row of headings that people may have edited."""
        headings = list(map(unescaped, header.cells))
        while headings and not headings[-1]:
            headings.pop()
        return cls(name, headings, header.line, scan, unit)

    def where(self, line: int) -> str:
        return self.namer()(line)

    def namer(self) -> Callable[[int], str]:
        """`where`, without keeping the file's content in memory."""
        start = f"{self.name}, {self.unit}"
        return lambda line: f"{start} {line}"

    def find(self, heading: str) -> int | None:
        found = [k for k, own in enumerate(self.header) if heading_key(own) == heading_key(heading)]
        if len(found) > 1:
            raise CutlineError(f"{self.name} has {len(found)} columns named {brief(heading)}. Keep one.")
        return found[0] if found else None

    def need(self, heading: str, remedy: str) -> int:
        if (found := self.find(heading)) is None:
            raise CutlineError(
                f"{self.name} has no column {brief(heading)}, only {listed(self.header)}. {remedy}"
            )
        return found

    def place_of(self, role: str, named: str | None) -> int | None:
        """The column that an option has `named` for a role, or else the column of the role's name, if any."""
        if named:
            return self.need(named, f"Check --{role}-column.")
        return self.find(role) if self.layout is None or role in self.layout.roles else None

    def only(self, conditions: Iterable[Condition]) -> Table:
        """The rows that meet the conditions. Several values that one column must equal mean any of them."""
        if not (conditions := tuple(conditions)):
            return self
        return replace(self, conditions=self.conditions + conditions, longer_than=lambda _: False)

    def texts(self, chunk: Chunk, place: int) -> list[str]:
        """A column's cells, cleaned."""
        cells = chunk.column(place)
        no_escapes = self.clean is unescaped and "'" not in "".join(cells)
        return list(map(str.strip if no_escapes else self.clean, cells))

    def __iter__(self) -> Iterator[dict[str, str]]:
        for chunk in self.chunks():
            for cells in chunk.rows():
                yield dict(zip(self.header, map(self.clean, cells), strict=True))

    def chunks(self) -> Iterator[Chunk]:
        """The rows under the header that are not blank and meet the conditions, not yet cleaned."""
        if not self.conditions:
            yield from self._all_chunks()
            return
        # For a column and for "=" or "!=", the values that are named; and some of the cells that were seen.
        tests, seen = defaultdict[tuple[int, bool], set[str]](set), defaultdict[int, dict[str, None]](dict)
        for test in self.conditions:
            tests[self.need(test.heading, "Check --where."), test.equal].add(heading_key(test.value))
        any_kept = False
        for chunk in self._all_chunks():
            kept = np.ones(len(chunk.lines), bool)
            for (place, equal), values in tests.items():
                cells = self.texts(chunk, place)
                named = {cell: heading_key(cell) in values for cell in dict.fromkeys(cells)}
                seen[place] |= {cell: None for k, cell in enumerate(named) if named[cell] or k < 20}
                kept &= np.fromiter(map(named.__getitem__, cells), bool, len(cells)) == equal
            if kept.any():
                any_kept = True
                yield Chunk(list(compress(chunk.lines, kept)), list(chain(*compress(chunk.rows(), kept))))
        for test in (test for test in self.conditions if test.typed and seen):
            if heading_key(test.value) not in map(heading_key, own := seen[self.need(test.heading, "")]):
                message = (
                    f"No row of {self.name} has {brief(test.value)} under {brief(test.heading)}, only "
                    f"{listed(own)}. Check --where."
                )
                if not any_kept:
                    raise CutlineError(message)
                # Naming a second model says that an earlier file's model is the same one.
                if not (self.layout and heading_key(test.heading) in self.layout.settings):
                    warn(message)
        if seen and not any_kept and any(test.typed for test in self.conditions):
            raise CutlineError(f"No row of {self.name} meets every --where. Leave one out.")

    def _all_chunks(self) -> Iterator[Chunk]:
        chunk, width = Chunk([], []), len(self.header)
        for lines, rows in self.scan():
            cells = list(chain.from_iterable(rows))
            if (
                set(map(len, rows)) == {width}
                and lines[0] > self.header_line
                and all(map(str.strip, cells[::width]))
                and self.header[-1] not in cells[width - 1 :: width]
            ):
                chunk.lines.extend(lines)
                chunk.cells.extend(cells)
            else:
                self._add_untidy(chunk, lines, rows)
            if len(chunk.cells) >= _CELLS_IN_CHUNK:
                yield chunk
                chunk = Chunk([], [])
        if chunk.lines:
            yield chunk

    def _add_untidy(self, chunk: Chunk, lines: Sequence[int], rows: list[list[str]]) -> None:
        width = len(self.header)
        # Files joined end to end repeat their header.
        last = self.header[-1] if width > 1 and self.header_line else None
        for line, cells in zip(lines, rows, strict=True):
            if line <= self.header_line or not (cells and (cells[0].strip() or any(map(self.clean, cells)))):
                continue
            if len(cells) != width:
                cells = self._fitted(line, cells)
            if cells[-1] != last or list(map(heading_key, cells)) != list(map(heading_key, self.header)):
                chunk.lines.append(line)
                chunk.cells.extend(cells)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.header)
        if extra := [cell for cell in cells[width:] if cell.strip()]:
            quoting = f", or put quotes around text that holds {self.separator!r}" if self.separator else ""
            raise CutlineError(
                f"{self.where(line)} has more cells than the header's {width}: {brief(extra[0])} is under "
                f"no heading. Remove it, give its column a heading{quoting}."
            )
        return cells[:width] + [""] * (width - len(cells))


class Header(NamedTuple):
    """A row that may be the header: how many wanted headings it has, and how many cells that aren't empty."""

    matches: int
    width: int
    line: int
    cells: list[str]


def find_header(scanned: Iterable[RawRows], wanted: Collection[str]) -> Header | None:
    """The first row with the most wanted headings; if none has any, the first of the widest."""
    keys = set(map(heading_key, wanted))
    rows = (row for lines, rows in scanned for row in zip(lines, rows, strict=True))
    filled = ((line, cells) for line, cells in rows if "".join(cells).strip())
    headers = [
        Header(len(keys.intersection(map(heading_key, cells))), sum(map(bool, cells)), line, cells)
        for line, cells in islice(filled, ROWS_ABOVE_HEADER + 1)
    ]
    return max(headers, key=lambda header: (header.matches, header.matches or header.width), default=None)


def text_rows(name: str, rows: Iterable[tuple[int, Iterable[object]]]) -> Iterator[RawRows]:
    """Turn numbered rows of typed cells into text."""
    rows = iter(rows)
    while True:
        lines, texts = [], []
        for line, values in islice(rows, ROWS_AT_A_TIME):
            cells = [value if type(value) is str else cell_text(value) for value in values]
            if cells and max(map(len, cells)) > LONGEST_CELL:
                raise long_cell(f"{name}, row {line}")
            lines.append(line)
            texts.append(cells)
        if not lines:
            return
        yield lines, texts
