"""The rules of a study: how each event changes its state and its history, in a transaction.

Users get them through `Study`. Code in this package that needs more gets them from `core_of`.
"""

from __future__ import annotations

import dataclasses
import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

from cutline.errors import CutlineError, brief
from cutline.items import MOST_ITEMS, Column, Items
from cutline.policies.catalogue import Policy
from cutline.study.scheduler import Scheduler
from cutline.study.store import Disconnected, Store
from cutline.study.tickets import ANSWERED, UNSPENT, Answer, Record, Ticket, TicketState

_F = TypeVar("_F", bound=Callable[..., Any])


class Core:
    """Use it within a function that `reads` or `writes`. An event is checked in full before it applies."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self.store, self.state = store, store.state
        self.scheduler = Scheduler(store.state, policy)
        self._in_transaction = False
        self._unsaved: set[int] = set()

    def _changed(self, position: int) -> None:
        self._unsaved.add(position)
        self.scheduler.rank_again(position)

    def ticket(self, record: Record) -> Ticket:
        state = self.state
        return Ticket(f"{state.token}-{record.serial}", state.items.ids[record.position], record.repeat)

    def find(self, tickets: Iterable[object]) -> list[Record]:
        """The records of tickets, or of their ids."""
        serials = [self.serial_of(ticket) for ticket in tickets]
        found = self.store.get(serials)
        return [found[serial] for serial in serials]

    def serial_of(self, ticket: object) -> int:
        state = self.state
        name = ticket.id if isinstance(ticket, Ticket) else ticket
        token, _, digits = name.partition("-") if isinstance(name, str) else ("", "", "")
        if not (digits.isascii() and digits.isdecimal() and len(digits) < 19 and token.startswith("t")):
            raise CutlineError(f"{brief(name)} is not a ticket. Give one that `ask` returned, or its id.")
        if token != state.token:
            raise CutlineError(
                f"Ticket {brief(name)} is from another study: this one's start with {state.token}."
            )
        if not 0 < (serial := int(digits)) < state.totals.next_serial:
            raise CutlineError(f"Ticket {token}-{serial} was never issued. Check its id.")
        return serial

    def ask(self, n: int, lease: float | None = None, *, barred: set[int] | None = None) -> list[Record]:
        """Open tickets for the policy's first `n` choices.

        With `barred`, none is for one of those items, and no item gets two.
        """
        state, scheduler, now = self.state, self.scheduler, time.time()
        if state.totals.pending:
            self.give_back(self.store.open_records(due_by=now), "expired")
        n = min(n, state.totals.remaining)
        if n == 0:
            return []
        state.fit = scheduler.prepare(n if barred is None else 1)
        deadline, records = None if lease is None else now + lease, list[Record]()
        try:
            while len(records) < n and (position := scheduler.first(barred)) is not None:
                records.append(self._issue(position, now, deadline))
                if barred is not None:
                    barred.add(position)
        except BaseException:
            # A user's policy may raise, or Ctrl-C come, part of the way through.
            self.store.put(records)
            self.give_back(records, "released")
            raise
        self.store.put(records)
        return records

    def open_for(self, positions: Iterable[int], *, free: bool) -> list[Record]:
        """Open tickets for items that the policy didn't choose."""
        now = time.time()
        records = [self._issue(position, now, None) for position in positions]
        for record in records:
            record.free = free
        self.store.put(records)
        return records

    def _issue(self, position: int, now: float, deadline: float | None) -> Record:
        totals, tallies = self.state.totals, self.state.tallies
        record = Record(totals.next_serial, position, tallies.issued[position], "open", now, deadline)
        record.asked = now
        totals.next_serial += 1
        totals.pending += 1
        tallies.issued[position] += 1
        tallies.pending[position] += 1
        self._changed(position)
        return record

    def answer(self, answers: Sequence[Answer]) -> int:
        """Store answers, all or none, and return how many were not already known."""
        news: dict[int, Answer] = {}
        for answer in answers:
            record = answer.record
            earlier = news.get(record.serial)
            if earlier is not None and earlier.value is not None:
                self._check_same(answer, earlier.value)
            elif record.state in UNSPENT:
                news[record.serial] = answer
            elif record.state == "told":
                self._check_same(answer, record.value)
            elif answer.value is not None and (record.state == "failed" or answer.value != record.value):
                news[record.serial] = answer
        now = time.time()
        for answer in news.values():
            self._accept(answer, now)
        self.store.put([answer.record for answer in news.values()])
        return len(news)

    def _check_same(self, answer: Answer, first: float | None) -> None:
        if answer.value != first:
            ticket = self.ticket(answer.record)
            second = "a failure" if answer.value is None else f"{answer.value:.15g}"
            raise CutlineError(
                f"Ticket {ticket.id} (item {brief(ticket.item)}) already has the value {first:.15g}, and now "
                f"came with {second}. The first value stays; to correct it, retract it first."
            )

    def _accept(self, answer: Answer, now: float) -> None:
        state, tallies = self.state, self.state.tallies
        record, position = answer.record, answer.record.position
        if record.state == "open":
            self._close(record)
            state.totals.spent += not record.free
        elif record.state in UNSPENT:
            record.late = True
            state.totals.spent += 1
        else:
            self._keep_old_result(record)
        record.time, record.note, record.source = now, answer.note, answer.source
        if answer.value is None:
            record.state, record.value = "failed", state.settings.failure_value
            tallies.failed[position] += 1
        else:
            record.state, record.value = "told", answer.value
        if record.value is None:
            tallies.streak[position] += 1
        else:
            tallies.streak[position] = 0
            state.count_in(position, record.value)
        self._changed(position)

    def _keep_old_result(self, record: Record) -> None:
        """A ticket that is already paid for is about to take a new value. A copy keeps the old one."""
        if record.state == "failed":
            self.withdraw([record], "retracted")
        totals = self.state.totals
        self.store.put([dataclasses.replace(record, serial=totals.next_serial, free=True)])
        totals.next_serial += 1

    def _close(self, record: Record) -> None:
        record.deadline = None
        self.state.tallies.pending[record.position] -= 1
        self.state.totals.pending -= 1

    def give_back(self, records: Iterable[Record], state: TicketState) -> None:
        """Close the open ones among these tickets without charge."""
        now, closed = time.time(), []
        for record in records:
            if record.state == "open":
                self._close(record)
                record.state, record.time = state, now
                self._changed(record.position)
                closed.append(record)
        self.store.put(closed)

    def withdraw(self, records: Iterable[Record], state: TicketState) -> None:
        """Take results out of the evidence. What they cost stays spent."""
        withdrawn = []
        for record in records:
            if record.state in ANSWERED:
                self.state.tallies.failed[record.position] -= record.state == "failed"
                record.state = state
                withdrawn.append(record)
        self.store.put(withdrawn)
        for position in {record.position for record in withdrawn}:
            # A failure has a value where the study counts failures as one.
            values = [each.value for each in self.store.records_of(position) if each.state in ANSWERED]
            self.state.recount(position, [value for value in values if value is not None])
            self._changed(position)

    def forget(self, position: int) -> None:
        records = self.store.records_of(position)
        self.give_back(records, "released")
        self.withdraw(records, "forgotten")
        self.set_paused(position, self.state.tallies.paused[position])

    def set_paused(self, position: int, paused: bool) -> None:
        """This also ends a run of failures."""
        tallies = self.state.tallies
        if tallies.paused[position] != paused or tallies.streak[position]:
            tallies.paused[position], tallies.streak[position] = paused, 0
            self._changed(position)

    def add_items(self, items: Items) -> None:
        """Add those of these items that the study doesn't have yet."""
        known = self.state.items.positions
        new = items.take([row for row, item in enumerate(items.ids) if item not in known])
        if len(known) + len(new) > MOST_ITEMS:
            raise CutlineError(f"That would pass the limit of {MOST_ITEMS:,} items. Split the study.")
        if len(new):
            self.state.add_items(new)

    def set_columns(self, columns: Mapping[str, Column]) -> None:
        """Add or replace whole columns of the items."""
        items = self.state.items
        self.state.items = Items(items.ids, {**items.columns, **columns})


class HasCore:
    """The base of `Study`, which gives the functions below its core."""

    _core: Core


def core_of(study: HasCore) -> Core:
    return study._core


def reads(function: _F) -> _F:
    """The function, whose first argument is a study, sees one state of it and keeps no writer waiting."""
    return _transaction(function, write=False, retries=1)


def writes(function: _F) -> _F:
    """All of the function's changes are stored, or on an error none. Such functions may call one another."""
    return _transaction(function, write=True, retries=0)


def writes_idempotently(function: _F) -> _F:
    """`writes`, for a function that does no harm if it runs twice, and so can outlast a lost connection."""
    return _transaction(function, write=True, retries=1)


def _transaction(function: _F, *, write: bool, retries: int) -> _F:
    """Not a `with` block, since Ctrl-C between a block's body and its exit would leave it open."""

    @functools.wraps(function)
    def transaction(study: HasCore, *arguments: Any, **keywords: Any) -> Any:
        core = study._core
        store, tries_left = core.store, retries
        with store.lock:
            if core._in_transaction:
                return function(study, *arguments, **keywords)
            while True:
                try:
                    core._in_transaction = True
                    for position in store.begin(write):
                        core.scheduler.rank_again(position)
                    result = function(study, *arguments, **keywords)
                    store.commit(core._unsaved)
                    return result
                except BaseException as error:
                    # A refusal comes before its event changes anything. Other errors may come midway.
                    store.rollback(reload=bool(core._unsaved) or type(error) is not CutlineError)
                    if not (tries_left and isinstance(error, Disconnected)):
                        raise
                    tries_left -= 1
                finally:
                    core._in_transaction = False
                    core._unsaved.clear()

    return cast(_F, transaction)
