"""Tables of measurements: the answers to a batch, or a log of past ones."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from cutline.errors import CutlineError, CutlineWarning, brief
from cutline.files.columns import Columns, IdReader
from cutline.files.limits import MOST_RESULTS, past_limit
from cutline.files.reading import FilePath, read_table
from cutline.files.table import Chunk, Condition, Table
from cutline.files.values import EMPTY, CountReader, ValueReader, cost_reader, feature_column
from cutline.items import MOST_ITEMS, Column
from cutline.question import Floats, Ints, Scale
from cutline.study.study import LONGEST_NOTE


class _Measurements:
    """Reads the values in each row: one, one from each of several columns, or counts of yes and no."""

    def __init__(self, table: Table, scale: Scale, columns: Columns) -> None:
        self._values: list[ValueReader] = []
        self._counts: list[CountReader] = []
        if columns.yes is not None and columns.no is not None:
            if not (scale.holds(0) and scale.holds(1)):
                raise CutlineError(f"Counts of yes and no are ones and zeros, which scale {scale} lacks.")
            self._counts.append(CountReader(table, table.need(columns.yes, "Check --yes-column."), 0))
            self._counts.append(CountReader(table, table.need(columns.no, "Check --no-column."), 0))
            return
        remedy = "Name the column of values with --value-column, or counts with --yes-column and --no-column."
        places = [table.need(heading, remedy) for heading in columns.values]
        if len(set(places)) < len(places):
            raise CutlineError("--value-column names the same column twice. Name each once.")
        self._values += [ValueReader(table, place, scale, columns.labels) for place in places]
        place = table.need(columns.count, "Check --count-column.") if columns.count else table.find("count")
        if place is not None and place not in places:
            self._counts.append(CountReader(table, place))

    @property
    def counted(self) -> bool:
        return bool(self._counts)

    def read(self, chunk: Chunk, ids: Sequence[str]) -> tuple[Floats, Ints]:
        """The values, and how often each was seen, both of shape (rows, values in a row)."""
        if not self._values:
            counts = np.column_stack([reader.read(chunk) for reader in self._counts]).astype(np.int64)
            return np.broadcast_to([1.0, 0.0], counts.shape), counts
        values = np.column_stack([reader.read(chunk, ids) for reader in self._values])
        counts = np.ones(values.shape, np.int64)
        for reader in self._counts:
            # A row with no value needs no count.
            filled = (values != EMPTY).any(axis=1)
            lines, cells = compress(chunk.lines, filled), compress(chunk.column(reader.place), filled)
            counts[filled] = reader.read_cells(list(lines), list(cells))[:, None]
        return values, counts


def _measured_rows(table: Table, columns: Columns) -> Table:
    """A study's own history also lists values that were taken back, which are no measurements."""
    is_history = {"ticket", "repeat", "state", "late", "free"} <= set(table.header)
    return table.only([*columns.where, *([Condition("state", "told")] if is_history else [])])


class Answers(NamedTuple):
    """Some of a file's answers, by column, with an entry for each value. Those of one row are adjacent.

    A value of NaN is a measurement that failed, and a cost of NaN is not given. A column that the file lacks
    is None. Each entry has a ticket, an item, or both. `empty` counts the rows that have no value yet.
    """

    lines: Ints
    values: Floats
    tickets: list[str] | None
    items: list[str] | None
    notes: list[str] | None
    raters: list[str] | None
    costs: Floats | None
    empty: int


def stream_answers(
    table: Table, scale: Scale, columns: Columns, *, tickets: bool = True, samples: int = 1
) -> Iterator[Answers]:
    """Read answers a chunk at a time. One row may bring `samples` values for its ticket."""
    table = _measured_rows(table, columns)
    reader = _AnswerReader(table, scale, columns, tickets, samples)
    if not reader.measurements.counted and table.longer_than(MOST_RESULTS):
        raise past_limit(table.name, MOST_RESULTS, "answers")
    for answers in table.read(reader.read):
        reader.room -= len(answers.values)
        yield answers


class _AnswerReader:
    def __init__(self, table: Table, scale: Scale, columns: Columns, tickets: bool, samples: int) -> None:
        def place(heading: str | None, usual: str) -> int | None:
            return table.need(heading, f"Check --{usual}-column.") if heading else table.find(usual)

        self._table, self._samples, self.room = table, samples, MOST_RESULTS
        self._ticket = place(columns.ticket, "ticket") if tickets else None
        self._note = place(columns.note, "note")
        self._rater = place(columns.rater, "rater") if columns.rater else None
        self._costs = cost_reader(table, columns.cost) if columns.cost else None
        has_ids = self._ticket is None or columns.item != ("item",) or table.find("item") is not None
        self._ids = IdReader(table, columns, required=False) if has_ids else None
        self.measurements = _Measurements(table, scale, columns)

    def read(self, chunk: Chunk) -> Answers:
        table, lines = self._table, np.array(chunk.lines)
        blank = [""] * len(lines)
        tickets = None
        if self._ticket is not None:
            tickets = list(map(str.lower, map(str.strip, chunk.column(self._ticket))))
        items = self._ids.read(chunk) if self._ids else None
        notes = None if self._note is None else table.texts(chunk, self._note)
        raters = None if self._rater is None else table.texts(chunk, self._rater)
        if notes and len(longest := max(notes, key=len)) > LONGEST_NOTE:
            where = table.where(chunk.lines[notes.index(longest)])
            raise past_limit(where, LONGEST_NOTE, "characters in a note", "Shorten it.")
        names = items or tickets or blank
        if items and tickets and "" in items:
            names = [item or ticket for item, ticket in zip(items, tickets, strict=True)]
        values, counts = self.measurements.read(chunk, names)
        filled = (values != EMPTY).any(axis=1)
        counts = np.where(values == EMPTY, 0, counts)
        sizes = counts.sum(axis=1)
        if "" in names and len(unnamed := lines[filled & ~np.fromiter(map(bool, names), bool)]):
            raise CutlineError(f"{table.where(unnamed[0])} has no ticket or item. Fill one in, or remove it.")
        if sizes.sum() > self.room:
            raise past_limit(table.name, MOST_RESULTS, "answers")
        for row in np.flatnonzero(sizes > self._samples) if tickets else ():
            if tickets and tickets[row]:
                raise CutlineError(
                    f"{table.where(lines[row])} counts several answers, but a ticket takes "
                    f"{'one' if self._samples == 1 else f'at most {self._samples:,}'}. Remove the ticket "
                    f"column, or the {'counts' if self.measurements.counted else 'other values'}."
                )
        rows, one_each = np.repeat(np.arange(len(lines)), sizes), (sizes == 1).all()

        def repeated(cells: list[str] | None) -> list[str] | None:
            return cells if cells is None or one_each else list(np.array(cells, object)[rows])

        return Answers(
            lines[rows],
            np.repeat(values.ravel(), counts.ravel()),
            repeated(tickets),
            repeated(items),
            repeated(notes),
            repeated(raters),
            self._costs.read(chunk)[rows] if self._costs else None,
            int((~filled).sum()),
        )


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
    table = _measured_rows(read_table(path, columns.headings), columns)
    id_reader, measurements = IdReader(table, columns), _Measurements(table, scale, columns)
    features = [_ItemCells(table, table.need(heading, "Check --feature.")) for heading in columns.features]
    costs = cost_reader(table, columns.cost) if columns.cost else None
    items: defaultdict[str, int] = defaultdict(count().__next__)
    row_costs: list[tuple[Ints, Floats]] = []

    def read(chunk: Chunk) -> tuple[Ints, Floats, Ints, int]:
        ids = id_reader.read(chunk)
        positions = np.fromiter(map(items.__getitem__, ids), np.int64, len(ids))
        values, counts = measurements.read(chunk, ids)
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
        warnings.warn(message, CutlineWarning, stacklevel=2)
    ids = list(compress(items, measured))
    return Log(
        ids,
        (np.cumsum(measured) - 1)[positions],
        values,
        counts,
        {table.header[feature.place]: feature.column(ids) for feature in features},
        _mean_costs(row_costs, len(items))[measured] if costs else None,
    )


def _mean_costs(row_costs: list[tuple[Ints, Floats]], items: int) -> Floats:
    positions, costs = map(np.concatenate, zip(*row_costs, strict=True))
    given = ~np.isnan(costs)
    rows, means = np.bincount(positions[given], minlength=items), np.full(items, np.nan)
    np.divide(np.bincount(positions[given], costs[given], items), rows, out=means, where=rows > 0)
    return means


class _ItemCells:
    """A column of a log that describes the items, so that an item's rows agree in it or leave it empty."""

    def __init__(self, table: Table, place: int) -> None:
        self._table, self.place = table, place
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
