"""Warnings that a driver adds to a study's results. They lapse when its evidence changes."""

from __future__ import annotations

from cutline.storage.tickets import Ticket
from cutline.study.core import Distinct
from cutline.study.remarks import current_remarks
from cutline.study.transactions import HasCore, writes

__all__ = ["ask_distinct", "current_remarks"]


@writes
def ask_distinct(study: HasCore, n: int) -> list[Ticket]:
    return list(map(study._core.ticket, study._core.ask(n, only=Distinct())))
