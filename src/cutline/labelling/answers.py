"""A file's answers in the study's terms, held as arrays so that millions of them fit in memory."""

from __future__ import annotations

import hashlib
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Ints
from cutline.errors import CutlineError, brief
from cutline.files import Columns
from cutline.files.cells import heading_key
from cutline.files.limits import MOST_RESULTS, past_limit
from cutline.files.numbers import SKIPPED
from cutline.files.rows import LogSettings, RowReader, Rows
from cutline.files.table import Table
from cutline.labelling.ids import ItemFinder
from cutline.labelling.multisets import keys_of
from cutline.storage.settings import Settings
from cutline.storage.tickets import LONGEST_NOTE, Answer, Record, Value
from cutline.study import Driver
from cutline.study.answers import checked_rater, read_value, system_number

_T = TypeVar("_T")
# A row's place is its table's number, and in these low bits its line.
_LINE_BITS = 32


def subjects(positions: Any, systems: Any) -> Any:
    """A number for what was measured: an item, under one of two systems or under none."""
    return 2 * positions + (systems == 1)


@dataclass
class FileSummary:
    """What a study remembers of a file, besides its answers. Its hashes don't depend on the rows' order.

    Attributes:
        answers: a hash of its answers without tickets.
        columns: a hash of each other column.
        runs: a hash of each run that it names.
        settings: for a setting such as "model", the `subjects` under each of its values.
        time: when it was told.
    """

    answers: int | None = None
    columns: dict[str, int] = field(default_factory=dict)
    runs: list[int] = field(default_factory=list)
    settings: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    time: float = 0.0


@dataclass
class FileAnswers:
    """An entry for each ticket's worth of answers. `columns` has an array for each of these:

    place, for `where`; serial, or 0 without a ticket; position, or -1 if the row names no item of the study;
    system, or -1 if the row names none; value, which is NaN for a failure; and, if the file has them, note,
    rater, cost and cached. `empty` counts the rows that have no value yet, and `skipped` has the serials of
    the tickets that their raters skipped.
    """

    tables: list[Callable[[int], str]]
    settings: LogSettings
    summary: FileSummary
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    empty: int = 0
    skipped: list[int] = field(default_factory=list)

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
        fields = zip(records, values, notes, repeat(source), costs, raters, repeat(False))
        # A named tuple's own constructor takes twice as long.
        return list(map(tuple.__new__, repeat(Answer), fields))


def gather_answers(
    study: Driver,
    tables: Sequence[Table],
    columns: Columns,
    *,
    tickets: bool = True,
    system: str | None = None,
) -> FileAnswers:
    """Read the tables of one file, and check each row that can be checked by itself."""
    found = FileAnswers(
        [table.namer() for table in tables], LogSettings(columns), FileSummary(time=time.time())
    )
    roles = ["note", "rater", "run", "cached", *(["ticket"] if tickets else [])]
    roles += ["cost"] if columns.cost or study.totals.has_costs else []
    roles += ["system"] if study.settings.systems else []
    converter, pieces, sizes = _Converter(study, system), [], list[int]()
    for number, table in enumerate(tables):
        reader = RowReader(table, columns, study.settings.value_scale, roles)
        if not reader.has_counts and reader.table.longer_than(MOST_RESULTS):
            raise past_limit(table.name, MOST_RESULTS, "answers")
        for rows in reader:
            sizes.append(int(rows.counts.sum()))
            if sum(sizes) > MOST_RESULTS:
                raise past_limit(table.name, MOST_RESULTS, "answers")
            skipped = converter.skipped(table, rows)
            found.skipped += skipped
            found.empty += int(np.isinf(rows.values).all(axis=1).sum()) - len(skipped)
            pieces.append(piece := converter.convert(table, rows))
            piece["place"] += number << _LINE_BITS
            if not piece["serial"].all():
                _summarise(found.summary, reader, rows)
        for heading, by_item in reader.settings.by_heading.items():
            groups = found.summary.settings.setdefault(heading, {})
            measured = subjects(converter.positions(list(by_item)), converter.system).tolist()
            for subject, setting in zip(measured, by_item.values(), strict=True):
                groups.setdefault(setting, []).append(subject)
    for name in {"place", "serial", "position", "system", "value"}.union(*pieces):
        pairs = zip(pieces, sizes, strict=True)
        parts = (piece.pop(name) if name in piece else np.full(size, None) for piece, size in pairs)
        found.columns[name] = np.concatenate([np.empty(0, np.int8 if name == "system" else np.int64), *parts])
    if study.settings.samples > 1 and len(found):
        _join_samples(study.settings, found)
    return found


def _summarise(summary: FileSummary, reader: RowReader, rows: Rows) -> None:
    def hashes(cells: list[str]) -> Ints:
        return np.fromiter(map(zlib.crc32, map(str.encode, cells)), np.int64, len(cells))

    table, answers = reader.table, keys_of(hashes(rows.ids), rows.values[:, 0])
    for place, heading in enumerate(map(heading_key, table.header)):
        if heading and place not in reader.answer_places:
            digest = keys_of(answers, hashes(table.texts(rows.chunk, place)).astype(float)).sum()
            summary.columns[heading] = (summary.columns.get(heading, 0) + int(digest)) % 2**64
    for run in set(filter(None, rows.texts.get("run", ()))):
        summary.runs.append(int.from_bytes(hashlib.sha256(run.encode()).digest()[:7]))


class _Converter:
    """Turns rows into the columns of `FileAnswers`, with an entry for each value."""

    def __init__(self, study: Driver, system: str | None) -> None:
        items, self._system_name = study.items, system
        self.system = -1 if system is None else system_number(study.settings, system)
        self._study, self._finder, self._next_serial = study, ItemFinder(items), study.totals.next_serial
        # With integer ids, a text may match both itself and a number.
        self._by_text = {} if int in set(map(type, items.ids)) else items.positions
        self._tickets = re.compile(rf"(?:{study.ticket_prefix}[1-9][0-9]{{0,17}},)*+")

    def convert(self, table: Table, rows: Rows) -> dict[str, NDArray[Any]]:
        sizes, samples = rows.counts.sum(axis=1), self._study.settings.samples
        row_of = np.repeat(np.arange(len(sizes)), sizes)
        lines = np.array(rows.chunk.lines)[row_of]
        texts = {"item": rows.ids, **rows.texts}
        if not (sizes == 1).all():
            texts = {role: np.array(cells, object)[row_of].tolist() for role, cells in texts.items()}

        def checked(convert: Callable[[str], _T], role: str, k: int) -> _T:
            try:
                return convert(texts[role][k])
            except CutlineError as error:
                raise CutlineError(f"{table.where(lines[k])}: {error}") from None

        serials, positions = np.zeros(len(lines), np.int64), self.positions(texts["item"])
        if (tickets := texts.get("ticket")) and len(serials := self._plain_serials(tickets)) != len(lines):
            serials = np.array([checked(self._serial, "ticket", k) for k in range(len(lines))])
        for k in np.flatnonzero((serials > 0) & (sizes[row_of] > samples))[:1]:
            raise CutlineError(
                f"{table.where(lines[k])} counts several answers, but a ticket takes "
                f"{'one' if samples == 1 else f'at most {samples:,}'}. Remove the others, or the tickets."
            )
        for k in np.flatnonzero((positions < 0) & (serials == 0))[:1]:
            checked(self._finder.position, "item", k)
        found = {"place": lines, "serial": serials, "position": positions}
        found["system"] = np.full(len(lines), self.system, np.int8)
        if named := texts.get("system"):
            last = {name: k for k, name in enumerate(named)}
            numbers = {name: checked(self._system, "system", k) for name, k in last.items()}
            found["system"] = np.array(list(map(numbers.get, named)), np.int8)
        if self._study.settings.systems and len(unknown := lines[(found["system"] < 0) & (serials == 0)]):
            raise CutlineError(
                f"{table.where(unknown[0])} has no ticket, and names no system. Add --system "
                f"{' or --system '.join(self._study.settings.systems)}, or a column 'system'."
            )
        found["value"] = np.repeat(rows.values.ravel(), rows.counts.ravel())
        if any(notes := texts.get("note", [])):
            if len(longest := max(notes, key=len)) > LONGEST_NOTE:
                where = table.where(lines[notes.index(longest)])
                raise past_limit(where, LONGEST_NOTE, "characters in a note", "Shorten it.")
            found["note"] = np.array([sys.intern(note) or None for note in notes], object)
        if any(raters := texts.get("rater", [])):
            last = {name: k for k, name in enumerate(raters) if name}
            names = {name: checked(checked_rater, "rater", k) for name, k in last.items()}
            found["rater"] = np.array(list(map(names.get, raters)), object)
        if table.layout and any(texts.get("cached", [])):
            found["cached"] = np.array(texts["cached"], object)
        return found if rows.costs is None else found | {"cost": rows.costs[row_of]}

    def skipped(self, table: Table, rows: Rows) -> list[int]:
        """A row without a ticket has nothing to hand back, and counts as empty."""
        serials, tickets = [], rows.texts.get("ticket")
        for k in np.flatnonzero((rows.values == SKIPPED).all(axis=1)) if tickets else ():
            try:
                serials.append(self._serial(tickets[k] if tickets else ""))
            except CutlineError as error:
                raise CutlineError(f"{table.where(rows.chunk.lines[k])}: {error}") from None
        return list(filter(None, serials))

    def _system(self, name: str) -> int | None:
        if name and self._system_name not in (None, name):
            raise CutlineError(f"its system is {brief(name)}, but --system says otherwise. Leave that out.")
        return system_number(self._study.settings, name) if name else self.system

    def _serial(self, ticket: str) -> int:
        return self._study.serial_of(ticket.strip().lower()) if ticket else 0

    def positions(self, texts: list[str]) -> Ints:
        """-1 for a text that matches no item, or several."""
        found = np.fromiter(map(self._by_text.get, texts, repeat(-1)), np.int64, len(texts))
        for row in np.flatnonzero(found < 0).tolist() if any(texts) else ():
            if len(matches := self._finder.matches(texts[row])) == 1:
                found[row] = matches[0]
        return found

    def _plain_serials(self, tickets: list[str]) -> Ints:
        """All at once, if each is a ticket as it was written. Otherwise none."""
        joined = ",".join(tickets) + ","
        if self._tickets.fullmatch(joined):
            serials = np.fromstring(joined[:-1].replace(self._study.ticket_prefix, ""), np.int64, sep=",")
            if serials.max() < self._next_serial:
                return serials
        return np.empty(0, np.int64)


def _join_samples(settings: Settings, found: FileAnswers) -> None:
    """A ticket's rows make one answer. Without tickets, an item's rows fill one ticket after another."""
    columns = found.columns
    serials, places = columns["serial"], columns["place"]
    raters = np.unique(columns["rater"].astype(str), return_inverse=True)[1] if "rater" in columns else 0
    owners = np.where(
        serials > 0, -serials, subjects(columns["position"], columns["system"]) * len(found) + raters
    )
    order = np.argsort(owners, kind="stable")
    rank = np.arange(len(found)) - np.searchsorted(owners[order], owners[order])
    for row in order[(rank >= settings.samples) & (serials[order] > 0)][:1]:
        raise CutlineError(
            f"{found.where(row)}: this ticket has more than the {settings.samples:,} values that one takes. "
            "Remove the others, or the ticket column."
        )
    starts = np.flatnonzero(rank % settings.samples == 0)
    firsts = np.repeat(order[starts], np.diff(starts, append=len(found)))
    for name in {"position", "system", "rater"} & columns.keys():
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
