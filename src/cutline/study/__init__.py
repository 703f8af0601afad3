"""Tickets, scheduling and storage. Only `Study`, `Ticket` and `Measurement` are public."""

from cutline.study.core import core_of, reads, writes
from cutline.study.driving import ask_distinct, ask_for, expected_cost, lease_deadlines
from cutline.study.raters import retract_rater
from cutline.study.study import Study, open_without_policy, stored_result
from cutline.study.tickets import Measurement, Ticket

__all__ = [
    "Measurement",
    "Study",
    "Ticket",
    "ask_distinct",
    "ask_for",
    "core_of",
    "expected_cost",
    "lease_deadlines",
    "open_without_policy",
    "reads",
    "retract_rater",
    "stored_result",
    "writes",
]
