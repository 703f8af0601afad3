"""A study in a database, kept in step with other processes by a revision number.

Each write locks the study's row, raises its revision, and stamps the items that it changes. So a process
catches up by loading the items that are newer than its own copy, and never reads the history to do so.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from sqlalchemy import Column, select

from cutline.errors import StorageError
from cutline.study.ledger import Ledger
from cutline.study.sql import schema
from cutline.study.sql.database import Database
from cutline.study.sql.statements import Statements
from cutline.study.tickets import Record

_T = TypeVar("_T")
_ROWS_AT_A_TIME, _KEYS_AT_A_TIME = 20_000, 900
_serial = attrgetter("serial")


class SqlStore:
    """`study` is the key of the study's row. Users' text is stored as JSON, which can hold any string."""

    def __init__(self, database: Database, study: int, ledger: Ledger) -> None:
        self.ledger, self.lock = ledger, database.lock
        self._database, self._study = database, study
        self._sql = Statements(database.backend.engine.dialect)
        self._unwritten: dict[int, Record] = {}
        # What the database holds, as far as this process has seen. No revision: the ledger must be reloaded.
        self._revision: int | None = None
        self._items = self._fit_revision = 0
        self._totals: tuple[Any, ...] = ()
        self._fit: dict[str, Any] | None = None

    def begin(self, write: bool) -> None:
        sql, key = (
            self._sql.lock_account if write else self._sql.read_account,
            (self._study, self.ledger.token),
        )
        self._unwritten = {}
        row = self._database.begin(write, lambda connection: connection.exec_driver_sql(sql, key).first())
        if row is None:
            raise StorageError(f"The study is no longer in {self._database.backend.label}. Open it again.")
        revision, fit_revision, *totals = row
        account, seen, self._revision = self.ledger.account, self._revision, None
        if seen is None or revision < seen:
            self.ledger.clear()
            self._fit_revision, self._fit = 0, None
            self._load_new_items()
        elif revision > seen:
            self._catch_up(seen)
        if fit_revision != self._fit_revision:
            self._fit = json.loads(self._database.run(self._sql.fit, (self._study,))[0][0])
        account.budget, account.origin, account.spent, account.pending, account.results = totals[:5]
        account.next_serial, account.fit = totals[5], self._fit
        self._items, self._totals = len(self.ledger.items), tuple(totals)
        self._fit_revision, self._revision = fit_revision, revision

    def _load_new_items(self) -> None:
        ledger = self.ledger
        while True:
            first = len(ledger.items)
            rows = self._database.run(
                self._sql.items_between, (self._study, first, first + _ROWS_AT_A_TIME - 1)
            )
            if rows:
                _, *tallies, ids = zip(*rows, strict=True)
                ledger.extend(json.loads(f"[{','.join(ids)}]"))
                for column, values in zip(ledger.tallies, tallies, strict=True):
                    column[first:] = values
                ledger.changed.update(range(first, len(ledger.items)))
            if len(rows) < _ROWS_AT_A_TIME:
                return

    def _catch_up(self, revision: int) -> None:
        ledger, columns, grown = self.ledger, self.ledger.tallies, False
        for position, *tallies in self._database.run(self._sql.tallies_since, (self._study, revision)):
            if position >= len(ledger.items):
                grown = True
                continue
            for column, value in zip(columns, tallies, strict=True):
                column[position] = value
            ledger.changed.add(position)
        if grown:
            self._load_new_items()

    def commit(self, positions: Collection[int]) -> None:
        account = self.ledger.account
        totals = (account.budget, account.origin, account.spent, account.pending, account.results)
        totals_now = (*totals, account.next_serial)
        revision, self._revision = self._revision or 0, None
        self._write_records()
        if positions or totals_now != self._totals or account.fit is not self._fit:
            revision += 1
            known = sorted(position for position in positions if position < self._items)
            self._write(self._sql.put_tallies, self._tally_rows(known, revision))
            write_items(self._database, self._study, self.ledger, self._items, revision, self._sql)
            if account.fit is not self._fit:
                self._database.run(self._sql.put_fit, (self._study, json.dumps(account.fit)))
                self._fit_revision, self._fit = revision, account.fit
            self._database.run(
                self._sql.put_account, (revision, self._fit_revision, *totals_now, self._study)
            )
        self._database.commit()
        self._revision = revision

    def _tally_rows(self, positions: list[int], revision: int) -> Iterator[tuple[Any, ...]]:
        n, total, squares, out, issued, failed, streak, paused = self.ledger.tallies
        study = self._study
        return (
            (
                revision,
                n[p],
                total[p],
                squares[p],
                out[p],
                issued[p],
                failed[p],
                streak[p],
                paused[p],
                study,
                p,
            )
            for p in positions
        )

    def rollback(self, *, spoiled: bool) -> None:
        if spoiled:
            self._revision = None
        self._database.rollback()

    def put(self, records: Collection[Record]) -> None:
        self._unwritten.update(zip(map(_serial, records), records, strict=True))

    def _write_records(self) -> None:
        if self._unwritten:
            records, self._unwritten = sorted(self._unwritten.values(), key=_serial), {}
            self._write(self._sql.put_ticket, map(self._row, records))

    def _row(self, r: Record) -> tuple[Any, ...]:
        note = None if r.note is None else json.dumps(r.note)
        source = None if r.source is None else json.dumps(r.source)
        held = (r.state, r.time, r.deadline, r.value, note, r.late, r.free, source)
        return (self._study, r.serial, r.position, r.repeat, *held)

    def _write(self, sql: str, rows: Iterator[tuple[Any, ...]]) -> None:
        for chunk in _chunks(rows, _ROWS_AT_A_TIME):
            self._database.run(sql, chunk)

    def _records(self, statement: Any, *parameters: Any) -> list[Record]:
        self._write_records()
        rows = self._database.run(statement, (self._study, *parameters))
        return sorted((_record(*row) for row in rows), key=_serial)

    def get(self, serials: Collection[int]) -> dict[int, Record]:
        found: dict[int, Record] = {}
        for some in _chunks(iter(sorted(set(serials))), _KEYS_AT_A_TIME):
            if some[-1] - some[0] < 2 * len(some):
                records = self._records(self._sql.tickets_between, some[0], some[-1])
            else:
                records = self._records(self._among(schema.tickets.c.serial, some))
            found.update(zip(map(_serial, records), records, strict=True))
        return found

    def _among(self, column: Column[int], keys: list[int]) -> Any:
        study, *others = column.table.c
        return select(*others).where(study == self._study, column.in_(keys))

    def open_records(self, due_by: float | None = None) -> list[Record]:
        if due_by is None:
            return self._records(self._sql.open_tickets)
        return self._records(self._sql.due_tickets, due_by)

    def records_of(self, position: int) -> list[Record]:
        return self._records(self._sql.tickets_of_item, position)

    def records_from(self, source: str) -> list[Record]:
        return self._records(self._sql.tickets_from, json.dumps(source))

    def sources(self) -> list[str]:
        self._write_records()
        return [json.loads(source) for (source,) in self._database.run(self._sql.sources, (self._study,))]

    def put_details(self, details: Mapping[int, dict[str, str]]) -> None:
        rows = ((self._study, position, json.dumps(cells)) for position, cells in details.items())
        self._write(self._sql.put_details, rows)

    def details(self, positions: Collection[int]) -> dict[int, dict[str, str]]:
        return {
            position: json.loads(cells)
            for some in _chunks(iter(sorted(positions)), _KEYS_AT_A_TIME)
            for position, cells in self._database.run(self._among(schema.details.c.position, some))
        }

    def close(self) -> None:
        with self.lock:
            self._database.close()


def write_items(
    database: Database, study: int, ledger: Ledger, first: int, revision: int, sql: Statements
) -> None:
    """Add the rows of the ledger's items, from position `first` on."""
    for start in range(first, len(ledger.items), _ROWS_AT_A_TIME):
        some = slice(start, start + _ROWS_AT_A_TIME)
        ids = list(map(json.dumps, ledger.items[some]))
        columns = [[study] * len(ids), range(start, start + len(ids)), ids, [revision] * len(ids)]
        database.run(
            sql.add_item, list(zip(*columns, *(column[some] for column in ledger.tallies), strict=True))
        )


def _record(
    serial: int,
    position: int,
    repeat: int,
    state: Any,
    time: float,
    deadline: float | None,
    value: float | None,
    note: str | None,
    late: int,
    free: int,
    source: str | None,
) -> Record:
    note, source = note and json.loads(note), source and json.loads(source)
    return Record(
        serial, position, repeat, state, time, deadline, value, note, bool(late), bool(free), source
    )


def _chunks(rows: Iterator[_T], size: int) -> Iterator[list[_T]]:
    while chunk := list(islice(rows, size)):
        yield chunk
