"""The one reader of a table's rows, under files of items, logs and files of answers."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief
from cutline.files.cells import heading_key
from cutline.files.columns import Columns, IdReader
from cutline.files.numbers import AmountReader, CountReader, ValueReader
from cutline.files.table import Chunk, Condition, Table
from cutline.masking import masked
from cutline.scales import Scale
from cutline.wording import listed

_LONGEST_SETTING = 100


class Rows(NamedTuple):
    """A chunk of a table's rows, read by column. `texts` has the cells of each role that the table has.

    `values` and `counts`, how often each was seen, have the shape (rows, values in a row). A value is NaN
    if the measurement failed, and EMPTY or SKIPPED, with a count of 0, if there is none.
    """

    chunk: Chunk
    ids: list[str]
    texts: dict[str, list[str]]
    costs: Floats | None
    values: Floats
    counts: Ints


class RowReader:
    """Reads each row's id; with a `scale`, its values; and those of the `roles` that the table has.

    A role, such as "rater" or "cost", is the column that `columns` names for it, or else the one of that
    name. A row needs no id if it has a ticket.
    """

    def __init__(
        self, table: Table, columns: Columns, scale: Scale | None = None, roles: Collection[str] = ()
    ) -> None:
        if {"ticket", "repeat", "state", "late", "free"} <= set(table.header) and scale:
            # A study's own history also lists values that were taken back.
            table = table.only([Condition("state", "told", typed=False)])
        self.table, self.settings = table, LogSettings(columns)
        found = {role: table.place_of(role, getattr(columns, role, None)) for role in roles}
        self.places = {role: place for role, place in found.items() if place is not None}
        cost = self.places.pop("cost", None)
        self._costs = None if cost is None else AmountReader(table, cost, 0, "a number, 0 or more")
        by_ticket = "ticket" in self.places and columns.item == ("item",) and table.find("item") is None
        self._ids = None if by_ticket else IdReader(table, columns)
        self._measurements = _Measurements(table, scale, columns) if scale else None
        self.has_counts = bool(self._measurements and self._measurements.counts)
        headings = (
            *columns.item,
            *columns.values,
            columns.count or "count",
            columns.yes,
            columns.no,
            "ticket",
        )
        keys = set(map(heading_key, filter(None, headings)))
        self.answer_places = {k for k, heading in enumerate(table.header) if heading_key(heading) in keys}

    def __iter__(self) -> Iterator[Rows]:
        return map(self._read, self.table.chunks())

    def _read(self, chunk: Chunk) -> Rows:
        table, size = self.table, len(chunk.lines)
        texts = {role: table.texts(chunk, place) for role, place in self.places.items()}
        ids = names = self._ids.read(chunk) if self._ids else [""] * size
        if "ticket" in texts and "" in ids:
            names = [item or ticket for item, ticket in zip(ids, texts["ticket"], strict=True)]
        values, counts = np.empty((size, 0)), np.empty((size, 0), np.int64)
        if self._measurements:
            self.settings.add(table, chunk, names)
            values, counts = self._measurements.read(chunk, names)
        if "" in names:
            for line, name, row in zip(chunk.lines, names, values, strict=True):
                # A row with neither an id nor a value is a remark, unless the file is one of items.
                if not name and not (len(row) and np.isinf(row).all()):
                    raise CutlineError(f"{table.where(line)} has no item. Fill it in, or remove the row.")
        return Rows(chunk, ids, texts, self._costs.read(chunk) if self._costs else None, values, counts)


class _Measurements:
    """Reads the values in each row: one, one from each of several columns, or counts of yes and no."""

    def __init__(self, table: Table, scale: Scale, columns: Columns) -> None:
        self._values: list[ValueReader] = []
        self.counts: list[CountReader] = []
        if columns.yes is not None and columns.no is not None:
            if not (scale.holds(0) and scale.holds(1)):
                raise CutlineError(f"Counts of yes and no are ones and zeros, which scale {scale} lacks.")
            self.counts.append(CountReader(table, table.need(columns.yes, "Check --yes-column."), 0))
            self.counts.append(CountReader(table, table.need(columns.no, "Check --no-column."), 0))
            return
        remedy = "Name the column of values with --value-column, or counts with --yes-column and --no-column."
        if scores := table.layout.scores if table.layout else ():
            remedy = f"Its scores are {listed(scores)}."
            if len(scores) > 1 and not columns.value:
                raise CutlineError(
                    f"{table.name} has several scores: {listed(scores)}. Choose one with --value-column."
                )
        places = [table.need(heading, remedy) for heading in columns.values]
        if len(set(places)) < len(places):
            raise CutlineError("--value-column names the same column twice. Name each once.")
        self._values += [ValueReader(table, place, scale, columns.labels) for place in places]
        if (place := table.place_of("count", columns.count)) is not None and place not in places:
            self.counts.append(CountReader(table, place))

    def read(self, chunk: Chunk, ids: Sequence[str]) -> tuple[Floats, Ints]:
        if not self._values:
            counts = np.column_stack([reader.read(chunk) for reader in self.counts]).astype(np.int64)
            return np.broadcast_to([1.0, 0.0], counts.shape), counts
        values = np.column_stack([reader.read(chunk, ids) for reader in self._values])
        counts = (~np.isinf(values)).astype(np.int64)
        for reader in self.counts:
            # A row with no value needs no count.
            filled = counts.sum(axis=1) > 0
            lines, cells = compress(chunk.lines, filled), compress(chunk.column(reader.place), filled)
            counts[filled] *= reader.read_cells(list(lines), list(cells)).astype(np.int64)[:, None]
        return values, counts


class LogSettings:
    """The model, task, prompt and so on under which a tool's log measured each item.

    An item's rows are repeats only if these agree, or if --where names both values.
    """

    def __init__(self, columns: Columns) -> None:
        self._named = {
            (heading_key(test.heading), heading_key(_shortened(test.value)))
            for test in columns.where
            if test.equal
        }
        self.by_heading: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def conflict(self, heading: str, one: str, other: str) -> bool:
        both = {(heading, heading_key(one)), (heading, heading_key(other))}
        return one != other and not both <= self._named

    def add(self, table: Table, chunk: Chunk, ids: Sequence[str]) -> None:
        for heading in table.layout.settings if table.layout else ():
            cells, firsts = table.texts(chunk, table.need(heading, "")), self.by_heading[heading]
            short = {cell: _shortened(cell) for cell in set(cells)}
            for line, item, cell in zip(chunk.lines, ids, map(short.__getitem__, cells), strict=True):
                if cell and self.conflict(heading, first := firsts.setdefault(item, cell), cell):
                    raise CutlineError(
                        f"{table.where(line)}: {brief(item)} has rows for the {heading} {brief(first)} and "
                        f"for {brief(cell)}, which are not repeats. Choose one, as in --where "
                        f"{brief(f'{heading}={first}')}, or keep them apart with --item-column {heading} "
                        "--item-column item."
                    )


def _shortened(setting: str) -> str:
    """A setting as it is stored and shown: without secrets, and if it is long, with a hash for its end."""
    text = masked(setting)
    return text if len(text) <= _LONGEST_SETTING else f"{text[:60]}… #{zlib.crc32(text.encode()):08x}"
