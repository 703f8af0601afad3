"""A study in a database, kept in step with other processes by a revision number.

Each write locks the study's row, raises its revision, and stamps the items that it changes. So a process
catches up by loading the items that are newer than its own copy, and never reads the history to do so.
"""

from __future__ import annotations

import functools
import json
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, filterfalse, groupby, islice, repeat
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import Column, select

from cutline.errors import StorageError
from cutline.items import ItemId, Items
from cutline.storage.sql import schema
from cutline.storage.sql.columns import decoded, pieces
from cutline.storage.sql.database import Database
from cutline.storage.sql.fits import Learned
from cutline.storage.sql.statements import for_rows, statements_for
from cutline.storage.state import TALLIES, StudyState, Tallies, Totals
from cutline.storage.tickets import Record

_T = TypeVar("_T")
_ROWS_AT_A_TIME, _KEYS_AT_A_TIME = 20_000, 900
# SQLite inserts rows nearly twice as fast in a long statement. Its older versions take 999 parameters.
_ROWS_IN_A_STATEMENT = 50
_serial = attrgetter("serial")
_FIELDS = schema.tickets.c.keys()[1:]


class SqlStore:
    """`study` is the key of the study's row."""

    def __init__(self, database: Database, study: int, state: StudyState) -> None:
        self.state, self.lock, self.label = state, database.lock, database.backend.label
        self._database, self._study = database, study
        self._sql = statements_for(database.backend.engine.dialect)
        self._unwritten: dict[int, Record] = {}
        # The database has no ticket with this serial number, or a higher one.
        self._new_from = 0
        # What the database holds, as far as this process has seen. No revision: the state must be reloaded.
        self._revision: int | None = None
        self._fit_revision = self._items_revision = 0
        self._totals: dict[str, Any] = {}
        self._learned = Learned()
        self._items = Items([])
        # Tickets that have come back since the last checkpoint, and the most that were out in this round.
        self._back = self._most_out = 0

    def begin(self, write: bool) -> Collection[int]:
        state, sql = self.state, self._sql.lock_study if write else self._sql.read_study
        key, self._unwritten = (self._study, state.token), {}
        row = self._database.begin(write, lambda connection: connection.exec_driver_sql(sql, key).first())
        if row is None:
            raise StorageError(f"The study is no longer in {self._database.backend.label}. Open it again.")
        totals, revision, fit_revision, items_revision = row
        seen, self._revision, changed = self._revision, None, list[int]()
        if seen is None or revision < seen:
            self._items, self._items_revision, state.tallies = Items([]), -1, Tallies()
            self._learned, self._fit_revision = Learned(), 0
        elif revision > seen:
            changed = self._load_tallies(seen)
        if items_revision != self._items_revision:
            self._items = self._load_items()
        if fit_revision != self._fit_revision:
            text = self._database.run(self._sql.fit, (self._study,))[0][0]
            self._learned = Learned.from_json(state.settings, text)
        if revision != seen:
            self._totals = json.loads(totals)
        state.items, state.totals = self._items, Totals(**self._totals)
        state.fit, state.memory = self._learned
        self._totals, self._new_from = vars(state.totals).copy(), state.totals.next_serial
        self._fit_revision, self._items_revision, self._revision = fit_revision, items_revision, revision
        return changed

    def _load_tallies(self, since: int) -> list[int]:
        lists, changed = self.state.tallies.lists(), []
        for position, *tallies in self._database.run(self._sql.tallies_since, (self._study, since)):
            if position < len(self._items):
                for values, value in zip(lists, tallies, strict=True):
                    values[position] = value
                changed.append(position)
        return changed

    def _load_items(self) -> Items:
        """The table of items as it now is. New items' tallies are loaded too."""
        ids: list[ItemId] = list(self._items.ids)
        lists = self.state.tallies.lists()
        while rows := self._database.run(
            self._sql.items_between, (self._study, len(ids), len(ids) + _ROWS_AT_A_TIME - 1)
        ):
            _, *tallies, texts = zip(*rows, strict=True)
            ids += json.loads(f"[{','.join(texts)}]")
            for values, more in zip(lists, tallies, strict=True):
                values += more
        columns = dict(self._items.columns)
        rows = self._database.run(self._sql.pieces_since, (self._study, self._items_revision))
        for text, group in groupby(rows, itemgetter(3)):
            name, new = json.loads(text), list(group)
            kept = [columns[name][: new[0].first]] if new[0].first else []
            columns[name] = np.concatenate([*kept, *(decoded(row.kind, row.data) for row in new)])
        return Items(ids, columns)

    def commit(self, positions: Collection[int]) -> None:
        state, revision, self._revision = self.state, self._revision or 0, None
        totals = vars(state.totals).copy()
        self._write_records()
        if (
            positions
            or totals != self._totals
            or not self._learned.is_in(state)
            or state.items is not self._items
        ):
            revision += 1
            known = len(self._items)
            self._write_tallies(sorted({position for position in positions if position < known}), revision)
            if state.items is not self._items:
                self.write_items(revision)
            if not self._learned.is_in(state):
                self._fit_revision, self._learned = revision, Learned(state.fit, state.memory)
                self._database.run(self._sql.put_fit, (self._study, self._learned.as_json(state.settings)))
            head = (json.dumps(totals), revision, self._fit_revision, self._items_revision, self._study)
            self._database.run(self._sql.put_study, head)
        self._database.commit()
        if totals != self._totals:
            self._checkpoint_after_round(self._totals.get("pending", 0), totals["pending"])
        self._totals, self._revision = totals, revision

    def _checkpoint_after_round(self, was_out: int, out: int) -> None:
        """A round ends when no ticket is out, or when more have come back than are still out."""
        self._back += max(was_out - out, 0)
        self._most_out = max(self._most_out, was_out)
        if not out or self._back > out:
            self._database.checkpoint(if_cheap=out > 0 or self._most_out == 1)
            self._back, self._most_out = 0, self._most_out if out else 0

    def _write_tallies(self, positions: list[int], revision: int) -> None:
        """Most tallies are 0 for every item, and a literal is quicker than a parameter."""
        literals, columns = {}, []
        for name, values in zip(TALLIES, self.state.tallies.lists(), strict=True):
            if any(column := [values[position] for position in positions]):
                columns.append(column)
            else:
                literals[name] = "FALSE" if name == "paused" else "0"
        rows = zip(repeat(revision), *columns, repeat(self._study), positions)
        self._write(self._sql.put_tallies(**literals), rows)

    def write_items(self, revision: int) -> None:
        """Store the items and columns that the state has, and the database lacks."""
        study, old, new = self._study, self._items, self.state.items
        first, ids = len(old), map(json.dumps, new.ids[len(old) :])
        tallies = (values[first:] for values in self.state.tallies.lists())
        self._write(
            self._sql.add_item, zip(repeat(study), range(first, len(new)), ids, repeat(revision), *tallies)
        )
        for place, (name, column) in enumerate(new.columns.items()):
            had = old.columns.get(name)
            is_kept = had is not None and (had is column or had.tobytes() == column[:first].tobytes())
            if not is_kept:
                self._database.run(self._sql.drop_column, (study, place))
            for start, kind, data in pieces(column, first if is_kept else 0):
                self._database.run(
                    self._sql.add_piece, (study, place, start, revision, json.dumps(name), kind, data)
                )
        self._items, self._items_revision = new, revision

    def rollback(self, *, reload: bool) -> None:
        if reload or self.state.items is not self._items:
            self._revision = None
        self._database.rollback()

    def put(self, records: Collection[Record]) -> None:
        self._unwritten.update(zip(map(_serial, records), records, strict=True))
        # Open tickets wait, since their answers may come in this same transaction.
        if len(self._unwritten) >= _ROWS_AT_A_TIME and any(record.state != "open" for record in records):
            self._write_records()

    def _write_records(self) -> None:
        if self._unwritten:
            records, self._unwritten = sorted(self._unwritten.values(), key=_serial), {}
            if sources := set(filter(None, map(attrgetter("source"), records))):
                self.put_extra(schema.SOURCES, sorted(sources.union(self.extra(schema.SOURCES) or ())))
            for some in _chunks(iter(records), _ROWS_AT_A_TIME):
                literals, columns = _columns(some)
                statement = (
                    self._sql.put_tickets if some[0].serial < self._new_from else self._sql.add_tickets
                )
                self._insert(statement(**literals), [[self._study] * len(some), *columns])
            self._new_from = max(self._new_from, records[-1].serial + 1)

    def _insert(self, sql: str, columns: list[list[Any]]) -> None:
        rows = zip(*columns, strict=True)
        if self._database.backend.engine.name == "sqlite" and len(columns[0]) >= _ROWS_IN_A_STATEMENT:
            statements = range(len(columns[0]) // _ROWS_IN_A_STATEMENT)
            cells = [tuple(chain.from_iterable(islice(rows, _ROWS_IN_A_STATEMENT))) for _ in statements]
            self._database.run(for_rows(sql, _ROWS_IN_A_STATEMENT), cells)
        self._write(sql, rows)

    def _write(self, sql: str, rows: Iterator[tuple[Any, ...]]) -> None:
        for chunk in _chunks(rows, _ROWS_AT_A_TIME):
            self._database.run(sql, chunk)

    def _records(self, statement: Any, *parameters: Any) -> list[Record]:
        self._write_records()
        rows = self._database.run(statement, (self._study, *parameters))
        return sorted(map(_record, rows), key=_serial)

    def get(self, serials: Collection[int]) -> list[Record]:
        self._write_records()
        found = self._bare_records(serials)
        rest = filterfalse(found.__contains__, serials)
        rows = self._rows_for(rest, schema.tickets.c.serial, self._sql.tickets_between)
        found.update((record.serial, record) for record in map(_record, rows))
        return list(map(found.__getitem__, serials))

    def _bare_records(self, serials: Collection[int]) -> dict[int, Record]:
        """The usual open tickets in a long, dense run of serials. They are quicker to read without NULLs."""
        may_be_open = _KEYS_AT_A_TIME <= len(serials) <= self.state.totals.pending
        if not may_be_open or max(serials) - min(serials) >= 2 * len(serials):
            return {}
        rows = self._database.run(self._sql.bare_between, (self._study, min(serials), max(serials)))
        return {
            serial: Record(serial, position, number, "open", time, asked=asked)
            for serial, position, number, time, asked in rows
        }

    def _rows_for(self, keys: Iterable[int], column: Column[int], between: str) -> Iterator[Any]:
        """The rows with these keys. Where the keys are dense, those between them come too."""
        for some in _chunks(iter(sorted(set(keys))), _KEYS_AT_A_TIME):
            if some[-1] - some[0] < 2 * len(some):
                yield from self._database.run(between, (self._study, some[0], some[-1]))
            else:
                study, *others = column.table.c
                yield from self._database.run(select(*others).where(study == self._study, column.in_(some)))

    def open_records(self, due_by: float | None = None) -> list[Record]:
        if due_by is None:
            return self._records(self._sql.open_tickets)
        return self._records(self._sql.due_tickets, due_by)

    def records_of(self, position: int) -> list[Record]:
        return self._records(self._sql.tickets_of_item, position)

    def rated(self, rater: str | None = None) -> list[Record]:
        if rater is None:
            return self._records(self._sql.rated_tickets)
        return self._records(self._sql.tickets_of_rater, json.dumps(rater))

    def sources(self) -> list[str]:
        self._write_records()
        return list(self.extra(schema.SOURCES) or ())

    def put_details(self, details: Mapping[int, dict[str, str]]) -> None:
        rows = ((self._study, position, json.dumps(cells)) for position, cells in details.items())
        self._write(self._sql.put_details, rows)

    def details(self, positions: Collection[int]) -> dict[int, dict[str, str]]:
        wanted = set(positions)
        rows = self._rows_for(wanted, schema.details.c.position, self._sql.details_between)
        return {position: json.loads(cells) for position, cells in rows if position in wanted}

    def put_extra(self, name: str, data: Any) -> None:
        self._database.run(self._sql.put_extra, (self._study, json.dumps(name), json.dumps(data)))

    def extra(self, name: str) -> Any:
        rows = self._database.run(self._sql.extra, (self._study, json.dumps(name)))
        return json.loads(rows[0][0]) if rows else None

    def close(self) -> None:
        with self.lock:
            self._database.close()


def _columns(records: list[Record]) -> tuple[dict[str, str], list[list[Any]]]:
    """A column with one flag or state in every row becomes a literal: sqlite3 is slow to bind those."""
    literals, columns = {}, []
    for name in _FIELDS:
        column = list(map(attrgetter(name), records))
        first = column[0]
        if (first is None or type(first) is bool or name == "state") and column.count(first) == len(column):
            literals[name] = {None: "NULL", True: "TRUE", False: "FALSE"}.get(first, f"'{first}'")
        elif name == "several":
            columns.append([each and json.dumps(each.tolist(), separators=(",", ":")) for each in column])
        elif name in ("note", "source", "rater"):
            texts = {text: None if text is None else json.dumps(text) for text in set(column)}
            columns.append(list(map(texts.__getitem__, column)))
        else:
            columns.append(column)
    return literals, columns


def _record(row: Any) -> Record:
    record = Record(*row)
    record.late, record.free = bool(record.late), bool(record.free)
    if record.note or record.source or record.rater or record.several:
        record.note, record.source = _text(record.note), _text(record.source)
        record.rater, record.several = _text(record.rater), row[-2] and array("d", json.loads(row[-2]))
    return record


@functools.lru_cache(maxsize=256)
def _text(stored: str | None) -> str | None:
    """Most tickets share a few sources and raters."""
    return stored and json.loads(stored)


def _chunks(rows: Iterator[_T], size: int) -> Iterator[list[_T]]:
    while chunk := list(islice(rows, size)):
        yield chunk
