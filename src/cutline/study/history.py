"""A ticket's record as users see it."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from cutline.study.core import Core
from cutline.study.tickets import UNSPENT, Record


def history_row(core: Core, record: Record) -> dict[str, Any]:
    ticket, totals = core.ticket(record), core.state.totals
    row = {
        "ticket": ticket.id,
        "item": ticket.item,
        "repeat": record.repeat,
        "state": record.state,
        "value": record.value if record.several is None else record.values,
        "note": record.note,
        "late": record.late,
        "free": record.free,
        "time": datetime.fromtimestamp(record.time, UTC).isoformat(timespec="seconds"),
    }
    if totals.has_costs or totals.has_bills:
        is_charged = totals.has_costs and not (record.free or record.state in UNSPENT)
        row["cost"] = record.charge if is_charged else record.cost
    if totals.has_raters:
        row["rater"] = record.rater
    return row
