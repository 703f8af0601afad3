"""The measurements in a table's rows, and reading them as answers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief, warn
from cutline.files.cells import heading_key
from cutline.files.columns import Columns, IdReader
from cutline.files.fingerprint import FingerprintMaker
from cutline.files.limits import MOST_RESULTS, past_limit
from cutline.files.table import Chunk, Condition, Table
from cutline.files.values import EMPTY, CountReader, ValueReader, cost_reader
from cutline.scales import Scale
from cutline.storage.tickets import LONGEST_NOTE
from cutline.wording import listed


class Measurements:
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
        if table.layout and table.layout.scores:
            if columns.values == ("value",) and table.find("value") is None:
                raise CutlineError(
                    f"{table.name} has several scores: {listed(table.layout.scores)}. Choose one with "
                    "--value-column."
                )
            remedy = f"Its scores are {listed(table.layout.scores)}."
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


def measured_rows(table: Table) -> Table:
    """A study's own history also lists values that were taken back, which are no measurements."""
    is_history = {"ticket", "repeat", "state", "late", "free"} <= set(table.header)
    return table.only([Condition("state", "told", typed=False)] if is_history else [])


class SameSettings:
    """Refuses an item's rows if they were measured in different ways, such as by two models.

    One of these may check several files. Naming a setting in --where says that its rows do belong together.
    """

    def __init__(self, columns: Columns) -> None:
        self._chosen = {heading_key(test.heading) for test in columns.where if test.equal}
        self._firsts: dict[tuple[str, str], str] = {}

    def check(self, table: Table, chunk: Chunk, ids: Sequence[str]) -> None:
        for heading in table.layout.settings if table.layout else ():
            if heading in self._chosen or (place := table.find(heading)) is None:
                continue
            for line, item, cell in zip(chunk.lines, ids, table.texts(chunk, place), strict=True):
                if cell and (first := self._firsts.setdefault((heading, item), cell)) != cell:
                    raise CutlineError(
                        f"{table.where(line)}: {brief(item)} has rows for the {heading} {brief(first)} and "
                        f"for {brief(cell)}, which are not repeats. Choose one, as in --where "
                        f"{brief(f'{heading}={first}')}, or keep them apart with --item-column {heading} "
                        "--item-column item."
                    )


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
    table: Table,
    scale: Scale,
    columns: Columns,
    *,
    tickets: bool = True,
    samples: int = 1,
    settings: SameSettings | None = None,
    fingerprint: FingerprintMaker | None = None,
) -> Iterator[Answers]:
    """Read answers a chunk at a time. One row may bring `samples` values for its ticket."""
    table = measured_rows(table)
    reader = _AnswerReader(table, scale, columns, tickets, samples)
    reader.settings, reader.fingerprint = settings or reader.settings, fingerprint
    if not reader.measurements.counted and table.longer_than(MOST_RESULTS):
        raise past_limit(table.name, MOST_RESULTS, "answers")
    for answers in table.read(reader.read):
        reader.room -= len(answers.values)
        yield answers


def rater_place(table: Table, columns: Columns) -> int | None:
    heading = columns.rater or (table.layout and table.layout.rater)
    return table.need(heading, "Check --rater-column.") if heading else None


class _AnswerReader:
    def __init__(self, table: Table, scale: Scale, columns: Columns, tickets: bool, samples: int) -> None:
        def place(heading: str | None, usual: str) -> int | None:
            return table.need(heading, f"Check --{usual}-column.") if heading else table.find(usual)

        self._table, self._samples, self.room = table, samples, MOST_RESULTS
        self._ticket = place(columns.ticket, "ticket") if tickets else None
        self._note = place(columns.note, "note")
        self._rater = rater_place(table, columns)
        if self._rater is None and self._ticket is None and table.find("rater") is not None:
            warn(
                f"The column 'rater' of {table.name} is not read, so one rater's repeats count as "
                "independent answers. To read it, give --rater-column rater."
            )
        self.settings = SameSettings(columns)
        self.fingerprint: FingerprintMaker | None = None
        self._costs = cost_reader(table, columns.cost) if columns.cost else None
        has_ids = self._ticket is None or columns.item != ("item",) or table.find("item") is not None
        self._ids = IdReader(table, columns, required=False) if has_ids else None
        self.measurements = Measurements(table, scale, columns)
        read = (*columns.item, *columns.values, columns.count or "count", columns.yes, columns.no, "ticket")
        keys = set(map(heading_key, filter(None, read)))
        self._read = [k for k, heading in enumerate(table.header) if heading_key(heading) in keys]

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
        self.settings.check(table, chunk, names)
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
        if self.fingerprint and items and not (tickets and all(tickets)):
            self.fingerprint.add(table, chunk, items, self._read, self._rater)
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
