"""The rules of a study: how each event changes the ledger and the history."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cutline.errors import CutlineError, brief
from cutline.study.store import Store
from cutline.study.tickets import Record, State, Ticket


class Answer(NamedTuple):
    """What came back for a ticket. No value means that the measurement failed."""

    record: Record
    value: float | None
    note: str | None = None
    source: str | None = None


class Books:
    """Applies events to a store, within a transaction. Each is checked in full before anything changes."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.ledger = store.ledger
        self.in_transaction = False
        self.unsaved: set[int] = set()

    def touch(self, position: int) -> None:
        self.unsaved.add(position)
        self.ledger.changed.add(position)

    def ticket(self, record: Record) -> Ticket:
        ledger = self.ledger
        return Ticket(f"{ledger.token}-{record.serial}", ledger.items[record.position], record.repeat)

    def find(self, tickets: Iterable[object]) -> list[Record]:
        """The records of tickets, or of their ids."""
        serials = [self._serial(ticket) for ticket in tickets]
        found = self.store.get(serials)
        try:
            return [found[serial] for serial in serials]
        except KeyError as error:
            raise CutlineError(
                f"Ticket {self.ledger.token}-{error.args[0]} was never issued. Check its id."
            ) from None

    def _serial(self, ticket: object) -> int:
        name = ticket.id if isinstance(ticket, Ticket) else ticket
        token, _, serial = name.partition("-") if isinstance(name, str) else ("", "", "")
        if not (serial.isascii() and serial.isdecimal() and len(serial) < 19 and token.startswith("t")):
            raise CutlineError(f"{brief(name)} is not a ticket. Give one that `ask` returned, or its id.")
        if token != self.ledger.token:
            raise CutlineError(
                f"Ticket {brief(name)} is from another study: this one's start with {self.ledger.token}."
            )
        return int(serial)

    def issue(self, position: int, now: float, deadline: float | None) -> Record:
        """Open a ticket. The caller puts the record in the store."""
        ledger, account = self.ledger, self.ledger.account
        record = Record(account.next_serial, position, ledger.issued[position], "open", now, deadline)
        account.next_serial += 1
        account.pending += 1
        ledger.issued[position] += 1
        ledger.out[position] += 1
        self.touch(position)
        return record

    def answer(self, answers: Sequence[Answer]) -> int:
        """Store answers, all or none, and return how many were news."""
        news: dict[int, Answer] = {}
        for answer in answers:
            record = answer.record
            earlier = news.get(record.serial)
            if earlier is not None and earlier.value is not None:
                self._check_same(answer, earlier.value)
            elif record.state == "told":
                self._check_same(answer, record.value)
            elif record.state in ("open", "released", "expired") or answer.value not in (
                None,
                self._given(record),
            ):
                news[record.serial] = answer
        now = time.time()
        for answer in news.values():
            self._accept(answer, now)
        self.store.put([answer.record for answer in news.values()])
        return len(news)

    @staticmethod
    def _given(record: Record) -> float | None:
        return None if record.state == "failed" else record.value

    def _check_same(self, answer: Answer, first: float | None) -> None:
        if answer.value != first:
            ticket = self.ticket(answer.record)
            second = "a failure" if answer.value is None else f"{answer.value:.15g}"
            raise CutlineError(
                f"Ticket {ticket.id} (item {brief(ticket.item)}) already has the value {first:.15g}, and now "
                f"came with {second}. The first value stays; to correct it, retract it first."
            )

    def _accept(self, answer: Answer, now: float) -> None:
        ledger, record, position = self.ledger, answer.record, answer.record.position
        if record.state == "open":
            self._shut(record)
            ledger.account.spent += not record.free
        elif record.state in ("released", "expired"):
            record.late = True
            ledger.account.spent += 1
        else:
            self._supersede(record)
        record.time, record.note, record.source = now, answer.note, answer.source
        if answer.value is None:
            record.state, record.value = "failed", ledger.settings.failure_value
            ledger.failed[position] += 1
        else:
            record.state, record.value = "told", answer.value
        if record.value is None:
            ledger.streak[position] += 1
        else:
            ledger.streak[position] = 0
            ledger.count_in(position, record.value)
        self.touch(position)

    def _supersede(self, record: Record) -> None:
        """Free a ticket that is already paid for to take a new value; a copy keeps its old one in view."""
        if record.state == "failed":
            self.withdraw([record], "retracted")
        account = self.ledger.account
        self.store.put([dataclasses.replace(record, serial=account.next_serial, free=True)])
        account.next_serial += 1

    def _shut(self, record: Record) -> None:
        record.deadline = None
        self.ledger.out[record.position] -= 1
        self.ledger.account.pending -= 1

    def give_back(self, records: Iterable[Record], state: State) -> None:
        """Close the open ones among these tickets without charge."""
        now, closed = time.time(), []
        for record in records:
            if record.state == "open":
                self._shut(record)
                record.state, record.time = state, now
                self.touch(record.position)
                closed.append(record)
        self.store.put(closed)

    def withdraw(self, records: Iterable[Record], state: State) -> None:
        """Take results out of the evidence. What they cost stays spent."""
        withdrawn, positions = [], set()
        for record in records:
            if record.state in ("told", "failed"):
                self.ledger.failed[record.position] -= record.state == "failed"
                record.state = state
                withdrawn.append(record)
                positions.add(record.position)
        self.store.put(withdrawn)
        for position in positions:
            kept = (record for record in self.store.records_of(position) if record.is_evidence)
            self.ledger.recount(position, [record.value for record in kept if record.value is not None])
            self.touch(position)

    def enter(self, positions: Iterable[int], *, free: bool) -> list[Record]:
        """Open tickets for measurements that nobody asked for, to be answered at once."""
        now = time.time()
        records = [self.issue(position, now, None) for position in positions]
        for record in records:
            record.free = free
        self.store.put(records)
        return records
