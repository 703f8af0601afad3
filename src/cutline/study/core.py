"""The rules of a study: how each event changes its state and its history.

Users get them through `Study`. The rest of cutline gets them through `Driver`.
"""

from __future__ import annotations

import dataclasses
import time
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from cutline.errors import CutlineError, brief
from cutline.items import Column, Items
from cutline.items.costs import COST
from cutline.masking import masker
from cutline.policies.catalogue import Policy
from cutline.storage.state import ticks
from cutline.storage.store import Store
from cutline.storage.tickets import ANSWERED, UNSPENT, Answer, Record, Ticket, TicketState
from cutline.study.answers import checked_rater, sort_out, system_number
from cutline.study.billing import expected_cost, learn_cost
from cutline.study.contradictions import refuse_contradictions
from cutline.study.entries import Entries
from cutline.study.raters import Shares
from cutline.study.scheduler import Scheduler
from cutline.study.starting import items_to_add


class Limit(Protocol):
    """A rule that bars items from one batch. A position that is `in` it is barred for the rest of it."""

    def __contains__(self, position: object, /) -> bool: ...

    def take(self, record: Record) -> None:
        """This ticket has joined the batch."""


class Distinct(set[int]):
    """Bars these positions, and each item once it has a ticket in the batch."""

    def take(self, record: Record) -> None:
        self.add(record.position)


class Core:
    """Its methods run inside a transaction. Each checks its whole input before it changes anything."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self.store, self.state = store, store.state
        self.entries = Entries(store)
        self.scheduler = Scheduler(store, self.entries, policy)
        self.in_transaction = False
        self.unsaved: list[int] = []

    def _changed(self, position: int) -> None:
        self.unsaved.append(position)
        self.scheduler.rank_again(position)

    def put(self, records: Collection[Record]) -> None:
        self.store.put(records)
        if self.entries.is_loaded:
            self.entries.note(records)

    def ticket(self, record: Record) -> Ticket:
        state = self.state
        fields = f"{state.token}-{record.serial}", state.items.ids[record.position], record.repeat
        # A named tuple's own constructor takes twice as long.
        ticket = tuple.__new__(Ticket, fields)
        if record.system is not None and state.settings.systems:
            ticket.system = state.settings.systems[record.system]
        return ticket

    def find(self, tickets: Iterable[object]) -> list[Record]:
        """The records of tickets, or of their ids."""
        return self.store.get([*map(self.serial_of, tickets)])

    def find_unspent(self, tickets: Iterable[object], state: TicketState) -> list[Record]:
        """The records of tickets that are about to be given back, in this state."""
        records = self.find(tickets)
        for record in records:
            if record.state not in UNSPENT:
                raise CutlineError(
                    f"Ticket {self.ticket(record).id} is {record.state}, so it was spent and "
                    f"can't be {state}. To take back a value, retract it."
                )
        return records

    def results_of(self, rater: str) -> list[Record]:
        if not (records := self.store.rated(checked_rater(rater))):
            raise CutlineError(f"The study has no rater {brief(rater)}. Its history shows the raters' names.")
        return [record for record in records if record.state in ANSWERED]

    def serial_of(self, ticket: object) -> int:
        state = self.state
        name = ticket.id if isinstance(ticket, Ticket) else ticket
        # The newest ticket is the usual one, and comparing ids is quicker than parsing one.
        newest = state.totals.next_serial - 1
        if newest and type(name) is str and name == f"{state.token}-{newest}":
            return newest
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

    def ask(
        self,
        n: int,
        lease: float | None = None,
        *,
        only: Limit | None = None,
        whole_pairs: bool = False,
        ahead: Iterable[int] = (),
    ) -> list[Record]:
        """Open tickets for the policy's first `n` choices, among those that the budget and `only` allow.

        With `whole_pairs`, one more is opened if that completes a pair. The iterator `ahead` jumps the queue.
        """
        state, scheduler, now = self.state, self.scheduler, time.time()
        if state.totals.pending:
            self.expire()
        if n > (remaining := state.totals.remaining):
            n = remaining
        if n == 0:
            return []
        batch = 1 if type(only) is Distinct else n
        state.fit = fit = scheduler.fit_for(batch)
        scheduler.prepare(fit, batch, only.rater if type(only) is Shares else None)
        if fit is not None:
            n = scheduler.room(fit, n)
        deadline = None if lease is None else now + lease
        records: list[Record] = []
        try:
            if n > 1 and only is None:
                for chosen in scheduler.firsts(n):
                    records.append(self._issue(chosen, now, deadline, None))
            while len(records) < n and (position := scheduler.first(only, ahead)) is not None:
                system = scheduler.system_for(position) if state.settings.systems else None
                records.append(self._issue(position, now, deadline, system))
                if only is not None:
                    only.take(records[-1])
                if (
                    whole_pairs
                    and len(records) == n
                    and state.totals.remaining
                    and scheduler.is_owed(position)
                ):
                    n, whole_pairs = n + 1, False
        except BaseException:
            # A user's policy may raise, or Ctrl-C come, part of the way through.
            self.put(records)
            self.give_back(records, "released")
            raise
        state.memory = scheduler.policy_memory()
        self.put(records)
        return records

    def ask_raters(self, n: int, raters: Iterable[object], lease: float | None = None) -> list[Record]:
        """`ask`, with the tickets shared among raters, none of whom gets an item twice."""
        names = list(map(checked_rater, raters))
        if not names or len(set(names)) < len(names):
            raise CutlineError(f"Name each rater once, not {brief(names)}.")
        self.expire()
        n = min(n, self.state.totals.remaining)
        shares = Shares(self.store, names, n)
        records = self.ask(n, lease, only=shares, ahead=shares.spot_checks())
        self.state.totals.has_raters |= bool(records)
        return records

    def expire(self) -> None:
        self.give_back(self.store.open_records(due_by=time.time()), "expired")

    def open_for(self, positions: Iterable[int], *, free: bool, system: object = None) -> list[Record]:
        """Open tickets for items that the policy didn't choose. A study of two systems needs one's name."""
        now, number = time.time(), system_number(self.state.settings, system)
        records = [self._issue(position, now, None, number) for position in positions]
        for record in records:
            record.free = free
        self.state.totals.has_imports |= free and bool(records)
        self.put(records)
        return records

    def _issue(self, position: int, now: float, deadline: float | None, system: int | None) -> Record:
        totals, tallies = self.state.totals, self.state.tallies
        record = Record(totals.next_serial, position, tallies.issued[position], "open", now, deadline)
        record.asked, record.system = now, system
        if totals.has_costs:
            record.expected_cost = expected_cost(self.state, position, system)
            totals.held += ticks(record.expected_cost)
        totals.next_serial += 1
        totals.pending += 1
        tallies.issued[position] += 1
        tallies.pending[position] += 1
        if self.entries.is_loaded:
            self.entries.note((record,))
        self._changed(position)
        return record

    def answer(self, answers: Sequence[Answer]) -> int:
        """Store answers, all or none, and return how many were new. Every value enters a study here."""
        news, additions = sort_out(answers, self.ticket)
        if self.state.settings.exact:
            refuse_contradictions(self.store, [*news, *additions])
        now, mask, records = time.time(), None, []
        for answer in additions:
            self._attribute(answer)
            records.append(answer.record)
        for answer in news:
            self._accept(answer, now)
            records.append(answer.record)
            if answer.note:
                mask = mask or masker()
                answer.record.note = mask(answer.note)
        self.put(records)
        return len(news)

    def _accept(self, answer: Answer, now: float) -> None:
        state, totals, tallies = self.state, self.state.totals, self.state.tallies
        record, value, note, source, cost, rater, blameless = answer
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
        if value is None:
            tallies.streak[position] += not blameless
        elif tallies.streak[position]:
            tallies.streak[position] = min(tallies.streak[position], self._other_systems_streak(record))
        if record.system is not None and (record.free or source is not None):
            totals.unpaired = True
        if isinstance(value, array):
            record.value, record.several = state.count_several(position, value), value
        else:
            record.value = value
            if value is not None:
                state.count_in(position, value)
        self._changed(position)

    def _other_systems_streak(self, record: Record) -> int:
        """A value of one system doesn't show that the other works on this item."""
        streak = 0
        for other in () if record.system is None else self.entries.entries_of(record.position):
            if other.system != record.system and other.state != "open":
                streak = 0 if other.values else streak + 1
        return streak

    def _charge(self, record: Record, sign: int = 1) -> None:
        totals = self.state.totals
        if not record.free:
            totals.spent += sign * ticks(record.charge) if totals.has_costs else sign

    def _attribute(self, answer: Answer) -> None:
        """Record an answer's rater and cost on its ticket, which has been charged already."""
        record, totals = answer.record, self.state.totals
        if answer.rater is not None:
            record.rater, totals.has_raters = answer.rater, True
        if answer.cost is not None and answer.cost != record.cost:
            if totals.has_costs:
                learn_cost(self.state, record, answer.cost)
            self._charge(record, -1)
            record.cost, totals.has_bills = answer.cost, True
            self._charge(record)
        self._changed(record.position)

    def _keep_old_result(self, record: Record, answer: Answer) -> None:
        """Copy a ticket's old result to a new row of the history, before the ticket takes another value.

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
        self.put([copy])

    def charge_try(self, record: Record, cost: float | None, reason: str) -> bool:
        """Charge for a failed try of a ticket that stays open, in a row of its own in the history.

        No `cost` means the expected one. Returns False, and charges nothing, if the budget can't pay.
        """
        totals = self.state.totals
        paid = Record(totals.next_serial, record.position, record.repeat, "retracted", time.time())
        paid.system = record.system
        paid.note, paid.expected_cost, paid.free = reason, record.expected_cost, not totals.has_costs
        if totals.has_costs and ticks(paid.charge if cost is None else cost) > totals.remaining:
            return False
        totals.next_serial += 1
        self._charge(paid)
        self._attribute(Answer(paid, None, cost=cost))
        self.put([paid])
        return True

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
        self.put(closed)

    def skip(self, records: Iterable[Record]) -> None:
        """A ticket that has expired or been released may be skipped too, since its rater did see the item."""
        skipped = [record for record in records if record.state != "skipped"]
        self.give_back(skipped, "skipped")
        for record in skipped:
            record.state = "skipped"
            self._changed(record.position)
            if record.rater is None:
                self.set_paused(record.position, True)
        self.put(skipped)

    def withdraw(self, records: Iterable[Record], state: TicketState) -> None:
        """Take results out of the evidence. What they cost stays spent."""
        withdrawn = []
        for record in records:
            if record.state in ANSWERED:
                self.state.tallies.failed[record.position] -= record.state == "failed"
                record.state = state
                withdrawn.append(record)
        self._recount(withdrawn)

    def reinstate(self, records: Iterable[Record]) -> None:
        """Let retracted values count again."""
        retracted = [record for record in records if record.state == "retracted"]
        for record in retracted:
            record.state = "told"
        self._recount(retracted)

    def _recount(self, changed: list[Record]) -> None:
        self.put(changed)
        for position in {record.position for record in changed}:
            history = self.store.records_of(position)
            self.state.recount(position, [each.brought for each in history if each.state in ANSWERED])
            self._changed(position)

    def relabel(self, labels: Iterable[tuple[Record, str | None, str | None]]) -> None:
        mask, changed = masker(), []
        for record, source, note in labels:
            record.source, record.note = source, mask(note) if note else record.note
            changed.append(record)
        self.put(changed)

    def forget(self, position: int) -> None:
        records = self.store.records_of(position)
        self.give_back(records, "released")
        self.withdraw(records, "forgotten")
        self.set_paused(position, self.state.tallies.paused[position])

    def set_paused(self, position: int, paused: bool) -> None:
        """Pause or resume an item. Either resets its count of failures in a row."""
        tallies = self.state.tallies
        if tallies.paused[position] != paused or tallies.streak[position]:
            tallies.paused[position], tallies.streak[position] = paused, 0
            self._changed(position)

    def add_items(self, items: Items) -> None:
        """Add those of these items that the study doesn't have yet."""
        if len(new := items_to_add(self.state, items)):
            self.state.add_items(new)

    def set_columns(self, columns: Mapping[str, Column]) -> None:
        """Add or replace whole columns of the items. With the first costs, the budget is in their unit."""
        if COST in columns and not self.state.totals.has_costs:
            self.state.totals.count_in_costs()
        items = self.state.items
        self.state.items = Items(items.ids, {**items.columns, **columns})
