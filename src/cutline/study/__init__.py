"""Tickets, scheduling and storage. `Study` and `Ticket` are public; the rest is for cutline's own use."""

from cutline.study.core import core_of, reads, writes
from cutline.study.study import Study, ask_distinct, ask_for, lease_deadlines, open_without_policy
from cutline.study.tickets import Ticket

__all__ = [
    "Study",
    "Ticket",
    "ask_distinct",
    "ask_for",
    "core_of",
    "lease_deadlines",
    "open_without_policy",
    "reads",
    "writes",
]
