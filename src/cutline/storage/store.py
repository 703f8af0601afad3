"""Where a study keeps its state and its history. A store holds data; `Core` holds the rules."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, Protocol

from cutline.errors import StorageError
from cutline.storage.state import StudyState
from cutline.storage.tickets import Record


class Disconnected(StorageError):
    """The connection broke during a transaction, which may or may not have been committed."""


class Store(Protocol):
    """Each call but `close` comes between `begin` and one of `commit` and `rollback`, with `lock` held.

    Lists of records are in order of issue.
    """

    state: StudyState
    lock: threading.RLock

    def begin(self, write: bool) -> Collection[int]:
        """Lock the study if writing, and bring the state up to date. Return the items that others changed."""
        return ()

    def commit(self, positions: Collection[int]) -> None:
        """Make the state and the records put since `begin` durable. Only these items' tallies changed."""
        return

    def rollback(self, *, reload: bool) -> None:
        """Undo all since `begin`. `reload` says that the items' tallies may have changed."""
        return

    def get(self, serials: Collection[int]) -> list[Record]:
        """These records, in the order given."""

    def put(self, records: Collection[Record]) -> None:
        """Add or update records."""

    def open_records(self, due_by: float | None = None) -> list[Record]:
        """The open tickets; or those whose lease ends by a time."""

    def records_of(self, position: int) -> list[Record]:
        """An item's history."""

    def rated(self, rater: str | None = None) -> list[Record]:
        """The records that have this rater; or that have any."""

    def sources(self) -> list[str]:
        """Each file that a record names, once. Those that one used to name may be listed too."""

    def put_details(self, details: Mapping[int, dict[str, str]]) -> None:
        """Keep the other cells of items' rows, by position."""

    def details(self, positions: Collection[int]) -> dict[int, dict[str, str]]:
        """What was kept for these items."""

    def put_extra(self, name: str, data: Any) -> None:
        """Keep JSON data of a driver's own."""

    def extra(self, name: str) -> Any:
        """What was kept under this name, or None."""

    def close(self) -> None:
        """Let go of the connection, until it is next needed."""
        return


class MemoryStore(Store):
    """Keeps a study for the life of the process. Events are checked first, so none needs undoing."""

    def __init__(self, state: StudyState) -> None:
        self.state, self.lock = state, threading.RLock()
        self._records: list[Record] = []
        self._open: dict[int, Record] = {}
        self._earliest_deadline = float("inf")
        self._details: dict[int, dict[str, str]] = {}
        self.extras: dict[str, Any] = {}
        self._by_rater: defaultdict[str, dict[int, Record]] = defaultdict(dict)
        # Built on demand, since few studies ever look up one item's history.
        self._by_item: defaultdict[int, list[Record]] = defaultdict(list)
        self._indexed = 0

    def get(self, serials: Collection[int]) -> list[Record]:
        return [self._records[serial - 1] for serial in serials]

    def put(self, records: Collection[Record]) -> None:
        for record in records:
            if record.serial > len(self._records):
                self._records.append(record)
            if record.rater is not None:
                self._by_rater[record.rater][record.serial] = record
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

    def records_of(self, position: int) -> list[Record]:
        for record in self._records[self._indexed :]:
            self._by_item[record.position].append(record)
        self._indexed = len(self._records)
        return list(self._by_item[position])

    def rated(self, rater: str | None = None) -> list[Record]:
        if rater is None:
            return [record for record in self._records if record.rater is not None]
        return [record for _, record in sorted(self._by_rater[rater].items()) if record.rater == rater]

    def sources(self) -> list[str]:
        return list({record.source for record in self._records if record.source is not None})

    def put_details(self, details: Mapping[int, dict[str, str]]) -> None:
        self._details.update(details)

    def details(self, positions: Collection[int]) -> dict[int, dict[str, str]]:
        return {position: self._details[position] for position in positions if position in self._details}

    def put_extra(self, name: str, data: Any) -> None:
        self.extras[name] = data

    def extra(self, name: str) -> Any:
        return self.extras.get(name)
