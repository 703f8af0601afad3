"""A study and its drivers' interface. Only `Study`, `Ticket` and `Measurement` are public."""

from cutline.storage.tickets import Measurement, Ticket
from cutline.study.driver import Driver
from cutline.study.study import Study, open_without_policy, stored_result
from cutline.study.transactions import reads, writes

__all__ = [
    "Driver",
    "Measurement",
    "Study",
    "Ticket",
    "open_without_policy",
    "reads",
    "stored_result",
    "writes",
]
