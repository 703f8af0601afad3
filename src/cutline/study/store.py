"""Where a study keeps its ledger and its history. A store holds data; `Study` holds the rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Protocol

from cutline.study.ledger import Ledger
from cutline.study.tickets import Record


class Store(Protocol):
    """Every other call comes between `begin` and one of `commit` and `rollback`."""

    ledger: Ledger

    def begin(self, write: bool) -> None:
        """Lock the study if writing, and bring the ledger up to date, adding to its `changed`."""

    def commit(self, positions: Collection[int]) -> None:
        """Make the account, these items' tallies and the records put since `begin` durable."""

    def rollback(self) -> None:
        """Undo all since `begin`, in the ledger too."""

    def get(self, serials: Collection[int]) -> dict[int, Record]:
        """Those of these records that exist."""

    def put(self, records: Collection[Record]) -> None:
        """Add or update records."""

    def open_records(self, due_by: float | None = None) -> list[Record]:
        """The open tickets in order of issue; or those whose lease ends by a time."""

    def records(self, position: int | None = None) -> Iterator[Record]:
        """The history in order of issue: all of it, or one item's."""

    def close(self) -> None:
        """Let go of connections."""


class MemoryStore:
    """Keeps a study for the life of the process. Events are checked first, so none needs undoing."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._records: list[Record] = []
        self._open: dict[int, Record] = {}
        self._earliest_deadline = float("inf")
        # Built on demand, since few studies ever look up one item's history.
        self._by_item: defaultdict[int, list[Record]] = defaultdict(list)
        self._indexed = 0

    def begin(self, write: bool) -> None:
        pass

    def commit(self, positions: Collection[int]) -> None:
        pass

    def rollback(self) -> None:
        pass

    def get(self, serials: Collection[int]) -> dict[int, Record]:
        return {serial: self._records[serial - 1] for serial in serials if 0 < serial <= len(self._records)}

    def put(self, records: Collection[Record]) -> None:
        for record in records:
            if record.serial > len(self._records):
                self._records.append(record)
            if record.state != "open":
                self._open.pop(record.serial, None)
                continue
            self._open[record.serial] = record
            if record.deadline is not None:
                self._earliest_deadline = min(self._earliest_deadline, record.deadline)

    def open_records(self, due_by: float | None = None) -> list[Record]:
        if due_by is None:
            return list(self._open.values())
        if due_by < self._earliest_deadline:
            return []
        leases = [(record.deadline, record) for record in self._open.values() if record.deadline is not None]
        self._earliest_deadline = min((deadline for deadline, _ in leases), default=float("inf"))
        return [record for deadline, record in leases if deadline <= due_by]

    def records(self, position: int | None = None) -> Iterator[Record]:
        if position is None:
            return iter(self._records)
        for record in self._records[self._indexed :]:
            self._by_item[record.position].append(record)
        self._indexed = len(self._records)
        return iter(self._by_item[position])

    def close(self) -> None:
        pass
