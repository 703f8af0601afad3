"""A ticket as a user holds it, as a study records it, and what comes back for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from cutline.items import ItemId

TicketState: TypeAlias = Literal["open", "told", "failed", "released", "expired", "retracted", "forgotten"]
UNSPENT = ("open", "released", "expired")
ANSWERED = ("told", "failed")

LONGEST_NOTE = 100_000


class Ticket(NamedTuple):
    """Permission to measure `item` once. `repeat` counts the item's tickets from 0, and is never reused."""

    id: str
    item: ItemId
    repeat: int


@dataclass(slots=True)
class Record:
    """One ticket's row in the history. Times are seconds since the epoch.

    Attributes:
        time: when it was asked for, answered or given back, whichever came last.
        asked: when it was asked for. Format 1 didn't keep that.
        deadline: when its lease ends.
        late: it was answered after it had been given back.
        free: the budget does not pay for it. It is imported, or keeps the old value of a corrected ticket.
        source: the file that its value came from.
    """

    serial: int
    position: int
    repeat: int
    state: TicketState
    time: float
    deadline: float | None = None
    value: float | None = None
    note: str | None = None
    late: bool = False
    free: bool = False
    source: str | None = None
    asked: float | None = None
    expected_cost: float | None = None
    cost: float | None = None
    rater: str | None = None


class Answer(NamedTuple):
    """What came back for a ticket. No value means that the measurement failed."""

    record: Record
    value: float | None
    note: str | None = None
    source: str | None = None
