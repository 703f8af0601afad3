"""The rules of a study: how each event changes its state and its history, in a transaction.

Users get them through `Study`. Code in this package that needs more gets them from `core_of`.
"""

from __future__ import annotations

import dataclasses
import functools
import time
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from cutline.costs import COST
from cutline.errors import CutlineError, brief
from cutline.features import fitted_to
from cutline.items import MOST_ITEMS, Column, Items
from cutline.policies.catalogue import Policy
from cutline.policies.planning import uses_belief
from cutline.study.answers import value_text
from cutline.study.billing import expected_cost, given_costs, learn_cost
from cutline.study.ratings import check_weighable, weighing_of
from cutline.study.scheduler import Scheduler
from cutline.study.state import ticks
from cutline.study.store import Disconnected, Store
from cutline.study.tickets import ANSWERED, UNSPENT, Answer, Record, Ticket, TicketState

_F = TypeVar("_F", bound=Callable[..., Any])


class Limit(Protocol):
    """A rule that keeps items out of one batch. An item that is `in` it stays so."""

    def __contains__(self, position: object, /) -> bool: ...

    def take(self, record: Record) -> None:
        """This ticket has joined the batch."""


class Distinct(set[int]):
    """No ticket for these positions, and no item gets two."""

    def take(self, record: Record) -> None:
        self.add(record.position)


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
        fields = f"{state.token}-{record.serial}", state.items.ids[record.position], record.repeat
        # A named tuple's own constructor takes twice as long.
        return tuple.__new__(Ticket, fields)

    def find(self, tickets: Iterable[object]) -> list[Record]:
        """The records of tickets, or of their ids."""
        serials = list(map(self.serial_of, tickets))
        return list(map(self.store.get(serials).__getitem__, serials))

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

    def ask(self, n: int, lease: float | None = None, *, only: Limit | None = None) -> list[Record]:
        """Open tickets for the policy's first `n` choices, among those that the budget and `only` allow."""
        state, scheduler, now = self.state, self.scheduler, time.time()
        if state.totals.pending:
            self.expire()
        if n > (remaining := state.totals.remaining):
            n = remaining
        if n == 0:
            return []
        if state.settings.weigh_raters and uses_belief(state.settings.policy):
            scheduler.rank_by(weighing_of(self.store))
        state.fit = scheduler.prepare(1 if isinstance(only, Distinct) else n)
        deadline = None if lease is None else now + lease
        records: list[Record] = []
        try:
            while len(records) < n and (position := scheduler.first(only)) is not None:
                records.append(self._issue(position, now, deadline))
                if only is not None:
                    only.take(records[-1])
        except BaseException:
            # A user's policy may raise, or Ctrl-C come, part of the way through.
            self.store.put(records)
            self.give_back(records, "released")
            raise
        state.fit = scheduler.policy_data()
        self.store.put(records)
        return records

    def expire(self) -> None:
        self.give_back(self.store.open_records(due_by=time.time()), "expired")

    def open_for(self, positions: Iterable[int], *, free: bool) -> list[Record]:
        """Open tickets for items that the policy didn't choose."""
        now = time.time()
        records = [self._issue(position, now, None) for position in positions]
        for record in records:
            record.free = free
        self.state.totals.has_imports |= free and bool(records)
        self.store.put(records)
        return records

    def _issue(self, position: int, now: float, deadline: float | None) -> Record:
        totals, tallies = self.state.totals, self.state.tallies
        record = Record(totals.next_serial, position, tallies.issued[position], "open", now, deadline)
        record.asked = now
        if totals.has_costs:
            record.expected_cost = expected_cost(self.state, position)
            totals.held += ticks(record.expected_cost)
        totals.next_serial += 1
        totals.pending += 1
        tallies.issued[position] += 1
        tallies.pending[position] += 1
        self._changed(position)
        return record

    def answer(self, answers: Sequence[Answer]) -> int:
        """Store answers, all or none, and return how many were not already known.

        One that was known may still bring the cost or the rater that its ticket lacks.
        """
        news: dict[int, Answer] = {}
        additions: dict[int, Answer] = {}
        for answer in answers:
            record = answer.record
            earlier = news.get(record.serial)
            if earlier is not None and (earlier.value is not None or answer.value is None):
                news[record.serial] = self._merged(earlier, answer)
            elif record.state in UNSPENT or (
                record.state != "told"
                and answer.value is not None
                and (record.state == "failed" or not _repeats(answer, record))
            ):
                news[record.serial] = answer
            elif record.state == "told" or (record.state == "failed" and answer.cost is not None):
                known = _as_answer(record)
                # A call that is tried again, and fails again, may well cost something else.
                if record.state == "failed":
                    known = known._replace(cost=None)
                merged = self._merged(additions.get(record.serial, known), answer)
                if (merged.cost, merged.rater) != (record.cost, record.rater):
                    additions[record.serial] = merged
        now = time.time()
        for answer in additions.values():
            self._attribute(answer)
        for answer in news.values():
            self._accept(answer, now)
        self.store.put([answer.record for answer in (*additions.values(), *news.values())])
        return len(news)

    def answer_plainly(self, ticket: object, value: float) -> bool:
        """The usual step, without the lists of `answer`: a valid number for an open ticket, and no costs.

        Returns False, having changed nothing, in any other case.
        """
        state, serial = self.state, self.serial_of(ticket)
        record, totals, settings = self.store.get((serial,))[serial], state.totals, state.settings
        if record.state != "open" or totals.has_costs or settings.samples > 1:
            return False
        if not settings.question.scale.holds(value):
            return False
        self._close(record)
        totals.spent += not record.free
        record.state, record.time, record.value = "told", time.time(), float(value)
        state.tallies.streak[record.position] = 0
        state.count_in(record.position, record.value)
        self._changed(record.position)
        self.store.put((record,))
        return True

    def _merged(self, first: Answer, second: Answer) -> Answer:
        """Two answers for one ticket, which must agree in all that both say."""
        if first.value != second.value:
            clash = "value", value_text(first.value), value_text(second.value)
        elif first.cost is not None and second.cost not in (None, first.cost):
            clash = "cost", f"{first.cost:.15g}", f"{second.cost:.15g}"
        elif first.rater is not None and second.rater not in (None, first.rater):
            clash = "rater", brief(first.rater), brief(second.rater)
        else:
            cost = second.cost if first.cost is None else first.cost
            return first._replace(cost=cost, rater=first.rater or second.rater)
        ticket, (what, old, new) = self.ticket(first.record), clash
        raise CutlineError(
            f"Ticket {ticket.id} (item {brief(ticket.item)}) already has the {what} {old}, and now "
            f"came with {new}. The first {what} stays; to correct it, retract it first."
        )

    def _accept(self, answer: Answer, now: float) -> None:
        state, totals, tallies = self.state, self.state.totals, self.state.tallies
        record, value, note, source, cost, rater = answer
        position = record.position
        if record.state == "open":
            self._close(record)
            self._charge(record)
        elif record.state in UNSPENT:
            record.late = True
            self._charge(record)
        else:
            self._keep_old_result(record, answer)
        if cost is not None or rater is not None:
            self._attribute(answer)
        if totals.has_costs and value is not None and not record.free:
            is_free = record.cost == 0
            totals.free_calls = totals.free_calls + 1 if is_free else 0
            totals.free_ticks = totals.free_ticks + ticks(record.expected_cost or 1.0) if is_free else 0
        record.time, record.note, record.source = now, note, source
        record.state, record.several = "told", None
        if value is None:
            record.state, value = "failed", state.settings.failure_value
            tallies.failed[position] += 1
            if value is not None and state.settings.samples > 1:
                value = array("d", [value] * (1 if record.free else state.settings.samples))
        tallies.streak[position] = tallies.streak[position] + 1 if value is None else 0
        if isinstance(value, array):
            record.value, record.several = state.count_several(position, value), value
        else:
            record.value = value
            if value is not None:
                state.count_in(position, value)
        self._changed(position)

    def _charge(self, record: Record, sign: int = 1) -> None:
        totals = self.state.totals
        if not record.free:
            totals.spent += sign * ticks(record.charge) if totals.has_costs else sign

    def _attribute(self, answer: Answer) -> None:
        """Give a ticket that is paid for the rater and the cost of an answer."""
        record, totals = answer.record, self.state.totals
        if answer.rater is not None:
            record.rater, totals.has_raters = answer.rater, True
        if answer.cost is not None and answer.cost != record.cost:
            if totals.has_costs:
                learn_cost(self.state, record.position, answer.cost, instead_of=record.cost)
            self._charge(record, -1)
            record.cost, totals.has_bills = answer.cost, True
            self._charge(record)
        self._changed(record.position)

    def _keep_old_result(self, record: Record, answer: Answer) -> None:
        """A ticket that is already paid for is about to take a new value. A copy keeps the old one.

        If a failure and the next try were both billed, the copy keeps the first bill, and both are spent.
        """
        totals = self.state.totals
        twice = totals.has_costs and record.state == "failed" and None not in (record.cost, answer.cost)
        if record.state == "failed":
            self.withdraw([record], "retracted")
        copy = dataclasses.replace(record, serial=totals.next_serial)
        totals.next_serial += 1
        if twice:
            record.cost = None
            self._charge(record)
        else:
            copy.free, copy.cost = True, None
        self.store.put([copy])

    def _close(self, record: Record) -> None:
        totals, record.deadline = self.state.totals, None
        self.state.tallies.pending[record.position] -= 1
        totals.pending -= 1
        if totals.has_costs:
            totals.held -= ticks(record.expected_cost or 1.0)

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
            history = self.store.records_of(position)
            self.state.recount(position, [each.brought for each in history if each.state in ANSWERED])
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
        check_weighable(self.state.settings, items)
        known = self.state.items.positions
        new = items.take([row for row, item in enumerate(items.ids) if item not in known])
        if len(known) + len(new) > MOST_ITEMS:
            raise CutlineError(f"That would pass the limit of {MOST_ITEMS:,} items. Split the study.")
        if COST in items.columns and not self.state.totals.has_costs:
            raise CutlineError(
                "This study's budget counts tickets, so its items can't have costs. Leave the costs out, or "
                "start a study with them."
            )
        if len(new) and self.state.totals.has_costs and COST not in new.columns:
            guess, vary = given_costs(self.state.items)
            if vary:
                raise CutlineError(
                    f"The study has costs, and {brief(new.ids[0])} has none. Give its cost too."
                )
            new = Items(new.ids, {**new.columns, COST: np.full(len(new), guess)})
        if len(new):
            self.state.add_items(fitted_to(self.state.items, new))

    def set_columns(self, columns: Mapping[str, Column]) -> None:
        """Add or replace whole columns of the items. With the first costs, the budget is in their unit."""
        if COST in columns and not self.state.totals.has_costs:
            self.state.totals.count_in_costs()
        items = self.state.items
        self.state.items = Items(items.ids, {**items.columns, **columns})


def _as_answer(record: Record) -> Answer:
    value = None if record.state == "failed" else record.brought
    return Answer(record, value, record.note, record.source, record.cost, record.rater)


def _repeats(answer: Answer, record: Record) -> bool:
    """Whether an answer only says again what was taken back, as a file that is told twice does."""
    return (
        answer.value == record.brought
        and answer.cost in (None, record.cost)
        and answer.rater in (None, record.rater)
    )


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
