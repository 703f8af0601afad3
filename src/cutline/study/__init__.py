"""Tickets, scheduling and storage."""

from cutline.study.study import Study
from cutline.study.tickets import Ticket

__all__ = ["Study", "Ticket"]
