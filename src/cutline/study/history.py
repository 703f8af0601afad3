"""A study's tickets, as the rows that users see."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from cutline.masking import masker
from cutline.storage.tickets import UNSPENT, Record
from cutline.study.core import Core
from cutline.study.transactions import HasCore, reads


@reads
def history_rows(study: HasCore, serials: range) -> list[dict[str, Any]]:
    core, mask = study._core, masker()
    return [history_row(core, record, mask) for record in core.store.get(serials)]


def history_row(core: Core, record: Record, mask: Callable[[str], str]) -> dict[str, Any]:
    """The note is masked again, since an earlier release stored it as it came."""
    ticket, totals = core.ticket(record), core.state.totals
    row = {
        "ticket": ticket.id,
        "item": ticket.item,
        "repeat": record.repeat,
        "state": record.state,
        "value": record.value if record.several is None else record.values,
        "note": record.note and mask(record.note),
        "late": record.late,
        "free": record.free,
        "time": datetime.fromtimestamp(record.time, UTC).isoformat(timespec="seconds"),
    }
    if totals.has_costs or totals.has_bills:
        is_charged = totals.has_costs and not (record.free or record.state in UNSPENT)
        row["cost"] = record.charge if is_charged else record.cost
    if totals.has_raters:
        row["rater"] = record.rater
    if ticket.system is not None:
        row["system"] = ticket.system
    return row
