"""Tickets for hosts that can't take just what `ask` gives."""

from __future__ import annotations

from collections.abc import Iterable

from cutline.items import ItemId
from cutline.study import Study, Ticket
from cutline.study.transactions import writes


@writes
def tickets_for(study: Study, items: Iterable[ItemId]) -> list[Ticket]:
    """One ticket for each of these items, paid for from the budget like any other."""
    books = study._books
    return [books.ticket(record) for record in books.enter(books.ledger.positions_of(items), free=False)]


@writes
def distinct_tickets(study: Study, n: int, *, but: Iterable[ItemId]) -> list[Ticket]:
    """Tickets for the policy's first `n` choices, each item once at most. No item may be paused."""
    books, ledger = study._books, study._ledger

    # `Study.resume` would also take up the items that are on their way to being set aside.
    def set_paused(items: Iterable[ItemId], paused: bool) -> None:
        for position in ledger.positions_of(items):
            ledger.paused[position] = paused
            books.touch(position)

    taken, tickets = list(but), list[Ticket]()
    set_paused(taken, True)
    while len(tickets) < n and (asked := study.ask()):
        tickets += asked
        taken.append(asked[0].item)
        set_paused(taken[-1:], True)
    set_paused(taken, False)
    return tickets
