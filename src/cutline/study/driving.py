"""What cutline's own runners and integrations need of a study, beyond what users get."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from cutline.items import ItemId
from cutline.storage.tickets import Ticket
from cutline.study.core import Core, Distinct
from cutline.study.transactions import HasCore, core_of, reads, writes

_REMARKS = "remarks"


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
def cost_held(study: HasCore, ticket: Ticket | str) -> float:
    """What the ticket held of the budget when it was issued: 1 in a study without costs."""
    return core_of(study).find([ticket])[0].expected_cost or 1.0


@writes
def put_extra(study: HasCore, name: str, data: Any) -> None:
    """Keep JSON data of a driver's own with the study."""
    core_of(study).store.put_extra(name, data)


@reads
def extra(study: HasCore, name: str) -> Any:
    return core_of(study).store.extra(name)


def put_remarks(core: Core, remarks: list[str]) -> None:
    """What a driver has to say of the verdicts. Results warn of it until the evidence changes."""
    core.store.put_extra(_REMARKS, {"as_of": _moment(core), "remarks": remarks})


def current_remarks(core: Core) -> list[str]:
    kept = core.store.extra(_REMARKS)
    return list(kept["remarks"]) if kept and kept["as_of"] == _moment(core) else []


def _moment(core: Core) -> list[int]:
    return [core.state.totals.values, core.state.totals.next_serial]
