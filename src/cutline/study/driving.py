"""What cutline's own runners and integrations need of a study, beyond what users get."""

from __future__ import annotations

import math
from collections.abc import Iterable

from cutline.items import ItemId
from cutline.study.core import Distinct, HasCore, core_of, reads, writes
from cutline.study.tickets import Ticket


@writes
def ask_distinct(study: HasCore, n: int, *, but: Iterable[ItemId] = ()) -> list[Ticket]:
    """Tickets for the policy's first `n` choices, each item once at most."""
    core = core_of(study)
    return [core.ticket(record) for record in core.ask(n, only=Distinct(core.state.items.positions_of(but)))]


@writes
def ask_for(study: HasCore, items: Iterable[ItemId]) -> list[Ticket]:
    """One ticket for each of these items, paid for from the budget like any other."""
    core = core_of(study)
    return [core.ticket(record) for record in core.open_for(core.state.items.positions_of(items), free=False)]


@reads
def lease_deadlines(study: HasCore) -> list[float]:
    return [record.deadline or 0.0 for record in core_of(study).store.open_records(due_by=math.inf)]


@reads
def expected_cost(study: HasCore, ticket: Ticket | str) -> float:
    """What the ticket held of the budget when it was issued: 1 in a study without costs."""
    return core_of(study).find([ticket])[0].expected_cost or 1.0
