"""Tickets, scheduling and storage. Only `Study`, `Ticket` and `Measurement` are public."""

from cutline.storage.tickets import Measurement, Ticket
from cutline.study.driver import Driver
from cutline.study.driving import ask_distinct
from cutline.study.study import Study, open_without_policy, stored_result
from cutline.study.transactions import core_of, reads, writes

__all__ = [
    "Driver",
    "Measurement",
    "Study",
    "Ticket",
    "ask_distinct",
    "core_of",
    "open_without_policy",
    "reads",
    "stored_result",
    "writes",
]
