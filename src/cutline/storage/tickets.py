"""A ticket as a user holds it, as a study records it, and what comes back for it."""

from __future__ import annotations

from array import array
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from cutline.items import ItemId

TicketState: TypeAlias = Literal[
    "open", "told", "failed", "released", "expired", "skipped", "retracted", "forgotten"
]
UNSPENT = ("open", "released", "expired", "skipped")
ANSWERED = ("told", "failed")

LONGEST_NOTE = 100_000

# What a ticket brought: None for a failure, a number, or an array in a study with several samples a ticket.
Value: TypeAlias = "float | array[float] | None"


class _TicketFields(NamedTuple):
    id: str
    item: ItemId
    repeat: int


class Ticket(_TicketFields):
    """Permission to measure `item` once. `repeat` counts the item's tickets from 0, and is never reused.

    In a study of two systems, `system` names the one to measure. A ticket still unpacks to three fields.
    """

    system: str | None = None

    def __repr__(self) -> str:
        fields = super().__repr__()
        return fields if self.system is None else f"{fields[:-1]}, system={self.system!r})"


@dataclass(frozen=True, slots=True)
class Measurement:
    """A value or a list of values, with a note to keep and what it cost. It can stand for a bare value."""

    value: Any
    note: str | None = None
    cost: float | None = None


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
        expected_cost: what it holds of the budget while it is out. None in a study without costs.
        cost: what it was told to have cost.
        rater: who answered it; until then, who was asked.
        several: its values, in a study with several samples a ticket. `value` is then their mean.
        system: which of the study's two systems it measures: 0 or 1. None in a study of one.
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
    several: array[float] | None = None
    system: int | None = None

    @property
    def brought(self) -> Value:
        return self.value if self.several is None else self.several

    @property
    def values(self) -> list[float]:
        """A failure has values where the study counts failures as one."""
        return (
            self.several.tolist() if self.several is not None else [] if self.value is None else [self.value]
        )

    @property
    def charge(self) -> float:
        """What a study with costs pays for it. One that was issued before the study had costs cost 1."""
        return self.cost if self.cost is not None else self.expected_cost or 1.0


class Answer(NamedTuple):
    """What came back for a ticket. No value means that the measurement failed.

    A `blameless` failure may be another item's fault, so it doesn't count toward setting this one aside.
    """

    record: Record
    value: Value
    note: str | None = None
    source: str | None = None
    cost: float | None = None
    rater: str | None = None
    blameless: bool = False
