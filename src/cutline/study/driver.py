"""What cutline's own runners, commands and plugins need of a study, beyond what users get."""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.items import Column, Items
from cutline.items.costs import COST
from cutline.masking import masked
from cutline.model.raters import Ratings
from cutline.storage.settings import Settings
from cutline.storage.state import Totals
from cutline.storage.store import MemoryStore
from cutline.storage.tickets import Answer, Record, Ticket, TicketState
from cutline.study.answers import Told
from cutline.study.billing import expected_costs, forget_bills
from cutline.study.core import Limit
from cutline.study.history import history_row
from cutline.study.raters import ratings_of
from cutline.study.remarks import put_remarks
from cutline.study.transactions import HasCore, reads, writes, writes_idempotently

_first = itemgetter(0)


class ItemStates(NamedTuple):
    """For each item: how many values it has, whether it is paused, and its next ticket's expected cost."""

    n: Ints
    paused: Bools
    costs: Floats | None


class Driver(HasCore):
    """A second handle on a study, which works on items' positions and tickets' records in bulk.

    Each call is a transaction. To make several calls one, put them in a function marked `@reads` or
    `@writes`. A record may be changed only through these methods, in the transaction that read it.
    """

    def __init__(self, study: HasCore) -> None:
        self._core = study._core

    @property
    def settings(self) -> Settings:
        return self._core.state.settings

    @property
    def ticket_prefix(self) -> str:
        """A ticket's id is this, followed by its serial number."""
        return f"{self._core.state.token}-"

    @property
    @reads
    def items(self) -> Items:
        return self._core.state.items

    @property
    @reads
    def totals(self) -> Totals:
        """A copy."""
        return copy.copy(self._core.state.totals)

    @reads
    def item_states(self) -> ItemStates:
        state = self._core.state
        costs = expected_costs(state) if state.totals.has_costs else None
        return ItemStates(np.array(state.tallies.n, np.int64), np.array(state.tallies.paused, bool), costs)

    @reads
    def ratings(self) -> Ratings:
        return ratings_of(self._core.store)

    @reads
    def save_as(self, path: Path) -> None:
        """Copy a study in memory to a new file."""
        from cutline.storage.sql.opening import save

        if isinstance(self._core.store, MemoryStore):
            save(self._core.store, path)

    # Tickets

    def ticket(self, record: Record) -> Ticket:
        return self._core.ticket(record)

    def history_row(self, record: Record) -> dict[str, Any]:
        return history_row(self._core, record, masked)

    @reads
    def serial_of(self, ticket: object) -> int:
        """The serial number of a ticket or its id. It refuses one that this study never issued."""
        return self._core.serial_of(ticket)

    @reads
    def records(self, serials: Collection[int]) -> list[Record]:
        """In the order given. Serial numbers run from 1 up to `totals.next_serial`."""
        return self._core.store.get(serials)

    @reads
    def find(self, tickets: Iterable[object]) -> list[Record]:
        """The records of tickets, or of their ids."""
        return self._core.find(tickets)

    @reads
    def records_of(self, position: int) -> list[Record]:
        return self._core.store.records_of(position)

    @reads
    def open_records(self, *, leased: bool = False) -> list[Record]:
        return self._core.store.open_records(math.inf if leased else None)

    @reads
    def rated(self, rater: str | None = None) -> list[Record]:
        """The records of this rater, or of any rater."""
        return self._core.store.rated(rater)

    @reads
    def sources(self) -> list[str]:
        """Each file that a record names, once. Those that one used to name may be listed too."""
        return self._core.store.sources()

    @writes
    def ask(
        self,
        n: int,
        *,
        only: Limit | None = None,
        raters: Sequence[str] = (),
        lease: float | None = None,
        whole_pairs: bool = False,
    ) -> list[Record]:
        """Open tickets for the policy's first `n` choices: those that `only` allows, or dealt to `raters`.

        With `whole_pairs`, one more is opened if that completes a pair.
        """
        if raters:
            return self._core.ask_raters(n, raters, lease)
        return self._core.ask(n, lease, only=only, whole_pairs=whole_pairs)

    @writes
    def ask_for(
        self, positions: Iterable[int], *, free: bool = False, system: str | None = None
    ) -> list[Record]:
        """Open a ticket for each of these items. The budget doesn't pay for one that is `free`."""
        return self._core.open_for(positions, free=free, system=system)

    @writes
    def answer(self, answers: Sequence[Answer]) -> int:
        """Store values that have been read already, and return how many were new."""
        return self._core.answer(answers)

    @writes_idempotently
    def tell(self, rows: Sequence[Told]) -> None:
        """`answer`, by ticket. A failure that is uncounted is retracted if the study counts failures."""
        core, answers, uncounted = self._core, [], []
        records = core.find(map(_first, rows))
        for row, (_, value, note, cost, rater, blameless, is_uncounted) in enumerate(rows):
            answers.append(Answer(records[row], value, note, None, cost, rater, blameless))
            if is_uncounted:
                uncounted.append(records[row])
        core.answer(answers)
        if uncounted and core.state.settings.failure_value is not None:
            core.withdraw(uncounted, "retracted")

    @writes
    def charge_try(self, ticket: Ticket, cost: float | None, reason: str) -> bool:
        """Charge for a failed try of a ticket that stays open. Returns False if the budget can't pay."""
        return self._core.charge_try(self._core.find([ticket])[0], cost, masked(reason))

    @writes
    def withdraw(self, records: Iterable[Record], state: TicketState) -> None:
        """Take these tickets' results out of the evidence, as "retracted" or "forgotten"."""
        self._core.withdraw(records, state)

    @writes
    def reinstate(self, records: Iterable[Record]) -> None:
        """Let these tickets' retracted values count again."""
        self._core.reinstate(records)

    @writes
    def relabel(self, labels: Iterable[tuple[Record, str | None, str | None]]) -> None:
        """Give each record a source, and a note unless that is None."""
        self._core.relabel(labels)

    @writes
    def mark_unpaired(self) -> None:
        """Record that the two halves of a pair are not measured back to back."""
        self._core.state.totals.unpaired = True

    # Items and budget

    @writes
    def set_columns(self, columns: Mapping[str, Column]) -> None:
        """Add or replace whole columns of the items.

        New costs replace what earlier bills taught. With the first costs, the budget is in their unit.
        """
        if COST in columns:
            forget_bills(self._core.state)
        self._core.set_columns(columns)

    @writes
    def set_remaining(self, amount: float) -> None:
        """Set the budget so that this much remains."""
        self._core.state.totals.allow(amount)

    # A driver's own data

    @reads
    def details(self, positions: Collection[int]) -> dict[int, dict[str, str]]:
        """The other cells of these items' rows, by position."""
        return self._core.store.details(positions)

    @writes
    def put_details(self, details: Mapping[int, dict[str, str]]) -> None:
        self._core.store.put_details(details)

    @reads
    def extra(self, name: str) -> Any:
        """The JSON data that was kept under this name, or None."""
        return self._core.store.extra(name)

    @writes
    def put_extra(self, name: str, data: Any) -> None:
        self._core.store.put_extra(name, data)

    @writes
    def put_remarks(self, remarks: list[str]) -> None:
        """Add warnings to the study's results, until its evidence next changes."""
        put_remarks(self._core, remarks)
