"""A file's answers in the study's terms, held as arrays so that millions of them fit in memory."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Ints
from cutline.errors import CutlineError
from cutline.files import Answers, Columns, stream_answers
from cutline.files.fingerprint import FingerprintMaker
from cutline.files.limits import MOST_RESULTS, past_limit
from cutline.files.measurements import SameSettings
from cutline.files.table import Table
from cutline.labelling.ids import ItemFinder
from cutline.storage.tickets import Answer, Record, Value
from cutline.study.answers import checked_rater, read_value
from cutline.study.core import Core

_T = TypeVar("_T")
# A row's place is its table's number, and in these low bits its line.
_LINE_BITS = 32


@dataclass
class FileAnswers:
    """An entry for each ticket's worth of answers. `columns` has an array for each of these:

    place, for `where`; serial, or 0 without a ticket; position, or -1 if the row names no item of the study;
    value, as `Answer` takes it but with NaN for None; and, if the file has them, note, rater and cost.
    """

    tables: list[Callable[[int], str]]
    columns: dict[str, NDArray[Any]]
    fingerprint: FingerprintMaker
    empty: int

    def __len__(self) -> int:
        return len(self.columns["place"])

    def where(self, row: int) -> str:
        table, line = divmod(int(self.columns["place"][row]), 1 << _LINE_BITS)
        return self.tables[table](line)

    def cells(self, name: str, rows: Ints) -> list[Any]:
        """None stands for what is missing."""
        if name not in self.columns:
            return [None] * len(rows)
        cells = self.columns[name][rows]
        if cells.dtype == float and (missing := np.isnan(cells)).any():
            cells = cells.astype(object)
            cells[missing] = None
        return list(cells.tolist())

    def for_records(self, records: Iterable[Record], rows: Ints, source: str) -> list[Answer]:
        values, notes, costs, raters = (self.cells(name, rows) for name in ("value", "note", "cost", "rater"))
        return list(map(Answer, records, values, notes, [source] * len(rows), costs, raters))


def gather_answers(
    core: Core,
    tables: Sequence[Table],
    columns: Columns,
    *,
    tickets: bool = True,
    same: SameSettings | None = None,
) -> FileAnswers:
    """Read the tables of one file, and check each row that can be checked by itself."""
    settings, converter = core.state.settings, _Converter(core)
    found = FileAnswers([table.namer() for table in tables], {}, FingerprintMaker(), 0)
    pieces: list[dict[str, NDArray[Any]]] = []
    for number, table in enumerate(tables):
        for some in stream_answers(
            table,
            settings.question.scale,
            columns,
            tickets=tickets,
            samples=settings.samples,
            settings=same,
            fingerprint=found.fingerprint,
        ):
            found.empty += some.empty
            pieces.append({"place": some.lines + (number << _LINE_BITS), **converter.convert(table, some)})
    sizes = [len(piece["place"]) for piece in pieces]
    if sum(sizes) > MOST_RESULTS:
        raise past_limit(tables[0].name, MOST_RESULTS, "answers")
    for name in {"place", "serial", "position", "value"}.union(*pieces):
        parts = (
            piece.pop(name) if name in piece else np.full(size, None)
            for piece, size in zip(pieces, sizes, strict=True)
        )
        found.columns[name] = np.concatenate([np.empty(0, np.int64), *parts])
    if settings.samples > 1 and len(found):
        _join_samples(core, found)
    return found


class _Converter:
    def __init__(self, core: Core) -> None:
        self._core, self._finder = core, ItemFinder(core.state.items)
        items = core.state.items
        # With integer ids, a text may match both itself and a number.
        self._by_text = {} if int in set(map(type, items.ids)) else items.positions
        self._prefix = f"{core.state.token}-"
        self._tickets = re.compile(rf"(?:{self._prefix}[1-9][0-9]{{0,17}},)*+")

    def convert(self, table: Table, some: Answers) -> dict[str, NDArray[Any]]:
        def checked(convert: Callable[[str], _T], cells: list[str], row: int) -> _T:
            try:
                return convert(cells[row])
            except CutlineError as error:
                raise CutlineError(f"{table.where(some.lines[row])}: {error}") from None

        size = len(some.values)
        serials, positions = np.zeros(size, np.int64), np.full(size, -1)
        if some.tickets and (serials := self._plain_serials(some.tickets)).size != size:
            serials = np.array(
                [
                    checked(self._core.serial_of, some.tickets, k) if some.tickets[k] else 0
                    for k in range(size)
                ]
            )
        if some.items:
            positions = self._positions(some.items)
            for row in np.flatnonzero((positions < 0) & (serials == 0))[:1]:
                checked(self._finder.position, some.items, row)
        found = {"serial": serials, "position": positions, "value": some.values}
        if some.notes and any(some.notes):
            found["note"] = np.array([sys.intern(note) or None for note in some.notes], object)
        if some.raters:
            rows = {name: row for row, name in enumerate(some.raters) if name}
            names = {name: checked(checked_rater, some.raters, row) for name, row in rows.items()}
            found["rater"] = np.array(list(map(names.get, some.raters)), object)
        return found if some.costs is None else found | {"cost": some.costs}

    def _positions(self, texts: list[str]) -> Ints:
        """-1 for a text that matches no item, or several."""
        found = np.fromiter(map(self._by_text.get, texts, repeat(-1)), np.int64, len(texts))
        for row in np.flatnonzero(found < 0).tolist():
            if len(matches := self._finder.matches(texts[row])) == 1:
                found[row] = matches[0]
        return found

    def _plain_serials(self, tickets: list[str]) -> Ints:
        """All at once, if each is a ticket as it was written. Otherwise none."""
        joined = ",".join(tickets) + ","
        if self._tickets.fullmatch(joined):
            serials = np.fromstring(joined[:-1].replace(self._prefix, ""), np.int64, sep=",")
            if serials.max() < self._core.state.totals.next_serial:
                return serials
        return np.empty(0, np.int64)


def _join_samples(core: Core, found: FileAnswers) -> None:
    """A ticket's rows make one answer. Without tickets, an item's rows fill one ticket after another."""
    columns, settings = found.columns, core.state.settings
    serials, places = columns["serial"], columns["place"]
    raters = np.unique(columns["rater"].astype(str), return_inverse=True)[1] if "rater" in columns else 0
    owners = np.where(serials > 0, -serials, columns["position"] * len(found) + raters)
    order = np.argsort(owners, kind="stable")
    rank = np.arange(len(found)) - np.searchsorted(owners[order], owners[order])
    for row in order[(rank >= settings.samples) & (serials[order] > 0)][:1]:
        raise CutlineError(
            f"{found.where(row)}: this ticket has more than the {settings.samples:,} values that one takes. "
            "Remove the others, or the ticket column."
        )
    starts = np.flatnonzero(rank % settings.samples == 0)
    firsts = np.repeat(order[starts], np.diff(starts, append=len(found)))
    for name in {"position", "rater"} & columns.keys():
        for row in order[columns[name][order] != columns[name][firsts]][:1]:
            what = "item" if name == "position" else name
            raise CutlineError(f"{found.where(row)}: this ticket's rows differ in their {what}. Correct it.")
    joined = {name: column[order[starts]] for name, column in columns.items()}
    values: list[Value] = [
        read_value(settings, part, "") for part in np.split(columns["value"][order], starts[1:])
    ]
    joined["value"] = np.fromiter(values, object, len(values))
    if "cost" in columns:
        # Values from one row share its cost.
        costs = np.where(np.diff(places[order], prepend=-1) == 0, np.nan, columns["cost"][order])
        given = np.logical_or.reduceat(~np.isnan(costs), starts)
        joined["cost"] = np.where(given, np.add.reduceat(np.nan_to_num(costs), starts), np.nan)
    in_file_order = np.argsort(order[starts])
    found.columns = {name: column[in_file_order] for name, column in joined.items()}
